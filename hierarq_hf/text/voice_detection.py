"""Finding the voices in a sound. Given silence, noise or music, Whisper makes words up."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch

from ..telemetry import turn_off_telemetry
from ..video.sound import RATE
from .lines import SpeechError

WINDOW = 30 * RATE  # What Whisper hears at once.
LATE = 6 * RATE  # The last part of a window, in which a pause to end it at is looked for.
SILENT = 1e-4  # A peak, where 1 is the loudest. It is 3 steps of a 16-bit recording.
LOUD = 0.5  # A window is raised to this peak, since a distant speaker is very faint.
LEAST_REST = 1.0  # Seconds of voice.
DETECTION = {"min_speech_duration_ms": 200, "min_silence_duration_ms": 150, "speech_pad_ms": 100}


class Window(NamedTuple):
    """Up to 30 seconds that begin and end with a voice."""

    start: float  # Seconds after the first sample.
    samples: np.ndarray
    voices: list[tuple[float, float]]  # Seconds after `start`.

    def after(self, seconds: float) -> Window | None:
        """Return the rest from so many seconds in, if that is shorter and has a word or two."""
        voices = [(max(first, seconds), last) for first, last in self.voices if last > seconds]
        if seconds < LEAST_REST or sum(last - first for first, last in voices) < LEAST_REST:
            return None
        skipped = voices[0][0]
        voices = [(first - skipped, last - skipped) for first, last in voices]
        return Window(self.start + skipped, self.samples[round(skipped * RATE) :], voices)


def voiced_windows(
    blocks: Iterable[np.ndarray], on_silence: Callable[[float], object] = lambda _: None
) -> Iterator[Window]:
    """Yield the parts of a sound that have a voice, cut where the speaker pauses.

    `on_silence` gets the second at which each part without a voice begins.
    """
    blocks, held, passed = iter(blocks), np.zeros(0, np.float32), 0
    while len(held := _filled(held, blocks)):
        voices, is_last = voices_in(held[:WINDOW]), len(held) <= WINDOW
        used = WINDOW
        # A voice that the window cuts off is left for the next one.
        if voices and not is_last and voices[-1][1] > WINDOW - RATE // 2:
            used = _where_to_cut(voices, held)
            voices = [(first, min(stop, used)) for first, stop in voices if first < used]
        if voices:
            first, stop = voices[0][0], voices[-1][1]
            times = [((begins - first) / RATE, (ends - first) / RATE) for begins, ends in voices]
            yield Window((passed + first) / RATE, _loud(held[first:stop]), times)
        else:
            on_silence(passed / RATE)
        held, passed = held[used:], passed + used


def voices_in(samples: np.ndarray) -> list[tuple[int, int]]:
    """Return the first sample of each stretch of speech, and the one after its last."""
    if np.abs(samples).max() < SILENT:
        return []
    silero, model = _detector()
    found = silero.get_speech_timestamps_sequence(_loud(samples), model, **DETECTION)
    return [(voice["start"], voice["end"]) for voice in found]


def _where_to_cut(voices: list[tuple[int, int]], samples: np.ndarray) -> int:
    """Return where a late voice begins after the longest pause, or else the quietest moment."""
    ends_before = [0, *(stop for _, stop in voices[:-1])]
    pauses = [(first - end, first) for (first, _), end in zip(voices, ends_before, strict=True)]
    if late := [pause for pause in pauses if pause[1] > WINDOW - LATE]:
        return max(late)[1]
    if voices[-1][0] > RATE:
        return voices[-1][0]
    tenths = samples[WINDOW - LATE : WINDOW].reshape(-1, RATE // 10)
    return WINDOW - LATE + int(np.square(tenths).sum(1).argmin()) * (RATE // 10)


def _filled(held: np.ndarray, blocks: Iterator[np.ndarray]) -> np.ndarray:
    """Return `held` and what follows it: more than a window, unless the sound is over."""
    parts, size = [held], len(held)
    while size <= WINDOW and (block := next(blocks, None)) is not None:
        parts.append(block)
        size += len(block)
    return np.concatenate(parts)


def _loud(samples: np.ndarray) -> np.ndarray:
    return samples * np.float32(LOUD / np.abs(samples).max().clip(SILENT, LOUD))


@cache
def _detector() -> tuple[Any, Any]:
    turn_off_telemetry()  # As a checkpoint's own code, this runs without the package's import.
    threads = torch.get_num_threads()
    try:
        import silero_vad

        return silero_vad, silero_vad.load_silero_vad(sequence=True)
    except ImportError as error:
        raise SpeechError("Listening needs: pip install silero-vad onnxruntime") from error
    finally:
        torch.set_num_threads(threads)  # Importing it leaves PyTorch with one.
