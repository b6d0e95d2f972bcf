"""From cues as they are shown to lines as they were said: each once, and nothing but speech."""

import re
from collections.abc import Iterable, Sequence

from .lines import NOTE, SENTENCE_END, Line, as_one_row
from .subtitle_formats import JOINER, STYLE, Cue

# Marks of another speaker. "-5 degrees" and "-rf" have none.
NEW_SPEAKER = re.compile(r"^\s*(?:[-–—](?=\s|[^\W\da-z])|>>+\s)")
AT_ONCE = 0.1  # Seconds. A shorter gap is none, and a shorter cue can't be read.
A_WORD = 1.0  # Seconds. Captions that grow word by word stay for less.
MOST_DIGITS = 0.2  # A share of a camera's log.


def spoken_lines(cues: Iterable[Cue]) -> list[Line]:
    lines: list[Line] = []
    before: Cue | None = None
    for cue in sorted(map(_without_notes, cues), key=lambda cue: cue.start):
        if not cue.rows:
            continue
        follows = before and before.speaker == cue.speaker and cue.start - before.end < AT_ONCE
        new = _new_words(before, cue) if before and follows else as_one_row(cue.rows)
        end = max(cue.end, cue.start + 0.001)
        if new:
            lines.append(Line(cue.start, end, new, speaker=cue.speaker))
        else:
            lines[-1] = lines[-1]._replace(end=max(lines[-1].end, end))
        before = cue
    return [line._replace(text=line.text.replace(JOINER, "")) for line in lines]


def _without_notes(cue: Cue) -> Cue:
    text = NOTE.sub("", "\n".join(cue.rows))  # A note may be broken over two rows.
    rows = [NOTE.sub("", NEW_SPEAKER.sub("", row)).strip() for row in text.split("\n")]
    rows = [row for row in rows if row]
    return cue._replace(rows=rows if re.search(r"\w", "".join(rows)) else [])


def _new_words(before: Cue, cue: Cue) -> str:
    """Return what a cue adds to the one that it follows at once."""
    earlier, words = as_one_row(before.rows), as_one_row(cue.rows)
    if words == earlier:
        # "Go!" may well be said twice. But a highlight that moves on is no more speech, and
        # nor is a second layer of the same cue, or the flash between two rolling captions.
        is_highlight = cue.as_written != before.as_written and STYLE.search(
            cue.as_written + before.as_written
        )
        is_layer = cue.start < (before.start + before.end) / 2
        is_flash = min(x.end - x.start for x in (before, cue)) < AT_ONCE
        return "" if is_highlight or is_layer or is_flash else words
    for count in range(min(len(before.rows), len(cue.rows)), 0, -1):
        if before.rows[-count:] == cue.rows[:count]:  # Rolling captions show their rows again.
            return as_one_row(cue.rows[count:])
    has_grown = before.end - before.start < A_WORD and not SENTENCE_END.search(earlier)
    return words.removeprefix(f"{earlier} ") if has_grown else words


def is_a_log(lines: Sequence[Line]) -> bool:
    """Drones and dashcams write their time and place as subtitles: one form, with new numbers."""
    signs = re.findall(r"\w", "".join(line.text for line in lines))
    readings = [x.text for x in lines if len(re.findall(r"\d[.:/-]\d", x.text)) >= 2]
    forms = {re.sub(r"[\d\W]", "", text) for text in readings}
    return (
        sum(map(str.isdigit, signs)) > MOST_DIGITS * len(signs)
        and len(readings) >= 0.9 * len(lines)
        and len(forms) <= max(len(lines) / 5, 1)
    )


def kept_as_speech(words: str, words_before: str) -> str:
    """Mark words that `spoken_lines` would take for a note, a new speaker or a repeat."""
    if NOTE.search(words):
        words = re.sub(r"[\[(]", rf"{JOINER}\g<0>", words)
    if NEW_SPEAKER.match(words):
        words = JOINER + words
    has_grown = bool(words_before) and words.startswith(f"{words_before} ")
    return JOINER + words if has_grown else words
