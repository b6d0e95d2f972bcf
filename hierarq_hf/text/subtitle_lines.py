"""From cues as they are shown to lines as they were said: each once, and nothing but speech."""

import re
from collections.abc import Iterable, Sequence

from .lines import NOTE, PAUSE, SENTENCE_END, Line, as_one_row
from .malformed_subtitles import JOINER
from .subtitle_formats import STYLE, Cue

# Marks of another speaker. "-5 degrees" and "-rf" have none.
NEW_SPEAKER = re.compile(r"^\s*(?:[-–—](?=\s|[^\W\da-z])|>>+\s)")
AT_ONCE = 0.25  # Seconds. A shorter gap is none.
FLASH = 0.05  # Seconds. No word is said so quickly.
A_WORD = 1.0  # Seconds. Captions that grow word by word stay for less.
LEAST_DIGITS = 0.1  # A share of a camera's log.
READING = re.compile(r"\d[.,:/-]\d|[a-z]:-?\d|\d ?(?=km/h|mph)|km/h|mph")


def spoken_lines(cues: Iterable[Cue]) -> list[Line]:
    lines: list[Line] = []
    before, is_growing = None, False
    # Layers of one cue give it a shadow or a glow.
    layers = {(x.start, x.end, x.speaker, *x.rows): x for x in map(_without_notes, cues) if x.rows}
    for cue in sorted(layers.values(), key=lambda cue: cue.start):
        words = new = as_one_row(cue.rows)
        if before and before.speaker == cue.speaker:
            new = "" if _is_shown_again(before, cue) else _new_words(before, cue, is_growing)
        end = max(cue.end, cue.start + 0.001)
        if new:
            lines.append(Line(cue.start, end, new, speaker=cue.speaker))
        else:
            lines[-1] = lines[-1]._replace(end=max(lines[-1].end, end))
        before, is_growing = cue, new != words
    return [line._replace(text=line.text.replace(JOINER, "")) for line in lines]


def _without_notes(cue: Cue) -> Cue:
    text = re.sub(r"^\[(\w[^][]+)]:", r"\1:", "\n".join(cue.rows))  # A speaker's name is none.
    text = NOTE.sub("", text)  # A note may be broken over two rows.
    rows = [NOTE.sub("", NEW_SPEAKER.sub("", row)).strip() for row in text.split("\n")]
    rows = [row for row in rows if row]
    return cue._replace(rows=rows if re.search(r"\w", "".join(rows)) else [])


def _is_shown_again(before: Cue, cue: Cue) -> bool:
    """Whether equal words are only shown twice. "Go!" may well be said twice."""
    if as_one_row(before.rows) != as_one_row(cue.rows):
        return False
    gap = cue.start - before.end
    has_moved = cue.as_written != before.as_written and any(map(_has_a_highlight, (before, cue)))
    is_layer = cue.start - before.start < min((before.end - before.start) / 2, A_WORD)
    # Rolling captions have a flash between each two.
    is_flash = min(x.end - x.start for x in (before, cue)) < FLASH
    return is_layer or (has_moved and gap < PAUSE) or (is_flash and gap < AT_ONCE)


def _has_a_highlight(cue: Cue) -> bool:
    """Whether its style changes between its words."""
    return sum(bool(part.strip()) for part in STYLE.split(cue.as_written)) > 1


def _new_words(before: Cue, cue: Cue, is_growing: bool) -> str:
    """Return what a cue adds to the one before, if they are rolling or growing captions."""
    earlier, words = as_one_row(before.rows), as_one_row(cue.rows)
    is_a_dialogue = cue.as_written.startswith(tuple("-–—"))
    if words == earlier or is_a_dialogue or cue.start - before.end >= AT_ONCE:
        return words
    for count in range(min(len(before.rows), len(cue.rows)), 0, -1):
        if before.rows[-count:] == cue.rows[:count]:  # Rolling captions show their rows again.
            return as_one_row(cue.rows[count:])
    added = words.removeprefix(earlier).strip()
    if as_one_row([earlier, added]) != words:
        return words
    is_by_chance = " " not in earlier and " " in added  # "No", and then "No one came."
    begins_to_grow = before.end - before.start < A_WORD and not is_by_chance
    return added if is_growing or begins_to_grow else words


def is_a_log(lines: Sequence[Line]) -> bool:
    """Drones and dashcams write their readings as subtitles: one form, with new numbers."""
    signs = re.findall(r"\w", "".join(line.text for line in lines))
    no_sentences = [line.text for line in lines if not SENTENCE_END.search(line.text)]
    readings = [text for text in no_sentences if len(READING.findall(text)) >= 2]
    forms = {re.sub(r"\*\w\w$|[\d\W]", "", text) for text in readings}  # GPS ends in a checksum.
    return (
        sum(map(str.isdigit, signs)) > LEAST_DIGITS * len(signs)
        and len(readings) >= 0.9 * len(lines)
        and len(forms) <= max(len(lines) / 5, 1)
    )


def kept_as_speech(words: str, words_before: str) -> str:
    """Mark words that `spoken_lines` would take for a note, a new speaker or a repeat."""
    if NOTE.search(words) or words.startswith("["):
        words = re.sub(r"[\[(（【*]", rf"{JOINER}\g<0>", words)
    if NEW_SPEAKER.match(words):
        words = JOINER + words
    return JOINER + words if words_before and words.startswith(words_before) else words
