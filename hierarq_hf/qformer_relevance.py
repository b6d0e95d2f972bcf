"""How much each frame has to do with a prompt. The model is asked itself, so nothing is trained."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from .memory import View
from .qformer_language import context_inputs, teacher_forced
from .qformer_layers import Tokens
from .qformer_network import own_tokens

# A short video is mostly one scene, in which scores differ by chance, and all frames together give
# the better answer. There, only a slot that scores this much below the best counts for less.
SHORT_MS, SHORT_MARGIN = 30_000, 5.0
LEAN = 1.0  # What each second takes from a frame's score, if the prompt is about the beginning.
# Of many frames, some say yes by chance. Were the best one heard, "Is there a dog?" would seldom
# get a no. So for such a question, frames that score less than this (95% sure) all count alike.
SURE = 3.0


class Probes(NamedTuple):
    """Each prompt's yes/no form, as tokens. The processor calls them `probe_*`."""

    input_ids: Tensor  # (batch, tokens), for the language model
    attention_mask: Tensor
    qformer_input_ids: Tensor
    qformer_attention_mask: Tensor
    answer_ids: Tensor  # (batch, 2): "yes" and "no". Both are 0 if the prompt has no such form.
    lean: Tensor  # (batch,): -1 if the prompt is about the beginning, 1 if about the end, or 0
    is_question: Tensor  # (batch,): whether the probe is itself what was asked

    @property
    def in_use(self) -> Tensor:
        """(batch,): whether a prompt's frames differ in relevance."""
        return self.answer_ids.any(1) | (self.lean != 0)


class Scorer(nn.Module):
    """The source model, which answers a probe about each frame alone."""

    def __init__(self, qformer: Any, projection: nn.Module, decoder: Any) -> None:
        super().__init__()
        self.qformer, self.projection, self.decoder = qformer, projection, decoder
        # Transformers looks for tied weights only in a model's direct children.
        ties = decoder.all_tied_weights_keys.items()
        self.all_tied_weights_keys = {f"decoder.{k}": f"decoder.{v}" for k, v in ties}

    @torch.no_grad()
    def forward(self, features: Tensor, probes: Probes) -> Tensor:
        """Return logit(yes) - logit(no) for each prompt and frame."""
        videos, frames, tokens, _ = features.shape
        # A row for each frame and prompt. Those of one frame are neighbours, and share its keys.
        rows = torch.arange(len(probes.lean), device=features.device).view(videos, 1, -1)
        probes = Probes(*(x[rows.expand(-1, frames, -1).flatten()] for x in probes))
        whole = features.new_ones(videos * frames, 1, tokens, dtype=torch.bool)
        frame = own_tokens(features.flatten(0, 1)[:, None], whole)
        seen = self.qformer(Tokens(probes.qformer_input_ids, probes.qformer_attention_mask), frame)
        seen = Tokens(self.projection(seen.values[:, 0]), seen.mask[:, 0])
        context = context_inputs(self.decoder, seen, Tokens(*probes[:2]))
        last = {} if self.decoder.config.is_encoder_decoder else {"logits_to_keep": 1}
        inputs = teacher_forced(self.decoder, context, None)
        logits = self.decoder(**inputs, **last, use_cache=False).logits[:, -1].to(features.device)
        yes, no = logits.gather(1, probes.answer_ids).float().unbind(1)
        return (yes - no).view(videos, frames, -1).mT.flatten(0, 1)


def without_doubtful(scores: Tensor, probes: Probes | None) -> Tensor:
    return scores.clamp(SURE).where(probes.is_question[:, None], scores) if probes else scores


def with_lean(scores: Tensor, times: Tensor, probes: Probes | None) -> Tensor:
    return scores + probes.lean[:, None] * (times * (LEAN / 1000)) if probes else scores


def favour_relevant(view: View, elapsed_ms: Tensor) -> View:
    """Turn peaks into what attention adds to its scores: 0 for the best slots, less for others.

    `elapsed_ms`, (batch, frames), is how far into the video each frame is.
    """
    margin = SHORT_MARGIN * (elapsed_ms < SHORT_MS)[:, None, :, None]
    below_best = view.peak - view.peak.amax((1, 3), keepdim=True)
    return view._replace(peak=(below_best + margin).clamp(max=0))
