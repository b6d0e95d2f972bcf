"""The glance: one SigLIP unit vector for each frame, which is the same for every question."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from itertools import chain, islice, zip_longest
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d, normalize
from torch.nn.utils.rnn import pad_sequence

from ...configuration_hierarq_chat import HierarQChatConfig
from ...shared.answers import check_numbers
from ...video.frames_at_times import Frame, milliseconds
from .pictures import Picture, VideoSource, is_held
from .repeated_frames import Ready, ready_frames, shrunk

# Glances that are stepped through together. Fewer cost more calls, and more a larger merge.
GLANCES_PER_STEP = 64
# A frame is blank if it is all one shade, to within so many levels of 255, with at most a tint of
# colour. Its glance is all zeros, and fits every text worse than any real glance does.
BLANK_LEVELS, TINT_LEVELS, BLANK_SCORE = 10, 24, -30.0
CELLS = 20  # Along each side. The mean of a cell has none of a sensor's noise.


def device_of(module: Any) -> torch.device:
    """Offloaded weights are on "meta"; Accelerate's hooks then move the inputs as needed."""
    return torch.device("cpu") if module.device.type == "meta" else module.device


def are_blank(pixels: Tensor) -> Tensor:
    """Return (frames,) for (frames, height, width, 3)."""
    cells = adaptive_avg_pool2d(pixels.permute(0, 3, 1, 2).float(), CELLS).flatten(2)
    shades, tints = cells.mean(1), cells.amax(1) - cells.amin(1)  # (frames, cells)
    return (shades.amax(1) - shades.amin(1) <= BLANK_LEVELS) & (tints.amax(1) <= TINT_LEVELS)


@torch.no_grad()
def glance_at(glancer: Any, frames: Sequence[Frame], device: torch.device) -> Tensor:
    """Return (frames, width) for shrunk frames, in float32 on the CPU, where the memory is."""
    pixels = torch.from_numpy(np.array([frame.image for frame in frames]))
    blank = are_blank(pixels)
    pixels = (pixels.to(device).permute(0, 3, 1, 2) / 127.5 - 1).to(glancer.dtype)
    vision = glancer.vision_model
    is_its_size = pixels.shape[3] == vision.config.image_size
    pooled = vision(pixels).pooler_output if is_its_size else _at_another_size(vision, pixels)
    check_numbers(pooled)
    return normalize(pooled.float().cpu(), dim=1).masked_fill(blank[:, None], 0)


def full_glance(glancer: Any, pixels: np.ndarray) -> Tensor:
    """Return one picture's glance at SigLIP's own size."""
    frame = shrunk(Frame(0.0, pixels), glancer.config.vision_config.image_size)
    return glance_at(glancer, [frame], device_of(glancer))[0]


def _at_another_size(vision: Any, pixels: Tensor) -> Tensor:
    """Run SigLIP's vision tower with, for each patch, the nearest of the positions that it learnt.

    Transformers would blend neighbouring positions, which moves a glance further from the full one.
    """
    embeddings, patch_size = vision.embeddings, vision.config.patch_size
    learnt, side = vision.config.image_size // patch_size, pixels.shape[3] // patch_size
    nearest = ((torch.arange(side, device=pixels.device) + 0.5) * learnt / side).long()
    positions = embeddings.position_embedding((learnt * nearest[:, None] + nearest).flatten())
    patches = embeddings.patch_embedding(pixels).flatten(2).mT  # (frames, side * side, width)
    hidden = vision.encoder(inputs_embeds=patches + positions).last_hidden_state
    return vision.head(vision.post_layernorm(hidden))


@torch.no_grad()
def embed_texts(glancer: Any, tokenizer: Any, texts: Sequence[str], device: torch.device) -> Tensor:
    """Return (texts, width + 1). With a 1 after a glance, their dot product is SigLIP's logit."""
    # SigLIP 2 learnt from lower-case text, always padded to its full length.
    length = glancer.config.text_config.max_position_embeddings
    options = {"padding": "max_length", "truncation": True, "max_length": length}
    ids = tokenizer([text.lower() for text in texts], return_tensors="pt", **options)["input_ids"]
    # One at a time, so that rounding can't make a question's scores depend on its company.
    vectors = [glancer.text_model(row[None].to(device)).pooler_output for row in ids]
    unit = normalize(torch.cat(vectors).float().cpu(), dim=1)
    scale, bias = glancer.logit_scale.float().exp().cpu(), glancer.logit_bias.float().cpu()
    return torch.cat([scale * unit, bias.expand(len(texts), 1)], 1)


