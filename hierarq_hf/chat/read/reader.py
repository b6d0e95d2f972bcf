"""What the memory asks of a reader, be it a VLM in this process or a model behind a server."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import dropwhile
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ...configuration_hierarq_chat import HierarQChatConfig
from ...screen.ocr import ScreenError, text_boxes, text_in
from ...video.frames_at_times import Frame
from ..record.glances import are_blank, full_glance, logits
from ..record.pictures import Picture, is_at_hand, pixels_of
from ..record.repeated_frames import shrunk
from .look_cache import ANSWERS

FETCHED_AHEAD = 6  # Pictures.
Parts = Sequence[str | Picture]  # What stands in a prompt in the place of its video.
TextGlances = Callable[[Sequence[str]], Tensor]


class Reader(ABC):
    """One is made for each call of the model.

    Args:
        text_glances: The model's `get_text_glances`.
        most_pictures: That it is shown for a question.
        stamp: A number that changes whenever its answers may.
    """

    def __init__(
        self,
        config: HierarQChatConfig,
        glancer: Any,
        text_glances: TextGlances,
        most_pictures: int,
        stamp: int,
    ) -> None:
        self.config, self.glancer, self.most_pictures = config, glancer, most_pictures
        self._text_glances, self._weights = text_glances, stamp
        self._expected: list[Picture] = []

    @abstractmethod
    def is_about_a_video(self, prompt: str) -> bool:
        """A prompt is a conversation, in the reader's own format."""

    @abstractmethod
    def say(self, pictures: Sequence[Picture], request: str, most_tokens: int) -> str:
        """Return its answer to one of our own requests."""

    @abstractmethod
    def yes_over_no(self, picture: Picture, question: str) -> float:
        """Return logit(yes) - logit(no) for a question about one picture."""

    @abstractmethod
    def letter_scores(self, prompt: str, parts: Parts, options: Sequence[str]) -> Tensor:
        """Offer options after a prompt's last question, and return each letter's log-likelihood."""

    def expect(self, pictures: Sequence[Picture]) -> None:
        """Name the pictures that may be looked at next, in order.

        They are fetched several at a time, since a file without an index is read from its start.
        """
        self._expected = list(pictures)

    def fetch(self, pictures: Sequence[Picture]) -> list[np.ndarray]:
        size = None if self.config.plain else self.config.picture_size
        coming: list[Picture] = []
        if missing := [x for x in pictures if not is_at_hand(x, size)]:
            coming = list(dropwhile(lambda x: x is not missing[0], self._expected))[:FETCHED_AHEAD]
        return pixels_of([*pictures, *coming], size)[: len(pictures)]

    def full_glance(self, picture: Picture) -> Tensor:
        """Return a picture's glance at SigLIP's own size, whatever the config's `glance_size`."""
        return self._cached(
            [picture], "glance", lambda: full_glance(self.glancer, self.fetch([picture])[0])
        )

    def fit_of(self, sentence: str, picture: Picture) -> float:
        """Return SigLIP's logit that a sentence is a picture's caption."""
        return float(logits(self.full_glance(picture)[None], self._text_glances([sentence])[0]))

    def text_in(self, picture: Picture) -> str:
        """Return all that is written in a picture, or nothing if it can't be read."""

        def read() -> str:
            image = Image.fromarray(self.fetch([picture])[0])
            with suppress(ScreenError):
                return " | ".join(filter(None, (text_in(image, box) for box in text_boxes(image))))
            return ""

        return self._cached([picture], "text", read)

    def are_blank(self, pictures: Sequence[Picture]) -> bool:
        """Whether all are, once they are shrunk as for a glance."""
        side = self.config.glance_config.vision_config.image_size
        small = [shrunk(Frame(0.0, pixels), side).image for pixels in self.fetch(pictures)]
        return bool(are_blank(torch.from_numpy(np.array(small))).all())

    def _cached(self, pictures: Sequence[Picture], request: Any, run: Callable[..., Any]) -> Any:
        return ANSWERS.result(pictures, request, self._weights, run)
