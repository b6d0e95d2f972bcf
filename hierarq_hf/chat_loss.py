"""The VLM's logits at the processor's `input_ids`, in which one picture stands for the video."""

from os.path import commonprefix

import torch
from torch import Tensor

from .chat_look import Looker
from .chat_plans import Asked
from .chat_state import HierarQChatState
from .typed_text import IGNORED


def aligned_logits(looker: Looker, state: HierarQChatState) -> tuple[Tensor, Tensor]:
    """Return logits, (batch, tokens, vocabulary), and which tokens they may learn to predict."""
    picture_ids = looker.tokenizer(looker.markup.picture, add_special_tokens=False)["input_ids"]
    controls = [x for x in picture_ids if x in looker.tokenizer.added_tokens_decoder]
    rows, is_word = [], torch.zeros(state.input_ids.shape, dtype=torch.bool)
    for number, real in enumerate(state.attention_mask.bool().cpu()):
        asked, ids = Asked(looker, state, number), state.input_ids[number].cpu()[real]
        pictures = asked.pictures(asked.for_the_vlm().times)
        output, long_ids = looker.forward(asked.prompt, pictures)
        places = _places(ids, long_ids.cpu())
        row = output.logits.new_zeros(len(real), output.logits.shape[2])  # Zeros on padding.
        row[real] = output.logits[0, places]
        rows.append(row)
        learnt = (long_ids.cpu()[places] == ids) & ~torch.isin(ids, torch.tensor(controls))
        learnt[0] = False  # Nothing comes before it.
        is_word[number, real] = learnt
    return torch.stack(rows), is_word


def next_token_loss(logits: Tensor, labels: Tensor, is_word: Tensor) -> Tensor:
    if labels.shape != is_word.shape:
        raise ValueError(
            "labels must have the shape of input_ids. processor(text_target=...) makes them."
        )
    targets = labels.where(is_word.to(labels.device), IGNORED)[:, 1:].to(logits.device)
    return torch.nn.functional.cross_entropy(logits[:, :-1].float().mT, targets)


def _places(ids: Tensor, long_ids: Tensor) -> Tensor:
    """Return where each token is, once the prompt's video has become many pictures' tokens."""
    shared_end = len(commonprefix([ids.flip(0).tolist(), long_ids.flip(0).tolist()]))
    places = torch.arange(len(ids))
    return places.where(places < len(ids) - shared_end, places + len(long_ids) - len(ids))
