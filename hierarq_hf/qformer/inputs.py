"""The processor's output, checked and put into the forms that the model reads."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..shared.state import times_after
from ..shared.trainer_support import USE_THE_COLLATOR
from .layers import Tokens
from .relevance.weighting import Probes

PROMPT_INPUTS = tuple(
    f"{reader}{name}"
    for reader in ("", "qformer_", "entity_", "scene_")
    for name in ("input_ids", "attention_mask")
)
PROBE_INPUTS = tuple(f"probe_{name}" for name in Probes._fields)
VIDEO_INPUTS = "pixel_values_videos", "frame_features"
FRAME_INPUTS = *VIDEO_INPUTS, "frame_times_ms", "frame_mask", "frame_scores"


class Prompts(NamedTuple):
    """The prompts' ids for each part that reads them, (prompts, tokens), padded on the right."""

    language_model: Tokens
    qformer: Tokens
    entity: Tokens  # The nouns, for BERT.
    scene: Tokens  # The whole prompt, for BERT.


def prompts_in(inputs: Mapping[str, Any], device: torch.device) -> Prompts:
    if missing := [name for name in PROMPT_INPUTS if inputs.get(name) is None]:
        lacks = ", ".join(missing)
        raise ValueError(f"The prompt lacks {lacks}. Use processor(text=...). {USE_THE_COLLATOR}")

    def tokens(prefix: str) -> Tokens:
        # Positions count from the first token, so padding on the left moves to the right.
        mask, order = inputs[f"{prefix}attention_mask"].sort(dim=1, descending=True, stable=True)
        ids = inputs[f"{prefix}input_ids"].gather(1, order)
        return Tokens(ids.to(device), mask.to(device))

    return Prompts(tokens(""), tokens("qformer_"), tokens("entity_"), tokens("scene_"))


def probes_in(inputs: Mapping[str, Any], device: torch.device) -> Probes | None:
    """Return the prompts' probes, or None if to every prompt all frames are alike."""
    if any(inputs.get(name) is None for name in PROBE_INPUTS):
        return None
    probes = Probes(*(inputs[name].to(device) for name in PROBE_INPUTS))
    return probes if probes.in_use.any() else None


def asked_of_frames(prompt: Tokens, probes: Probes | None) -> Tokens:
    """Return the Q-Formers' prompts, with its probe in place of each that is about now.

    The sources learnt from photographs, where a word such as "now" only misleads them.
    """
    if probes is None or not probes.about_now.any():
        return prompt
    width = max(prompt.values.shape[1], probes.qformer_input_ids.shape[1])

    def choose(of_probe: Tensor, of_prompt: Tensor) -> Tensor:
        of_probe = torch.nn.functional.pad(of_probe, (0, width - of_probe.shape[1]))
        of_prompt = torch.nn.functional.pad(of_prompt, (0, width - of_prompt.shape[1]))
        return torch.where(probes.about_now[:, None], of_probe, of_prompt)

    ids = choose(probes.qformer_input_ids, prompt.values)
    return Tokens(ids, choose(probes.qformer_attention_mask, prompt.mask))


class Frames(NamedTuple):
    """The frames of one `step`: a video for each prompt, or one for them all."""

    pictures: Tensor  # (videos, frames, ...), left on the caller's device until they are read
    are_features: bool  # Whether the pictures are the ViT's features, and not pixels.
    times: Tensor  # (videos, frames), milliseconds
    mask: Tensor  # (videos, frames), False on padding
    scores: Tensor | None  # (prompts, frames), if the caller gave them

    def part(self, first: int, stop: int) -> Frames:
        return self._replace(
            pictures=self.pictures[:, first:stop],
            times=self.times[:, first:stop],
            mask=self.mask[:, first:stop],
            scores=None if self.scores is None else self.scores[:, first:stop],
        )

    def padded_in_front(self) -> Frames:
        """Return the same frames, with every video ending in the last column."""
        mask, order = self.mask.sort(dim=1, stable=True)
        videos = torch.arange(len(order))[:, None]
        return self._replace(
            pictures=self.pictures[videos, order.to(self.pictures.device)],
            times=self.times.gather(1, order),
            mask=mask,
            scores=None if self.scores is None else self.scores.take_along_dim(order, 1),
        )


def frames_in(inputs: Mapping[str, Any], last_ms: Tensor) -> Frames | None:
    """Return the frames that follow a state's clock, `last_ms`, or None if there are 0 of them."""
    features = inputs.get("frame_features")
    pictures = inputs.get("pixel_values_videos") if features is None else features
    if pictures is None:
        raise ValueError("There are no frames. Use processor(videos=...).")
    videos, count = pictures.shape[:2]
    prompts = len(last_ms)
    if videos not in (1, prompts):
        raise ValueError(
            f"The state has {prompts} prompts, but there are {videos} videos. Give one video, "
            "or one for each prompt; model.start(...) begins a state for other prompts."
        )
    if count == 0:
        return None
    times, mask = inputs.get("frame_times_ms"), inputs.get("frame_mask")
    times, mask = times_after(last_ms, times, mask, videos, count)
    if (scores := inputs.get("frame_scores")) is not None:
        scores = scores.to(last_ms.device).expand(prompts, -1)
    return Frames(pictures, features is not None, times, mask, scores)
