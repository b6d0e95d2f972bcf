"""Reading a folder's videos when they are first needed, and holding the latest few."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from ..archive.indexing import Indexer
from ..archive.run_table import RunTable
from ..archive.runs import Runs, runs_in
from ..asking.recording import Recording
from ..asking.senses import sentences_of
from ..chat.record.sentences import Sentences, joined
from ..storage.feature_cache import FeatureCache
from ..storage.transcript_cache import status_with_subtitles
from ..text.progress import Progress, report
from ..video.reading import Clip
from ..video.sampling import Sampling
from .folder import Folder

MOST_HELD = 4  # Videos. An hour of one takes about 12 MB.
logger = logging.getLogger(__name__)


class Index(NamedTuple):
    """What a search goes through."""

    runs: RunTable
    words: list[tuple[Clip, Sentences]]  # One for each video and sense.
    faults: list[str]  # Of the videos that could not be read.


@dataclass
class Video:
    """A call that is cancelled leaves its `recording` where it is, for the next to go on with."""

    recording: Recording
    chunks: list[dict[str, Any]] = field(default_factory=list)  # Its inputs of `step`.
    outline: list[Any] | None = None  # The reply, which takes seconds to make.

    @property
    def sentences(self) -> list[Sentences]:
        return [found for chunk in self.chunks for found in sentences_of(chunk)]


class Library:
    """For one thread at a time. `load` is called at the first reading."""

    def __init__(self, folder: Folder, load: Callable[[], tuple[FeatureCache, Sampling]]) -> None:
        self.folder, self._load = folder, cache(load)
        self._held: dict[str, Video] = {}  # The one used longest ago is first.
        self._whole: tuple[list[str], Index] | None = None

    @property
    def cache(self) -> FeatureCache:
        return self._load()[0]

    def read(self, file: Path) -> Video:
        """Return a video, read to its end. One that has changed, or failed, is read anew."""
        report(Progress("Loading"))
        clip = self._clip(file)
        video = self._held.pop(status := _status_of(clip), None)
        if video is None or any(found.has_failed for found in video.sentences):
            video = Video(Recording(self.cache, clip))
        self._held[status] = video
        if len(self._held) > MOST_HELD:
            del self._held[next(iter(self._held))]
        video.chunks = list(video.recording)
        return video

    def index_of(self, file: Path) -> Index:
        video = self.read(file)
        clip, glances = video.recording.clip, [x for x in video.chunks if "frame_features" in x]
        runs = [(clip, list(runs_in(glances, clip.sampling.fps)))] if glances else []
        return Index(self._table(runs), _by_sense((clip, x) for x in video.sentences), [])

    def index_of_all(self) -> Index:
        """Return the one that `hierarq index` makes, which needs none of the glances."""
        if not (files := dict.fromkeys(self.folder.videos().values())):
            raise ValueError("The folder has no videos.")
        report(Progress("Loading"))
        clips = list(map(self._clip, files))
        statuses = list(map(_status_of, clips))
        if self._whole is None or self._whole[0] != statuses:
            senses = self.cache.processor.speech, self.cache.model.config.reads_screens
            indexer = Indexer(self.cache, clips, logger.warning, *senses)
            runs, words = self._table(indexer.each()), _by_sense(indexer.each_sentences())
            self._whole = statuses, Index(runs, words, list(map(str, indexer.broken.values())))
        return self._whole[1]

    def _clip(self, file: Path) -> Clip:
        _, sampling = self._load()
        return Clip(file, sampling, self.folder.path)

    def _table(self, runs: Iterable[tuple[Clip, list[Runs]]]) -> RunTable:
        return RunTable(runs, self.cache.model.config.glance_config.vision_config.hidden_size)


def _status_of(clip: Clip) -> str:
    return "".join(status_with_subtitles(clip))


def _by_sense(found: Iterable[tuple[Clip, Sentences]]) -> list[tuple[Clip, Sentences]]:
    groups = groupby(found, lambda pair: (pair[0], pair[1].is_written))
    return [(clip, joined([part for _, part in group])) for (clip, _), group in groups]
