"""The glance: one SigLIP unit vector for each frame, which is the same for every question."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, zip_longest
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import normalize
from torch.nn.utils.rnn import pad_sequence

from .chat_pictures import HeldFrames, Picture, VideoSource
from .video import Clip, Frame
from .video_sampling import milliseconds


@torch.no_grad()
def glance_at(glancer: Any, frames: Sequence[Frame], device: torch.device) -> Tensor:
    """Return (frames, width), in float32 on the CPU, where the memory is."""
    side = glancer.config.vision_config.image_size
    small = [
        Image.fromarray(x.image).resize((side, side), Image.Resampling.BILINEAR) for x in frames
    ]
    pixels = torch.from_numpy(np.array(small)).to(device).permute(0, 3, 1, 2)
    pixels = (pixels / 127.5 - 1).to(glancer.dtype)
    return normalize(glancer.vision_model(pixels).pooler_output.float().cpu(), dim=1)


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
    return (glances * texts[..., None, :-1]).sum(-1) + texts[..., -1:]


def sources_of(inputs: Mapping[str, Any]) -> list[VideoSource]:
    return unwrapped(inputs.get("video_sources") or [])


def unwrapped(items: Sequence[Any]) -> list[Any]:
    """A pipeline or a collator may have put each row's item in a list of its own."""
    return [x for item in items for x in (item if isinstance(item, list) else [item])]


def read_in_chunks(sources: Sequence[VideoSource], size: int) -> Iterator[list[tuple[Frame, ...]]]:
    """Yield the next `size` frames of each video, until all are over."""

    def chunks(source: VideoSource) -> Iterator[tuple[Frame, ...]]:
        frames = source.frames()
        while chunk := tuple(islice(frames, size)):
            yield chunk

    return map(list, zip_longest(*map(chunks, sources), fillvalue=()))


def glanced(
    glancer: Any,
    sources: Sequence[VideoSource],
    chunks: Sequence[Sequence[Frame]],
    device: torch.device,
) -> dict[str, Any]:
    """Return a chunk of each source's frames as inputs of `step`, with their glances."""
    width = glancer.config.vision_config.hidden_size
    glances = [glance_at(glancer, x, device) if x else torch.zeros(0, width) for x in chunks]
    times = [torch.tensor([milliseconds(x.time) for x in chunk]).long() for chunk in chunks]
    pictures = [
        [
            Picture(clip=source, seconds=x.time) if isinstance(source, Clip) else Picture(x.image)
            for x in chunk
        ]
        for source, chunk in zip(sources, chunks, strict=True)
    ]
    return {
        "frame_features": pad_sequence(glances, batch_first=True)[:, :, None],  # One token a frame.
        "frame_times_ms": pad_sequence(times, batch_first=True),
        "frame_mask": pad_sequence([torch.ones_like(x) for x in times], batch_first=True),
        "frame_pictures": pictures,
    }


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
        if isinstance(source, HeldFrames)
        else [Picture(clip=source, seconds=time / 1000) for time in row]
        for source, row in zip(sources, times.tolist(), strict=True)
    ]
    return {**inputs, "frame_pictures": pictures}
