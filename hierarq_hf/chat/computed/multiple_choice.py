"""Multiple choice: the VLM is offered lettered options, and the likeliest letter is its answer."""

import re
import string
from collections.abc import Sequence

from torch import Tensor

from ...questions.lettered_options import as_lettered_choice, choice_in
from ..read.chat_template import defused
from ..recall.choosing_pictures import Asked, Plan


def letter_scores(asked: Asked, prompt: str, options: Sequence[str]) -> Tensor:
    """Offer `options` after the last question of a rendered prompt, and score each letter."""
    looker = asked.looker
    choice = defused(as_lettered_choice(options), looker.tokenizer)
    prompt, pictures = asked.shown(prompt=prompt)
    letters = string.ascii_uppercase[: len(options)]
    return looker.first_word_scores(
        looker.markup.with_words_added(prompt, choice), pictures, letters
    )


def chosen_letter(asked: Asked) -> Plan:
    """Answer a prompt that has its own options, as `score_options` would answer its question.

    A small VLM that is left to write says "Answer:" or the option's words, and seldom a letter.
    """
    markup = asked.looker.markup
    earlier, closes, rest = asked.prompt.rpartition(markup.user_closes)
    earlier, opens, turn = earlier.rpartition(markup.user_opens)
    choice = choice_in(turn.replace(markup.picture, ""))
    if choice is None:  # The caller's `questions=` is not what the prompt says.
        return asked.for_the_vlm()

    # What the template writes before the user's words stays: its spacing, and the video.
    heading = re.findall(rf"^(?:\s|{re.escape(markup.picture)})*", turn)[0]
    if markup.picture in turn and markup.picture not in heading:  # The video came after the words.
        heading += markup.picture
    question = f"{choice.context}\n{choice.question}".strip()
    prompt = f"{earlier}{opens}{heading}{question}{closes}{rest}"
    best = int(letter_scores(asked, prompt, choice.options).argmax())
    return Plan(asked.for_the_vlm().evidence, text=choice.letters[best])
