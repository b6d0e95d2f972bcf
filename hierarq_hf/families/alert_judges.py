"""For alerts: by how much each frame passes each family's test of presence, in logits."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..chat.read.reader import Reader
from ..chat.recall.presence import LIKE_DISTANCE, LIKE_SCORE, described_subject, margin_of
from ..chat.recall.timeline import ALIKE, Timeline, is_new_scene, with_frame
from ..chat.record.glances import logits
from ..chat.record.pictures import Picture
from ..qformer.relevance.probes import probe_from_description
from ..questions.tidying import checked_text
from ..shared.answers import check_numbers
from ..video.frames_at_times import Frame

MOST_LOOKED = 24  # For each thing: looks that are kept, to stand for later ones.
CLEAR = 1.0  # Logits. A look at a merely similar picture is trusted only by this margin,
LOOK_DRIFT = 1.5  # and by this much more for each logit by which the score has moved against it.


def _features(model: Any, processor: Any, frame: Frame) -> dict[str, Any]:
    (chunk,) = processor.chunks([frame], 1)
    return model.with_features(chunk)


class Look(NamedTuple):
    """A frame that the VLM was asked about, for one thing."""

    picture: Picture  # It keeps the answer.
    glance: Tensor
    score: float


class ChatJudge:
    """Glances at every frame, and looks for a thing only where no earlier look can stand."""

    def __init__(self, model: Any, processor: Any, descriptions: Sequence[str]) -> None:
        self.model, self.processor = model, processor
        self.subjects = [described_subject(model, x) for x in descriptions]
        self.looks: list[list[Look]] = [[] for _ in descriptions]  # The latest used comes last.
        self.timeline: Timeline = ()
        self.scenes = 0

    def margins(self, frame: Frame, are_present: Sequence[bool]) -> list[float]:
        glance = _features(self.model, self.processor, frame)["frame_features"][0, 0, 0]
        self._count_scenes(glance.numpy())
        reader, picture, margins = self.model.reader(), Picture(frame.image), []
        things = zip(self.subjects, self.looks, are_present, strict=True)
        for (subject, text), looks, is_present in things:
            new = Look(picture, glance, float(logits(glance[None], text)))
            margins.append(self._margin(reader, subject, looks, new, is_present))
        check_numbers(torch.tensor(margins))
        return margins

    def _margin(
        self, reader: Reader, subject: str, looks: list[Look], new: Look, is_present: bool
    ) -> float:
        if looks:
            nearest = int(np.argmin([_distance(look, new) for look in looks]))
            margin = margin_of(reader, subject, looks[nearest].picture, new.score, self.scenes)
            if _can_stand(looks[nearest], new, margin, is_present):
                looks.append(looks.pop(nearest))
                return margin
        new.picture.keep(self.model.config.picture_size)
        looks.append(new)
        del looks[:-MOST_LOOKED]
        return margin_of(reader, subject, new.picture, new.score, self.scenes)

    def _count_scenes(self, glance: np.ndarray) -> None:
        self.scenes += is_new_scene(self.timeline, glance)
        self.timeline = with_frame(self.timeline, 0, 1.0, glance, 0.0, self.model.config.segments)


def _distance(one: Look, other: Look) -> float:
    return float((one.glance - other.glance).square().sum())


def _can_stand(old: Look, new: Look, margin: float, is_present: bool) -> bool:
    """Whether a new look would change nothing. `margin` is the new frame's, by the old look."""
    distance, rise = _distance(old, new), new.score - old.score
    if distance <= ALIKE and abs(rise) < LIKE_SCORE:
        return True
    # How far the thing is from arriving or leaving, and how far its score has moved that way.
    lead, drift = (margin, -rise) if is_present else (-margin, rise)
    return distance < LIKE_DISTANCE and lead >= CLEAR + LOOK_DRIFT * max(drift, 0)


class PaperJudge:
    """Puts a probe to every frame, as this family's `find` does."""

    def __init__(
        self, model: Any, processor: Any, descriptions: Sequence[str], threshold: float
    ) -> None:
        self.model, self.processor = model, processor
        self.prompts = [
            processor(text=text, probes=probe_from_description(text), entities=[])
            for text in map(checked_text, descriptions)
        ]
        self.threshold = torch.tensor(threshold).logit()

    def margins(self, frame: Frame, are_present: Sequence[bool]) -> list[float]:
        features = _features(self.model, self.processor, frame)["frame_features"]
        scores = torch.cat([self.model.score_frames(features, x)[0] for x in self.prompts])
        check_numbers(scores)
        return (scores.float().cpu() - self.threshold).tolist()
