import argparse

import torch

from ..runtime.converting import convert
from ..runtime.errors import reading_weights


def run(args: argparse.Namespace) -> None:
    parts = "glancer", "language", "prompt_encoder", "vision"
    names = *parts, "image_size", "overwrite", "revision"
    options = {name: value for name in names if (value := getattr(args, name)) is not None}
    dtype = args.dtype and getattr(torch, args.dtype)
    with reading_weights(args.source):
        convert(args.source, args.out_dir, dtype=dtype, **options, **dict(args.set))
    print(args.out_dir)
