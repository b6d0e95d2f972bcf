"""The feature modulator, which makes a frame's features depend on the task."""

import copy

import torch
from torch import Tensor, nn

from .configuration_hierarq import HierarQConfig
from .memory import Chunk
from .qformer_layers import Attention, FeedForward, Gate, Tokens

SCORE_GAIN = 4.0


class RelevanceHead(nn.Module):
    """Scores a frame from the mean of the text's tokens, once they have attended to it."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.output = Gate(width, 1, bias=False)  # A bias would add the same to every frame.

    def forward(self, hidden: Tensor, mask: Tensor) -> Tensor:
        # hidden: (batch, frames, words, width); mask: (batch, 1, words); result: (batch, frames)
        real = mask[..., None]
        mean = (hidden * real).sum(2) / real.sum(2)
        scores = self.output(mean)[..., 0]
        return SCORE_GAIN * scores.to(torch.promote_types(scores.dtype, torch.float32))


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
        hidden, mask = text.values[:, None], text.mask[:, None]  # (batch, 1, words, ...)
        for attention, feed_forward in zip(self.attentions, self.feed_forwards, strict=True):
            hidden = feed_forward(attention(hidden, frames.tokens, frames.mask))
        scores = None if self.relevance is None else self.relevance(hidden, mask)
        return self._as_frames(hidden, frames, text), scores

    def _as_frames(self, hidden: Tensor, frames: Chunk, text: Tokens) -> Chunk:
        mask = text.mask[:, None]
        if self.literal:
            return frames._replace(tokens=self.to_vision(hidden), mask=mask & frames.mask[..., :1])
        has_words = text.mask.sum(1) > 2  # More than BERT's [CLS] and [SEP].
        patches = self.write_back(frames.tokens, hidden, mask)
        return frames._replace(tokens=patches.where(has_words.view(-1, 1, 1, 1), frames.tokens))
