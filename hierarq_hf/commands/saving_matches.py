"""`--output` and `--clips` of `search` and `find`."""

import argparse
import csv
import io
import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from ..archive.saving_clips import save_part
from ..archive.searching import Match
from ..shared.evidence import words_of
from ..storage.atomic_files import staged
from ..storage.new_files import add_file
from ..storage.output_checks import check_outputs
from ..text.escaping import spreadsheet_text
from ..text.times import clock
from ..video.errors import VideoError
from ..video.reading import Clip
from ..video.sampling import Sampling
from ..video.tracks import sound_seconds
from .shared_steps import models_read, say

COLUMNS = "query", "video", "start", "end", "score"


def check_saving(args: argparse.Namespace, footage: Path, inputs: Sequence[Path]) -> None:
    """Refuse, before any work, an `--output` or `--clips` that would do harm or fail."""
    if args.output and args.output.suffix.lower() != ".csv":
        raise ValueError(f"Can't write {args.output}. End its name in .csv.")
    check_outputs([args.output], [*inputs, *models_read(args)])
    if args.clips:
        check_new_files(args.clips, footage, models_read(args), "Clips")
    if args.output:
        check_folder(args.output.parent, [])


def check_new_files(folder: Path, footage: Path, models: Sequence[str], kind: str) -> None:
    """Refuse a folder in which new clips or pictures would be taken for footage."""
    if footage.resolve() in (folder.resolve(), *folder.resolve().parents):
        raise ValueError(
            f"{kind} in {folder} would join {footage}, and be found by the next search. "
            "Choose a folder outside it."
        )
    check_folder(folder, models)


def check_folder(folder: Path, inputs: Sequence[str]) -> None:
    """Refuse a folder that new files can't be written to, or in which they would join an input."""
    nearest = next(x for x in (folder, *folder.resolve().parents) if x.exists())
    if not nearest.is_dir():
        raise ValueError(f"{nearest} is a file, not a folder. Choose another name.")
    if not os.access(nearest, os.W_OK):
        raise ValueError(f"{nearest} can't be written to. Choose another place.")
    check_outputs([folder / "..."], inputs)


def save_results(
    args: argparse.Namespace, results: dict[str, list[Match]], fps: float | None
) -> None:
    """Write `--output` and `--clips`, from the moments of each query."""
    if args.output:
        with staged(args.output) as draft:
            draft.write_bytes(_as_csv(results).encode("utf-8-sig", "backslashreplace"))
    if args.clips:
        moments = dict.fromkeys(match[:3] for matches in results.values() for match in matches)
        _save_clips([x for x in moments if sound_seconds(x[0]) is None], args.clips, fps)


def _save_clips(moments: list[tuple[Path, float, float]], folder: Path, fps: float | None) -> None:
    saved = 0
    for number, (video, start, end) in enumerate(moments, 1):
        write = partial(save_part, Clip(video, Sampling(fps)), start, end)
        try:
            add_file(folder, f"{number:02} {video.stem[:50]} {clock(start)}", ".mp4", write)
            saved += 1
        except VideoError as error:  # A sentence may come after the last picture.
            say(f"No clip of moment {number}: {error}")
    if moments:
        say(f"Clips saved in {folder}: {saved}.")


def _as_csv(results: dict[str, list[Match]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    senses = sorted(
        {x for found in results.values() for match in found for x in words_of(match.span)}
    )
    writer.writerow([*COLUMNS, *senses])
    for query, matches in results.items():
        for match in matches:
            names = spreadsheet_text(query), spreadsheet_text(str(match.video))
            words = [spreadsheet_text(words_of(match.span).get(sense, "")) for sense in senses]
            writer.writerow([*names, match.start, match.end, round(match.score, 4), *words])
    return text.getvalue()
