"""Which of a table's columns are ours. One that looks like ours is read, or refused."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import lru_cache
from string import ascii_uppercase

TARGETS = ("answer", "label", "captions")
COLUMNS = ("video", "question", *TARGETS, "start", "end", "options", "type")
NEEDED = "video, and question (with answer, to score or train), label or captions"

# Each pattern below is matched against a name as `_words` gives it: "End (s)" is "end s".
TIME_WORD = r"(?:time|timestamp|stamp|ts?|s|secs?|seconds?|in|at|clip|segment|video|hh?|mm|ss)"
OTHER_NAMES = {
    "video": r"videos?|(video|vid|clip) ?(id|uid|name|path|file|file ?name|file ?path)?"
    r"|file ?(name|path)?|path",
    "question": r"questions?|question text|q",
    "answer": r"answers?|answer text|(correct|right|true|gt) (answer|option|choice)|ground ?truth",
    "label": r"labels?|(label|class) name|class( label)?",
    "captions": r"captions?|caption text",
    "start": rf"({TIME_WORD} ?)*(start(s|ing)?|begin(s|ning)?|onset)( ?{TIME_WORD})*",
    "end": rf"({TIME_WORD} ?)*(end(s|ing)?|stop|finish|until)( ?{TIME_WORD})*",
    "options": r"(answer )?(options?|choices?|candidates|alternatives)",
    "type": r"(q|question) ?type",
}
# Alone, each of these may mean anything.
TIME_PAIRS = [
    (rf"({TIME_WORD} )*{first}( {TIME_WORD})*", rf"({TIME_WORD} )*{second}( {TIME_WORD})*")
    for first, second in (("from", "to"), ("in", "out"))
]
# One item of a list in each column. The group is the item's mark: its number or its letter.
# The letters stop before s, or "choices" would be one of them.
SERIES = {
    "options": r"(?:(?:option|choice|opt|candidate) ?|a (?=\d)|(?=[a-z]$))(\d+|[a-r])",
    "captions": r"captions? (\d+)",
}
# These seem to say what the column of ours would, in another unit or form.
SUSPECTS = {
    "start": r"(?!.*\b(date|day|year)\b).*\b(start|begin)(frame)?\b.*|timestamps|time (range|span)",
    "end": r"(?!.*\b(date|day|year)\b).*\b(end|stop)(frame)?\b.*",
    "options": r"(answer|ans) (\d+|[a-z])|.*\b(options|choices|distractors?)\b.*"
    r"|(wrong|incorrect) answers?.*",
}
LENGTH = rf"({TIME_WORD} )*(duration|length)( {TIME_WORD})*"


@dataclass(frozen=True)
class Layout:
    kind: str | None  # One of TARGETS.
    names: dict[str, str]  # The table's name for each of our columns that it has.
    series: dict[str, dict[str, str]]  # For a list spread over columns: their names, by mark.


def _words(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W\d_]+|\d+", spaced.lower()))


def _matching(pattern: str, names: Sequence[str]) -> list[str]:
    return [name for name in names if re.fullmatch(pattern, _words(name))]


def tidy_name(name: str) -> str:
    """Return our spelling of a name such as " Video", and any other name as it is."""
    return name.strip().lower() if name.strip().lower() in COLUMNS else name


def _exact(column: str, names: Sequence[str]) -> list[str]:
    return [name for name in names if tidy_name(name) == column]


def is_header(names: Sequence[str]) -> bool:
    """Return whether a row names a column of videos, and one of what is asked or said of them."""
    targets = [*(OTHER_NAMES[column] for column in ("question", *TARGETS)), SERIES["captions"]]
    has_video = _matching(OTHER_NAMES["video"], names)
    return bool(has_video) and any(_matching(pattern, names) for pattern in targets)


@lru_cache(maxsize=64)  # Every row of a JSON file has its own keys, but nearly always the same.
def find_layout(header: tuple[str, ...]) -> Layout:
    names, series = {}, {}
    has_target = any(_exact(column, header) for column in TARGETS)
    for column in COLUMNS:
        found = _exact(column, header)
        # Beside a column with our own name, its look-alikes are the user's own business.
        if not found and not (column in TARGETS and has_target):
            found = _matching(OTHER_NAMES[column], header) or _of_time_pair(column, header)
            if column in SERIES and (marked := _find_series(column, header)):
                series[column] = marked
                found = [*found, next(iter(marked.values()))]
        if len(found) > 1:
            raise ValueError(
                f"the two columns {found[0]!r} and {found[1]!r} may both be {column}. Call one of "
                f"them {column}, and only one."
            )
        if found:
            names[column] = found[0]

    kinds = [column for column in TARGETS if column in names]
    if len(kinds) > 1 and not has_target:
        raise ValueError(
            f"the columns {names[kinds[0]]!r} and {names[kinds[1]]!r} may both be what is scored. "
            f"Call one {kinds[0]}, or the other {kinds[1]}."
        )
    _refuse_suspects(names, [name for name in header if name not in names.values()])
    return Layout(kinds[0] if kinds else None, names, series)


def _of_time_pair(column: str, header: Sequence[str]) -> list[str]:
    for first, second in TIME_PAIRS:
        found = {"start": _matching(first, header), "end": _matching(second, header)}
        if all(found.values()):
            return found.get(column, [])
    return []


def _find_series(column: str, header: Sequence[str]) -> dict[str, str]:
    """Return columns such as a0, a1, a2 or A, B, C, in order."""
    found = []
    for name in header:
        if match := re.fullmatch(SERIES[column], _words(name)):
            mark = match[1].upper()
            found.append((str(int(mark)) if mark.isdigit() else mark, name))
    # Columns x and y are no options: bare letters count only as a run from A.
    bare = [mark for mark, name in found if len(_words(name)) == 1]
    run = next(size for size in range(26, -1, -1) if set(ascii_uppercase[:size]) <= set(bare))
    letters = ascii_uppercase[:run] if run > 1 else ""
    found = [(mark, name) for mark, name in found if len(_words(name)) > 1 or mark in letters]
    found.sort(key=lambda pair: (len(pair[0]), pair[0]))

    marks, count = [mark for mark, _ in found], len(found)
    numbers = [str(number) for number in range(count + 1)]
    if marks not in (numbers[:-1], numbers[1:], list(ascii_uppercase[:count])):
        listed = ", ".join(repr(name) for _, name in found)
        raise ValueError(f"the columns {listed} look like {column}, but skip or repeat a place.")
    return dict(found)


def _refuse_suspects(names: dict[str, str], others: Sequence[str]) -> None:
    for column in "question", "start", "end", "options":
        if column in names:
            continue
        suspects = [name for name in others if _is_misspelt(_words(name), column)]
        if column in SUSPECTS:
            suspects += _matching(SUSPECTS[column], others)
        if column == "end" and "start" in names:  # Of the clip, or of the whole video?
            suspects += _matching(LENGTH, others)
        if suspects:
            form = ", in seconds" if column in ("start", "end") else ""
            raise ValueError(
                f"the column {suspects[0]!r} seems to give the {column}, but can't be read as "
                f"such. Add a column called {column}{form}, or give that one an unlike name."
            )


def _is_misspelt(name: str, column: str) -> bool:
    return sorted(name) == sorted(column) or SequenceMatcher(None, name, column).ratio() >= 0.9
