"""Multiple choice: the VLM is offered lettered options, and the likeliest letter is its answer."""

import re
import string
from collections.abc import Sequence

import torch
from torch import Tensor

from ...questions.lettered_options import as_lettered_choice, choice_in
from ..read.chat_template import defused
from ..recall.moments import Asked
from ..recall.plans import Plan, for_the_vlm, shown


def option_scores(asked: Asked, plan: Plan, options: Sequence[str]) -> Tensor:
    """Return each option's log-likelihood: that of its letter, or else of its own words."""
    if asked.config.lettered_options and len(options) <= len(string.ascii_uppercase):
        return letter_scores(asked, plan, asked.prompt, options)
    looker, (prompt, pictures) = asked.looker, shown(asked, plan)
    endings = [looker.markup.answer(defused(option, looker.tokenizer)) for option in options]
    return torch.stack([looker.log_likelihood(prompt, pictures, ending) for ending in endings])


def letter_scores(asked: Asked, plan: Plan, prompt: str, options: Sequence[str]) -> Tensor:
    """Offer `options` after the last question of a rendered prompt, and score each letter."""
    looker = asked.looker
    choice = defused(as_lettered_choice(options), looker.tokenizer)
    prompt, pictures = shown(asked, plan, looker.markup.with_words_added(prompt, choice))
    return looker.first_word_scores(prompt, pictures, string.ascii_uppercase[: len(options)])


def chosen_letter(asked: Asked) -> Plan:
    """Answer a prompt that has its own options, as `score_options` would answer its question.

    A small VLM that is left to write says "Answer:" or the option's words, and seldom a letter.
    """
    markup, plan = asked.looker.markup, for_the_vlm(asked)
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
    best = int(letter_scores(asked, plan, prompt, choice.options).argmax())
    return Plan(plan.evidence, text=choice.letters[best])
