import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..asking.chapters import chapters_in_chunks, check_writes_titles
from ..asking.display import json_line
from ..asking.writing_subtitles import CHAPTER_FORMATS as FORMATS
from ..storage.atomic_files import staged
from ..text.escaping import one_line
from ..text.subtitle_file_names import media_subtitled_by
from ..text.times import clock
from .shared_steps import Footage


def run(args: argparse.Namespace) -> None:
    if args.output and args.output.suffix.lower() not in FORMATS:
        raise ValueError(f"Can't write {args.output}. End its name in {', '.join(FORMATS)}.")
    footage = Footage(args)
    check_writes_titles(footage.processor)
    if args.output and footage.is_folder:
        raise ValueError("--output holds the chapters of one video, not of a folder of them.")
    footage.check_outputs(args.output)
    # WebVTT can say that it holds chapters, and SRT can't.
    is_srt = args.output and args.output.suffix.lower() == ".srt"
    if is_srt and (videos := media_subtitled_by(args.output)):
        raise ValueError(
            f"{args.output} would be taken for what is said in {videos[0]}. Name it "
            f"{Path(args.video).stem}.chapters.srt."
        )

    def list_chapters(model: Any, video: Path, chunks: Iterator[dict[str, Any]]) -> None:
        chapters = chapters_in_chunks(model, footage.processor, chunks)
        for chapter in chapters:
            if args.json:
                print(
                    json_line(
                        ({"video": str(video)} if footage.is_folder else {}) | chapter._asdict()
                    )
                )
            else:
                line = f"{clock(int(chapter.start))} {chapter.title}"
                print(one_line(f"{video}: {line}" if footage.is_folder else line))
        if args.output:
            with staged(args.output) as draft:
                draft.write_bytes(FORMATS[args.output.suffix.lower()](chapters).encode())

    footage.each(list_chapters)
