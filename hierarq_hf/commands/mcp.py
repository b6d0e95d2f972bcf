import argparse
import signal
from dataclasses import replace

from ..agent.folder import Folder
from ..agent.library import Library
from ..agent.server import Server
from ..archive.glancer import saved_fps
from ..storage.feature_cache import FeatureCache
from ..video.sampling import Sampling, check_fps
from .shared_steps import load_glancer


def run(args: argparse.Namespace) -> None:
    server = server_for(args)
    # Nothing needs saving, and an orderly stop would wait for the next line of standard input.
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, signal.SIG_DFL)
    server.run()


def server_for(args: argparse.Namespace) -> Server:
    """It loads nothing yet, since a client gives up on a slow handshake."""
    check_fps(args.fps)
    if not args.videos.is_dir():
        raise ValueError(f"{args.videos} is no folder.")

    def load() -> tuple[FeatureCache, Sampling]:
        if (glancer := load_glancer(args, args.device)) is None:
            raise ValueError(f"{args.model} has no glances to search by. Use a chat model.")
        glancer = replace(glancer, speech=args.speech is not False)
        sampling = Sampling(args.fps or saved_fps(args.model))
        return FeatureCache(glancer, glancer, args.cache_gb), sampling

    return Server(Library(Folder(args.videos), load))
