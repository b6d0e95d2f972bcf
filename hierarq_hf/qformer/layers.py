"""The attention and feed-forward blocks of which the modulators and Q-Formers are made."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from transformers import PreTrainedConfig
from transformers.activations import ACT2FN

from .attention_keys import HIDDEN, Keys, attention_bias

BAND = 4  # Frames that attend together, to the slots that any of them sees.
Watcher = Callable[[Tensor], None]  # Is given attention weights, (batch, queries, keys).


class Tokens(NamedTuple):
    """Padded sequences of vectors, or of token ids."""

    values: Tensor  # (..., tokens, width), or (..., tokens)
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

    def split(self, tokens: Tensor) -> Tensor:
        """(rows, tokens, width) to (rows, heads, tokens, width / heads)."""
        return tokens.unflatten(2, (self.heads, -1)).transpose(1, 2)

    def attend(self, query: Tensor, key: Tensor, value: Tensor, bias: Tensor) -> Tensor:
        """Take projected (rows, tokens, width) each, and `bias` (rows, queries or 1, keys)."""
        key, value = (self.split(x).expand(len(query), -1, -1, -1) for x in (key, value))
        return self._dot_product(self.split(query), key, value, bias).transpose(1, 2).flatten(2)

    def look_at(self, query: Tensor, context: Tensor, bias: Tensor) -> Tensor:
        """Attend to unprojected `context` (rows, keys, width), of which all queries see the same.

        Where queries are few, it is cheaper to move them to the context's space, and the result
        back, than to project every key and value. The two are equal.
        """
        if not self._can_skip_projections(query, context):
            return self.attend(query, self.key(context), self.value(context), bias[:, None])
        # r: rows, h: heads, q: queries, e: a head's width, w: the context's width
        query = self.split(query)
        key_weight = self.key.weight.unflatten(0, (self.heads, -1))
        value_weight = self.value.weight.unflatten(0, (self.heads, -1))
        # The key's bias adds the same to every score, so it drops out.
        moved = torch.einsum("rhqe,hew->rhqw", query, key_weight)
        # All heads now read the same keys, so they are so many more queries of a single head.
        moved, context = moved.flatten(1, 2)[:, None], context[:, None]
        sums = self._dot_product(moved, context, context, bias[:, None], query.shape[3] ** -0.5)
        sums = sums[:, 0].unflatten(1, (self.heads, -1))
        return torch.einsum("rhqw,hew->rqhe", sums, value_weight).flatten(2) + self.value.bias

    def _can_skip_projections(self, query: Tensor, context: Tensor) -> bool:
        """Whether moving the queries takes fewer products than projecting the keys, and works."""
        _, queries, width = query.shape
        _, keys, context_width = context.shape
        moving = queries * context_width * (width + keys * self.heads)
        projecting = keys * width * (context_width + queries)
        # Weights under an adapter, or offloaded, can only be used by calling their module.
        plain = all(type(x) is nn.Linear and not x.weight.is_meta for x in (self.key, self.value))
        return plain and moving < projecting

    def _dot_product(
        self, query: Tensor, key: Tensor, value: Tensor, bias: Tensor, scale: float | None = None
    ) -> Tensor:
        # Clamped, so that the bias, and its sum with a score, stay finite in float16 too.
        bias = bias.to(query.dtype).clamp(torch.finfo(query.dtype).min / 2)[:, None]
        dropout = self.attention_dropout if self.training else 0.0
        return nn.functional.scaled_dot_product_attention(
            query, key, value, bias, dropout, scale=scale
        )


class Attention(MultiHead):
    """Attention within each frame: to `context`, or among the tokens themselves if it is None."""

    def forward(self, hidden: Tensor, context: Tensor | None, mask: Tensor) -> Tensor:
        # hidden, context: (batch, frames, tokens, width); mask: (batch, frames, context's tokens)
        inner = self.enter(hidden)
        context = inner if context is None else context
        rows = torch.broadcast_shapes(hidden.shape[:2], context.shape[:2])

        def by_frame(values: Tensor) -> Tensor:
            """Give each frame of each prompt a row. Prompts may share frames, and frames a text."""
            return values.expand(*rows, *values.shape[2:]).flatten(0, 1)

        query, bias = self.query(inner), attention_bias(mask)
        inner = self.look_at(by_frame(query), by_frame(context), by_frame(bias))
        return self.leave(hidden, inner.unflatten(0, rows))


class BankAttention(MultiHead):
    """Attention from each frame's tokens to the slots that this frame sees."""

    def forward(self, hidden: Tensor, keys: Keys, watch: Watcher | None = None) -> Tensor:
        # hidden: (batch, frames, tokens, width)
        query, pool = self.query(self.enter(hidden)), keys.tokens.to(hidden.dtype)
        if hidden.shape[1] == 1:
            inner = self._one_frame(query, pool, keys.bias, watch)
        else:
            inner = self._many_frames(query, pool, keys.mix, keys.bias)
        return self.leave(hidden, inner)

    def _one_frame(
        self, query: Tensor, pool: Tensor, bias: Tensor, watch: Watcher | None
    ) -> Tensor:
        batch, _, tokens, width = query.shape
        # Prompts that share a video are so many more queries of it.
        rows, context = query.reshape(len(pool), -1, width), pool.flatten(1, 2)
        if watch:
            watch(self._shares(rows, context, bias).view(batch, tokens, -1))
        return self.look_at(rows, context, bias[:, 0]).reshape(query.shape)

    def _many_frames(self, query: Tensor, pool: Tensor, mix: Tensor | None, bias: Tensor) -> Tensor:
        def project(linear: nn.Module) -> Tensor:
            slots = linear(pool)
            if mix is not None:  # The projection of a mean is the mean of the projections.
                slots = torch.cat([slots, mix.to(slots.dtype) @ slots], 2)
            return slots.flatten(1, 2)

        key, value = project(self.key), project(self.value)
        # A GPU would have to wait for the choice of slots, and gradients would keep their copies.
        if query.device.type != "cpu" or torch.is_grad_enabled():
            return self._attend_by_frame(query, key, value, bias)
        bands = []
        for band, its_bias in zip(query.split(BAND, 1), bias.split(BAND, 1), strict=True):
            seen = (its_bias > HIDDEN).any((0, 1)).nonzero().flatten()
            keys = key.index_select(1, seen), value.index_select(1, seen)
            bands.append(self._attend_by_frame(band, *keys, its_bias[..., seen]))
        return torch.cat(bands, 1)

    def _attend_by_frame(self, query: Tensor, key: Tensor, value: Tensor, bias: Tensor) -> Tensor:
        _, frames, tokens, _ = query.shape
        bias = bias.repeat_interleave(tokens, 1)  # A frame's tokens all see the same.
        return self.attend(query.flatten(1, 2), key, value, bias).unflatten(1, (frames, tokens))

    def _shares(self, query: Tensor, context: Tensor, bias: Tensor) -> Tensor:
        """Return the attention that each query gives each key, as a mean over the heads."""
        query = self.split(query)
        scores = query @ self.split(self.key(context)).mT * query.shape[3] ** -0.5
        return (scores + bias[:, None]).softmax(3).mean(1)
