"""What is said in a file: from its subtitles if it has any, and else as Whisper hears it."""

import os
from collections.abc import Iterator

import torch

from ..video.opening import open_tracks
from ..video.reading import Sampling
from ..video.sound import sound_blocks
from ..video.tracks import picture_origin, tracks_of
from .lines import Line, SpeechError, within
from .subtitles import subtitle_files, subtitles_of
from .voice_detection import voiced_windows
from .whisper import language_name, transcribe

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
) -> Iterator[Line]:
    """Lazily yield the lines that are spoken in a video, or in a file with only sound.

    Args:
        start, end: Seconds; by default the whole file.
        whisper: Its id or folder. It is loaded only once a voice is found.
        language: Such as "de" or "german". By default Whisper finds it, every half minute.
        subtitles: Whether a subtitle file beside the video, or else a track, is read in its place.

    Raises:
        VideoError: The file does not open.
        SpeechError: Whisper can't be loaded, or the sound can't be decoded at all.
    """
    start, end = Sampling(start=start, end=end).span
    language = language and language_name(language)
    with open_tracks(path) as container:
        origin = picture_origin(path, container)
        if lines := subtitles and subtitles_of(path, origin):
            yield from within(lines, start, end)
        elif (sound := container.streams.best("audio")) is not None:
            if sound.codec_context is None:
                raise SpeechError(f"The sound of {path} has a codec that FFmpeg can't decode.")
            windows = voiced_windows(sound_blocks(path, container, origin, start, end))
            for line in transcribe(windows, whisper, language, dtype, torch.device(device)):
                first, last = (round(start + time, 2) for time in line[:2])
                yield line._replace(start=first, end=min(last, end))
