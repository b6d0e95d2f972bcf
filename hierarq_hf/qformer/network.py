"""The Q-Former. One class serves both streams and both source models."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from ..configuration_hierarq import HierarQConfig
from ..memory import CLOCK_WIDTH
from .attention_keys import Keys, own_keys
from .layers import Attention, BankAttention, FeedForward, Gate, Tokens, Watcher

# Given a layer's number, its input and their mask, returns what its self-attention sees.
Past = Callable[[int, Tensor, Tensor], Keys]


class Embeddings(nn.Module):
    """The Q-Former's input, the same for every frame: the learned queries, then the prompt."""

    def __init__(self, config: HierarQConfig) -> None:
        super().__init__()
        shape, self.num_queries = config.qformer_config, config.num_query_tokens
        if self.num_queries:
            self.queries = nn.Embedding(self.num_queries, shape.hidden_size)
        self.words = nn.Embedding(shape.vocab_size, shape.hidden_size)
        self.positions = nn.Embedding(shape.max_position_embeddings, shape.hidden_size)
        self.norm = nn.LayerNorm(shape.hidden_size, shape.layer_norm_eps)
        self.dropout = nn.Dropout(shape.hidden_dropout_prob)

    def forward(self, ids: Tensor, mask: Tensor) -> Tokens:
        arange = partial(torch.arange, device=ids.device)
        hidden = self.words(ids) + self.positions(arange(ids.shape[1]))
        if self.num_queries:
            queries = self.queries(arange(self.num_queries)).expand(len(ids), -1, -1)
            hidden = torch.cat([queries, hidden], 1)
        mask = nn.functional.pad(mask.bool(), (self.num_queries, 0), value=True)
        return Tokens(self.dropout(self.norm(hidden)), mask)


class Hierarchy(nn.Module):
    """The scene Q-Former's two extra attentions: among its queries, then to the entity stream's."""

    def __init__(self, config: HierarQConfig) -> None:
        super().__init__()
        shape = config.qformer_config
        self.self_attention = Attention(shape, shape.hidden_size, gated=True)
        self.entity_attention = Attention(shape, shape.hidden_size, gated=True)

    def forward(self, queries: Tensor, entity: Tokens) -> Tensor:
        queries = self.self_attention(queries, None, entity.mask)  # Both streams pad alike.
        return self.entity_attention(queries, entity.values, entity.mask)


class QFormerLayer(nn.Module):
    def __init__(self, config: HierarQConfig, index: int, has_hierarchy: bool) -> None:
        super().__init__()
        shape, self.num_queries = config.qformer_config, config.num_query_tokens
        gated = index >= shape.num_hidden_layers  # No source has weights for the extra layers.
        reads_frame = index % shape.cross_attention_frequency == 0
        vision_width = config.vision_config.hidden_size
        self.query_attention = BankAttention(shape, shape.hidden_size, gated)
        self.visual_attention = BankAttention(shape, vision_width, gated) if reads_frame else None
        self.hierarchy = Hierarchy(config) if reads_frame and has_hierarchy else None
        self.feed_forward = FeedForward(shape, gated)
        self.text_feed_forward = FeedForward(shape, gated) if self.num_queries else None

    def forward(
        self, hidden: Tensor, past: Keys, visual: Keys, entity: Tokens | None, watch: Watcher | None
    ) -> Tensor:
        hidden = self.query_attention(hidden, past)  # (batch, frames, tokens, width)
        # Without learned queries, the prompt's tokens are the queries.
        count = self.num_queries or hidden.shape[2]
        queries, text = hidden[:, :, :count], hidden[:, :, count:]
        if self.visual_attention is not None:
            queries = self.visual_attention(queries, visual, watch)
        if self.hierarchy is not None and entity is not None:
            queries = self.hierarchy(queries, entity)
        queries = self.feed_forward(queries)
        if self.text_feed_forward is None:
            return queries
        return torch.cat([queries, self.text_feed_forward(text)], 2)


class QFormer(nn.Module):
    """Reads a chunk layer by layer: at any frame, a layer needs only the one below up to there."""

    def __init__(self, config: HierarQConfig, has_hierarchy: bool = False) -> None:
        super().__init__()
        depth = config.qformer_config.num_hidden_layers + config.extra_qformer_layers
        self.embeddings = Embeddings(config)
        self.layers = nn.ModuleList(QFormerLayer(config, i, has_hierarchy) for i in range(depth))
        timed, width = config.use_time_encoding, config.vision_config.hidden_size
        self.time_encoding = Gate(CLOCK_WIDTH, width, bias=False) if timed else None

    def forward(
        self,
        prompt: Tokens,
        visual: Keys,
        entity: Tokens | None = None,
        past: Past | None = None,
        watch: Watcher | None = None,
        only_past: bool = False,
    ) -> Tokens | None:
        """Return the output at each frame of `visual`, (batch, frames, queries, width).

        With `only_past` there is none: `past` takes inputs, so the last layer need not run.
        """
        hidden, mask = self.embeddings(*prompt)
        frames = visual.bias.shape[1]
        hidden, mask = hidden[:, None].expand(-1, frames, -1, -1), mask[:, None]
        if self.time_encoding is not None and visual.clock is not None:
            # Added after the merges, so that it can't sway them.
            time = self.time_encoding(visual.clock.to(hidden.dtype))
            visual = visual._replace(tokens=visual.tokens + time)
        past = past or _without_past(hidden, mask)
        for index, layer in enumerate(self.layers):
            seen = past(index, hidden, mask)
            if only_past and layer is self.layers[-1]:
                return None
            hidden = layer(hidden, seen, visual, entity, watch)
        count = self.embeddings.num_queries or hidden.shape[2]
        return Tokens(hidden[:, :, :count], mask[:, :, :count])


def _without_past(hidden: Tensor, mask: Tensor) -> Past:
    """Let each frame see only its own tokens. One bias serves every layer."""
    keys = own_keys(hidden, mask)
    return lambda _layer, hidden, _mask: keys._replace(tokens=hidden.transpose(1, 2))
