import argparse

from ..app import serve
from .shared_steps import model_for, processor_for


def run(args: argparse.Namespace) -> None:
    processor = processor_for(args)
    serve(
        model_for(args),
        processor,
        args.port,
    )
