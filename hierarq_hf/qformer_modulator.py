"""The feature modulator, which makes a frame's features depend on the task."""

import copy

from torch import nn

from .configuration_hierarq import HierarQConfig
from .memory import Chunk
from .qformer_layers import Attention, FeedForward, Tokens


class Modulator(nn.Module):
    """Lets a text attend to each frame: the prompt's nouns (entity) or all of it (scene).

    The paper's `CrossAttention(Q=text, K=frame, V=frame)` returns as many tokens as the text has,
    which a pretrained Q-Former has never seen. So by default a second, gated attention writes the
    result back onto the patches.
    """

    def __init__(self, config: HierarQConfig) -> None:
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

    def forward(self, frames: Chunk, text: Tokens) -> Chunk:
        hidden, mask = text.values[:, None], text.mask[:, None]  # (batch, 1, words, ...)
        for attention, feed_forward in zip(self.attentions, self.feed_forwards, strict=True):
            hidden = feed_forward(attention(hidden, frames.tokens, frames.mask))
        if self.literal:
            return frames._replace(tokens=self.to_vision(hidden), mask=mask & frames.mask[..., :1])
        has_words = text.mask.sum(1) > 2  # More than BERT's [CLS] and [SEP].
        patches = self.write_back(frames.tokens, hidden, mask)
        return frames._replace(tokens=patches.where(has_words.view(-1, 1, 1, 1), frames.tokens))
