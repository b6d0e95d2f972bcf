"""A reading of a video that can be left at any moment, and gone on with.

The cache keeps only whole transcripts and whole sets of screens. So work that is stopped has to
wait where it is, or each new question would have Whisper begin again.
"""

import math
import threading
import weakref
from collections.abc import Iterator
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

from ..storage.feature_cache import FeatureCache
from ..text.progress import Progress, heard_by, report
from ..video.reading import Clip
from .senses import recorded, sentences_of

BEAT = 0.1  # Seconds. The latest progress is reported again so often, for a hearer that may stop.
Chunk = dict[str, Any]


class Recording:
    """Iterating yields a clip's inputs of `step`, and reports progress. For one thread at a time.

    Each pass yields the same objects, so that the VLM's work on their pictures is reused.

    Args:
        most_bytes: Of features that are held. With more, each pass reads them from the cache.
    """

    def __init__(self, cache: FeatureCache, clip: Clip, most_bytes: float = math.inf) -> None:
        self.cache, self.clip, self.most_bytes = cache, clip, most_bytes
        self._begin()

    def _begin(self) -> None:
        self._reader = Reader(map(self.cache.model.with_features, recorded(self.cache, self.clip)))
        # It ends when another takes its place, or when nobody has this recording any more.
        self._end_reader = weakref.finalize(self, self._reader.end)
        self._held: list[Chunk] = []
        self._bytes = 0
        self._has_failed = self._is_over = False

    def __iter__(self) -> Iterator[Chunk]:
        # A fault may not come again. The other senses are finished first, so as not to lose them.
        if (self._is_over and self._has_failed) or self._bytes > self.most_bytes:
            self._end_reader()
            self._begin()
        for held in self._held:
            report(Progress("Recalling"))
            yield held
        while not self._is_over:
            if (chunk := self._next()) is None:
                self._is_over = True
                return
            self._hold(chunk)
            yield chunk

    def _next(self) -> Chunk | None:
        found = self._reader.next()
        if isinstance(found, BaseException):
            self._has_failed = self._is_over = True
            raise found
        return found

    def _hold(self, chunk: Chunk) -> None:
        self._has_failed |= any(found.has_failed for found in sentences_of(chunk))
        self._bytes += chunk["frame_features"].nbytes if "frame_features" in chunk else 0
        if self._bytes <= self.most_bytes:
            self._held.append(chunk)
        else:
            self._held = []

    def close(self) -> None:
        """Wait until the file and the cache are no longer in use."""
        self._end_reader()
        self._reader.join()


class Ended(Exception):
    pass


class Reader:
    """Runs an iterator in a thread of its own, which rests after each chunk and each report.

    So an exception that stops the caller does not pass through the iterator, and end it.
    """

    def __init__(self, chunks: Iterator[Chunk]) -> None:
        self._thread = threading.Thread(target=self._run, args=[chunks], daemon=True)
        self._items: SimpleQueue[Chunk | Progress | BaseException | None] = SimpleQueue()
        self._may_go_on: SimpleQueue[bool] = SimpleQueue()
        self._is_resting = False
        self._progress: Progress | None = None

    def next(self) -> Chunk | BaseException | None:
        """Return the next chunk, what went wrong, or None at the end."""
        if self._thread.ident is None:
            self._thread.start()
        while True:
            if self._is_resting:
                self._is_resting = False
                self._may_go_on.put(True)
            with suppress(Empty):
                item = self._items.get(timeout=BEAT)
                self._is_resting = True
                if not isinstance(item, Progress):
                    return item
                self._progress = item
            if self._progress:
                report(self._progress)

    def end(self) -> None:
        self._may_go_on.put(False)

    def join(self) -> None:
        if self._thread.ident is not None:
            self._thread.join()

    def _run(self, chunks: Iterator[Chunk]) -> None:
        try:
            with heard_by(self._hand_over):
                for chunk in chunks:
                    self._hand_over(chunk)
            self._items.put(None)
        except Ended:
            pass
        except BaseException as error:
            self._items.put(error)

    def _hand_over(self, item: Chunk | Progress) -> None:
        self._items.put(item)
        if not self._may_go_on.get():
            raise Ended
