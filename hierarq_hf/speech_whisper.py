"""Writing down what the voices say, with Whisper."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice
from typing import Any

import torch
from transformers import WhisperForConditionalGeneration, WhisperProcessor
from transformers.models.whisper.tokenization_whisper import LANGUAGES

from .speech_lines import Line, SpeechError
from .speech_sound import RATE
from .speech_voice import Window

BATCH = 4  # Windows. Writing a token costs little more for four than for one.
SURE_SECONDS = 3.0  # Less speech than this is taken to be in the language of that before it.
SLIP = 0.4  # Seconds. A line that overlaps a voice by less does so through Whisper's rough times.
# When Whisper loses its way, it says the same words until it runs out of tokens.
A_LOOP = re.compile(r"([^\W\d].{1,60}?)(?:\s*\1){4,}")


def transcribe(
    windows: Iterable[Window],
    name: str,
    language: str | None,
    dtype: torch.dtype,
    device: torch.device,
) -> Iterator[Line]:
    """Yield the lines, in seconds after the first sample. Without a window, no model is loaded."""
    windows, spoken = iter(windows), None
    while batch := list(islice(windows, BATCH)):
        model, processor = load_whisper(name, dtype, device)
        inputs = processor(
            [window.samples for window in batch],
            sampling_rate=RATE,
            return_attention_mask=True,
            return_tensors="pt",
        ).to(device, dtype)
        languages = []
        for window, detected in zip(batch, _languages(model, inputs, language), strict=False):
            is_sure = sum(end - start for start, end in window.voices) >= SURE_SECONDS
            spoken = detected if is_sure or spoken is None else spoken
            languages.append(spoken)
        task = {"language": languages, "task": "transcribe"} if _is_multilingual(model) else {}
        output = model.generate(**inputs, **task, return_timestamps=True, return_segments=True)
        for window, segments, said_in in zip(batch, output["segments"], languages, strict=True):
            yield from _lines(window, segments, processor.tokenizer, said_in)


def without_loops(text: str) -> str:
    return A_LOOP.sub(r"\1", text)


def language_name(language: str) -> str:
    """Return Whisper's name of a language that is given by its name or code."""
    name = LANGUAGES.get(language.lower(), language.lower())
    if name not in LANGUAGES.values():
        raise ValueError(f"language is {language!r}; give one of Whisper's, such as de or german.")
    return str(name)


@lru_cache(1)
def load_whisper(name: str, dtype: torch.dtype, device: torch.device) -> tuple[Any, Any]:
    try:
        model = WhisperForConditionalGeneration.from_pretrained(name, dtype=dtype)
        return model.to(device), WhisperProcessor.from_pretrained(name)
    except (OSError, ValueError) as error:
        raise SpeechError(f"{name} can't be loaded: {str(error).splitlines()[0]}") from error


def _is_multilingual(model: Any) -> bool:
    return bool(getattr(model.generation_config, "is_multilingual", False))


def _languages(model: Any, inputs: Any, given: str | None) -> list[str]:
    """Return each window's language. A meeting may change between two."""
    features = inputs["input_features"]
    if given or not _is_multilingual(model):
        return [language_name(given or "en")] * len(features)
    codes = {id: token.strip("<|>") for token, id in model.generation_config.lang_to_id.items()}
    return [language_name(codes[id]) for id in model.detect_language(features).tolist()]


def _lines(window: Window, segments: list[Any], tokenizer: Any, language: str) -> Iterator[Line]:
    """Yield the segments that a voice speaks, with their times drawn in to that voice's."""
    previous = None
    for segment in segments:
        text = tokenizer.decode(
            segment["tokens"], skip_special_tokens=True, clean_up_tokenization_spaces=False
        )
        text = without_loops(" ".join(text.split()))
        start, end = float(segment["start"]), float(segment["end"])
        shared = [(max(start, first), min(end, last)) for first, last in window.voices]
        overlaps = [(first, last) for first, last in shared if last > first]
        overlaps = [(first, last) for first, last in overlaps if last - first > SLIP] or overlaps
        if overlaps and re.search(r"\w", text) and text != previous:
            start, end = window.start + overlaps[0][0], window.start + overlaps[-1][1]
            yield Line(round(start, 2), round(end, 2), text, language)
        previous = text
