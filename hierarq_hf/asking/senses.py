"""Reading a clip with every sense: its frames, then its screens, and then what is said in it."""

import os
from collections.abc import Iterator
from typing import Any

from ..chat.memory_mixin import LINE_INPUTS
from ..chat.record.sentences import Sentences, Transcriber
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


def reads_screens(config: Any) -> bool:
    return family_for(config).hears and config.reads_screens


def recorded(cache: FeatureCache, clip: Clip) -> Iterator[dict[str, Any]]:
    """Yield the clip as inputs of `step`, from the cache if it has them."""
    listening = listens(cache.processor)
    if has_read := not (listening and sound_seconds(clip.path) is not None):
        yield from _seen_and_written(cache, clip)
    for spoken in transcripts_in(cache).spoken(clip) if listening else ():
        has_read |= bool(spoken.lines) or not spoken.has_failed
        yield {"speech_sources": [spoken]}
    if not has_read:  # The cause has been logged.
        raise no_footage(clip.path, is_unheard=True)


def _seen_and_written(cache: FeatureCache, clip: Clip) -> Iterator[dict[str, Any]]:
    if not reads_screens(cache.model.config):
        yield from cache.chunks(clip)
        return
    transcripts = transcripts_in(cache)
    watched = transcripts.watched(clip)
    yield from cache.chunks(watched)
    yield from ({"screen_sources": [written]} for written in transcripts.written(watched))


def sentences_of(chunk: dict[str, Any]) -> list[Sentences]:
    """Return those in one of `recorded`'s chunks."""
    return [found for name in LINE_INPUTS for found in chunk.get(name, ())]


def with_speech(processor: Any, speech: bool | None) -> Any:
    """With None, it listens as it was saved to."""
    if speech and not family_for(processor).hears:
        raise ValueError("--speech needs a chat model, such as hierarq-chat.")
    if speech is not None and family_for(processor).hears:
        processor.speech = speech
    return processor
