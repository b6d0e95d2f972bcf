"""Videos that are joined at random from labelled clips, with a question about their order.

Clips are joined as features, so every example is new and costs no encoder.
"""

import random
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from hierarq_hf.storage.feature_cache import FeatureCache
from hierarq_hf.tables.rows import Row
from hierarq_hf.video.reading import Clip
from hierarq_hf.video.sampling import Sampling, middles

FRAMES_PER_CLIP = 5
PART_MS = 10_000  # At least. Frames are a second apart, or as far as they must be to fill this.
Clips = dict[str, list[Tensor]]  # By topic, each clip's features: (frames, tokens, width).
# Where the answer's part lies from the one that the question names.
NEIGHBOURS = {"after": 1, "before": -1}
ENDS = {"first": 0, "last": -1}


class Shape(NamedTuple):
    """A video has `parts`, each of `frames` from clips of one topic."""

    parts: int
    frames: int


class Example(NamedTuple):
    features: Tensor  # (frames, tokens, width)
    times_ms: Tensor  # (frames,)
    question: str
    answer: str


def read_clips(cache: FeatureCache, rows: Sequence[Row]) -> Clips:
    clips = defaultdict(list)
    for row in rows:
        chunks = cache.chunks(Clip(row.video, Sampling(shares=middles(FRAMES_PER_CLIP))))
        clips[row.answers[0]].append(torch.cat([x["frame_features"][0] for x in chunks]))
    return dict(clips)


def make_example(clips: Clips, shape: Shape, kind: str, rng: random.Random) -> Example:
    """`kind` is a key of `NEIGHBOURS` or `ENDS`. A topic that the question names comes once."""
    topics = _topics_in_order(list(clips), shape.parts, rng)
    if kind in ENDS:
        question, answer = f"Which topic comes {kind}?", topics[ENDS[kind]]
    else:
        step = NEIGHBOURS[kind]
        places = [place for place in range(shape.parts) if 0 <= place + step < shape.parts]
        once = [place for place in places if topics.count(topics[place]) == 1]
        if not once:
            return make_example(clips, shape, kind, rng)
        named = rng.choice(once)
        question, answer = f"Which topic comes {kind} the {topics[named]}?", topics[named + step]
    parts = [_part(clips[topic], shape.frames, rng) for topic in topics]
    apart_ms = max(PART_MS // shape.frames, 1000)
    times_ms = torch.arange(shape.parts * shape.frames) * apart_ms + rng.randrange(apart_ms)
    return Example(torch.cat(parts), times_ms, question, answer)


def _topics_in_order(topics: list[str], count: int, rng: random.Random) -> list[str]:
    """All differ if there are enough of them, and else no two neighbours are the same."""
    if count <= len(topics):
        return rng.sample(topics, count)
    order = [rng.choice(topics)]
    while len(order) < count:
        order.append(rng.choice([topic for topic in topics if topic != order[-1]]))
    return order


def _part(clips: list[Tensor], frames: int, rng: random.Random) -> Tensor:
    """Return so many frames in a row, from clips in a random order."""
    joined = torch.cat(rng.sample(clips, len(clips)))
    first = rng.randrange(min(FRAMES_PER_CLIP, len(joined) - frames + 1))
    return joined[first : first + frames]
