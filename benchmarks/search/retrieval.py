"""Text-to-video retrieval: how high does `search` rank the clip that a caption was written for?

python -m benchmarks.search.retrieval VIDEOS CAPTIONS.jsonl... [--blip CLIPS]

Each row has a `video` and its `captions`, of which the first is the query. With `--blip`, a
few clips are also ranked by hierarq-base's probes, which cost a pass for each caption and frame.
"""

import argparse
import json
import time
from pathlib import Path

import torch

from hierarq_hf import Archive, Glancer
from hierarq_hf.families.chat import AT_FULL_SIZE
from hierarq_hf.qformer.relevance.probes import probe_from_description
from hierarq_hf.runtime.devices import pick_dtype
from hierarq_hf.runtime.loading import load_config, load_model, load_processor
from hierarq_hf.runtime.shared_arguments import add_settings

from ..measure import machine

BLIP_FRAMES = 3


def search_ranks(glancer: Glancer, captions: dict[Path, str]) -> list[int]:
    archive, ranks = Archive(glancer, list(captions), cache_gb=0), []
    for video, caption in captions.items():
        order = list(dict.fromkeys(match.video for match in archive.search(caption, top=200)))
        ranks.append(order.index(video) + 1 if video in order else len(captions))
    return ranks


@torch.no_grad()
def blip_ranks(captions: dict[Path, str]) -> list[int]:
    model, processor = load_model("hierarq-base"), load_processor("hierarq-base")
    clips = [processor(videos=video, num_frames=BLIP_FRAMES) for video in captions]
    features = torch.cat([model.with_features(clip)["frame_features"] for clip in clips], 1)
    ranks = []
    for number, caption in enumerate(captions.values()):
        inputs = processor(text=caption, probes=probe_from_description(caption), entities=[])
        scores = model.score_frames(features, inputs).view(-1, BLIP_FRAMES).amax(1)
        ranks.append(int((scores >= scores[number]).sum()))
    return ranks


def report(name: str, ranks: list[int], began: float) -> None:
    recalls = [f"at {k}: {sum(x <= k for x in ranks) / len(ranks):.1%}" for k in (1, 5, 10)]
    seconds = time.process_time() - began
    print(f"{name}, {len(ranks)} clips: recall {', '.join(recalls)} ({seconds:.0f} CPU-s)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", type=Path)
    parser.add_argument("tables", type=Path, nargs="+")
    parser.add_argument("--blip", type=int, default=0, metavar="CLIPS")
    add_settings(parser, "the model's config, such as glance_size=160")
    args = parser.parse_args()
    rows = [json.loads(line) for x in args.tables for line in x.read_text("utf-8").splitlines()]
    captions = {args.videos / row["video"]: row["captions"][0] for row in rows}
    dtype = pick_dtype(load_config("hierarq-chat"), torch.device("cpu"))
    glancer = Glancer.from_pretrained("hierarq-chat", dtype)
    glancer.config.update(AT_FULL_SIZE | dict(args.set))  # As `hierarq search` has it.
    print(machine(), dtype)
    began = time.process_time()
    report("search", search_ranks(glancer, captions), began)
    if args.blip:
        few = dict(list(captions.items())[:: len(captions) // args.blip][: args.blip])
        began = time.process_time()
        report("search", search_ranks(glancer, few), began)
        began = time.process_time()
        report("BLIP's probes", blip_ranks(few), began)


if __name__ == "__main__":
    main()
