"""A chat model with perfect senses, in a world of a few things, so that its logic can be checked.

A frame is one grey, whose level says what it shows. Only SigLIP and the VLM's words are scripted.
"""

import re

import numpy as np
import torch

from hierarq_hf import Frame
from hierarq_hf.chat.read.vlm import VlmReader
from hierarq_hf.chat.record import glances

from .clips import write_clip

THINGS = ["road", "dog", "cat", "boat", "man", "slide", "tree", "house", "river", "field"]
SLIDE = "Launch: March 15"
WIDTH = 16


def footage(*scenes):
    """Each scene is a thing and its seconds."""
    shown = [thing for thing, seconds in scenes for _ in range(seconds)]
    return [
        Frame(time, np.full((16, 16, 3), 20 * THINGS.index(x), np.uint8))
        for time, x in enumerate(shown)
    ]


def thing_in(pixels):
    return THINGS[round(pixels.mean() / 20)]


def install(monkeypatch, model):
    """Script the model's senses. The set that is returned gets an entry for each look."""
    looks = set()

    def glance_at(_, frames, device):
        return torch.eye(WIDTH)[[THINGS.index(thing_in(frame.image)) for frame in frames]]

    def get_text_glances(*self_and_texts):
        texts = self_and_texts[-1]  # `model` may be the class.
        # A frame of the thing scores 0, and any other -12.
        named = [
            [12.0 * (x in text) for x in THINGS] + [0] * (WIDTH - len(THINGS)) for text in texts
        ]
        return torch.tensor([[*row, -12.0] for row in named])

    def yes_over_no(reader, picture, question):
        looks.add((picture, question))
        return 2.0 if thing_in(reader.fetch([picture])[0]) in re.findall(r"\w+", question) else -2.0

    def say(reader, pictures, request, most_tokens):
        thing = thing_in(reader.fetch(pictures)[0])
        return f"The image shows a {thing}. It is"

    def text_in(reader, picture):
        return SLIDE if thing_in(reader.fetch([picture])[0]) == "slide" else ""

    monkeypatch.setattr(VlmReader, "text_in", text_in)
    monkeypatch.setattr(glances, "glance_at", glance_at)
    monkeypatch.setattr(model, "get_text_glances", get_text_glances)
    monkeypatch.setattr(VlmReader, "yes_over_no", yes_over_no)
    monkeypatch.setattr(VlmReader, "are_blank", lambda *_: False)  # Here a grey is a thing.
    monkeypatch.setattr(VlmReader, "say", say)
    return looks


def write_story(path):
    """Write a file of this world: a road, a dog from 4 to 9 seconds, and a cat until 12."""
    scenes = footage(("road", 4), ("dog", 5), ("cat", 3))
    frames = iter([scenes[0], *scenes])  # The first only gives the size.
    return write_clip(path, range(0, 120, 10), store=lambda _: next(frames).image)
