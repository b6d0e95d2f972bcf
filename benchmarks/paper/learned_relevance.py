"""Fine-tune a real model on questions whose clip is joined with others, without probes.

Run it with and without `--set learned_relevance=true`: the examples and their order are the same.
Clips are joined as features, so every example has new neighbours at no cost.
"""

import argparse
import json
import math
import random
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, stdev
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from hierarq_hf.data.metrics import Z, words
from hierarq_hf.questions.tidying import tidy
from hierarq_hf.runtime.loading import load_model, load_processor
from hierarq_hf.runtime.shared_arguments import add_settings
from hierarq_hf.storage.feature_cache import FeatureCache
from hierarq_hf.tables.reading import read_table
from hierarq_hf.tables.rows import Row
from hierarq_hf.training.trainable_model import add_adapter
from hierarq_hf.training_settings import Recipe
from hierarq_hf.video.reading import Clip
from hierarq_hf.video.sampling import Sampling

from .fitting import fit

# No probes, and so no frozen scorer. The entity stream would double the cost.
SETTINGS = {"scene_visual_rule": "merge", "use_entity_stream": False}
CLIPS_IN_TRAINING, CLIPS_IN_SCORING = 4, (4, 16)


class Joined(NamedTuple):
    features: Tensor  # (frames, tokens, width). They are read as a second apart.
    own_frames: range  # Those of the question's clip.


def clip_features(cache: FeatureCache, rows: Sequence[Row]) -> dict[Path, Tensor]:
    features = {}
    for video in dict.fromkeys(row.video for row in rows):
        chunks = cache.chunks(Clip(video, Sampling(cache.processor.fps)))
        features[video] = torch.cat([chunk["frame_features"][0] for chunk in chunks])
    return features


def join(row: Row, features: dict[Path, Tensor], count: int, rng: random.Random) -> Joined:
    others = rng.sample([video for video in features if video != row.video], count - 1)
    clips, place = [features[video] for video in others], rng.randrange(count)
    first = sum(map(len, clips[:place]))
    clips.insert(place, features[row.video])
    return Joined(torch.cat(clips), range(first, first + len(clips[place])))


def inputs_of(processor: Any, rows: Sequence[Row], videos: Sequence[Joined]) -> dict[str, Any]:
    questions, answers = [tidy(x.question) for x in rows], [x.answers[0] for x in rows]
    masks = [torch.ones(len(x.features)) for x in videos]
    return dict(processor(text=questions, text_target=answers, entities=[])) | {
        "frame_features": pad_sequence([x.features for x in videos], batch_first=True),
        "frame_mask": pad_sequence(masks, batch_first=True),
    }


@torch.no_grad()
def score(model: Any, processor: Any, row: Row, video: Joined) -> dict[str, float]:
    inputs = inputs_of(processor, [row], [video])
    state = model.step(inputs, model.start(inputs))
    ids = model.generate(state=state, max_new_tokens=2)
    said = words(processor.batch_decode(ids, skip_special_tokens=True)[0])
    best = model.evidence(state)[0][0]
    return {
        "first word right": said[:1] == words(row.answers[0]),
        "loss": model(state=state, labels=inputs["labels"]).loss.item(),
        "top evidence in the clip": int((best.start + best.end) / 2) in video.own_frames,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", help="a table of questions about short clips")
    parser.add_argument("eval", help="the same, about other clips")
    parser.add_argument("--videos")
    parser.add_argument("--model", default="hierarq-base")
    parser.add_argument("--fps", type=float, default=0.2)
    parser.add_argument("--steps", type=int, default=120)
    parser.add_argument("--questions", type=int, default=120, help="how many are scored")
    parser.add_argument("--feature-cache", type=Path)
    parser.add_argument("--scores", type=Path, help="write each question's, to compare in pairs")
    add_settings(parser, "HierarQConfig")
    args = parser.parse_args()

    recipe, processor = Recipe(), load_processor(args.model, args.fps)
    model = load_model(args.model, "cpu", "float32", **SETTINGS | dict(args.set))
    cache = FeatureCache(model, processor, folder=args.feature_cache)
    train, unseen = (read_table(table, args.videos) for table in (args.train, args.eval))
    train_features, unseen_features = clip_features(cache, train), clip_features(cache, unseen)
    add_adapter(model, recipe.lora_rank)
    rng = random.Random(0)

    def next_loss() -> Tensor:
        rows = rng.sample(train, recipe.batch_size)
        videos = [join(row, train_features, CLIPS_IN_TRAINING, rng) for row in rows]
        with torch.autocast("cpu", torch.bfloat16):
            return model(**inputs_of(processor, rows, videos)).loss

    torch.manual_seed(0)
    fit(model, next_loss, args.steps, recipe)
    model.bfloat16()
    asked, found = rng.sample(unseen, min(args.questions, len(unseen))), {}
    for count in CLIPS_IN_SCORING:
        scores = [score(model, processor, x, join(x, unseen_features, count, rng)) for x in asked]
        for name in scores[0]:
            values = found[f"{count} clips, {name}"] = [float(each[name]) for each in scores]
            half = Z * stdev(values) / math.sqrt(len(values))
            print(f"{count} clips, {name}: {fmean(values):.3f} +- {half:.3f}", flush=True)
    if args.scores:
        args.scores.write_text(json.dumps(found))


if __name__ == "__main__":
    main()
