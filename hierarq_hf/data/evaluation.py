"""Answering every row of a table: each video is read once, by one of the processes."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from accelerate import PartialState
from accelerate.utils import gather_object

from ..asking.many_questions import answer_from_chunks
from ..asking.senses import recorded
from ..remote.faults import ServerError
from ..runtime.progress_bar import progress_bar
from ..shared.answers import Answer
from ..shared.evidence import span_of
from ..storage.cache_location_and_size import cache_folder
from ..storage.feature_cache import FeatureCache
from ..storage.fingerprints import fingerprint, of_weights
from ..storage.transcript_cache import SPEECH_VERSION, status_with_subtitles
from ..tables.rows import Row, TableError
from ..text.progress import working_on
from ..training_settings import Recipe
from ..video.errors import VideoError
from ..video.reading import Clip
from .clips import clip_of

# Each question keeps its state, up to 25 MB in hierarq-base, until the video ends.
QUESTIONS_PER_READ = 128
GOES_ON = "The answers so far are kept, and the same command goes on from them."
Reader = Callable[[Row], Iterable[Mapping[str, Any]]]  # Gives a row's video as inputs of `step`.


def progress_folder(model: Any, processor: Any, recipe: Recipe, table: object) -> Path | None:
    """Return where an evaluation keeps its answers until it is over, if there can be a cache."""
    settings = model.config.to_dict(), model.generation_config.to_dict(), processor.to_dict()
    name = fingerprint(of_weights(model), settings, asdict(recipe), table, Answer._fields)
    try:
        return cache_folder("evaluations") / name
    except OSError:
        return None


def _keep_note(note: Path, answers: list[Answer]) -> None:
    """A note only saves time, so one that can't be written is no reason to fail."""
    with suppress(OSError):
        note.parent.mkdir(parents=True, exist_ok=True)
        kept = [
            (x.text, x.probabilities, [(*y, y.heard, y.written) for y in x.evidence], x.sure)
            for x in answers
        ]
        note.write_text(json.dumps([fingerprint(note.name, kept), kept]))


def _read_note(note: Path) -> list[Answer] | None:
    """Return the answers in a note, unless it is missing, half written or damaged."""
    with suppress(OSError, ValueError, TypeError):
        checksum, kept = json.loads(note.read_bytes())
        if checksum == fingerprint(note.name, kept):
            return [_answer_of(*fields) for fields in kept]
    return None


def _answer_of(text: str, ranks: dict[str, float], spans: list[list[Any]], sure: bool) -> Answer:
    answer = Answer(text, ranks, [span_of(*span) for span in spans])
    answer.sure = sure
    return answer


def cached_clips(cache: FeatureCache, recipe: Recipe) -> Reader:
    return lambda row: recorded(cache, clip_of(row, recipe, cache.processor.fps))


def predict(
    model: Any,
    processor: Any,
    rows: Sequence[Row],
    recipe: Recipe,
    read: Reader,
    progress: Path | None = None,
    guess: bool = True,
) -> list[Answer]:
    """Return the model's answer to each row.

    Answers are kept in the folder `progress`, so that an interrupted run can go on.
    """

    def answer(group: list[Row]) -> list[Answer]:
        row, asked = group[0], ([x.question for x in group], [x.options for x in group])
        files = SPEECH_VERSION, status_with_subtitles(Clip(row.video))
        note = progress and progress / fingerprint(files, row.clip[1:], asked, guess)
        options: Any = recipe.generation | {"guess": guess}
        kept = (note and _read_note(note)) or []
        if not (rest := group[len(kept) :]):
            return kept
        if note:
            options["on_answers"] = lambda answers: _keep_note(note, kept + answers)
        left = [x.question for x in rest], [x.options for x in rest]
        try:
            return kept + answer_from_chunks(model, processor, read(row), *left, **options)
        except VideoError as error:
            raise TableError(f"{row.place}: {error}") from error
        except ServerError as error:
            if progress and progress.exists():
                raise type(error)(f"{error} {GOES_ON}") from None
            raise

    by_clip = defaultdict(list)
    for index, row in enumerate(rows):
        by_clip[row.clip].append(index)
    size, world = QUESTIONS_PER_READ, PartialState()
    groups = [each[i : i + size] for each in by_clip.values() for i in range(0, len(each), size)]
    mine = groups[world.process_index :: world.num_processes]
    found: list[tuple[int, Answer]] = []
    with progress_bar():
        for done, group in enumerate(mine):
            with working_on("Video", done, len(mine)):
                found += zip(group, answer([rows[index] for index in group]), strict=True)
    return [answer for _, answer in sorted(gather_object(found))]
