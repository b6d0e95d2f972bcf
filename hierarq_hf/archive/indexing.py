"""Reading many videos into the cache: only what is new, and never at the cost of each other."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from safetensors.torch import save

from ..asking.senses import transcripts_in
from ..chat.record.sentences import Sentences
from ..screen.ocr import ScreenError
from ..storage.feature_cache import END, FeatureCache, Shelf
from ..storage.fingerprints import fingerprint, is_unchanged, of_status
from ..text.escaping import one_line
from ..text.progress import Progress, report, working_on
from ..video.errors import VideoError
from ..video.reading import Clip
from ..video.tracks import sound_seconds
from .runs import INDEX_VERSION, Runs, runs_in


@dataclass
class Tally:
    """What became of the videos."""

    known: int = 0  # They were in the cache.
    read: int = 0
    not_kept: int = 0  # Of those that were read: the cache had no room.


class Indexer:
    """Gives each clip's runs from the cache, and reads and stores those that are not there.

    Args:
        cache: Of a `Glancer`, or of a model of the paper's family, which has features but no runs.
        report: Is told of each video that can't be read. Without it, the first one raises.
        listens: Whether speech is taken in. A file with only sound is then put in `only_sound`,
            and not taken for broken.
        reads_screens: Whether on-screen text is.
    """

    def __init__(
        self,
        cache: FeatureCache,
        clips: Sequence[Clip],
        report: Callable[[str], None] | None,
        listens: bool = False,
        reads_screens: bool = False,
    ) -> None:
        self.cache, self.clips, self.report, self.tally = cache, clips, report, Tally()
        self.broken: dict[Path, VideoError] = {}
        self.listens, self.only_sound = listens, list[Clip]()
        self.reads_screens = reads_screens
        self._watched: dict[Clip, Clip] = {}  # Those whose screens were read with their glances.
        self.has_runs = cache.family.has_glances
        if cache.shelf:
            cache.shelf.database.spare_what_is_used_from_now()

    def each(self) -> Iterator[tuple[Clip, list[Runs]]]:
        """Yield every clip that can be read, with its runs.

        The known ones come first. That marks them as used, so no new one can push them out.
        """
        new = set(self.clips)
        for clip, runs in self._known():
            new.remove(clip)
            self.tally.known += 1
            yield clip, runs
        for done, clip in enumerate(filter(new.__contains__, self.clips)):
            if self.listens and sound_seconds(clip.path) is not None:
                self.only_sound.append(clip)
                continue
            try:
                with working_on("Indexing video", done, len(new)):
                    runs = self._read(clip)
            except VideoError as error:
                if self.report is None:
                    raise
                self.broken[Path(clip.path)] = error
                self.report(one_line(str(error)))
            else:
                self.tally.read += 1
                yield clip, runs

    def each_sentences(self) -> Iterator[tuple[Clip, Sentences]]:
        """After `each`, yield what is said and written, and take in what the cache lacks of it."""
        if not (self.listens or self.reads_screens):
            return
        database = self.cache.shelf and self.cache.shelf.database
        clips = [clip for clip in self.clips if Path(clip.path) not in self.broken]
        with database.held_open() if database else nullcontext() as held:
            transcripts = replace(transcripts_in(self.cache), database=held)
            for done, clip in enumerate(clips):
                with working_on("Taking in the words of video", done, len(clips)):
                    found = list(transcripts.spoken(clip)) if self.listens else []
                    if self.reads_screens and clip not in self.only_sound:
                        found += transcripts.written(self._watched.pop(clip, clip))
                yield from ((clip, sentences) for sentences in found if sentences.lines)

    def _known(self) -> Iterator[tuple[Clip, list[Runs]]]:
        if not self.cache.shelf:
            return
        used: list[str] = []
        with self.cache.shelf.database.held_open() as database:
            shelf = replace(self.cache.shelf, database=database)
            for done, clip in enumerate(self.clips):
                report(Progress("Checking video", done, len(self.clips)))
                if key := _key(shelf, clip):
                    used += key, _index_key(key)
                    if (runs := self._stored(shelf, key)) is not None:
                        shelf.warn_again(key, clip)
                        yield clip, runs
            database.touch(*used)

    def _stored(self, shelf: Shelf, key: str) -> list[Runs] | None:
        if not self.has_runs:
            return [] if shelf.database.is_whole(key) else None
        pieces = list(shelf.peek(_index_key(key)))
        return [Runs(**x) for x in pieces[:-1]] if pieces and not pieces[-1] else None

    def _read(self, clip: Clip) -> list[Runs]:
        shelf, path = self.cache.shelf, Path(clip.path)
        key, status = shelf and _key(shelf, clip), None
        with suppress(OSError):  # The reader will name the fault.
            status = of_status(path)
        watched = transcripts_in(self.cache).watched(clip) if self.reads_screens else clip
        chunks = self.cache.chunks(watched)
        runs = list(runs_in(chunks, clip.sampling.fps)) if self.has_runs else []
        for _ in chunks:  # Features are only read into the cache.
            pass
        if self.reads_screens:
            self._watched[clip] = watched
            with suppress(ScreenError):  # Stored now, in case of a stop. A fault is named later.
                deque(transcripts_in(self.cache).screen_lines(watched), maxlen=0)
        # A file that has changed meanwhile is no longer what the key names.
        if shelf and key and status and is_unchanged(path, status):
            is_kept = (
                store_runs(shelf, key, runs) if self.has_runs else shelf.database.is_whole(key)
            )
            self.tally.not_kept += not is_kept
        return runs


def _key(shelf: Shelf, clip: Clip) -> str | None:
    with suppress(OSError, VideoError):  # The reader will name the fault.
        return shelf.key(clip)
    return None


def _index_key(key: str) -> str:
    return fingerprint(key, INDEX_VERSION)


def store_runs(shelf: Shelf, key: str, runs: list[Runs]) -> bool:
    """Return whether the cache had room."""
    pieces = [*(save(piece._asdict()) for piece in runs), END]
    index_key = _index_key(key)
    return all(shelf.database.put("index", index_key, *piece) for piece in enumerate(pieces))
