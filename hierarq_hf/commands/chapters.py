import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..asking.chapters import check_writes_titles, state_for_chapters
from ..asking.display import json_line, thumbnail
from ..asking.notes import as_notes
from ..asking.writing_subtitles import CHAPTER_FORMATS as FORMATS
from ..chat.computed.chapter_titles import Chapter
from ..storage.atomic_files import staged
from ..storage.new_files import add_file
from ..text.escaping import one_line
from ..text.subtitle_file_names import media_subtitled_by
from ..text.times import clock
from ..video.reading import Clip
from .saving_matches import check_new_files
from .shared_steps import Footage, models_read

NOTES = ".md"


def run(args: argparse.Namespace) -> None:
    suffix = args.output.suffix.lower() if args.output else None
    if suffix not in (None, NOTES, *FORMATS):
        raise ValueError(f"Can't write {args.output}. End its name in {', '.join(FORMATS)}, .md.")
    footage = Footage(args)
    check_writes_titles(footage.processor)
    if args.output and footage.is_folder:
        raise ValueError("--output holds the chapters of one video, not of a folder of them.")
    footage.check_outputs(args.output)
    if suffix == NOTES:
        check_new_files(_pictures_of(args.output), Path(args.video), models_read(args), "Pictures")
    # WebVTT can say that it holds chapters, and SRT can't.
    if suffix == ".srt" and (videos := media_subtitled_by(args.output)):
        raise ValueError(
            f"{args.output} would be taken for what is said in {videos[0]}. Name it "
            f"{Path(args.video).stem}.chapters.srt."
        )

    def list_chapters(model: Any, video: Path, chunks: Iterator[dict[str, Any]]) -> None:
        state = state_for_chapters(model, footage.processor, chunks)
        chapters = model.chapters(state)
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
        if suffix is None:
            return
        if suffix == NOTES:
            (summary,) = model.answer(state)
            pictures = [_save_picture(x, footage.clip(video), args.output) for x in chapters]
            text = as_notes(video.stem, summary.text, chapters, pictures, summary.sure)
        else:
            text = FORMATS[suffix](chapters)
        with staged(args.output) as draft:
            draft.write_bytes(text.encode())

    footage.each(list_chapters)


def _pictures_of(notes: Path) -> Path:
    return notes.with_name(f"{notes.stem}-pictures")


def _save_picture(chapter: Chapter, clip: Clip, notes: Path) -> str | None:
    """Return its path from the folder of the notes. No earlier picture is replaced."""
    if chapter.picture_time is None:
        return None
    picture = thumbnail(clip, chapter.picture_time, 960)
    file = add_file(_pictures_of(notes), clock(int(chapter.start)), ".jpg", picture.save)
    return file.relative_to(notes.parent).as_posix()
