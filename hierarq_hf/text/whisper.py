"""Writing down what the voices say, with Whisper."""

import math
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

import torch
from transformers import WhisperForConditionalGeneration, WhisperProcessor

from ..video.sound import RATE
from .languages import language_code, language_name
from .lines import LOADING_FAULTS, NOTE, Line, SpeechError
from .voice_detection import Window

BATCH = 4  # Windows. Writing a token costs little more for four than for one.
SURE_SECONDS = 3.0  # Less speech than this is taken to be in the language of that before it.
SLIP = 0.4  # Seconds. A line that overlaps a voice by less does so through Whisper's rough times.
# When Whisper loses its way, it says the same words until it runs out of tokens. People repeat
# themselves too, as in "zero zero zero zero zero one", but not for so many letters.
A_LOOP, LOOP_LETTERS = re.compile(r"([^\W\d].{1,60}?)(?:\s*\1){4,}"), 120
# The tiny and base models are no wider than this, and write only these languages usably.
SMALL_WIDTH_OF_WHISPER = 512
FIT_FOR_SMALL = frozenset("ca de en es fr id it ja ko ms nl pl pt ru sv tr uk vi zh".split())  # noqa: SIM905
RETRY_SECONDS = 30.0  # A load that has failed is not tried again sooner, as for each video of many.


class WhisperSettings(NamedTuple):
    name: str
    language: str | None  # By default it is found.
    dtype: torch.dtype
    device: torch.device


_failures: dict[WhisperSettings, tuple[float, str]] = {}  # When a load last failed, and why.


def transcribe(windows: Iterable[Window], settings: WhisperSettings) -> Iterator[Line]:
    """Yield the lines, in seconds after the first sample. Without a window, no model is loaded."""
    windows, spoken = iter(windows), None
    while batch := list(islice(windows, BATCH)):
        whisper = _loaded(settings)
        encoded, languages = whisper.encode(batch), []
        for window, detected in zip(
            batch, whisper.languages(encoded, settings.language), strict=True
        ):
            is_sure = sum(end - start for start, end in window.voices) >= SURE_SECONDS
            spoken = detected if is_sure or spoken is None else spoken
            languages.append(spoken)
        written = whisper.write(encoded, languages)
        for window, segments, said_in in zip(batch, written, languages, strict=True):
            yield from _lines(window, segments, said_in)
            # Whisper may stop at a pause, and leave the rest for its next turn.
            while segments and (rest := window.after(segments[-1].end)):
                window, (segments,) = rest, whisper.write(whisper.encode([rest]), [said_in])
                yield from _lines(window, segments, said_in)


def first_language(windows: Iterable[Window], settings: WhisperSettings) -> str | None:
    """Return the language of the first voices, or None if there are none or no Whisper loads."""
    with suppress(SpeechError):
        if batch := list(islice(windows, 2)):
            longest = max(batch, key=lambda window: len(window.samples))
            whisper = _loaded(settings)
            return whisper.languages(whisper.encode([longest]), None)[0]
    return None


def needs_a_larger_whisper(settings: WhisperSettings, language: str) -> bool:
    if language_code(language) in FIT_FOR_SMALL:
        return False
    return _loaded(settings).model.config.d_model <= SMALL_WIDTH_OF_WHISPER


def _loaded(settings: WhisperSettings) -> Whisper:
    failed_at, reason = _failures.get(settings, (-math.inf, ""))
    if time.monotonic() - failed_at < RETRY_SECONDS:
        raise SpeechError(reason)
    try:
        return load_whisper(settings.name, settings.dtype, settings.device)
    except SpeechError as error:
        _failures[settings] = time.monotonic(), str(error)
        raise


class Whisper(NamedTuple):
    """Its steps apart, since `generate` would encode a sound once more to find its language."""

    model: Any
    processor: Any

    @torch.no_grad()
    def encode(self, windows: Sequence[Window]) -> Any:
        sounds = [window.samples for window in windows]
        inputs = self.processor(sounds, sampling_rate=RATE, return_tensors="pt")
        features = inputs["input_features"].to(self.model.device, self.model.dtype)
        return self.model.get_encoder()(features)

    def languages(self, encoded: Any, given: str | None) -> list[str]:
        """Return each window's language. A meeting may change between two."""
        if given or not self._is_multilingual:
            return [language_name(given or "en")] * len(encoded.last_hidden_state)
        codes = {id: x.strip("<|>") for x, id in self.model.generation_config.lang_to_id.items()}
        detected = self.model.detect_language(encoder_outputs=encoded)
        return [language_name(codes[id]) for id in detected.tolist()]

    def write(self, encoded: Any, languages: list[str]) -> list[list[Line]]:
        """Return each window's segments, in seconds after its start."""
        task = {"language": languages, "task": "transcribe"} if self._is_multilingual else {}
        hidden = encoded.last_hidden_state  # (windows, steps, width), for two frames a step.
        output = self.model.generate(
            encoder_outputs=encoded,
            attention_mask=hidden.new_ones(len(hidden), 2 * hidden.shape[1], dtype=torch.long),
            **task,
            return_timestamps=True,
            return_segments=True,
            force_unique_generate_call=True,
        )
        return [list(map(self._as_line, segments)) for segments in output["segments"]]

    def _as_line(self, segment: dict[str, Any]) -> Line:
        options = {"skip_special_tokens": True, "clean_up_tokenization_spaces": False}
        text = self.processor.tokenizer.decode(segment["tokens"], **options)
        return Line(float(segment["start"]), float(segment["end"]), " ".join(text.split()))

    @property
    def _is_multilingual(self) -> bool:
        return bool(getattr(self.model.generation_config, "is_multilingual", False))


def without_loops(text: str) -> str:
    return A_LOOP.sub(lambda loop: loop[1] if len(loop[0]) > LOOP_LETTERS else loop[0], text)


@lru_cache(1)
def load_whisper(name: str, dtype: torch.dtype, device: torch.device) -> Whisper:
    try:
        model = WhisperForConditionalGeneration.from_pretrained(name, dtype=dtype)
        return Whisper(model.to(device), WhisperProcessor.from_pretrained(name))
    except LOADING_FAULTS as error:
        raise SpeechError(f"{name} can't be loaded: {str(error).splitlines()[0]}") from error


def _lines(window: Window, segments: list[Line], language: str) -> Iterator[Line]:
    """Yield the segments that a voice speaks, with their times drawn in to that voice's."""
    previous, repeats = "", 0
    for start, end, words, _ in segments:
        text = NOTE.sub("", without_loops(words)).strip()
        repeats = repeats + 1 if text == previous else 0
        shared = [(max(start, first), min(end, last)) for first, last in window.voices]
        overlaps = [(first, last) for first, last in shared if last > first]
        overlaps = [(first, last) for first, last in overlaps if last - first > SLIP] or overlaps
        if overlaps and re.search(r"\w", text) and repeats * len(text) < LOOP_LETTERS / 2:
            start, end = window.start + overlaps[0][0], window.start + overlaps[-1][1]
            yield Line(round(start, 2), round(end, 2), text, language)
        previous = text
