import argparse

from ..app import serve
from .runtime import load_model, load_processor


def run(args: argparse.Namespace) -> None:
    processor = load_processor(args.model, args.fps)
    serve(
        load_model(args.model, args.device, args.dtype, args.quantize, **dict(args.set)),
        processor,
        args.port,
    )
