"""What is said in a file: from its subtitles if it has any, and else as Whisper hears it."""

import os
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

import torch

from ..video.opening import open_tracks
from ..video.sampling import Sampling
from ..video.sound import sound_blocks
from ..video.tracks import picture_origin, sound_tracks, tracks_of
from ..video.warnings import warn_about
from .choosing_subtitles import Subtitles
from .languages import language_code, language_name
from .lines import Line, SpeechError, within
from .progress import report_time
from .sound_tracks import merged, tracks_to_hear
from .subtitle_file_names import subtitle_files
from .voice_detection import Window, voiced_windows
from .whisper import WhisperSettings, first_language, needs_a_larger_whisper, transcribe

WHISPER = "openai/whisper-base"


def may_have_speech(path: str | os.PathLike) -> bool:
    """Whether it has sound or subtitles. A file that does not open has neither."""
    tracks = tracks_of(path)
    return (
        tracks.has_sound
        or tracks.has_subtitles
        or bool(tracks.has_pictures and subtitle_files(path))
    )


def read_speech(
    path: str | os.PathLike,
    start: float | None = None,
    end: float | None = None,
    *,
    whisper: str = WHISPER,
    language: str | None = None,
    subtitles: bool = True,
    dtype: torch.dtype = torch.float32,
    device: str | torch.device = "cpu",
    confined_to: Path | None = None,
) -> Iterator[Line]:
    """Lazily yield the lines that are spoken in a video, or in a file with only sound.

    Args:
        start, end: Seconds; by default the whole file.
        whisper: Its id or folder. It is loaded only once a voice is found.
        language: Such as "de" or "german". By default Whisper finds it, every half minute.
        subtitles: Whether a subtitle file beside the video, or else a track, is read in its place.
        confined_to: A folder, without links in its path. No subtitle file outside it is read.

    Raises:
        VideoError: The file does not open.
        SpeechError: Whisper can't be loaded, or the sound can't be decoded at all.
    """
    start, end = Sampling(start=start, end=end).span
    language = language and language_name(language)
    settings = WhisperSettings(whisper, language, dtype, torch.device(device))
    reached = 0.0

    def listened_for(seconds: float) -> None:
        nonlocal reached
        reached = max(reached, seconds)  # The search for voices runs ahead of Whisper.
        report_time("Listening", path, (start, end), start + reached)

    def voices(track: int) -> Iterator[Window]:
        listened_for(0)
        with open_tracks(path) as opened:
            blocks = sound_blocks(path, opened.streams[track], origin, start, end)
            yield from voiced_windows(blocks, on_silence=listened_for)

    with open_tracks(path) as container:
        origin, tracks = picture_origin(path, container), sound_tracks(container)
        tags = [language_code(track.language) for track in tracks]
        spoken = language_code(language) or next(iter(tags), None)

        @cache
        def detected() -> str | None:
            return language_code(first_language(voices(tracks[0].index), settings))

        if subtitles:
            choice = Subtitles(path, container, origin, confined_to)
            if spoken is None and len(choice.languages) > 1 and tracks:
                spoken = detected()
            if lines := choice.lines(spoken, is_demanded=bool(language)):
                yield from within(lines, start, end)
                return
        if container.streams.audio and not tracks:
            raise SpeechError(f"The sound of {path} has a codec that FFmpeg can't decode.")
        if spoken is None and any(tags):  # A track with a tag may be a dub of the first.
            spoken = detected()
        groups = tracks_to_hear(tracks, spoken)
    has_warned = False
    for line in _heard(groups, voices, settings):
        if not has_warned and needs_a_larger_whisper(settings, line.language):
            has_warned = True
            warn_about(
                path,
                f"{whisper} writes {line.language.title()}, which it hears in {path}, poorly. "
                "Choose a larger one, as in --set whisper=openai/whisper-large-v3-turbo.",
            )
        listened_for(line.end)
        first, last = (round(start + time, 2) for time in line[:2])
        yield line._replace(start=first, end=min(last, end))


def _heard(
    groups: list[list[int]], voices: Callable[[int], Iterator[Window]], settings: WhisperSettings
) -> Iterator[Line]:
    """Yield the lines of the first group of tracks that has any."""
    for tracks in groups:
        lines = merged([transcribe(voices(track), settings) for track in tracks])
        if (first := next(lines, None)) is not None:
            yield first
            yield from lines
            return
