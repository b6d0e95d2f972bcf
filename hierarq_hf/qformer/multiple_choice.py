"""Prompts with lettered options, for models that learnt to answer in words.

The model reads only the question. Its answer is the letter of the option that it finds likeliest.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import GenerationConfig
from transformers.generation import GenerateDecoderOnlyOutput

from ..questions.lettered_options import Choice
from ..questions.tidying import IGNORED
from .tokenizing import tokenize_answers


class Options(NamedTuple):
    """Each is (prompts, options, tokens), padded with -100. A prompt may have no options."""

    word_ids: Tensor
    letter_ids: Tensor

    def of_prompt(self, row: int) -> Options:
        """Return one prompt's real options, each (options, tokens)."""
        is_real = self.word_ids[row, :, 0] != IGNORED
        return Options(self.word_ids[row, is_real], self.letter_ids[row, is_real])


OPTION_INPUTS = tuple(f"option_{name}" for name in Options._fields)


def in_words(answer: str, choice: Choice | None) -> str:
    """Return the option that an answer such as "B" or "(B) red" names, which is what is learnt."""
    if choice is None:
        return answer
    for letter, option in zip(choice.letters, choice.options, strict=True):
        label = answer.strip().removesuffix(option).strip("()[].: ")
        if label.upper() == letter.upper():
            return option
    return answer


def tokenize_choices(tokenizer: Any, choices: Sequence[Choice | None]) -> dict[str, Tensor]:
    """Return the fields of `Options`, each with "option_" in front."""
    offered = [(row, choice) for row, choice in enumerate(choices) if choice]
    if not offered:
        return {}

    def table(texts_of: Callable[[Choice], Sequence[str]]) -> Tensor:
        by_row = {row: tokenize_answers(tokenizer, texts_of(choice)) for row, choice in offered}
        options = max(len(ids) for ids in by_row.values())
        tokens = max(ids.shape[1] for ids in by_row.values())
        whole = torch.full((len(choices), options, tokens), IGNORED)
        for row, ids in by_row.items():
            whole[row, : len(ids), : ids.shape[1]] = ids
        return whole

    tables = table(lambda choice: choice.options), table(lambda choice: choice.letters)
    return dict(zip(OPTION_INPUTS, tables, strict=True))


def options_in(inputs: Mapping[str, Any], device: torch.device) -> Options | None:
    if any(inputs.get(name) is None for name in OPTION_INPUTS):
        return None
    return Options(*(inputs[name].to(device) for name in OPTION_INPUTS))


def spelled_out(answers: Tensor, options: Options, rows: Sequence[int]) -> Tensor:
    """Return `answers`, (answers, n), to the prompts `rows`, with options in place of letters."""
    spelled = []
    for answer, row in zip(answers, rows, strict=True):
        for words, letter in zip(*options.of_prompt(row), strict=True):
            if _real(letter).tolist() == _real(answer).tolist():
                answer = words.to(answer.device)
                break
        spelled.append(answer)
    return pad_sequence(spelled, batch_first=True, padding_value=IGNORED)


def answers_with_letters(
    options: Options,
    score: Callable[[Tensor, int], Tensor],
    write: Callable[[], Any],
    settings: GenerationConfig,
    streamer: Any,
) -> Any:
    """Return what `generate` does: a letter for each prompt with options, and words for the rest.

    Args:
        score: Gives the log-likelihoods of some answers to a prompt.
        write: Generates an answer to every prompt.
    """
    letters = {}
    for row in range(len(options.word_ids)):
        own = options.of_prompt(row)
        if len(own.word_ids):
            letters[row] = _real(own.letter_ids[int(score(own.word_ids, row).argmax())])

    copies = settings.num_return_sequences or 1
    answers: list[Any] = [None] * (len(options.word_ids) * copies)
    if len(letters) < len(options.word_ids):
        written = write()
        answers = list(getattr(written, "sequences", written))
    for row, letter in letters.items():
        answers[row * copies : (row + 1) * copies] = [letter] * copies
    sequences = pad_sequence(answers, batch_first=True, padding_value=settings.pad_token_id or 0)

    if streamer is not None and len(letters) == len(options.word_ids):
        streamer.put(sequences[:, :0].cpu())  # A streamer takes its first tokens for the prompt.
        streamer.put(sequences.cpu())
        streamer.end()
    if settings.return_dict_in_generate:
        return GenerateDecoderOnlyOutput(sequences=sequences)
    return sequences


def _real(ids: Tensor) -> Tensor:
    return ids[ids != IGNORED]
