import argparse
from pathlib import Path

from ..archive.glancer import saved_fps
from ..archive.searching import Archive, Match
from ..asking.display import json_line, span_records, span_text, with_words
from ..asking.finding import check_top
from ..questions.tidying import checked_text
from ..runtime.addresses import check_exists
from ..text.escaping import one_line
from ..video.folders import list_videos
from ..video.reading import check_video
from ..video.sampling import check_fps
from .saving_matches import check_saving, save_results
from .shared_steps import load_glancer, refuse_broken, say


def run(args: argparse.Namespace) -> None:
    check_exists(args.folder)
    _check_queries(args)
    videos = list_videos(args.folder)
    check_saving(args, Path(args.folder), [*videos, *args.like])
    if (glancer := load_glancer(args, args.device)) is None:
        raise ValueError(f"{args.model} has no glances to search by. Use a chat model, or `find`.")
    fps = args.fps or saved_fps(args.model)
    listens = bool(args.queries) and args.speech is not False
    senses = {"speech": listens, "screens": bool(args.queries)}
    archive = Archive(glancer, videos, fps, None, None, args.cache_gb, say, **senses)
    queries, results = [*args.queries, *args.like], {}
    for query in queries:
        matches = results[str(query)] = archive.search(query, args.top)
        if args.json:
            records = [{"video": x.video} | span_records([x.span])[0] for x in matches]
            print(json_line({"query": str(query), "results": records}), flush=True)
        else:
            _print_list(str(query) if len(queries) > 1 else None, matches)
    save_results(args, results, fps)
    refuse_broken(len(archive.broken), len(videos))


def _check_queries(args: argparse.Namespace) -> None:
    if not args.queries and not args.like:
        raise ValueError("Say what to search for, in quotes, or give a picture with --like.")
    for query in args.queries:
        checked_text(query)
    for example in args.like:
        check_video(example)
    check_top(args.top)
    check_fps(args.fps)


def _print_list(heading: str | None, matches: list[Match]) -> None:
    if heading:
        print(one_line(heading))
    for match in matches:
        line = with_words(f"{match.video}: {span_text(match.span)} ({match.score:.3f})", match.span)
        print(f"{'  ' if heading else ''}{one_line(line)}")
