"""What an attention is shown: a bank's view as keys, and masks as biases."""

from typing import NamedTuple

import torch
from torch import Tensor

from ..memory import View

HIDDEN = -1e30  # The bias of a key that gets no attention.


class Keys(NamedTuple):
    """The slots of a `View`, and what each frame's attention adds to its score for each."""

    tokens: Tensor  # (batch, tokens, pool, width)
    clock: Tensor | None  # (batch, tokens, pool, CLOCK_WIDTH)
    mix: Tensor | None  # (batch, tokens, means, pool)
    bias: Tensor  # (batch, frames, tokens * (pool + means))


def attention_bias(visible: Tensor, preference: Tensor | float = 0.0) -> Tensor:
    """Return `preference` for the keys that are `visible`, (..., keys), and hide the others.

    Every bias is made here, so that none hides a whole row: a GPU's fused attention can turn such
    a row into infinite gradients. Only a padded frame sees nothing, and its output is never read,
    so it may as well see everything.
    """
    bias = torch.where(visible, preference, HIDDEN)
    return bias.where(visible.any(-1, keepdim=True), 0.0)


def keys_of(view: View, preference: Tensor | None = None) -> Keys:
    """Return the keys of a view. A slot is preferred by its peak, unless `preference` is given."""

    def by_frame(values: Tensor) -> Tensor:
        """(batch, tokens, frames, slots) to (batch, frames, keys)."""
        return values.transpose(1, 2).flatten(2)

    preference = view.peak if preference is None else preference
    bias = attention_bias(by_frame(view.seen), by_frame(preference))
    return Keys(view.tokens, view.clock, view.mix, bias)


def own_keys(tokens: Tensor, mask: Tensor) -> Keys:
    """Return the keys of frames without a past: (batch, frames, tokens, ...) sees only itself."""
    itself = torch.eye(tokens.shape[1], dtype=torch.bool, device=mask.device)
    visible = mask[..., None] & itself[:, None]  # (batch, frames, tokens, frames)
    return Keys(tokens.transpose(1, 2), None, None, attention_bias(visible.flatten(2)))
