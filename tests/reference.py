"""HierarQ as the paper tells it: one video, one frame at a time, with lists for banks.

`step` must equal this. It shares only weights with the package, and projects each bank whole at
every frame.
"""

import math
from dataclasses import dataclass

import torch
from torch.nn.functional import cosine_similarity, scaled_dot_product_attention

from hierarq_hf.qformer.modulator import SCORE_GAIN


@dataclass
class Slot:
    tokens: torch.Tensor  # (tokens, width)
    clock: torch.Tensor  # (tokens, 64)
    weight: torch.Tensor  # (tokens, 1): the sum of its frames' relevance
    peak: torch.Tensor  # (tokens, 1): that of its best frame


def new_slot(tokens, milliseconds, score=0.0):
    phases = [2 * math.pi * (milliseconds % (300 << k)) / (300 << k) for k in range(32)]
    clock = tokens.new_tensor([*map(math.sin, phases), *(math.cos(x) - 1 for x in phases)])
    relevance = torch.full_like(tokens[:, :1], math.exp(score))
    return Slot(tokens, clock.expand(len(tokens), -1), relevance, relevance)


def shrink(slots, rule, size):
    if len(slots) <= size:
        return slots
    if rule == "fifo" or size == 0:
        return slots[1:]
    pairs = list(zip(slots, slots[1:], strict=False))
    distance = torch.stack([1 - cosine_similarity(a.tokens, b.tokens) for a, b in pairs])
    cost = distance * (1e-5 * torch.arange(len(pairs)).to(distance)).exp()[:, None]  # For ties.
    # Without scores every peak is 1, and this changes no choice.
    cost = cost * torch.stack([a.peak * b.peak / (a.peak + b.peak) for a, b in pairs])[..., 0]
    closest = cost.where(distance > 1e-5, 0).argmin(0)[:, None]  # For each token position.
    result = []
    for index, (a, b) in enumerate(pairs):
        share = 0.5 if rule == "plain_merge" else a.weight / (a.weight + b.weight)
        mean = Slot(
            share * a.tokens + (1 - share) * b.tokens,
            share * a.clock + (1 - share) * b.clock,
            a.weight + b.weight,
            a.peak.maximum(b.peak),
        )
        fields = zip(vars(a).values(), vars(mean).values(), vars(b).values(), strict=True)
        result.append(
            Slot(*(x.where(index < closest, m.where(index == closest, y)) for x, m, y in fields))
        )
    return result


def residual(block, hidden, function):
    if block.gated:
        return hidden + block.output(function(block.norm(hidden)))
    return block.norm(hidden + block.output(function(hidden)))


def attention(block, hidden, context=None, bias=None):
    def heads(x):
        return x.view(1, len(x), block.heads, -1).transpose(1, 2)

    def attend(x):
        keys = x if context is None else context
        projected = heads(block.query(x)), heads(block.key(keys)), heads(block.value(keys))
        return scaled_dot_product_attention(*projected, bias)[0].transpose(0, 1).flatten(1)

    return residual(block, hidden, attend)


def feed_forward(block, hidden):
    return residual(block, hidden, lambda x: block.activation(block.input(x)))


def modulate(modulator, frame, text):
    """Return the modulated frame, and its learned score."""
    if modulator is None:
        return frame, 0.0
    words = text
    for attend, forward in zip(modulator.attentions, modulator.feed_forwards, strict=True):
        text = feed_forward(forward, attention(attend, text, frame))
    score = 0.0
    if modulator.relevance is not None:
        score = SCORE_GAIN * (modulator.relevance.looks_for(words) * text).mean().item()
    if modulator.literal:
        return modulator.to_vision(text), score
    return attention(modulator.write_back, frame, text) if len(text) > 2 else frame, score


class Stream:
    def __init__(self, model, name, inputs):
        self.config, self.name = model.config, name
        self.qformer = getattr(model, f"{name}_qformer")
        self.modulator = getattr(model, f"{name}_modulator")
        self.text = model.prompt_encoder(inputs[f"{name}_input_ids"]).last_hidden_state[0]
        self.visual_bank, self.query_banks = [], [[] for _ in self.qformer.layers]
        ids, tables = inputs["qformer_input_ids"][0], self.qformer.embeddings
        hidden = tables.words(ids) + tables.positions.weight[: len(ids)]
        if self.config.num_query_tokens:
            hidden = torch.cat([tables.queries.weight, hidden])
        self.embeddings = tables.norm(hidden)

    def keep(self, kind, slots):
        rule, size = (getattr(self.config, f"{self.name}_{kind}_{x}") for x in ("rule", "slots"))
        return shrink(slots, rule, size)

    def read(self, frame, time, score, entity):
        probed = getattr(self.config, f"{self.name}_visual_rule") == "relevance"
        frame, learned = modulate(self.modulator, frame, self.text)
        seen = [*self.visual_bank, new_slot(frame, time, learned + (score if probed else 0.0))]
        margin = self.config.short_video_margin if probed and time < 30_000 else 0
        peaks = torch.cat([slot.peak for slot in seen]).log().T
        bias = (peaks - peaks.max() + margin).clamp(max=0)
        self.visual_bank = self.keep("visual", seen)
        visual = torch.cat([slot.tokens for slot in seen])
        if self.config.use_time_encoding:
            visual = visual + self.qformer.time_encoding(torch.cat([slot.clock for slot in seen]))
        hidden, count = self.embeddings, self.config.num_query_tokens or len(self.embeddings)
        of_queries = learned if getattr(self.config, f"{self.name}_query_rule") == "merge" else 0.0
        for index, layer in enumerate(self.qformer.layers):
            seen = [*self.query_banks[index], new_slot(hidden, time, of_queries)]
            self.query_banks[index] = self.keep("query", seen)
            past, peaks = torch.cat([x.tokens for x in seen]), torch.cat([x.peak for x in seen])
            hidden = attention(layer.query_attention, hidden, past, peaks.log().T)
            queries, text = hidden[:count], hidden[count:]
            if index % self.config.qformer_config.cross_attention_frequency == 0:
                queries = attention(layer.visual_attention, queries, visual, bias)
                if entity is not None and self.config.fusion == "hierarchy":
                    queries = attention(layer.hierarchy.self_attention, queries)
                    queries = attention(layer.hierarchy.entity_attention, queries, entity)
            hidden = feed_forward(layer.feed_forward, queries)
            if len(text):
                hidden = torch.cat([hidden, feed_forward(layer.text_feed_forward, text)])
        return hidden[:count]


def reference_outputs(model, inputs, features, scores=None):
    """Return each stream's output after `features`, (frames, tokens, width), for one prompt."""
    names = [name for name in ("entity", "scene") if getattr(model.config, f"use_{name}_stream")]
    streams = [Stream(model, name, inputs) for name in names]
    times, scores = inputs["frame_times_ms"][0].tolist(), scores or [0.0] * len(features)
    for frame, time, score in zip(features, times, scores, strict=True):
        outputs = {}
        for stream in streams:
            outputs[stream.name] = stream.read(frame, time, score, outputs.get("entity"))
    return outputs
