"""The attention and feed-forward blocks of which the modulators and Q-Formers are made."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from transformers import PreTrainedConfig
from transformers.activations import ACT2FN

from .memory import View


class Tokens(NamedTuple):
    """Padded sequences of vectors."""

    values: Tensor  # (..., tokens, width)
    mask: Tensor  # (..., tokens), False on padding


class Gate(nn.Linear):
    """The output matrix of a new part. It starts at zero, so the part begins as the identity."""


class Block(nn.Module):
    """A residual block: `norm(h + output(f(h)))` as in BERT or, gated, `h + output(f(norm(h)))`."""

    def __init__(self, config: PreTrainedConfig, inner_width: int, gated: bool) -> None:
        super().__init__()
        self.gated = gated
        self.output = (Gate if gated else nn.Linear)(inner_width, config.hidden_size)
        self.norm = nn.LayerNorm(config.hidden_size, config.layer_norm_eps)
        self.dropout = nn.Dropout(getattr(config, "hidden_dropout_prob", 0.0))

    def enter(self, hidden: Tensor) -> Tensor:
        return self.norm(hidden) if self.gated else hidden

    def leave(self, hidden: Tensor, inner: Tensor) -> Tensor:
        hidden = hidden + self.dropout(self.output(inner))
        return hidden if self.gated else self.norm(hidden)


def gates_closed(module: nn.Module) -> bool:
    """Whether `module` has gated blocks and none of them adds anything."""
    # `parameters()` also finds a LoRA on a gate. Offloaded weights can't be seen, so count as open.
    blocks = [block for block in module.modules() if isinstance(block, Block) and block.gated]
    weights = [weight for block in blocks for weight in block.output.parameters()]
    return bool(weights) and not any(weight.is_meta or weight.any() for weight in weights)


class FeedForward(Block):
    def __init__(self, config: PreTrainedConfig, gated: bool = False) -> None:
        super().__init__(config, config.intermediate_size, gated)
        self.input = nn.Linear(config.hidden_size, config.intermediate_size)
        self.activation = ACT2FN[config.hidden_act]

    def forward(self, hidden: Tensor) -> Tensor:
        return self.leave(hidden, self.activation(self.input(self.enter(hidden))))


class MultiHead(Block):
    """The weights and arithmetic of an attention. Subclasses say where the keys come from."""

    def __init__(self, config: PreTrainedConfig, context_width: int, gated: bool = False) -> None:
        super().__init__(config, config.hidden_size, gated)
        self.heads = config.num_attention_heads
        self.attention_dropout = getattr(config, "attention_probs_dropout_prob", 0.0)
        self.query = nn.Linear(config.hidden_size, config.hidden_size)
        self.key = nn.Linear(context_width, config.hidden_size)
        self.value = nn.Linear(context_width, config.hidden_size)

    def attend(self, query: Tensor, key: Tensor, value: Tensor, visible: Tensor) -> Tensor:
        """Take (..., tokens, width) each and `visible` (..., queries, keys), all broadcast."""
        batch = torch.broadcast_shapes(query.shape[:-2], key.shape[:-2])
        query, key, value = (
            x.expand(*batch, -1, -1).unflatten(-1, (self.heads, -1)).transpose(-2, -3)
            for x in (query, key, value)
        )
        # Finite, because a padded frame may see nothing at all, and must not turn into NaN.
        bias = torch.where(visible, 0, query.new_full((), torch.finfo(query.dtype).min))
        dropout = self.attention_dropout if self.training else 0.0
        heads = nn.functional.scaled_dot_product_attention(
            query, key, value, bias.unsqueeze(-3), dropout
        )
        return heads.transpose(-2, -3).flatten(-2)


class Attention(MultiHead):
    """Attention within each frame: to `context`, or among the tokens themselves if it is None."""

    def forward(self, hidden: Tensor, context: Tensor | None, mask: Tensor) -> Tensor:
        # hidden, context: (batch, frames, tokens, width); mask: (batch, frames, context's tokens)
        inner = self.enter(hidden)
        context = inner if context is None else context
        projected = self.query(inner), self.key(context), self.value(context)
        return self.leave(hidden, self.attend(*projected, mask[..., None, :]))


class BankAttention(MultiHead):
    """Attention from each frame's tokens to the slots that this frame sees."""

    def forward(self, hidden: Tensor, view: View) -> Tensor:
        _, frames, tokens, _ = hidden.shape
        pool = view.pool.tokens.to(hidden.dtype)

        def project(linear: nn.Module) -> Tensor:
            slots = linear(pool)
            if view.mix is not None:  # The projection of a mean is the mean of the projections.
                slots = torch.cat([slots, view.mix.to(slots.dtype) @ slots], 2)
            return slots.flatten(1, 2)

        query = self.query(self.enter(hidden)).flatten(1, 2)  # (batch, frames * tokens, width)
        visible = view.visible.transpose(1, 2).flatten(2).repeat_interleave(tokens, 1)
        inner = self.attend(query, project(self.key), project(self.value), visible)
        return self.leave(hidden, inner.unflatten(1, (frames, tokens)))
