"""What is heard or written, as sentences with vectors, which are the same for every question."""

import logging
import math
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import torch
from torch import Tensor

from ...configuration_hierarq_chat import HierarQChatConfig
from ...screen.ocr import ScreenError
from ...text.lines import Line, SpeechError, blocks, sentences
from ...text.matching import Query, as_spoken, embed, key_words
from ...text.speech import read_speech
from ...video.errors import VideoError
from ...video.reading import Clip
from ...video.warnings import warnings_about
from .glances import device_of
from .screens import WatchedClip

SENTENCES_A_CHUNK = 16
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sentences:
    """Some of one sense, in a row. With none, it says that there was nothing to hear or read."""

    lines: tuple[Line, ...] = ()
    vectors: Tensor = field(default_factory=lambda: torch.zeros(0, 0))  # (lines, width)
    file: str = "The transcript"  # What an error calls it.
    span: tuple[float, float] = (0, math.inf)  # The seconds that were listened to.
    has_gaps: bool = False  # Whether some of what is said may be missing, as in damaged sound.
    has_failed: bool = False  # Whether that is since listening broke off. It may work next time.
    is_written: bool = False

    @classmethod
    def of(cls, clip: Clip | None, is_written: bool = False) -> Sentences:
        """Return a clip's, without any sentence yet."""
        empty = cls(is_written=is_written)
        return replace(empty, file=str(clip.path), span=clip.sampling.span) if clip else empty

    def after_failure(self, error: Exception) -> Sentences:
        """Say what went wrong, and return none of the sentences, with a mark of the gap."""
        missed = "screen is read" if self.is_written else "speech is heard"
        logger.warning(f"Not all of the {missed}. {error}")
        return replace(self, lines=(), vectors=self.vectors[:0], has_gaps=True, has_failed=True)

    def later_by(self, seconds: float) -> Sentences:
        moved = (x._replace(start=x.start + seconds, end=x.end + seconds) for x in self.lines)
        return replace(self, lines=tuple(moved))


def joined(parts: Sequence[Sentences]) -> Sentences:
    lines = tuple(line for part in parts for line in part.lines)
    vectors = [part.vectors for part in parts if part.lines] or [parts[0].vectors]
    return replace(parts[-1], lines=lines, vectors=torch.cat(vectors))  # The last tells of faults.


@dataclass(frozen=True)
class Transcript:
    """A caller's own lines. No named tuple, because `BatchFeature.to` would take that apart."""

    lines: tuple[Line, ...]
    is_written: bool = False


def given_lines(lines: Iterable[Line], videos: int = 1) -> dict[str, list[Transcript]]:
    """Return a caller's own lines, heard or written, as inputs of `step`."""
    if isinstance(lines, str | os.PathLike) or videos > 1:
        raise ValueError("speech is True, False, or the lines of one video, as read_speech yields.")
    given = [x if hasattr(x, "is_written") else Line(*x) for x in lines]  # A tuple will do.
    heard = tuple(sorted(x for x in given if not x.is_written))
    written = tuple(sorted((x for x in given if x.is_written), key=lambda x: x.start))
    inputs = {"screen_sources": [Transcript(written, is_written=True)]} if written else {}
    return inputs | ({"speech_sources": [Transcript(heard)]} if heard or not written else {})


# A file with sound or subtitles, one whose screens are read, lines that are known, or nothing.
LineSource = Clip | WatchedClip | Transcript | Sentences | None


@dataclass(frozen=True)
class Transcriber:
    """It holds no weights: Whisper and the matcher are loaded when there is first work for them."""

    config: HierarQChatConfig
    dtype: torch.dtype = torch.float32  # Whisper's.
    device: str | torch.device = "cpu"

    @classmethod
    def of(cls, model: Any) -> Transcriber:
        """Whisper runs where, and in the precision that, a chat model glances."""
        encoder = model.glancer.vision_model
        return cls(model.config, encoder.dtype, device_of(encoder))

    def lines(self, clip: Clip) -> Iterator[Line]:
        config, sampling = self.config, clip.sampling
        return read_speech(
            clip.path,
            sampling.start,
            sampling.end,
            whisper=config.whisper,
            language=config.language,
            subtitles=config.subtitles,
            dtype=self.dtype,
            device=self.device,
            confined_to=clip.confined_to,
        )

    def embedded(
        self, lines: Iterable[Line], clip: Clip | None = None, is_written: bool = False
    ) -> Iterator[Sentences]:
        """Yield the lines' sentences, a few at a time. The last tells of any gaps.

        No fault in listening or reading may stop an answer about the pictures, so none is raised.
        """
        coming = blocks(lines) if is_written else sentences(lines)
        nothing = Sentences.of(clip, is_written)
        with warnings_about(clip.path if clip else "") as warnings:
            try:
                while chunk := tuple(islice(coming, SENTENCES_A_CHUNK)):
                    vectors = embed([line.with_speaker for line in chunk], self.config.matcher)
                    yield replace(nothing, lines=chunk, vectors=vectors)
            except (SpeechError, ScreenError, VideoError, torch.OutOfMemoryError) as error:
                yield nothing.after_failure(error)
            else:
                yield replace(nothing, has_gaps=any(x.loses_speech for x in warnings))

    def sentences_in(self, source: Any) -> Iterator[Sentences]:
        """Yield what is said or written in a `LineSource`."""
        # Not by its class: as Hub code, the processor has classes of its own.
        if hasattr(source, "vectors"):
            yield source
        elif hasattr(source, "screens"):
            yield from self.embedded(source.written(), source, is_written=True)
        elif hasattr(source, "lines"):
            yield from self.embedded(source.lines, is_written=source.is_written)
        elif source is not None:
            yield from self.embedded(self.lines(source), source)

    def all_sentences_in(self, source: LineSource) -> Sentences | None:
        """Return all that `sentences_in` yields, as one."""
        parts = list(self.sentences_in(source))
        return joined(parts) if parts else None

    def query(self, text: str) -> Query:
        return Query(embed([as_spoken(text)], self.config.matcher)[0].float(), key_words(text))
