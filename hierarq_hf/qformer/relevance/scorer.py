"""The probes' scorer, which says how much each frame has to do with each prompt."""

import copy
from typing import Any, Self

import torch
from torch import Tensor, nn

from ..attention_keys import own_keys
from ..language_model import context_inputs, teacher_forced
from ..layers import Tokens
from .weighting import Probes


class ProbeScorer(nn.Module):
    """The source model, which answers a probe about each frame alone. So nothing is trained."""

    def __init__(self, qformer: Any, projection: nn.Module, decoder: Any) -> None:
        super().__init__()
        self.qformer, self.projection, self.decoder = qformer, projection, decoder
        # Transformers looks for tied weights only in a model's direct children.
        ties = decoder.all_tied_weights_keys.items()
        self.all_tied_weights_keys = {f"decoder.{k}": f"decoder.{v}" for k, v in ties}

    def frozen_copy(self) -> Self:
        scorer = copy.deepcopy(self).requires_grad_(False).eval()
        for layer in scorer.qformer.layers:
            layer.hierarchy = None  # A scorer has no entity stream to attend to.
        return scorer

    @torch.no_grad()
    def forward(self, features: Tensor, probes: Probes) -> Tensor:
        """Return logit(yes) - logit(no), (prompts, frames).

        `features` is (videos, frames, tokens, width): one video for each prompt, or one for all.
        """
        features = features.to(next(self.projection.parameters()).dtype)
        videos, frames = features.shape[:2]
        if not probes.answer_ids.any():  # These prompts only say when, so there is nothing to ask.
            return torch.zeros(len(probes.lean), frames, device=features.device)
        # A row for each frame and prompt. Those of one frame are neighbours, and share its keys.
        prompt_of_row = torch.arange(len(probes.lean), device=features.device)
        prompt_of_row = prompt_of_row.view(videos, 1, -1).expand(-1, frames, -1).flatten()
        rows = Probes(*(field[prompt_of_row] for field in probes))

        logits = self._first_logits(features.flatten(0, 1), rows).to(features.device)
        yes, no = logits.gather(1, rows.answer_ids).float().unbind(1)
        by_frame = (yes - no).view(videos, frames, -1)  # The last is a video's prompts.
        return by_frame.transpose(1, 2).flatten(0, 1)

    def _first_logits(self, pictures: Tensor, probes: Probes) -> Tensor:
        """Return the logits of each answer's first token. Each picture is a video of one frame."""
        one_frame = pictures[:, None]
        keys = own_keys(one_frame, one_frame.new_ones(one_frame.shape[:3], dtype=torch.bool))
        read = self.qformer(Tokens(probes.qformer_input_ids, probes.qformer_attention_mask), keys)
        video = Tokens(self.projection(read.values[:, 0]), read.mask[:, 0])
        prompt = Tokens(probes.input_ids, probes.attention_mask)
        inputs = teacher_forced(self.decoder, context_inputs(self.decoder, video, prompt), None)
        if not self.decoder.config.is_encoder_decoder:
            inputs["logits_to_keep"] = 1
        return self.decoder(**inputs, use_cache=False).logits[:, -1]
