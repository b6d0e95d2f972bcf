"""Listening: a file's speech as sentences with vectors, which are the same for every question."""

import logging
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import torch
from torch import Tensor

from ...configuration_hierarq_chat import HierarQChatConfig
from ...text.lines import Line, SpeechError, sentences
from ...text.matching import Query, embed, key_words
from ...text.speech import read_speech
from ...video.errors import VideoError
from ...video.reading import Clip
from ...video.warnings import warnings_about
from .glances import device_of

SENTENCES_A_CHUNK = 16
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Spoken:
    """Some sentences in a row. With none, it says that there is sound, but no speech in it."""

    lines: tuple[Line, ...] = ()
    vectors: Tensor = field(default_factory=lambda: torch.zeros(0, 0))  # (lines, width)
    file: str = "The transcript"  # What an error calls it.
    span: tuple[float, float] = (0, math.inf)  # The seconds that were listened to.
    has_gaps: bool = False  # Whether some of what is said may be missing, as in damaged sound.
    has_failed: bool = False  # Whether that is since listening broke off. It may work next time.

    @classmethod
    def of(cls, clip: Clip | None) -> "Spoken":
        """Return a clip's, without any sentence yet."""
        return cls(file=str(clip.path), span=clip.sampling.span) if clip else cls()

    def later_by(self, seconds: float) -> "Spoken":
        moved = (x._replace(start=x.start + seconds, end=x.end + seconds) for x in self.lines)
        return replace(self, lines=tuple(moved))


def joined(parts: Sequence[Spoken]) -> Spoken:
    lines = tuple(line for part in parts for line in part.lines)
    vectors = [part.vectors for part in parts if part.lines] or [parts[0].vectors]
    return replace(parts[-1], lines=lines, vectors=torch.cat(vectors))  # The last tells of faults.


@dataclass(frozen=True)
class Transcript:
    """A caller's own lines. No named tuple, because `BatchFeature.to` would take that apart."""

    lines: tuple[Line, ...]


# A file with sound or subtitles, what is known to be said, or nothing to hear.
SpeechSource = Clip | Transcript | Spoken | None


@dataclass(frozen=True)
class Transcriber:
    """It holds no weights: Whisper and the matcher are loaded when there is first work for them."""

    config: HierarQChatConfig
    dtype: torch.dtype = torch.float32  # Whisper's.
    device: str | torch.device = "cpu"

    @classmethod
    def of(cls, model: Any) -> "Transcriber":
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

    def spoken(self, lines: Iterable[Line], clip: Clip | None = None) -> Iterator[Spoken]:
        """Yield the lines' sentences, a few at a time. The last `Spoken` tells of any gaps.

        No fault in listening may stop an answer about the pictures, so none is raised.
        """
        coming, nothing = sentences(lines), Spoken.of(clip)
        with warnings_about(clip.path if clip else "") as warnings:
            try:
                while chunk := tuple(islice(coming, SENTENCES_A_CHUNK)):
                    vectors = embed([line.with_speaker for line in chunk], self.config.matcher)
                    yield replace(nothing, lines=chunk, vectors=vectors)
            except (SpeechError, VideoError, torch.OutOfMemoryError) as error:
                logger.warning(f"Not all of the speech is heard. {error}")
                yield replace(nothing, has_gaps=True, has_failed=True)
            else:
                yield replace(nothing, has_gaps=any(x.loses_speech for x in warnings))

    def hear(self, source: Any) -> Iterator[Spoken]:
        """Yield what is said in a `SpeechSource`."""
        # Not by its class: as Hub code, the processor has classes of its own.
        if hasattr(source, "vectors"):
            yield source
        elif hasattr(source, "lines"):
            yield from self.spoken(source.lines)
        elif source is not None:
            yield from self.spoken(self.lines(source), source)

    def hear_whole(self, source: SpeechSource) -> Spoken | None:
        """Return all that `hear` yields, as one."""
        parts = list(self.hear(source))
        return joined(parts) if parts else None

    def query(self, text: str) -> Query:
        return Query(embed([text], self.config.matcher)[0].float(), key_words(text))
