"""The Q-Former with memory. One class serves both streams and both source models."""

from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn

from .configuration_hierarq import HierarQConfig
from .layers import Attention, BankAttention, FeedForward, Gate, Tokens
from .memory import CLOCK_WIDTH, Bank, Chunk, View, remember


class Memory(NamedTuple):
    """A stream's banks."""

    visual: Bank
    queries: tuple[Bank, ...]  # For each layer, its self-attention's input in earlier frames.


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

    def forward(self, hidden: Tensor, past: View, visual: View, entity: Tokens | None) -> Tensor:
        hidden = self.query_attention(hidden, past)  # (batch, frames, tokens, width)
        # Without learned queries, the prompt's tokens are the queries.
        queries, text = hidden[:, :, : self.num_queries or None], hidden[:, :, self.num_queries :]
        if self.visual_attention is not None:
            queries = self.visual_attention(queries, visual)
        if self.hierarchy is not None and entity is not None:
            queries = self.hierarchy(queries, entity)
        queries = self.feed_forward(queries)
        if self.text_feed_forward is None:
            return queries
        return torch.cat([queries, self.text_feed_forward(text)], 2)


class QFormer(nn.Module):
    """Reads a chunk layer by layer: at any frame, a layer needs only the one below up to there."""

    def __init__(self, config: HierarQConfig, stream: str) -> None:
        super().__init__()
        self.config, self.stream = config, stream
        has_hierarchy = stream == "scene" and config.has_hierarchy
        depth = config.qformer_config.num_hidden_layers + config.extra_qformer_layers
        self.embeddings = Embeddings(config)
        self.layers = nn.ModuleList(QFormerLayer(config, i, has_hierarchy) for i in range(depth))
        if config.use_time_encoding:
            self.time_encoding = Gate(CLOCK_WIDTH, config.vision_config.hidden_size, bias=False)

    def forward(
        self, frames: Chunk, ids: Tensor, mask: Tensor, memory: Memory | None, entity: Tokens | None
    ) -> tuple[Tokens, Memory]:
        """Return the output at each frame, (batch, frames, queries, width), and the banks."""
        prompt = self.embeddings(ids, mask)
        hidden = prompt.values[:, None].expand(-1, frames.times.shape[1], -1, -1)
        mask = prompt.mask[:, None] & frames.mask[..., :1]

        visual, visual_bank = self._remember("visual", memory.visual if memory else None, frames)
        if self.config.use_time_encoding:  # Added after the merges, so that it can't sway them.
            time = self.time_encoding(visual.pool.clock.to(hidden.dtype))
            visual = visual._replace(pool=visual.pool._replace(tokens=visual.pool.tokens + time))

        query_banks = []
        for index, layer in enumerate(self.layers):
            bank = memory.queries[index] if memory else None
            past, bank = self._remember("query", bank, Chunk(hidden, mask, frames.times))
            query_banks.append(bank)
            hidden = layer(hidden, past, visual, entity)

        queries = slice(self.config.num_query_tokens or None)
        output = Tokens(hidden[:, :, queries], mask[:, :, queries])
        return output, Memory(visual_bank, tuple(query_banks))

    def _remember(self, kind: str, bank: Bank | None, chunk: Chunk) -> tuple[View, Bank]:
        name = f"{self.stream}_{kind}"
        rule, size = getattr(self.config, f"{name}_rule"), getattr(self.config, f"{name}_slots")
        return remember(bank, chunk, rule, size)
