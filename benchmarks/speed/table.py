"""The speed table. Each row is a ratio of two things that are measured side by side."""

import argparse

import transformers

from ..measure import Cost, Row, machine
from . import chat as chat
from . import paper as paper
from . import tools as tools

TARGETS = (
    chat.two_minutes,
    chat.float32,
    chat.frames,
    chat.indexing,
    chat.later_question,
    chat.server_question,
    chat.follow_up,
    chat.ten_questions,
    chat.chat_start,
    paper.base_start,
    paper.large,
    chat.gpu,
)
OTHERS = tools.archive, tools.watching, tools.batches
OTHERS += (
    paper.asking,
    paper.streams,
    paper.operations,
    paper.training,
    paper.decoding,
    paper.memory,
)
COLUMNS = "What", "Baseline", "Ours", "The baseline's", "Ratio", "In CPU time", "Target"


def cells(row: Row) -> list[str]:
    target = f"≤ {row.target:.3g}" if row.target else ""
    if row.skipped:
        return [row.what, row.baseline, row.skipped, "", "", "", target]
    ours, theirs, in_cpu_time, unit = row.ours, row.theirs, "", row.unit
    if isinstance(ours, Cost):
        in_cpu_time, ours, theirs = f"{ours.cpu / theirs.cpu:.3g}", ours.wall, theirs.wall
    missed = ": missed" if row.target and ours / theirs > row.target else ""
    figures = (
        f"{x:.3g} {unit}".strip() if x < 1000 else f"{x:,.0f} {unit}" for x in (ours, theirs)
    )
    return [row.what, row.baseline, *figures, f"{ours / theirs:.3g}", in_cpu_time, target + missed]


def main() -> None:
    parts = {part.__name__: part for part in (*TARGETS, *OTHERS)}
    parser = argparse.ArgumentParser(description=__doc__)
    default = [part.__name__ for part in TARGETS]
    parser.add_argument("--only", nargs="+", choices=parts, default=default)
    args = parser.parse_args()
    transformers.logging.disable_progress_bar()
    print(machine(), "", f"| {' | '.join(COLUMNS)} |", "|---" * len(COLUMNS) + "|", sep="\n")
    for name in args.only:
        for row in parts[name]():
            print(f"| {' | '.join(cells(row))} |", flush=True)
    print("\n† Extrapolated from between 96 seconds and 10 minutes.")


if __name__ == "__main__":
    main()
