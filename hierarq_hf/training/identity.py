"""What makes two commands the same run, so that the second may go on from the first."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from accelerate import PartialState
from accelerate.utils import gather_object
from tqdm.auto import tqdm

from ..data.clips import folder_rate
from ..runtime.loading import load_processor
from ..storage.fingerprints import fingerprint, of_video
from ..tables.rows import Row
from ..training_settings import Recipe
from .folders import OutputFolder
from .former_lengths import with_former_lengths
from .state_files import STATE_VERSION, read_record

# These may change when a run is resumed.
INCIDENTAL = "micro_batch_size", "checkpointing", "save_steps", "workers"
WEIGHT_FILES = "model*.safetensors", "pytorch_model*.bin"
FIRST_BY_CONTENT, FIRST_AS_MA_LMM = 3, 4  # Versions of the state.
AS_MA_LMM = "leave_out", "strict", "last_frame_at"  # What the second added to benchmarks.toml.


@dataclass(frozen=True)
class Identity:
    by_content: str
    by_name: Callable[[], str]  # It opens every video again, so it is found only when needed.

    def in_version(self, state_version: int) -> str:
        return self.by_content if state_version >= FIRST_BY_CONTENT else self.by_name()


def first_version(record: dict[str, Any]) -> int:
    return record.get("first_version", record["version"])


def version_begun(output: Path) -> int:
    """Return the version of the state with which the run in `output` began, or will begin."""
    folder = OutputFolder(output)
    if folder.has_results:
        with suppress(ValueError, KeyError, TypeError, AttributeError):  # `Run` will refuse it.
            return first_version(json.loads(folder.report.read_bytes()))
    elif folder.last.exists():
        return first_version(read_record(folder.last))
    return STATE_VERSION


def as_begun(recipe: Recipe, state_version: int) -> Recipe:
    """Return a recipe as the release that began a run had it."""
    if state_version >= FIRST_AS_MA_LMM:
        return recipe
    spec = {name: x for name, x in recipe.annotations.items() if name not in AS_MA_LMM}
    return replace(recipe, annotations=spec)


def identify(
    model: str, quantize: str | None, recipe: Recipe, train: list[Row], evaluation: list[Row]
) -> Identity:
    rows = train + evaluation

    # A model on the Hub has no such files, and is known by its name alone.
    weights = [file for pattern in WEIGHT_FILES for file in sorted(Path(model).glob(pattern))]
    content = _contents([*weights, *(row.video for row in rows)])
    base = model, [content[file] for file in weights]
    examples = [(content[x.video], x.start, x.end, x.question, x.answers, x.options) for x in rows]
    return Identity(
        by_content=fingerprint(base, quantize, _settings(recipe), examples, len(train)),
        by_name=partial(_by_name, model, quantize, recipe, rows),
    )


def _by_name(model: str, quantize: str | None, recipe: Recipe, rows: list[Row]) -> str:
    """The rule of 0.1.0 and 0.2.0, whose runs hold this name: it must never change."""
    # A fresh processor: folders were measured before the run chose its frame rate.
    rows = with_former_lengths(rows, folder_rate(recipe, load_processor(model, recipe.fps)))
    named = [(x.video.name, x.seconds, x.start, x.question, x.answers) for x in rows]
    return fingerprint(model, quantize, _settings(recipe), named)


def _settings(recipe: Recipe) -> dict[str, Any]:
    """A setting that is off is no part of a name, if earlier releases' runs did not have it."""
    left_out = INCIDENTAL if recipe.alignment_share else (*INCIDENTAL, "alignment_share")
    return {name: value for name, value in asdict(recipe).items() if name not in left_out}


def _contents(paths: Sequence[Path]) -> dict[Path, str]:
    """Name each file, or folder of frames, by its bytes. One of the processes reads it, once."""
    world, distinct = PartialState(), list(dict.fromkeys(paths))
    # By number, because a path may differ between processes, as those of generated clips do.
    mine = range(world.process_index, len(distinct), world.num_processes)
    quiet = not world.is_local_main_process
    bar = tqdm(mine, "Identifying videos", disable=quiet, delay=2, leave=False)
    found = gather_object([(number, of_video(distinct[number])) for number in bar])
    return {distinct[number]: name for number, name in found}
