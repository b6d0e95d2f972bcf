"""For alerts: by how much each frame passes each family's test of presence, in logits."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..chat_glance import logits
from ..chat_pictures import Picture
from ..chat_presence import LIKE_DISTANCE, LIKE_SCORE, margin_of
from ..chat_timeline import Timeline, is_new_scene, with_frame
from ..qformer_probes import probe_from_description
from ..video import Frame
from .families import ChatFamily, PaperFamily, family_of
from .finding import check_numbers, checked_text, subject_of
from .runs import ALIKE

MOST_LOOKED = 32  # Pictures whose looks are kept, to stand for later ones that are like them.
CLEAR = 1.0  # Logits. A look at a merely similar picture is trusted only by this margin.


def _features(model: Any, processor: Any, frame: Frame) -> dict[str, Any]:
    (chunk,) = processor.chunks([frame], 1)
    return model.with_features(chunk)


class ChatJudge:
    """Glances at every frame, and looks only at those for which no earlier look can stand."""

    def __init__(self, model: Any, processor: Any, descriptions: Sequence[str]) -> None:
        self.model, self.processor = model, processor
        self.subjects = [subject_of(model, x) for x in descriptions]
        self.timeline: Timeline = ()
        self.scenes = 0
        # Each picture keeps what the VLM said of it. The one that was of use last comes last.
        self.looked: dict[Picture, Tensor] = {}

    def margins(self, frame: Frame, are_present: Sequence[bool]) -> list[float]:
        glance = _features(self.model, self.processor, frame)["frame_features"][0, 0]  # (1, width)
        self._count_scenes(glance[0].numpy())
        if self.looked:
            distances = (torch.cat(list(self.looked.values())) - glance).square().sum(1)
            nearest, distance = list(self.looked)[int(distances.argmin())], float(distances.min())
            if distance < LIKE_DISTANCE:
                before = self.looked[nearest] = self.looked.pop(nearest)
                margins = self._margins(nearest, glance)
                if distance <= ALIKE or self._is_as_it_was(margins, are_present, before, glance):
                    return margins
        picture = Picture(frame.image)
        picture.keep(self.model.config.picture_size)
        self.looked[picture] = glance
        if len(self.looked) > MOST_LOOKED:
            del self.looked[next(iter(self.looked))]
        return self._margins(picture, glance)

    def _is_as_it_was(
        self, margins: list[float], are_present: Sequence[bool], before: Tensor, glance: Tensor
    ) -> bool:
        """Whether nothing is near to arriving or leaving, by a similar picture's look."""
        for (_, text), margin, is_present in zip(self.subjects, margins, are_present, strict=True):
            rise = float(logits(glance, text) - logits(before, text))
            lead, loss = (margin, -rise) if is_present else (-margin, rise)
            # The look may have moved as well, the more so the further the score has.
            if lead < CLEAR + max(loss - LIKE_SCORE, 0):
                return False
        return True

    def _margins(self, picture: Picture, glance: Tensor) -> list[float]:
        looker = self.model.looker()
        margins = [
            margin_of(looker, subject, picture, float(logits(glance, text)), self.scenes)
            for subject, text in self.subjects
        ]
        check_numbers(torch.tensor(margins))
        return margins

    def _count_scenes(self, glance: np.ndarray) -> None:
        self.scenes += is_new_scene(self.timeline, glance)
        self.timeline = with_frame(self.timeline, 0, 1.0, glance, 0.0, self.model.config.segments)


class PaperJudge:
    """Puts a probe to every frame, as this family's `find` does."""

    def __init__(self, model: Any, processor: Any, descriptions: Sequence[str]) -> None:
        self.model, self.processor = model, processor
        self.prompts = [
            processor(text=text, probes=probe_from_description(text), entities=[])
            for text in map(checked_text, descriptions)
        ]
        self.threshold = torch.tensor(PaperFamily.find_threshold).logit()

    def margins(self, frame: Frame, are_present: Sequence[bool]) -> list[float]:
        features = _features(self.model, self.processor, frame)["frame_features"]
        scores = torch.cat([self.model.score_frames(features, x)[0] for x in self.prompts])
        check_numbers(scores)
        return (scores.float().cpu() - self.threshold).tolist()


def judge_for(model: Any, processor: Any, descriptions: Sequence[str]) -> ChatJudge | PaperJudge:
    if not descriptions:
        raise ValueError("Name at least one thing to watch for.")
    is_chat = isinstance(family_of(model, processor), ChatFamily)
    return (ChatJudge if is_chat else PaperJudge)(model, processor, descriptions)
