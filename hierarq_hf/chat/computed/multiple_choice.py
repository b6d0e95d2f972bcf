"""Multiple choice: the VLM is offered lettered options, and the likeliest letter is its answer."""

import re
import string
from collections.abc import Sequence

import torch
from torch import Tensor

from ...questions.lettered_options import choice_in
from ..read.chat_template import defused
from ..read.reader import Parts
from ..read.vlm import VlmReader
from ..recall.moments import Asked
from ..recall.plans import Plan, for_the_vlm, parts_for


def option_scores(reader: VlmReader, prompt: str, parts: Parts, options: Sequence[str]) -> Tensor:
    """Return each option's log-likelihood: that of its letter, or else of its own words."""
    if reader.config.lettered_options and len(options) <= len(string.ascii_uppercase):
        return reader.letter_scores(prompt, parts, options)
    prompt, pictures = reader.filled(prompt, parts)
    endings = [reader.markup.answer(defused(option, reader.tokenizer)) for option in options]
    return torch.stack([reader.log_likelihood(prompt, pictures, ending) for ending in endings])


def chosen_letter(reader: VlmReader, asked: Asked) -> Plan:
    """Answer a prompt that has its own options, as `score_options` would answer its question.

    A small VLM that is left to write says "Answer:" or the option's words, and seldom a letter.
    """
    markup, plan = reader.markup, for_the_vlm(asked)
    before, turn, after = markup.last_turn(asked.prompt)
    choice = choice_in(turn.replace(markup.picture, ""))
    if choice is None:  # The caller's `questions=` is not what the prompt says.
        return plan

    # What the template writes before the user's words stays: its spacing, and the video.
    heading = re.findall(rf"^(?:\s|{re.escape(markup.picture)})*", turn)[0]
    if markup.picture in turn and markup.picture not in heading:  # The video came after the words.
        heading += markup.picture
    question = f"{choice.context}\n{choice.question}".strip()
    prompt = f"{before}{heading}{question}{after}"
    best = int(reader.letter_scores(prompt, parts_for(asked, plan), choice.options).argmax())
    return Plan(plan.evidence, text=choice.letters[best])
