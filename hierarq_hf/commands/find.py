import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..archive.searching import Archive, Found, Match
from ..asking.display import belief_text, json_line, span_records
from ..asking.finding import check_threshold, check_top, find_in_chunks
from ..asking.senses import listens
from ..families.choosing import family_for
from ..questions.tidying import checked_text
from ..shared.evidence import Span
from ..text.escaping import one_line
from ..video.errors import VideoError
from .saving_matches import check_saving, save_results
from .shared_steps import Footage, model_for, refuse_broken, say


def run(args: argparse.Namespace) -> None:
    check_threshold(args.threshold)
    check_top(args.top)
    checked_text(args.description)
    footage = Footage(args)
    footage.processor.check_prompt(args.description)
    check_saving(args, Path(args.video), footage.videos)
    find = _by_the_index if family_for(footage.processor).has_glances else _frame_by_frame
    matches, readable = find(footage, args)
    if args.json:
        _print_json(matches, readable, args.description)
    else:
        for match in matches:
            line = belief_text(match.span)
            print(one_line(f"{match.video}: {line}" if footage.is_folder else line))
        if readable and not matches:
            print(f"No moment matches{' in what was checked' if matches.not_checked else ''}.")
    if matches.not_checked and len(matches) != args.top:
        say(
            f"{len(matches.not_checked)} of {len(readable)} videos were not checked in full, since "
            "looking ends where the likeliest parts have nothing. To check one, name it alone, "
            "or a part of it with --start and --end."
        )
    save_results(args, {args.description: matches}, footage.processor.fps)
    refuse_broken(len(footage.videos) - len(readable), len(footage.videos))


def _by_the_index(footage: Footage, args: argparse.Namespace) -> tuple[Found, list[Path]]:
    """Return the matches, best first, and the videos that could be read."""
    model = model_for(args, small_glances=False)
    sampling = footage.processor.fps, footage.start, footage.end
    archive = Archive(
        model, footage.videos, *sampling, args.cache_gb, say, listens(footage.processor)
    )
    matches = archive.find(args.description, args.threshold, args.top)
    return matches, [video for video in footage.videos if video not in archive.broken]


def _frame_by_frame(footage: Footage, args: argparse.Namespace) -> tuple[Found, list[Path]]:
    """Like `_by_the_index`, for the paper's family, which puts a probe to every frame."""
    matches: list[Match] = []
    readable: list[Path] = []

    def find(model: Any, video: Path, chunks: Iterator[dict[str, Any]]) -> None:
        spans = find_in_chunks(model, footage.processor, chunks, args.description, args.threshold)
        matches.extend(Match(video, *span) for span in spans)
        readable.append(video)

    try:
        footage.each(find)
    except VideoError:  # A folder's broken videos have been named, and the others are still listed.
        if not footage.is_folder:
            raise
    return Found(sorted(matches, key=lambda match: -match.score)[: args.top]), readable


def _print_json(matches: Found, videos: list[Path], description: str) -> None:
    """Print a line for each video: those with the best moments first, and those with none last."""
    spans: dict[Path, list[Span]] = {x: [] for x in (*(match.video for match in matches), *videos)}
    for match in matches:
        spans[match.video].append(match.span)
    not_checked = set(matches.not_checked)
    for video, moments in spans.items():
        row = {"video": str(video), "description": description, "moments": span_records(moments)}
        print(json_line(row | ({"checked": False} if video in not_checked else {})))
