"""The feature modulator, which makes a frame's features depend on the task."""

import copy

import torch
from torch import Tensor, nn

from ..configuration_hierarq import HierarQConfig
from ..memory import Chunk
from .layers import Attention, FeedForward, Gate, Tokens

# Scores must come to differ by several units within a short run, from weights that start at zero.
SCORE_GAIN = 64.0
# In training, scores get noise of this spread. A frame that matters must then lead by so much that
# it also outweighs the many more frames of a longer video, and any frame may get its turn.
SCORE_NOISE = 2.0


class RelevanceHead(nn.Module):
    """Scores a frame by whether the prompt's words found in it what each of them looks for.

    With one direction for all words, training first learns which frames to like whatever is asked,
    and then seldom sees the others again.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.looks_for = Gate(width, width, bias=False)

    def forward(self, text: Tokens, found: Tensor) -> Tensor:
        """Return (batch, frames). `found`, (batch, frames, words, width), has attended to each."""
        dtype = torch.promote_types(found.dtype, torch.float32)
        wanted = self.looks_for(text.values)[:, None]
        by_word = (wanted.to(dtype) * found.to(dtype)).mean(3)
        real = text.mask[:, None]
        scores = SCORE_GAIN * (by_word * real).sum(2) / real.sum(2)
        return scores + SCORE_NOISE * torch.randn_like(scores) if self.training else scores


def tells_frames_apart(module: nn.Module) -> bool:
    """Whether `module` has a `RelevanceHead` that training has moved from zero."""
    heads = [head for head in module.modules() if isinstance(head, RelevanceHead)]
    # Offloaded weights can't be seen, so count as moved.
    return any(weight.is_meta or weight.any() for head in heads for weight in head.parameters())


class Modulator(nn.Module):
    """Lets a text attend to each frame: the prompt's nouns (entity) or all of it (scene).

    The paper's `CrossAttention(Q=text, K=frame, V=frame)` returns as many tokens as the text has,
    which a pretrained Q-Former has never seen. So by default a second, gated attention writes the
    result back onto the patches.
    """

    def __init__(self, config: HierarQConfig, scores_frames: bool = False) -> None:
        super().__init__()
        text, vision = copy.copy(config.prompt_encoder_config), config.vision_config
        for name in "hidden_dropout_prob", "attention_probs_dropout_prob":  # As in the Q-Formers.
            setattr(text, name, getattr(config.qformer_config, name))
        layers = range(config.modulator_layers)
        self.attentions = nn.ModuleList(Attention(text, vision.hidden_size) for _ in layers)
        self.feed_forwards = nn.ModuleList(FeedForward(text) for _ in layers)
        self.literal = config.modulator_output == "text"
        if self.literal:
            self.to_vision = nn.Linear(text.hidden_size, vision.hidden_size)
        else:
            self.write_back = Attention(vision, text.hidden_size, gated=True)
        self.relevance = RelevanceHead(text.hidden_size) if scores_frames else None

    def forward(self, frames: Chunk, text: Tokens) -> tuple[Chunk, Tensor | None]:
        """Return the modulated frames and, with learned relevance, their scores."""
        hidden = text.values[:, None]  # (batch, 1, words, width)
        for attention, feed_forward in zip(self.attentions, self.feed_forwards, strict=True):
            hidden = feed_forward(attention(hidden, frames.tokens, frames.mask))
        scores = None if self.relevance is None else self.relevance(text, hidden)
        return self._as_frames(hidden, frames, text), scores

    def _as_frames(self, hidden: Tensor, frames: Chunk, text: Tokens) -> Chunk:
        mask = text.mask[:, None]
        if self.literal:
            return frames._replace(tokens=self.to_vision(hidden), mask=mask & frames.mask[..., :1])
        has_words = text.mask.sum(1) > 2  # More than BERT's [CLS] and [SEP].
        patches = self.write_back(frames.tokens, hidden, mask)
        return frames._replace(tokens=patches.where(has_words.view(-1, 1, 1, 1), frames.tokens))
