"""LLaVA-style records, in which a list of turns takes the place of a question and an answer."""

import re
from typing import Any

from .cells import read_text
from .columns import TARGETS

MEDIA_MARK = re.compile(r"\s*<(?:video|image)>\s*")
ROLES = {"human": "question", "user": "question", "gpt": "answer", "assistant": "answer"}


def split_conversation(cells: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the cells of a row for each question. Any other record is one row as it is."""
    if "conversations" not in cells or any(target in cells for target in TARGETS):
        return [cells]
    shared = {name: value for name, value in cells.items() if name != "conversations"}
    video = shared.get("video") or shared.get("image")
    if video:
        shared["video"] = video[0] if isinstance(video, list) and len(video) == 1 else video

    turns = _read_turns(cells["conversations"])
    roles = [role for role, _ in turns]
    if not turns or roles != ["question", "answer"] * (len(turns) // 2):
        raise ValueError("conversations must have an answer after each question.")
    texts = [text for _, text in turns]
    return [
        shared | {"question": MEDIA_MARK.sub(" ", question).strip(), "answer": answer}
        for question, answer in zip(texts[::2], texts[1::2], strict=True)
    ]


def _read_turns(turns: Any) -> list[tuple[str, str]]:
    if not isinstance(turns, list) or not all(isinstance(turn, dict) for turn in turns):
        raise ValueError('conversations must be a list of {"from": ..., "value": ...}.')
    found = []
    for turn in turns:
        speaker = read_text(turn.get("from", turn.get("role")), "a turn's speaker").lower()
        if speaker == "system":  # It is no part of a question.
            continue
        if speaker not in ROLES:
            raise ValueError(f"conversations has a turn from {speaker!r}, not from human or gpt.")
        found.append((ROLES[speaker], read_text(turn.get("value", turn.get("content")), "a turn")))
    return found
