"""Questions about a video that is still coming in, with state that can be saved and resumed."""

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from ..modeling_hierarq import HierarQModel
from ..processing_hierarq import HierarQProcessor
from ..qformer_relevance import Probes
from ..state import map_tensors
from ..storage.files import staged
from ..storage.fingerprints import fingerprint, of_model, of_tensors
from ..video import Frame, frames_of, split_videos
from .answering import Answer, Group, Reading, start_group

STREAM_VERSION = 1


class Still(NamedTuple):
    """A past frame, kept for questions that come later."""

    time_ms: int
    features: Tensor  # (tokens, width), on the CPU
    change: float  # 1 - cosine, from the still before it


class LiveStream:
    """Takes frames as they come, and answers its questions at any moment.

    Args:
        questions: Those that see every frame.
        stills: How many past frames to keep, as the ViT's features, for questions added later.
    """

    def __init__(
        self,
        model: HierarQModel,
        processor: HierarQProcessor,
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
        pictures: Iterable[Frame] = frames_of(video, rate, None, None, None)
        shift = None
        for chunk in self.processor.chunks(pictures, self.model.config.chunk_frames):
            if shift is None:
                first, last = chunk["frame_times_ms"][0, 0], self._stills[-1:]
                goes_on = not last or first > last[0].time_ms
                shift = 0 if goes_on else last[0].time_ms + round(1000 / (rate or 1)) - first
            chunk["frame_times_ms"] = chunk["frame_times_ms"] + shift
            chunk, stills = self.model.with_features(chunk), self._stills
            times = chunk["frame_times_ms"][0].tolist()
            for time, features in zip(times, chunk["frame_features"][0], strict=True):
                stills = keep_still(stills, time, features, self.most_stills)
            # At once, so that an interruption leaves a stream that can be saved.
            self._reading, self._stills = self._reading.after(chunk), stills

    def add_question(self, question: str) -> None:
        """Ask one more question. Of the frames so far, it sees only the stills."""
        if question not in self.questions:
            late = Reading.begin(self.model, self.processor, [question])
            size = self.model.config.chunk_frames
            for first in range(0, len(self._stills), size):
                late = late.after(_as_chunk(self._stills[first : first + size]))
            self._reading = replace(late, groups=self._reading.groups + late.groups)
            self.questions = [*self.questions, question]

    def answers(self, **options: Any) -> dict[str, Answer]:
        """Answer every question from the frames so far. It takes `answer_questions`'s options."""
        questions = self.questions
        return dict(zip(questions, self._reading.answers(questions, **options), strict=True))

    @cached_property
    def _model_name(self) -> str:
        return of_model(self.model, self.processor)

    def save(self, path: str | os.PathLike) -> None:
        """Write the stream as one safetensors file, which is replaced whole or not at all."""
        groups, stills = self._reading.groups, self._stills
        tensors = {f"stills.{index}": still.features for index, still in enumerate(stills)}

        def keep(name: str, tensor: Tensor) -> Tensor:
            return tensors.setdefault(
                name, tensor.cpu().clone(memory_format=torch.contiguous_format)
            )

        map_tensors(tuple(group.state for group in groups), keep)
        record = {
            "model": self._model_name,
            "questions": self.questions,
            "groups": [group.questions for group in groups],
            "stills": [[still.time_ms, still.change] for still in stills],
            "most_stills": self.most_stills,
            "notes": self.notes,
        }
        header = {"hierarq_stream": str(STREAM_VERSION), "record": json.dumps(record)}
        header["checksum"] = fingerprint(header["record"], of_tensors(sorted(tensors.items())))
        with staged(Path(path)) as draft:
            save_file(tensors, draft, header)

    @classmethod
    def load(
        cls, path: str | os.PathLike, model: HierarQModel, processor: HierarQProcessor
    ) -> "LiveStream":
        """Resume a saved stream. It goes on exactly as if it had never stopped."""
        record, tensors = _read(path)
        stream = cls(model, processor, stills=record["most_stills"])
        if record["model"] != stream._model_name:
            raise ValueError(
                f"{path} is the stream of another model or picture size. Load the model that "
                "wrote it, or begin a new stream."
            )
        stream.questions, stream.notes = record["questions"], record["notes"]
        stream._stills = tuple(
            Still(time, tensors[f"stills.{index}"], change)
            for index, (time, change) in enumerate(record["stills"])
        )
        groups = tuple(
            _with_probes(start_group(model, processor, questions), model, tensors, f"{number}.")
            for number, questions in enumerate(record["groups"])
        )
        reading = Reading(model, processor, groups)
        if stream._stills:  # One frame gives the states their form, which the file then fills.
            reading = reading.after(_as_chunk(stream._stills[:1]))
        states = tuple(group.state for group in reading.groups)
        states = map_tensors(states, lambda name, old: tensors[name].to(old))
        groups = tuple(x._replace(state=state) for x, state in zip(groups, states, strict=True))
        stream._reading = replace(reading, groups=groups)
        return stream


def _with_probes(
    group: Group, model: HierarQModel, tensors: dict[str, Tensor], prefix: str
) -> Group:
    """Go on with the probes that were saved: another release may make others of the questions."""
    saved = {f"probe_{name}": tensors.get(f"{prefix}probes.{name}") for name in Probes._fields}
    inputs = {**group.inputs, **saved}
    return Group(group.questions, inputs, model.start(inputs, differentiable=False))


def _read(path: str | os.PathLike) -> tuple[dict[str, Any], dict[str, Tensor]]:
    damaged = ValueError(f"{path} is no saved stream, or is damaged. Begin a new one.")
    try:
        with safe_open(path, "pt") as file:
            header, names = file.metadata() or {}, sorted(file.keys())
            if not (version := header.get("hierarq_stream", "")).isdecimal():
                raise damaged
            if int(version) > STREAM_VERSION:
                raise ValueError(f"{path} was written by a newer hierarq_hf. Upgrade it.")
            tensors = {name: file.get_tensor(name).clone() for name in names}  # Off the file.
    except SafetensorError as error:
        raise damaged from error
    if header.get("checksum") != fingerprint(header.get("record"), of_tensors(tensors.items())):
        raise damaged
    return json.loads(header["record"]), tensors


def _after(stills: Sequence[Still], time_ms: int, features: Tensor) -> Still:
    features = features.to("cpu", copy=True)  # A view would keep its whole chunk alive.
    before = stills[-1].features if stills else -features
    cosine = torch.cosine_similarity(features.float(), before.float()).mean().item()
    return Still(time_ms, features, round(1 - cosine, 5))  # Rounded, so that equal frames tie.


def keep_still(
    stills: tuple[Still, ...], time_ms: int, features: Tensor, most: int
) -> tuple[Still, ...]:
    """Add a frame. The one most like that before it makes room, so each scene keeps a picture."""
    stills = *stills, _after(stills, time_ms, features)
    if len(stills) <= most:
        return stills
    gone = min(range(1, len(stills) - 1), key=lambda index: stills[index].change)
    return *stills[:gone], _after(stills[:gone], *stills[gone + 1][:2]), *stills[gone + 2 :]


def _as_chunk(stills: Sequence[Still]) -> dict[str, Tensor]:
    return {
        "frame_features": torch.stack([still.features for still in stills])[None],
        "frame_times_ms": torch.tensor([[still.time_ms for still in stills]]),
    }
