"""A question's options, and which of them the answer means: by its text, letter or number."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from string import ascii_uppercase

# "A. dog", "(b) cat" or "1) man", but neither "1.5" nor "a.m.".
MARKED = re.compile(r"\(?([A-Z](?=[.):])|(?:[a-z]|\d+)(?=\)|[.:]\s))[.):]\s*(.*)", re.DOTALL)


@dataclass(frozen=True)
class Choice:
    options: tuple[str, ...]  # Without marks, empty places and repeats.
    meanings: dict[str, str]  # The option that the answer is, if taken as "text" or as "mark".

    def right_option(self, ways: Collection[str]) -> str:
        """Return the option meant. `ways` are those in which all of the table's answers fit."""
        meant = {self.meanings[way] for way in ways or self.meanings}
        if len(meant) > 1:
            raise ValueError(
                f"the answer may be the option {self.meanings['text']!r}, or the letter or number "
                f'of {self.meanings["mark"]!r}. Write both, as in "B. cat".'
            )
        return meant.pop()


def read_options(written: Sequence[str]) -> tuple[str, ...]:
    """Read the options of a question that has no answer yet."""
    _, texts = _split_marks(written)
    return tuple(_spellings(texts).values())


def read_choice(answer: str, written: Sequence[str], marks: Sequence[str] | None) -> Choice:
    """Read the options as `written`. `marks` name their places, if the table's columns do."""
    own_marks, texts = _split_marks(written)
    marks = [mark.upper() for mark in marks or own_marks]
    spellings = _spellings(texts)

    meanings = {}
    said = answer.casefold()
    marked = MARKED.fullmatch(answer)
    said_mark, said_text = marked.groups() if marked else (answer, "")
    said_mark = said_mark.removesuffix(".0")  # As pandas writes a whole number.
    for place, (as_written, text) in enumerate(zip(written, texts, strict=True)):
        if not text:
            continue
        if said in (as_written.casefold(), text.casefold()):
            meanings["text"] = spellings[text.casefold()]
        # An option that is known by a number also has the letter of its place.
        letter = ascii_uppercase[place : place + 1] if marks[place].isdigit() else None
        is_its_mark = said_mark.upper() in (marks[place], letter)
        if is_its_mark and said_text.casefold() in ("", text.casefold()):
            meanings["mark"] = spellings[text.casefold()]
    if not meanings:
        raise ValueError(
            f"the answer {answer!r} is not among the options. Give its text or its letter."
        )
    return Choice(tuple(spellings.values()), meanings)


def _spellings(texts: Sequence[str]) -> dict[str, str]:
    """Return each different option as it was first spelt, by its lower case."""
    spellings: dict[str, str] = {}
    for text in filter(None, texts):
        spellings.setdefault(text.casefold(), text)
    if len(spellings) < 2:
        raise ValueError(
            "options has fewer than two different items. Write one | two, or "
            '["one", "two"], or give each a column.'
        )
    return spellings


def _split_marks(written: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return each place's mark, and its text without any "A." in front."""
    letters = [ascii_uppercase[place : place + 1] for place in range(len(written))]
    matches = [MARKED.fullmatch(option) for option in written]
    if not all(match for match, option in zip(matches, written, strict=True) if option):
        return letters, list(written)
    marks = [match[1].upper() if match else "" for match in matches]
    numbers = [str(number) for number in range(len(written) + 1)]
    for counting in letters, numbers[1:], numbers[:-1]:
        if all(mark in ("", expected) for mark, expected in zip(marks, counting, strict=True)):
            return counting, [match[2] if match else "" for match in matches]
    # Out of order, or initials as in "A. Smith | J. Doe". They name the options, and stay on them.
    named_once = [mark if marks.count(mark) == 1 else "" for mark in marks]
    return named_once, list(written)
