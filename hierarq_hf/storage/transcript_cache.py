"""Speech and screens in the cache, so that a file is listened to, and read, only once."""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import torch
from safetensors.torch import load, save

from ..chat.record.screens import WatchedClip
from ..chat.record.sentences import Sentences, Transcriber, joined
from ..screen.ocr import RECOGNISER
from ..text.lines import Line
from ..text.speech import may_have_speech
from ..text.subtitle_file_names import subtitle_files
from ..video.errors import VideoError
from ..video.reading import Clip
from ..video.warnings import FileWarning, warnings_about
from .cache_database import Database
from .feature_cache import Shelf
from .fingerprints import fingerprint, of_status

# Each goes up when the same file and settings would give other lines or vectors.
SPEECH_VERSION, SCREENS_VERSION = 2, 2
NO_SOUND = b"no sound"  # Stored too, so that a search need not open each silent file to see.
KeyOf = Callable[[Clip], str | None]


@dataclass(frozen=True)
class Transcripts:
    """Keeps what is said and written in clips, under the content of a video and its subtitles.

    Args:
        database: Without one, nothing is read or written.
    """

    transcriber: Transcriber
    database: Database | None

    def lines(self, clip: Clip) -> Iterator[Line]:
        """Yield the lines as `read_speech` does, and warn and raise as it does."""
        return self._lines(clip, self._speech_key, partial(self.transcriber.lines, clip))

    def watched(self, clip: Clip) -> Clip:
        """Return the clip to glance at. Screens that the cache lacks are then read meanwhile."""
        key = self._screens_key(clip)
        is_known = bool(key and self.database and self.database.get(key, 0))
        return clip if is_known else WatchedClip.of(clip)

    def screen_lines(self, clip: Clip) -> Iterator[Line]:
        """Yield the lines of `read_screens`, and raise as it does. `clip` may be `watched`."""
        watched = clip if isinstance(clip, WatchedClip) else WatchedClip.of(clip)
        return self._lines(clip, self._screens_key, watched.written, is_written=True)

    def spoken(self, clip: Clip) -> Iterator[Sentences]:
        """Yield a clip's speech. Without sound or subtitles, there is nothing."""

        def listen() -> Iterator[Sentences]:
            if may_have_speech(clip.path):
                yield from self.transcriber.embedded(self.lines(clip), clip)

        return self._sentences(Sentences.of(clip), clip, self._speech_key, listen)

    def written(self, clip: Clip) -> Iterator[Sentences]:
        def read() -> Iterator[Sentences]:
            return self.transcriber.embedded(self.screen_lines(clip), clip, is_written=True)

        return self._sentences(Sentences.of(clip, True), clip, self._screens_key, read)

    def _lines(
        self,
        clip: Clip,
        key_of: KeyOf,
        read: Callable[[], Iterator[Line]],
        is_written: bool = False,
    ) -> Iterator[Line]:
        key = key_of(clip)
        if (stored := self._get(key, clip)) is not None:
            yield from _lines_in(stored)
            return
        lines = []  # An hour's take 100 kB.
        with warnings_about(clip.path) as warnings:
            for line in read():
                lines.append(line)
                yield line
        if key == key_of(clip):  # A file that has changed meanwhile is not what the key names.
            self._put(key, clip, _as_json(lines), warnings, is_written)

    def _sentences(
        self, empty: Sentences, clip: Clip, key_of: KeyOf, read: Callable[[], Iterator[Sentences]]
    ) -> Iterator[Sentences]:
        of_lines = key_of(clip)
        key = of_lines and fingerprint(of_lines, _name_of(self.transcriber.config.matcher))
        if (stored := self._get(key, clip)) is not None:
            yield from _unpacked(stored, empty)
            return
        parts = []
        with warnings_about(clip.path) as warnings:
            for part in read():
                parts.append(part)
                yield part
        if of_lines == key_of(clip) and not any(part.has_failed for part in parts):
            self._put(key, clip, _packed(parts), warnings, empty.is_written)

    def _speech_key(self, clip: Clip) -> str | None:
        config = self.transcriber.config
        with suppress(OSError, VideoError):  # The reader will name the fault.
            if shelf := self._shelf:
                beside = subtitle_files(clip.path, clip.confined_to) if config.subtitles else []
                names = [(language, shelf.video_name(x)) for x, language in beside if x.is_file()]
                whisper = _name_of(config.whisper), str(self.transcriber.dtype), config.language
                video = shelf.video_name(Path(clip.path)), clip.sampling.span
                return fingerprint(SPEECH_VERSION, video, config.subtitles, names, whisper)
        return None

    def _screens_key(self, clip: Clip) -> str | None:
        with suppress(OSError, VideoError):
            if shelf := self._shelf:
                return fingerprint("screens", SCREENS_VERSION, RECOGNISER, shelf.key(clip))
        return None

    @property
    def _shelf(self) -> Shelf | None:
        return Shelf(self.database, encoder="") if self.database else None

    def _get(self, key: str | None, clip: Clip) -> bytes | None:
        if not (key and (shelf := self._shelf)):
            return None
        if (data := shelf.database.get(key, 0)) not in (None, NO_SOUND):
            shelf.database.touch(key)
            shelf.warn_again(key, clip)
        return data

    def _put(
        self,
        key: str | None,
        clip: Clip,
        data: bytes,
        warnings: list[FileWarning],
        is_written: bool,
    ) -> None:
        if not (key and (shelf := self._shelf)):
            return
        if is_written:  # Warnings about the frames are repeated with their glances.
            shelf.database.put("screens", key, 0, data)
        elif shelf.keep_warnings("speech", key, clip, warnings):
            shelf.database.put("speech", key, 0, data)


def _name_of(model: str) -> str:
    """A folder's model may be trained further under the same name."""
    return of_status(Path(model)) if os.path.isdir(model) else model


def _as_json(lines: Iterable[Line]) -> bytes:
    return json.dumps(
        [(*line, line.speaker, line.is_written, line.is_heading) for line in lines]
    ).encode()


def _lines_in(data: bytes) -> tuple[Line, ...]:
    return tuple(Line(*fields) for fields in json.loads(data))


def _packed(parts: list[Sentences]) -> bytes:
    if not parts:
        return NO_SOUND
    whole = joined(parts)
    lines = torch.frombuffer(bytearray(_as_json(whole.lines)), dtype=torch.uint8)
    return save({"lines": lines, "vectors": whole.vectors, "gaps": torch.tensor(whole.has_gaps)})


def _unpacked(data: bytes, empty: Sentences) -> list[Sentences]:
    if data == NO_SOUND:
        return []
    tensors = load(data)
    lines, has_gaps = _lines_in(tensors["lines"].numpy().tobytes()), bool(tensors["gaps"])
    return [replace(empty, lines=lines, vectors=tensors["vectors"], has_gaps=has_gaps)]


def status_with_subtitles(clip: Clip) -> list[str]:
    """Name a video and its subtitles by place, size and times."""
    files = Path(clip.path), *(x.path for x in subtitle_files(clip.path, clip.confined_to))
    return [of_status(file) for file in files if file.exists()]
