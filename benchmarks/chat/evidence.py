"""How often the evidence for a capable reader lies where the answer does. It loads no reader.

The table is JSON Lines, with a `video` (relative to the table), a `question`, and the `evidence` or
`moment` that answers it, as [start, end] in seconds. Only a span of at most a quarter of its video
counts. It is hit by a picture in it, or a passage that begins in it or shortly before.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any

from hierarq_hf.video.reading import check_video

LEAD_SECONDS = 20


def span_of(row: dict[str, Any]) -> list[float] | None:
    return row.get("evidence") or row.get("moment")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("--longest", type=float, help="seconds, in place of a quarter")
    args = parser.parse_args()
    rows_by_video, hits = defaultdict(list), []
    for row in filter(span_of, map(json.loads, args.table.read_text("utf-8").splitlines())):
        video, (start, end) = args.table.parent / row["video"], span_of(row)
        if end - start <= (args.longest or check_video(video) / 4):
            rows_by_video[video].append(row)
    for video, rows in rows_by_video.items():
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, "-m", "hierarq_hf", "ask", video, "--json"]
            command += ["--evidence", folder, *(row["question"] for row in rows)]
            records = map(json.loads, subprocess.check_output(command).splitlines())
        for row, record in zip(rows, records, strict=True):
            start, end = span_of(row)
            is_seen = any(start <= x["time"] <= end for x in record["pictures"])
            is_read = any(start - LEAD_SECONDS < x["start"] <= end for x in record["passages"])
            hits.append((is_seen, is_seen or is_read))
            if not (is_seen or is_read):
                print(f"Missed in {video.name}: {row['question']}", flush=True)
    seen, found = map(sum, zip(*hits, strict=True))
    print(f"Found {found} of {len(hits)}, and by pictures alone {seen}.")


if __name__ == "__main__":
    main()
