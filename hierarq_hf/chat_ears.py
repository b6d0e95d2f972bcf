"""Listening: a file's speech as sentences with vectors, which are the same for every question."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import torch
from torch import Tensor

from .configuration_hierarq_chat import HierarQChatConfig
from .speech import read_speech
from .speech_lines import Line, SpeechError, sentences
from .speech_matching import Query, embed, stems_of
from .video import Clip, VideoError

SENTENCES_A_CHUNK = 16
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Spoken:
    """Some sentences in a row. With none, it says that there is sound, but no speech in it."""

    lines: tuple[Line, ...] = ()
    vectors: Tensor = field(default_factory=lambda: torch.zeros(0, 0))  # (lines, width)
    file: str = "The sound"  # What an error calls it.

    def later_by(self, seconds: float) -> "Spoken":
        moved = (x._replace(start=x.start + seconds, end=x.end + seconds) for x in self.lines)
        return replace(self, lines=tuple(moved))


@dataclass(frozen=True)
class Transcript:
    """A caller's own lines. No named tuple, because `BatchFeature.to` would take that apart."""

    lines: tuple[Line, ...]


# A file with sound or subtitles, what is known to be said, or nothing to hear.
SpeechSource = Clip | Transcript | Spoken | None


@dataclass(frozen=True)
class Ears:
    """It holds no weights: Whisper and the matcher are loaded when there is first work for them."""

    config: HierarQChatConfig
    dtype: torch.dtype = torch.float32  # Whisper's.
    device: str | torch.device = "cpu"

    @classmethod
    def of(cls, model: Any) -> "Ears":
        """Whisper runs where, and in the precision that, a chat model glances."""
        encoder = model.glancer.vision_model
        weight = next(encoder.parameters())
        return cls(model.config, weight.dtype, "cpu" if weight.is_meta else weight.device)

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
        )

    def spoken(self, lines: Iterable[Line], file: str) -> Iterator[Spoken]:
        """Yield the lines' sentences, a few at a time, and at least one `Spoken`."""
        coming, is_empty = sentences(lines), True
        while chunk := tuple(islice(coming, SENTENCES_A_CHUNK)):
            yield Spoken(chunk, embed([line.text for line in chunk], self.config.matcher), file)
            is_empty = False
        if is_empty:
            yield Spoken(file=file)

    def hear(self, source: SpeechSource) -> Iterator[Spoken]:
        if isinstance(source, Spoken):
            yield source
        elif isinstance(source, Transcript):
            yield from self.spoken(source.lines, "The transcript")
        elif source is not None:
            yield from self.spoken(self.lines(source), str(source.path))

    def hear_whole(self, source: SpeechSource) -> Spoken | None:
        """Return all that `hear` yields, as one."""
        parts: list[Spoken] = []
        with deaf_on_faults():
            parts.extend(self.hear(source))
        if not parts:
            return None
        lines = tuple(line for part in parts for line in part.lines)
        return replace(parts[0], lines=lines, vectors=torch.cat([part.vectors for part in parts]))

    def query(self, text: str) -> Query:
        return Query(embed([text], self.config.matcher)[0].float(), stems_of(text))


@contextmanager
def deaf_on_faults() -> Iterator[None]:
    """No fault in listening may stop an answer about the pictures."""
    try:
        yield
    except (SpeechError, VideoError) as error:
        logger.warning(f"The speech is not heard. {error}")
