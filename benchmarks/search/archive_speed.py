"""How searching and indexing grow with an archive, and how long a whole search takes.

python -m benchmarks.search.archive_speed hours 100     a query over so many made-up hours
python -m benchmarks.search.archive_speed clips         indexing 200 clips, and 2,000
python -m benchmarks.search.archive_speed command DIR   `hierarq search DIR`, from start to exit

The first two use a cache of their own. 1,000 hours need 11 GB of temporary disk space.
"""

import math
import resource
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import constants
from PIL import Image
from torch.nn.functional import normalize
from transformers import SiglipConfig, SiglipModel

from hierarq_hf import Archive, Glancer, HierarQChatConfig
from hierarq_hf.archive.indexing import store_runs
from hierarq_hf.archive.runs import runs_in
from hierarq_hf.runtime.devices import pick_dtype
from hierarq_hf.runtime.loading import load_config
from hierarq_hf.storage.feature_cache import FeatureCache
from hierarq_hf.video.reading import Clip

from ..measure import machine, run_python

QUERIES = "a dog on a skateboard", "ein rotes Auto", "someone opens the door", "rain", "a crowd"


def hours(count: int, folder: Path) -> None:
    """The worst case: no glance is like the one before, so none merge."""
    dtype = pick_dtype(load_config("hierarq-chat"), torch.device("cpu"))
    glancer = Glancer.from_pretrained("hierarq-chat", dtype)
    glances = normalize(torch.randn(1, 3600, 1, 768), dim=3)
    hour = {"frame_features": glances, "frame_times_ms": 1000 * torch.arange(3600)[None]}
    runs, shelf = list(runs_in([hour], 1)), FeatureCache(glancer, glancer, math.inf).shelf
    videos = [folder / f"{number}.mp4" for number in range(count)]
    for video in videos:
        video.write_text(video.name)  # It is never opened, since its index is there.
        store_runs(shelf, shelf.key(Clip(video)), runs)
    began = time.perf_counter()
    archive = Archive(glancer, videos, cache_gb=math.inf)
    print(f"Opening {count} hours: {time.perf_counter() - began:.1f} s")
    seconds = []
    for query in QUERIES:
        began = time.perf_counter()
        archive.search(query)
        seconds.append(time.perf_counter() - began)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20  # In kB, on Linux.
    print(f"A query: median {statistics.median(seconds):.2f} s, at most {max(seconds):.2f} s")
    print(f"Peak memory: {peak:.2f} GiB, with {torch.get_num_threads()} threads")


def clips(folder: Path) -> None:
    """With a tiny SigLIP and one frame a clip, so that the glances can't hide the other costs."""
    layers = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1}
    siglip = SiglipConfig(text_config=layers, vision_config=layers | {"image_size": 16})
    glancer = Glancer(HierarQChatConfig(glance_config=siglip), SiglipModel(siglip).eval(), None, "")
    random = np.random.default_rng(0)
    for count in 20, 200, 2000:  # The first warms up.
        videos = [folder / f"{count}-{number}.gif" for number in range(count)]
        for video in videos:
            Image.fromarray(random.integers(0, 256, (32, 32), np.uint8)).save(video)
        constants.HF_HOME = str(folder / f"cache-{count}")
        began = time.process_time()
        Archive(glancer, videos)
        print(f"Indexing {count} clips: {time.process_time() - began:.2f} CPU-s")


def command(videos: str) -> None:
    importing = "-c", "from transformers import SiglipModel"
    searching = "-m", "hierarq_hf", "search", videos, QUERIES[0]
    run_python("-m", "hierarq_hf", "index", videos)
    pairs = [(run_python(*importing).seconds, run_python(*searching).seconds) for _ in range(3)]
    imported, searched = map(statistics.median, zip(*pairs, strict=True))
    print(f"Importing SigLIP: {imported:.1f} s. A search: {searched:.1f} s")
    print(f"That is {searched / imported:.2f} times as long.")


def main(what: str, *arguments: str) -> None:
    print(machine())
    if what == "command":
        command(*arguments)
        return
    with tempfile.TemporaryDirectory() as folder:
        constants.HF_HOME = folder  # Only our cache follows. Models are found where they were.
        if what == "hours":
            hours(int(*arguments), Path(folder))
        else:
            clips(Path(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
