"""Saving what a capable reader would get for a question, to read or to paste into a chatbot."""

import re
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from PIL import Image

from ..chat.read.briefing_text import HOW_TO_ANSWER, introduction, time_label, words_of_the_video
from ..chat.recall.briefing import briefing_for
from ..chat.recall.recalled import Recalled
from ..chat.record.pictures import pixels_of

PROMPT_FILE = "prompt.txt"


def save_evidence(recalled: Recalled, parent: Path, name: str) -> dict[str, Any]:
    """Write a question's pictures and prompt into a new folder, and return a record of them."""
    recalled.check_footage()
    briefing = briefing_for(recalled)
    images = pixels_of(recalled.pictures(briefing.times), recalled.config.picture_size)
    folder = _new_folder(parent, name)
    pictures, listing = [], []
    for number, (time_ms, image) in enumerate(zip(briefing.times, images, strict=True), 1):
        path = folder / f"{number:02} at {time_label(time_ms).replace(':', '-')}.jpg"
        Image.fromarray(image).save(path, quality=90)
        pictures.append({"time": time_ms / 1000, "path": str(path)})
        listing.append(f"{time_label(time_ms)}: {path.name}")
    sections = [
        "\n".join([introduction(recalled.row.first_ms, recalled.end_ms), *listing]),
        words_of_the_video(briefing.outline, briefing.passages, recalled.has_speech),
        HOW_TO_ANSWER,
        recalled.prompt,
    ]
    prompt = "\n\n".join(filter(None, sections))
    (folder / PROMPT_FILE).write_text(prompt + "\n", encoding="utf-8")
    passages = [{"start": x.start, "end": x.end, "text": x.text} for x in briefing.passages]
    return {"prompt": prompt, "pictures": pictures, "passages": passages}


def _new_folder(parent: Path, name: str) -> Path:
    """Number it after those that are there, so that nothing is replaced, or mixed with it."""
    parent.mkdir(parents=True, exist_ok=True)
    slug = "-".join(re.findall(r"\w+", name.lower()))[:40]
    for number in count(1 + len(list(parent.glob("[0-9][0-9]*")))):
        with suppress(FileExistsError):
            (folder := parent / f"{number:02}-{slug}".rstrip("-")).mkdir()
            break
    return folder
