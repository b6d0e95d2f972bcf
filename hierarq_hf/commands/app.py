import argparse

from ..app import serve
from ..runtime.loading import load_model
from .shared_steps import processor_for


def run(args: argparse.Namespace) -> None:
    processor = processor_for(args)
    serve(
        load_model(args.model, args.device, args.dtype, args.quantize, **dict(args.set)),
        processor,
        args.port,
    )
