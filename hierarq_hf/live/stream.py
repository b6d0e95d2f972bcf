"""Questions about a video that is still coming in, with state that can be saved and resumed."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import torch

from ..asking.many_questions import Group, Reading
from ..chat.record.pictures import Picture
from ..shared.answers import Answer
from ..shared.state import continue_clock
from ..storage.fingerprints import of_model
from ..video.reading import frames_of, split_videos
from .stills import Still, as_chunk, keep_still
from .stream_files import read_stream, write_stream


class LiveStream:
    """Takes frames as they come, and answers its questions at any moment.

    Args:
        questions: Those that see every frame.
        stills: How many past frames to keep, for questions added later.
    """

    def __init__(
        self,
        model: Any,
        processor: Any,
        questions: Sequence[str] = (),
        stills: int = 64,
    ) -> None:
        if stills < 2:
            raise ValueError(f"stills is {stills}; it must be at least 2.")
        self.model, self.processor, self.most_stills = model, processor, stills
        self.notes: dict[str, Any] = {}  # The caller's own, as JSON. They are saved too.
        self._reading = Reading.begin(model, processor, questions)
        self.questions = list(dict.fromkeys(questions))
        self._stills: tuple[Still, ...] = ()

    @property
    def time(self) -> float | None:
        """The time of the last frame in seconds, or None before the first."""
        return self._stills[-1].time_ms / 1000 if self._stills else None

    def add_frames(self, frames: Any) -> None:
        """Read a picture, or any number: PIL images, uint8 RGB arrays, or `Frame`s with times.

        Frames whose times don't go on from the last one's come 1 / `processor.fps` after it.
        """
        (video,), rate = split_videos(frames), self.processor.fps
        pictures, shift = frames_of(video, rate, None, None, None), None
        for inputs in self.processor.chunks(pictures, self.model.config.chunk_frames):
            chunk = self.model.with_features(inputs)
            times = chunk["frame_times_ms"]
            if shift is None:  # Later chunks move as far as the first.
                first, last = (
                    times[0, 0],
                    torch.tensor(self._stills[-1].time_ms if self._stills else -1),
                )
                shift = continue_clock(first, first, last, round(1000 / (rate or 1))) - first
            chunk["frame_times_ms"] = times + shift
            # At once, so that an interruption leaves a stream that can be saved.
            self._reading, self._stills = self._reading.after(chunk), self._stills_after(chunk)

    def _stills_after(self, chunk: dict[str, Any]) -> tuple[Still, ...]:
        stills, times = self._stills, chunk["frame_times_ms"][0].tolist()
        pictures = chunk.get("frame_pictures", [[None] * len(times)])[0]
        for still in map(Still, times, chunk["frame_features"][0], pictures, strict=True):
            stills = keep_still(stills, still, self.most_stills)
        for still in stills:
            if still.picture:
                still.picture.keep(self.model.config.picture_size)
        return stills

    def add_question(self, question: str) -> None:
        """Ask one more question. Of the frames so far, it sees only the stills."""
        if question not in self.questions:
            late = Reading.begin(self.model, self.processor, [question])
            size = self.model.config.chunk_frames
            for first in range(0, len(self._stills), size):
                late = late.after(as_chunk(self._stills[first : first + size]))
            self._reading = replace(late, groups=self._reading.groups + late.groups)
            self.questions = [*self.questions, question]

    def answers(self, **options: Any) -> dict[str, Answer]:
        """Answer every question from the frames so far. It takes `answer_questions`'s options."""
        questions = self.questions
        return dict(zip(questions, self._reading.answers(questions, **options), strict=True))

    @cached_property
    def _model_name(self) -> str:
        return of_model(self._reading.family)

    def save(self, path: str | os.PathLike) -> None:
        """Write the stream as one safetensors file, which is replaced whole or not at all."""
        groups, stills = self._reading.groups, self._stills
        tensors = {f"stills.{index}": still.features for index, still in enumerate(stills)}
        pictures = {still.time_ms: still.picture for still in stills if still.picture}
        for number, (_, state) in enumerate(groups):
            tensors |= {f"{number}.{name}": tensor for name, tensor in state.tensors().items()}
            pictures |= state.pictures
        tensors |= {f"pictures.{time}": torch.tensor(x.pixels) for time, x in pictures.items()}
        record = {
            "family": self._reading.family.default_model,
            "model": self._model_name,
            "questions": self.questions,
            "groups": [group.questions for group in groups],
            "stills": [[still.time_ms, still.change] for still in stills],
            "most_stills": self.most_stills,
            "notes": self.notes,
        }
        write_stream(path, record, tensors)

    @classmethod
    def load(cls, path: str | os.PathLike, model: Any, processor: Any) -> LiveStream:
        """Resume a saved stream. It goes on exactly as if it had never stopped."""
        record, tensors = read_stream(path)
        stream = cls(model, processor, stills=record["most_stills"])
        if record["model"] != stream._model_name:
            raise ValueError(
                f"{path} is the stream of another model or picture size. Load the model that "
                "wrote it, or begin a new stream."
            )
        stream.questions, stream.notes = record["questions"], record["notes"]
        pictures = {
            int(time): Picture(x.numpy()) for time, x in _under("pictures", tensors).items()
        }
        stream._stills = tuple(
            Still(time, tensors[f"stills.{index}"], pictures.get(time), change)
            for index, (time, change) in enumerate(record["stills"])
        )
        groups = []
        for number, questions in enumerate(record["groups"]):
            begun = stream._reading.family.start(questions)
            groups.append(Group(questions, begun.restored(_under(str(number), tensors), pictures)))
        stream._reading = replace(stream._reading, groups=tuple(groups))
        return stream


def _under(prefix: str, tensors: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """Return the tensors whose names begin with `prefix` and a dot, by the rest of their names."""
    parted = {tuple(name.split(".", 1)): tensor for name, tensor in tensors.items()}
    return {rest: tensor for (first, rest), tensor in parted.items() if first == prefix}
