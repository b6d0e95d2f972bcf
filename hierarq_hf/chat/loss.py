"""Training a chat model: its logits at the processor's `input_ids`, and its labels.

In those ids one picture stands for the video, where the VLM reads many pictures' tokens.
"""

from os.path import commonprefix
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ..questions.tidying import IGNORED
from ..shared.trainer_support import USE_THE_COLLATOR, inputs_of
from .read.vlm import VlmReader
from .recall.moments import Asked
from .recall.plans import for_the_vlm, parts_for
from .recall.state import HierarQChatState


class Aligned(NamedTuple):
    logits: Tensor  # (batch, tokens, vocabulary)
    hidden: Tensor  # (batch, tokens, width): what the VLM's head made the logits from
    is_word: Tensor  # (batch, tokens): which tokens may be learnt


def aligned_outputs(reader: VlmReader, state: HierarQChatState) -> Aligned:
    picture_ids = reader.tokenizer(reader.markup.picture, add_special_tokens=False)["input_ids"]
    controls = [x for x in picture_ids if x in reader.tokenizer.added_tokens_decoder]
    logits, hidden, is_word = [], [], torch.zeros(state.input_ids.shape, dtype=torch.bool)
    for number, real in enumerate(state.attention_mask.bool().cpu()):
        asked, ids = Asked(reader, state, number), state.input_ids[number].cpu()[real]
        if asked.prompt.count(reader.markup.picture) > 1:
            raise ValueError(f"input_ids join two prompts, each made apart. {USE_THE_COLLATOR}")
        prompt, pictures = reader.filled(asked.prompt, parts_for(asked, for_the_vlm(asked)))
        with inputs_of(reader.vlm.get_output_embeddings()) as states:
            output, long_ids = reader.forward(prompt, pictures)
        places = _places(ids, long_ids.cpu())
        logits.append(_padded(output.logits[0, places], real))
        hidden.append(_padded(states[-1][0, places], real))
        learnt = (long_ids.cpu()[places] == ids) & ~torch.isin(ids, torch.tensor(controls))
        learnt[0] = False  # Nothing comes before it.
        is_word[number, real] = learnt
    return Aligned(torch.stack(logits), torch.stack(hidden), is_word)


def next_token_loss(logits: Tensor, labels: Tensor, is_word: Tensor) -> Tensor:
    if labels.shape != is_word.shape:
        raise ValueError(
            "labels must have the shape of input_ids. processor(text_target=...) makes them."
        )
    targets = labels.where(is_word.to(labels.device), IGNORED)[:, 1:].to(logits.device)
    return torch.nn.functional.cross_entropy(logits[:, :-1].float().mT, targets)


def prompts_before(labels: Tensor, input_ids: Tensor, mask: Tensor | None) -> dict[str, Tensor]:
    """Return a training batch's prompts without their answers, for the model to answer itself."""
    mask = torch.ones_like(input_ids) if mask is None else mask
    prompts = []
    for ids, targets, real in zip(input_ids, labels, mask.bool(), strict=True):
        given = (targets[real] == IGNORED).nonzero().flatten()
        learnt = (targets[real] != IGNORED).nonzero().flatten()
        before_the_answer = given[given < learnt[-1]] if len(learnt) else given
        if len(before_the_answer) == 0:
            raise ValueError(
                "labels cover the whole prompt, so it is unknown where the answer to generate "
                "begins. processor(text_target=...) marks only the answer."
            )
        prompts.append(ids[real][: before_the_answer[-1] + 1])
    masks = [torch.ones_like(prompt) for prompt in prompts]
    return {
        "input_ids": pad_sequence(prompts, batch_first=True, padding_side="left"),
        "attention_mask": pad_sequence(masks, batch_first=True, padding_side="left"),
    }


def _padded(values: Tensor, real: Tensor) -> Tensor:
    """Spread (real tokens, width) over (tokens, width), with zeros on padding."""
    row = values.new_zeros(len(real), values.shape[1])
    row[real] = values
    return row


def _places(ids: Tensor, long_ids: Tensor) -> Tensor:
    """Return where each token is, once the prompt's video has become many pictures' tokens."""
    shared_end = len(commonprefix([ids.flip(0).tolist(), long_ids.flip(0).tolist()]))
    places = torch.arange(len(ids))
    return places.where(places < len(ids) - shared_end, places + len(long_ids) - len(ids))
