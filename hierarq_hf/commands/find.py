import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..asking.display import belief_text, one_line, span_records
from ..asking.finding import find_in_chunks
from .common import Footage
from .results import json_line


def run(args: argparse.Namespace) -> None:
    threshold = args.threshold
    if threshold is not None and not 0 < threshold < 1:
        raise ValueError(f"--threshold is {threshold:g}; it must be between 0 and 1.")
    if not args.description.strip():
        raise ValueError("The description is empty.")
    footage = Footage(args)
    footage.processor.check_prompt(args.description)

    def find(model: Any, video: Path, chunks: Iterator[dict[str, Any]]) -> None:
        spans = find_in_chunks(model, footage.processor, chunks, args.description, threshold)
        if args.json:
            row = {"video": str(video), "description": args.description}
            print(json_line({**row, "moments": span_records(spans)}))
            return
        for line in list(map(belief_text, spans)) or ["No moment matches."]:
            print(one_line(f"{video}: {line}" if footage.is_folder else line))

    footage.each(find)