def logits(glances: Tensor, texts: Tensor) -> Tensor:
    """Score (..., frames, width) against `embed_texts`'s (..., width + 1): (..., frames)."""
    # A product and a sum, since a matrix product's rounding depends on the number of frames.
    scores = (glances * texts[..., None, :-1]).sum(-1) + texts[..., -1:]
    return scores.where(glances.any(-1), BLANK_SCORE)


def sources_of(inputs: Mapping[str, Any]) -> list[VideoSource]:
    return unwrapped(inputs.get("video_sources") or [])


def unwrapped(items: Sequence[Any]) -> list[Any]:
    """A pipeline or a collator may have put each row's item in a list of its own."""
    return [x for item in items for x in (item if isinstance(item, list) else [item])]


def glance_through(
    glancer: Any, config: HierarQChatConfig, sources: Sequence[VideoSource], skipped_chunks: int = 0
) -> Iterator[dict[str, Any]]:
    """Yield the next `chunk_frames` of each video as inputs of `step`, until all are over."""
    size, nothing = config.chunk_frames, torch.zeros(0, glancer.config.vision_config.hidden_size)
    # Rows that name one file read it once, and share their pictures and so the VLM's encodings.
    names = [id(x) if is_held(x) else x for x in sources]
    distinct = dict(zip(names, sources, strict=True))
    with ExitStack() as stack:  # An error must not leave a file open, or its thread running.
        videos = [stack.enter_context(closing(ready_frames(x, config))) for x in distinct.values()]
        chunks = [_glanced(glancer, islice(x, skipped_chunks * size, None), size) for x in videos]
        for each in zip_longest(*chunks, fillvalue=([], nothing)):
            by_name = dict(zip(distinct, each, strict=True))
            frames, glances = zip(*(by_name[name] for name in names), strict=True)
            yield _as_inputs(frames, glances)


def _glanced(
    glancer: Any, frames: Iterator[Ready], size: int
) -> Iterator[tuple[list[Ready], Tensor]]:
    """Yield chunks of one video with their glances. A repeated frame is glanced at once."""
    known: dict[int, Tensor] = {}  # By the `id` of a small frame.
    while chunk := list(islice(frames, size)):
        if new := {id(x.small): x.small for x in chunk if id(x.small) not in known}:
            glances = glance_at(glancer, list(new.values()), device_of(glancer))
            known |= dict(zip(new, glances, strict=True))
        yield chunk, torch.stack([known[id(x.small)] for x in chunk])
        latest = chunk[-1].small  # The next chunk may repeat it. While it is held, its id is too.
        known = {id(latest): known[id(latest)]}


def _as_inputs(videos: Sequence[Sequence[Ready]], glances: Sequence[Tensor]) -> dict[str, Any]:
    times = [torch.tensor([milliseconds(x.time) for x in frames]).long() for frames in videos]
    features = pad_sequence(list(glances), batch_first=True)
    return {
        "frame_features": features[:, :, None],  # One token a frame.
        "frame_times_ms": pad_sequence(times, batch_first=True),
        "frame_mask": pad_sequence([torch.ones_like(x) for x in times], batch_first=True),
        "frame_pictures": [[x.picture for x in frames] for frames in videos],
    }


def as_one(chunks: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Join consecutive inputs of `step`, which hold only glances and what goes with each."""
    whole: dict[str, Any] = {}
    for name in chunks[0]:
        parts = [chunk[name] for chunk in chunks]
        if name == "frame_pictures":
            whole[name] = [list(chain(*of_video)) for of_video in zip(*parts, strict=True)]
        else:
            whole[name] = torch.cat(parts, 1)
    return whole


def with_pictures(inputs: Mapping[str, Any]) -> dict[str, Any]:
    """Give stored glances their `frame_pictures`, from the videos that they are of."""
    if inputs.get("frame_pictures") is not None:
        return dict(inputs)
    sources, times = sources_of(inputs), inputs.get("frame_times_ms")
    if not sources or times is None:
        raise ValueError(
            "Glances need their frame_times_ms and their video_sources, since the VLM looks at "
            "the frames themselves. model.with_features(processor(videos=...)) gives all three."
        )
    pictures = [
        [Picture(frame.image) for frame in source.held]
        if is_held(source)
        else [Picture(clip=source, seconds=time / 1000) for time in row]
        for source, row in zip(sources, times.tolist(), strict=True)
    ]
    return {**inputs, "frame_pictures": pictures}
