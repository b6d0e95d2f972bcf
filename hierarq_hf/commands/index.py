import argparse
import os
from collections import Counter, deque

from accelerate.utils import gather_object

from ..archive.glancer import saved_fps
from ..archive.indexing import Indexer
from ..asking.senses import reads_screens
from ..runtime.addresses import check_exists
from ..runtime.devices import join_processes
from ..storage.feature_cache import FeatureCache
from ..video.folders import list_videos
from ..video.reading import Clip
from ..video.sampling import Sampling, check_fps
from .shared_steps import load_glancer, model_for, processor_for, refuse_broken, say

MORE_ROOM = "Raise --cache-gb, or HIERARQ_CACHE_GB for every command."


def run(args: argparse.Namespace) -> None:
    check_exists(args.folder)
    check_fps(args.fps)
    if not args.cache_gb > 0:
        raise ValueError(f"The index is kept in the cache, which is switched off. {MORE_ROOM}")
    world, videos = join_processes(args.device), list_videos(args.folder)
    cache, fps = _load(args, str(world.device) if world.num_processes > 1 else args.device)
    if cache.shelf is None:
        raise OSError("The cache can't be written. Set HF_HOME to a folder that can.")
    share = videos[world.process_index :: world.num_processes]
    clips = [Clip(video, Sampling(fps)) for video in share]
    listening = cache.family.hears and args.speech is not False
    report = say if len(videos) > 1 else None
    indexer = Indexer(cache, clips, report, listening, reads_screens(cache.model.config))
    world.wait_for_everyone()  # From here on, each spares what any of them uses.
    for _ in indexer.each():
        if indexer.tally.not_kept:  # Reading more would be in vain.
            break
    if not indexer.tally.not_kept:
        deque(indexer.each_sentences(), maxlen=0)
    if indexer.tally.not_kept and (faults := cache.shelf.database.faults):
        raise OSError(f"The index can't be kept in {cache.shelf.database.path}: {faults[0]}.")
    counts = vars(indexer.tally) | {
        "broken": len(indexer.broken),
        "known": indexer.tally.known + len(indexer.only_sound),
    }
    total: Counter[str] = sum(map(Counter, gather_object([counts])), Counter())
    if world.is_main_process:
        _report(total, len(videos), args)


def _load(args: argparse.Namespace, device: str | None) -> tuple[FeatureCache, float | None]:
    if glancer := load_glancer(args, device):
        return FeatureCache(glancer, glancer, args.cache_gb), args.fps or saved_fps(args.model)
    processor = processor_for(args)
    model = model_for(args, device)
    return FeatureCache(model, processor, args.cache_gb), processor.fps


def _report(counts: Counter[str], videos: int, args: argparse.Namespace) -> None:
    new = counts["read"] - counts["not_kept"]
    indexed = new + counts["known"]
    print(f"Indexed {indexed} of {videos} videos in {os.fspath(args.folder)}: {new} newly read.")
    outgrown = f"The archive has outgrown the cache ({args.cache_gb:g} GB)"
    if counts["not_kept"]:
        raise OSError(f"{outgrown}: only {indexed} of {videos} videos fit. {MORE_ROOM}")
    refuse_broken(counts["broken"], videos)
