import argparse

from ..app.api_routes import api_server
from ..app.server import is_loopback, listen, url_of
from ..storage.feature_cache import FeatureCache
from .shared_steps import model_for, processor_for


def run(args: argparse.Namespace) -> None:
    if not (is_loopback(args.host) or args.api_key):
        raise ValueError("Other machines could call that --host. Set HIERARQ_API_KEY first.")
    if args.videos and not args.videos.is_dir():
        raise ValueError(f"{args.videos} is no folder.")
    processor = processor_for(args)
    with listen(args.host, args.port) as port:  # Before the weights load, as it may be taken.
        model = model_for(args)
        cache = FeatureCache(model, processor, args.cache_gb)
        with api_server(cache, args.model, port, args.videos, args.api_key) as server:
            print(f"Serving {args.model} at {url_of(port)}/v1", flush=True)
            server.run_until_stopped()
