"""Taking the video out of a chat's messages, with the sampling that they ask for."""

from dataclasses import replace
from typing import Any

from ..video.file_objects import is_file, path_of, picture_of
from ..video.frames_at_times import Frame
from ..video.reading import Clip, frames_of
from ..video.sampling import Sampling, middles

Messages = list[dict[str, Any]]
CONTENT_KEYS = "video", "image", "path", "url"
# Other VLMs' scripts limit a picture's size with these. Our models set it themselves.
SIZE_KEYS = {"min_pixels", "max_pixels", "total_pixels", "resized_height", "resized_width"}
SAMPLING_KEYS = {"fps", "sample_fps", "nframes", "num_frames", "video_start", "video_end"}


def take_video(messages: Messages, sampling: Sampling) -> tuple[Messages, Any]:
    """Return the messages with {"type": "image"} where their video is, and that video or None.

    Several pictures in one message are the frames of a video. `sampling` is the default.
    """
    plain, videos = [], []
    for message in messages:
        content = message.get("content") or ""
        parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
        parts = [{k: v for k, v in part.items() if v is not None} for part in parts]
        if strange := {part.get("type") for part in parts} - {"text", "image", "video"}:
            raise ValueError(
                f"A message can have text, a video or pictures, but no {strange.pop()}."
            )
        pictures = [_content(x) for x in parts if x["type"] == "image"]
        videos += [_sampled(x, sampling) for x in parts if x["type"] == "video"]
        if pictures:
            videos.append(
                _sampled({"video": pictures}, sampling) if pictures[0] is not None else None
            )
        first = next((x for x in parts if x["type"] != "text"), None)
        kept = [
            {"type": "image"} if x is first else x
            for x in parts
            if x is first or x["type"] == "text"
        ]
        plain.append({**message, "content": kept})
    if len(videos) > 1:
        raise ValueError(f"A prompt has {len(videos)} videos; HierarQ reads one.")
    return plain, videos[0] if videos else None


def split_answer(messages: Messages) -> tuple[Messages, str | None]:
    """Return a conversation without the answer that it ends with, and that answer or None."""
    if not messages or messages[-1]["role"] != "assistant":
        return messages, None
    content = messages[-1]["content"]
    return messages[:-1], content if isinstance(content, str) else words_of(messages[-1])


def words_of(message: dict[str, Any]) -> str:
    return " ".join(part["text"] for part in message["content"] if part["type"] == "text")


def _content(part: dict[str, Any]) -> Any:
    return next((part[key] for key in CONTENT_KEYS if key in part), None)


def _sampled(part: dict[str, Any], default: Sampling) -> Clip | list[Frame] | None:
    if unknown := part.keys() - {"type", *CONTENT_KEYS, *SIZE_KEYS, *SAMPLING_KEYS}:
        raise ValueError(
            f"A video in a message can't have {', '.join(sorted(unknown))}. "
            f"Its frames are chosen with {', '.join(sorted(SAMPLING_KEYS))}."
        )
    video, fps = _content(part), part.get("fps", part.get("sample_fps"))
    count = part.get("nframes", part.get("num_frames"))
    if video is None:
        return None
    if not is_file(video):
        if refused := part.keys() & SAMPLING_KEYS - {"fps", "sample_fps"}:
            raise ValueError(f"{refused.pop()} samples a file. Frames that are given are all read.")
        if isinstance(video, list | tuple):  # It may name its frames' files.
            video = [picture_of(frame) for frame in video]
        return list(frames_of(video, fps or default.fps, None, None, None))
    if fps is not None and count is not None:
        raise ValueError("A video in a message can have fps or a number of frames, not both.")
    sampling = replace(
        default,
        start=part.get("video_start", default.start),
        end=part.get("video_end", default.end),
    )
    if fps is not None:
        sampling = replace(sampling, fps=fps, shares=None)
    if count is not None:
        sampling = replace(sampling, shares=middles(count))
    return Clip(path_of(video), sampling)
