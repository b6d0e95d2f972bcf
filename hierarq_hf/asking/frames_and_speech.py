"""Reading a clip with its speech: first its frames, and then what is said in it."""

import os
from collections.abc import Iterator
from typing import Any

from ..chat.record.sentences import Transcriber
from ..families.choosing import family_for
from ..storage.feature_cache import FeatureCache
from ..storage.transcript_cache import Transcripts
from ..video.errors import no_footage
from ..video.reading import Clip, check_video
from ..video.tracks import sound_seconds


def listens(processor: Any) -> bool:
    """Only a chat model's processor can, and it may have been told not to."""
    return family_for(processor).hears and processor.speech


def check_footage(
    path: str | os.PathLike, start: float | None, fps: float | None, listening: bool
) -> float | None:
    """Like `check_video`. To a model that listens, a file with only sound is footage too."""
    if listening and (seconds := sound_seconds(path, start)) is not None:
        return seconds or None
    return check_video(path, start, fps)


def transcripts_in(cache: FeatureCache) -> Transcripts:
    return Transcripts(Transcriber.of(cache.model), cache.shelf.database if cache.shelf else None)


def seen_and_heard(cache: FeatureCache, clip: Clip) -> Iterator[dict[str, Any]]:
    """Yield the clip as inputs of `step`, from the cache if it has them."""
    listening = listens(cache.processor)
    if has_read := not (listening and sound_seconds(clip.path) is not None):
        yield from cache.chunks(clip)
    for spoken in transcripts_in(cache).spoken(clip) if listening else ():
        has_read |= bool(spoken.lines) or not spoken.has_failed
        yield {"speech_sources": [spoken]}
    if not has_read:  # The cause has been logged.
        raise no_footage(clip.path, is_unheard=True)


def progress_of(chunk: dict[str, Any]) -> tuple[str, float]:
    """Return what was done to get one of `seen_and_heard`'s chunks, and the seconds it reaches."""
    if "frame_times_ms" in chunk:
        return "Reading", chunk["frame_times_ms"].max().item() / 1000
    (spoken,) = chunk["speech_sources"]
    return "Listening", spoken.lines[-1].end if spoken.lines else 0.0


def with_speech(processor: Any, speech: bool | None) -> Any:
    """With None, it listens as it was saved to."""
    if speech and not family_for(processor).hears:
        raise ValueError("--speech needs a chat model, such as hierarq-chat.")
    if speech is not None and family_for(processor).hears:
        processor.speech = speech
    return processor
