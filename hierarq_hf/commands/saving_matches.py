"""What `index`, `search` and `find` share: the model without its VLM, and saving moments."""

import argparse
import csv
import io
import os
from collections.abc import Sequence
from pathlib import Path

from ..archive.glancer import Glancer
from ..archive.saving_clips import save_part
from ..archive.searching import Match
from ..runtime.devices import given_or_picked_dtype, pick_device
from ..runtime.downloads import from_disk_if_whole
from ..runtime.errors import reading_weights
from ..runtime.loading import AT_FULL_SIZE, may_be_inexact, model_folders, suiting
from ..storage.atomic_files import staged
from ..storage.new_files import new_file
from ..storage.output_checks import check_outputs
from ..text.escaping import spreadsheet_text
from ..text.speech import sound_seconds
from ..text.times import clock
from ..video.errors import VideoError
from ..video.reading import Clip, Sampling
from .footage import load_chat_config, say

COLUMNS = "query", "video", "start", "end", "score"


def load_glancer(args: argparse.Namespace, device: str | None) -> Glancer | None:
    """Load it in the whole model's precision, to share glances. The paper's family has none."""
    place = pick_device(device)
    if (config := load_chat_config(args)) is None:
        return None
    dtype = given_or_picked_dtype(args.dtype, config, place)
    if may_be_inexact(args.dtype):
        config.update(suiting(config, AT_FULL_SIZE) | dict(args.set))
    with reading_weights(args.model), from_disk_if_whole(args.model, "glancer"):
        return Glancer.from_pretrained(args.model, dtype, place, config)


def refuse_broken(broken: int, videos: int) -> None:
    if broken:
        raise VideoError(f"{broken} of {videos} videos could not be read.")


def check_saving(args: argparse.Namespace, footage: Path, inputs: Sequence[Path]) -> None:
    """Refuse, before any work, an `--output` or `--clips` that would do harm or fail."""
    if args.output and args.output.suffix.lower() != ".csv":
        raise ValueError(f"Can't write {args.output}. End its name in .csv.")
    check_outputs([args.output], [*inputs, *model_folders(args.model)])
    if args.clips:
        if footage.resolve() in (args.clips.resolve(), *args.clips.resolve().parents):
            raise ValueError(
                f"Clips in {args.clips} would join {footage}, and be found by the next search. "
                "Choose a folder outside it."
            )
        check_folder(args.clips, model_folders(args.model))
    if args.output:
        check_folder(args.output.parent, [])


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
        moments = {x: None for x in moments if sound_seconds(x[0]) is None}  # Sound has no clip.
        for number, (video, start, end) in enumerate(moments, 1):
            name = f"{number:02} {video.stem[:50]} {clock(start)}"
            with new_file(args.clips, name, ".mp4") as target:
                save_part(Clip(video, Sampling(fps)), start, end, target)
        if moments:
            say(f"Clips saved in {args.clips}: {len(moments)}.")


def _as_csv(results: dict[str, list[Match]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    any_heard = any(match.heard for matches in results.values() for match in matches)
    writer.writerow([*COLUMNS, "heard"] if any_heard else COLUMNS)
    for query, matches in results.items():
        for match in matches:
            names = spreadsheet_text(query), spreadsheet_text(str(match.video))
            words = [spreadsheet_text(match.heard or "")] if any_heard else []
            writer.writerow([*names, match.start, match.end, round(match.score, 4), *words])
    return text.getvalue()
