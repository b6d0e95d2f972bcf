"""What a frame's score does: to the merges of a bank, and to the attention that reads it."""

from typing import NamedTuple

import torch
from torch import Tensor

from ...memory import EMPTY, View
from ...shared.evidence import Moments
from .probes import NOW

SHORT_MS = 30_000  # How long the config's `short_video_margin` holds.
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
    answer_ids: Tensor  # (batch, 2): "yes" and "no". Both are 0 if no frame is to be scored.
    lean: Tensor  # (batch,): -1 if the prompt is about the beginning, 1 the end, 2 now, or 0
    is_question: Tensor  # (batch,): whether the probe is itself what was asked

    @property
    def in_use(self) -> Tensor:
        """(batch,): whether a prompt's frames differ in relevance."""
        return self.answer_ids.any(1) | (self.lean != 0)

    @property
    def about_now(self) -> Tensor:
        """(batch,): whether a prompt is answered from the latest frame, whatever the scores."""
        return self.lean == NOW


def without_doubtful(scores: Tensor, probes: Probes | None) -> Tensor:
    """Return `scores`, (batch, frames), levelled where only a sure frame may sway the answer."""
    if probes is None:
        return scores
    return torch.where(probes.is_question[:, None], scores.clamp(min=SURE), scores)


def with_lean(scores: Tensor, times_ms: Tensor, probes: Probes | None) -> Tensor:
    """Return `scores`, (batch, frames), tilted to the end of the video that is asked about."""
    if probes is None:
        return scores
    direction = probes.lean.masked_fill(probes.about_now, 0)
    return scores + direction[:, None] * (times_ms * (LEAN / 1000))


def sum_of_scores(first: Tensor | None, second: Tensor | None) -> Tensor | None:
    """Add two kinds of score, (batch, frames), of which either may be absent."""
    if first is None or second is None:
        return second if first is None else first
    return first + second.to(first.device)


def has_scores(moments: Moments, row: int) -> bool:
    """Whether anything scored a prompt's frames. Without a probe or training, they all score 0."""
    scores = moments.score[row]
    return bool(scores[scores > EMPTY / 2].any())


def below_best(view: View) -> Tensor:
    """Return each slot's score less the best that its frame sees, in the shape of `view.peak`."""
    return view.peak - view.peak.amax((1, 3), keepdim=True)


def favour_relevant(view: View, elapsed_ms: Tensor, short_video_margin: float) -> Tensor:
    """Return what attention adds to each slot's score: 0 for the best slots, less for others.

    `elapsed_ms`, (batch, frames), is how far into the video each frame is.
    """
    if not short_video_margin:  # Scores that begin equal must not lose their gradient to a clamp.
        return below_best(view)
    margin = short_video_margin * (elapsed_ms < SHORT_MS)[:, None, :, None]
    return (below_best(view) + margin).clamp(max=0)


def without_past(view: View, probes: Probes | None) -> View:
    """Return `view`, in which a frame sees only itself if the prompt is about now.

    No score could do that: any lean is outweighed by an old frame that is sure enough.
    """
    if probes is None or not probes.about_now.any():
        return view
    # A frame is the last that it sees of the pool's slots, which come before their means.
    columns = torch.arange(view.peak.shape[3], device=view.peak.device)
    in_pool = columns < view.tokens.shape[2]
    itself = columns.where(view.seen & in_pool, -1).amax(3, keepdim=True)
    about_now = probes.about_now.to(columns.device)[:, None, None, None]
    return view._replace(peak=view.peak.masked_fill(about_now & (columns != itself), EMPTY))
