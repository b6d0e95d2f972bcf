"""Speech in the cache, so that a file is listened to only once."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from safetensors.torch import load, save

from ..chat.record.sentences import Spoken, Transcriber, joined
from ..text.lines import Line
from ..text.speech import may_have_speech
from ..text.subtitle_file_names import subtitle_files
from ..video.errors import VideoError
from ..video.reading import Clip
from ..video.warnings import FileWarning, warnings_about
from .cache_database import Database
from .feature_cache import Shelf
from .fingerprints import fingerprint, of_status

SPEECH_VERSION = 2  # Goes up when the same file and settings would give other lines or vectors.
NO_SOUND = b"no sound"  # Stored too, so that a search need not open each silent file to see.


@dataclass(frozen=True)
class Transcripts:
    """Listens to clips, and keeps what is said under the content of a video and its subtitles.

    Args:
        database: Without one, nothing is read or written.
    """

    transcriber: Transcriber
    database: Database | None

    def lines(self, clip: Clip) -> Iterator[Line]:
        """Yield the lines as `read_speech` does, and warn and raise as it does."""
        key = self._key(clip)
        if (stored := self._get(key, clip)) is not None:
            yield from _lines_in(stored)
            return
        lines = []  # An hour's take 100 kB.
        with warnings_about(clip.path) as warnings:
            for line in self.transcriber.lines(clip):
                lines.append(line)
                yield line
        if key == self._key(clip):  # A file that has changed meanwhile is not what the key names.
            self._put(key, clip, _as_json(lines), warnings)

    def spoken(self, clip: Clip) -> Iterator[Spoken]:
        """Yield what `Transcriber.hear` does. Without sound or subtitles, there is nothing."""
        key = self._sentences_key(clip)
        if (stored := self._get(key, clip)) is not None:
            yield from _unpacked(stored, clip)
            return
        parts = []
        with warnings_about(clip.path) as warnings:
            if may_have_speech(clip.path):
                for part in self.transcriber.spoken(self.lines(clip), clip):
                    parts.append(part)
                    yield part
        if key == self._sentences_key(clip) and not any(part.has_failed for part in parts):
            self._put(key, clip, _packed(parts), warnings)

    def _key(self, clip: Clip) -> str | None:
        if self.database is None:
            return None
        config, shelf = self.transcriber.config, Shelf(self.database, "")
        with suppress(OSError, VideoError):  # The reader will name the fault.
            beside = subtitle_files(clip.path, clip.confined_to) if config.subtitles else []
            names = [(language, shelf.video_name(x)) for x, language in beside if x.is_file()]
            whisper = _name_of(config.whisper), str(self.transcriber.dtype), config.language
            video = shelf.video_name(Path(clip.path)), clip.sampling.span
            return fingerprint(SPEECH_VERSION, video, config.subtitles, names, whisper)
        return None

    def _sentences_key(self, clip: Clip) -> str | None:
        key = self._key(clip)
        return key and fingerprint(key, _name_of(self.transcriber.config.matcher))

    def _get(self, key: str | None, clip: Clip) -> bytes | None:
        if self.database is None or key is None:
            return None
        if (data := self.database.get(key, 0)) not in (None, NO_SOUND):
            self.database.touch(key)
            Shelf(self.database, "").warn_again(key, clip)
        return data

    def _put(self, key: str | None, clip: Clip, data: bytes, warnings: list[FileWarning]) -> None:
        if self.database is None or key is None:
            return
        if Shelf(self.database, "").keep_warnings("speech", key, clip, warnings):
            self.database.put("speech", key, 0, data)


def _name_of(model: str) -> str:
    """A folder's model may be trained further under the same name."""
    return of_status(Path(model)) if os.path.isdir(model) else model


def _as_json(lines: Iterable[Line]) -> bytes:
    return json.dumps([(*line, line.speaker) for line in lines]).encode()


def _lines_in(data: bytes) -> tuple[Line, ...]:
    return tuple(Line(*fields) for fields in json.loads(data))


def _packed(parts: list[Spoken]) -> bytes:
    if not parts:
        return NO_SOUND
    whole = joined(parts)
    lines = torch.frombuffer(bytearray(_as_json(whole.lines)), dtype=torch.uint8)
    return save({"lines": lines, "vectors": whole.vectors, "gaps": torch.tensor(whole.has_gaps)})


def _unpacked(data: bytes, clip: Clip) -> list[Spoken]:
    if data == NO_SOUND:
        return []
    tensors = load(data)
    lines, has_gaps = _lines_in(tensors["lines"].numpy().tobytes()), bool(tensors["gaps"])
    return [replace(Spoken.of(clip), lines=lines, vectors=tensors["vectors"], has_gaps=has_gaps)]


def status_with_subtitles(clip: Clip) -> list[str]:
    """Name a video and its subtitles by place, size and times."""
    files = Path(clip.path), *(x.path for x in subtitle_files(clip.path, clip.confined_to))
    return [of_status(file) for file in files if file.exists()]
