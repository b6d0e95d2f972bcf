import argparse

from ..app import serve
from .common import processor_for
from .runtime import load_model


def run(args: argparse.Namespace) -> None:
    processor = processor_for(args)
    serve(
        load_model(args.model, args.device, args.dtype, args.quantize, **dict(args.set)),
        processor,
        args.port,
    )
