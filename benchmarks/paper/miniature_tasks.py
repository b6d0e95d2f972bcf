"""Two toy tasks that tell the model's parts apart. Their clips are made of features, not pixels."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from .small_model import WIDTH

THINGS = ["ball", "box", "car", "cat", "cup", "dog", "hat", "key"]
COLOURS = ["red", "green", "blue", "grey"]
QUESTIONS = [f"{thing} colour?" for thing in THINGS]
WORDS = ["colour", *THINGS, *COLOURS]
TOKENS, NOISE = 4, 0.1  # Of a frame. One token shows a thing, and the others the backdrop.
LAST_FRAMES = 3

# What a ViT might make of each, the same for every seed.
_looks = torch.Generator().manual_seed(0)
BACKDROP = torch.randn(TOKENS, WIDTH, generator=_looks)
THING_LOOKS = torch.randn(len(THINGS), WIDTH, generator=_looks)
PAINTED_LOOKS = torch.randn(len(THINGS), len(COLOURS), WIDTH, generator=_looks)
COUNTER_LOOKS = torch.randn(LAST_FRAMES, WIDTH, generator=_looks)


class Clips(NamedTuple):
    features: Tensor  # (clips, frames, TOKENS, WIDTH)
    questions: Tensor  # (clips,), places in QUESTIONS
    answers: Tensor  # (clips,), places in COLOURS


def recall(clips: int, frames: int, rng: torch.Generator) -> Clips:
    """Each frame shows a thing in some colour, and just one shows the thing that is asked about."""
    rows = torch.arange(clips)
    asked = torch.randint(len(THINGS), (clips,), generator=rng)
    moments = torch.randint(frames, (clips,), generator=rng)
    to_another = torch.randint(1, len(THINGS), (clips, frames), generator=rng)
    things = (asked[:, None] + to_another) % len(THINGS)
    things[rows, moments] = asked
    colours = torch.randint(len(COLOURS), (clips, frames), generator=rng)
    places = torch.randint(TOKENS, (clips, frames), generator=rng)
    looks = THING_LOOKS[things] + PAINTED_LOOKS[things, colours]
    return Clips(_frames(looks, places, rng), asked, colours[rows, moments])


def recent_detail(clips: int, frames: int, rng: torch.Generator) -> Clips:
    """The last three frames differ only in a counter and a colour. Which colour had the first?

    They are so alike that a merged bank of two slots averages the first two. It then knows two
    colours but not their order, which is worth 62.5%.
    """
    first = frames - LAST_FRAMES
    things = torch.randint(len(THINGS), (clips, frames), generator=rng)
    colours = torch.randint(len(COLOURS), (clips, frames), generator=rng)
    places = torch.randint(TOKENS, (clips, frames), generator=rng)
    things[:, first:], places[:, first:] = things[:, first, None], places[:, first, None]
    details = PAINTED_LOOKS[0, colours]
    details[:, first:] += COUNTER_LOOKS
    looks = THING_LOOKS[things] + details / 2
    return Clips(_frames(looks, places, rng), things[:, first], colours[:, first])


def _frames(looks: Tensor, places: Tensor, rng: torch.Generator) -> Tensor:
    """Put `looks`, (clips, frames, WIDTH), before the backdrop, each at its place."""
    is_there = places[..., None, None] == torch.arange(TOKENS)[:, None]
    features = torch.where(is_there, looks[:, :, None], BACKDROP)
    return features + NOISE * torch.randn(features.shape, generator=rng)


Task = Callable[[int, int, torch.Generator], Clips]
TASKS: dict[str, Task] = {"recall": recall, "recent-detail": recent_detail}
