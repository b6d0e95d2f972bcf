"""A multiple-choice prompt, as benchmarks and people write one, taken apart."""

import re
import string
from collections.abc import Sequence
from itertools import filterfalse
from typing import NamedTuple

LABEL = re.compile(
    r"""
    (?<!\S) (?:[-*][ ])? \**                     # It may have a bullet, or be bold.
    (?: [(\[] ([A-Za-z]) [)\]] [.:]? \** \s?     # (A) or [A]
      | ([A-Za-z]) \** (?:[.):]|[ ]-) \** \s     # A. or A) or A: or A -
      | ^ ([A-Z]) [.)] (?!\w\.)                  # A.red, at the start of a line
    )""",
    re.VERBOSE | re.MULTILINE,
)
SENTENCE_END = re.compile(r"(?<=[?!.])\s+")
INSTRUCTION = re.compile(
    r"(?:please |carefully |only |just |directly )*(?:answer|respond|reply|keep it|be brief|select|"
    r"choose|pick|give (?:a|an|only|the|your) [\w' ]*(?:answer|option|letter)|output (?:only|the)|"
    r"(?:the |your )?(?:best |correct |final )?(?:answer|option)s? ?(?::|is\b|should|must)|"
    r"(?:choices|candidates|possible answers?(?: choices)?):|yes or no|"
    r"watch (?:the|this) video|based on your observations)",
    re.IGNORECASE,
)
SELECTS = re.compile(r"(?:please )?(?:select|choose|pick) ", re.IGNORECASE)
HEADING = re.compile(r"\b(?:options?|choices|candidates):$", re.IGNORECASE)
QUESTION_LABEL = re.compile(r"^(?:question|q): *", re.IGNORECASE)
# A question may go on over more lines: "In which order?", then "(a) ..." and "(b) ...".
GOES_ON = re.compile(r"\(\w\)|\w[.)] |[\u2460-\u2473]|(?:hint|note):", re.IGNORECASE)
ABOUT_THE_ANSWER = re.compile(r"\b(?:letter|option|answer|choice)", re.IGNORECASE)
# A request that one letter would not meet, unless it is negated: "Do not explain."
ASKS_FOR_MORE = re.compile(
    r"\b(?:explain|explanation|justify|reasoning|your reasons?|say why|think|step by step|"
    r"all that apply|more than one|json|full text|option's text)\b",
    re.IGNORECASE,
)
NEGATED = re.compile(r"\b(?:do not|don't|without|no)\b[^,;]*", re.IGNORECASE)
# After these, a lettered list is of things to do, unless a letter is asked for.
GIVES_A_TASK = re.compile(
    r"(?:please )?(?:describe|list|summari[sz]e|write|explain|tell|give|rank|sort|order|compare)\b",
    re.IGNORECASE,
)
# Where an instruction may begin in the last option's line.
LINE_GOES_ON = re.compile(r"(?<=[?!.])\s+(?=\S)|\s(?=(?:Answer|Respond|Reply|Please)\b)")


class Choice(NamedTuple):
    context: str  # What comes before the question, such as subtitles, less any instructions.
    question: str
    letters: str  # As typed, one for each option.
    options: tuple[str, ...]
    wants_a_letter: bool  # False if it also asks for reasons, or for several of the options.


def choice_in(prompt: str) -> Choice | None:
    """Return the parts of a prompt that offers lettered options, or None if it offers none."""
    labels = _labels_of_options(prompt)
    if not labels:
        return None
    ends = [label.start() for label in labels[1:]]
    options = [prompt[label.end() : end] for label, end in zip(labels, ends, strict=False)]
    last_option, after = _last_option(prompt[labels[-1].end() :])
    options = [" ".join(text.split()).rstrip(",;") for text in [*options, last_option]]
    before = HEADING.sub("", prompt[: labels[0].start()].strip())
    if not before and after.lstrip().lower().startswith("which"):  # The options came first.
        before, after = after, ""
    context, question = _context_and_question(before)
    if not (question and all(options)):
        return None

    instructions = [*filter(_is_instruction, _sentences(before)), *_sentences(after)]
    if any("?" in x and not ABOUT_THE_ANSWER.search(x) for x in instructions):
        return None  # A dialogue of A and B, and a question about it.
    names_the_answer = any(map(ABOUT_THE_ANSWER.search, instructions))
    if any("?" in text for text in options[:-1]) and not names_the_answer:
        return None  # A list of questions.
    if "?" not in options[0]:
        options[-1] = options[-1].rstrip("?")  # It closes the whole prompt.

    is_a_task = bool(GIVES_A_TASK.match(question)) and not names_the_answer
    wants_a_letter = not (is_a_task or _asks_for_more(question, instructions))
    return Choice(context, question, "".join(map(_letter, labels)), tuple(options), wants_a_letter)


def as_lettered_choice(options: Sequence[str]) -> str:
    """Return what follows a question to offer up to 26 options."""
    lines = [f"{x}. {text}" for x, text in zip(string.ascii_uppercase, options, strict=False)]
    return "\n".join(["", "Choices:", *lines, "Answer with the letter."])


def _asks_for_more(question: str, instructions: list[str]) -> bool:
    # A request may also follow the question in its line: "Who is there? Think first."
    requests = instructions + re.findall(r"\? ([^?\n]+)$", question, re.MULTILINE)
    return any(ASKS_FOR_MORE.search(NEGATED.sub("", text)) for text in requests)


def _labels_of_options(prompt: str) -> list[re.Match[str]]:
    """Return the last run of labels that goes A, B... Subtitles before it may have their own."""
    labels = list(LABEL.finditer(prompt))
    # Where options have a line each, a label within a line belongs to an option's own words.
    on_their_lines = [x for x in labels if not prompt[: x.start()].rpartition("\n")[2].strip()]
    for alphabet in string.ascii_uppercase, string.ascii_lowercase:
        if run := _last_run(on_their_lines, alphabet):
            return run
        run = _last_run(labels, alphabet)
        if run and _begins_a_list(prompt, run):
            return run
    return []


def _last_run(labels: list[re.Match[str]], alphabet: str) -> list[re.Match[str]]:
    runs: list[list[re.Match[str]]] = []
    for label in labels:
        place = alphabet.find(_letter(label))
        if place == 0:
            runs.append([label])
        elif runs and place == len(runs[-1]):
            runs[-1].append(label)
    return next((run for run in reversed(runs) if len(run) > 1), [])


def _begins_a_list(prompt: str, run: list[re.Match[str]]) -> bool:
    """Whether labels within a line are options, and not as in "team A: red, team B: blue"."""
    follows_a_question = prompt[: run[0].start()].rstrip().endswith(("?", ":", "."))
    is_bracketed = run[0][1] is not None
    return follows_a_question or (_letter(run[0]) == "A" and (is_bracketed or len(run) > 2))


def _letter(label: re.Match[str]) -> str:
    return next(filter(None, label.groups()))


def _last_option(rest: str) -> tuple[str, str]:
    """Part the last option from what follows it: another line, or an instruction."""
    line, _, after = rest.lstrip().partition("\n")
    for gap in LINE_GOES_ON.finditer(line):
        following = line[gap.end() :]
        if INSTRUCTION.match(following) and ABOUT_THE_ANSWER.search(following):
            return line[: gap.start()], f"{following}\n{after}"
    return line, after


def _context_and_question(text: str) -> tuple[str, str]:
    """Part the last line, which is the question, from the lines before it."""
    typed = [line.strip() for line in text.splitlines() if line.strip()]
    lines = [" ".join(filterfalse(_is_instruction, _sentences(line))) for line in typed]
    follows_a_question = "?" in "".join(typed[-2:])
    if typed and SELECTS.match(typed[-1]) and not (follows_a_question or typed[-1].endswith(":")):
        lines[-1] = typed[-1]  # "Select the option that shows a car." is the question itself.
    lines = list(filter(None, lines)) or typed[-1:]
    if not lines:
        return "", ""
    first = len(lines) - 1
    while first > 0 and GOES_ON.match(lines[first]):
        first -= 1
    return "\n".join(lines[:first]), QUESTION_LABEL.sub("", "\n".join(lines[first:]))


def _sentences(text: str) -> list[str]:
    return [x.strip() for line in text.splitlines() for x in SENTENCE_END.split(line) if x.strip()]


def _is_instruction(sentence: str) -> bool:
    """Whether it is about how to answer. "Choose the reason." is about the video."""
    if SELECTS.match(sentence):
        return bool(ABOUT_THE_ANSWER.search(sentence)) or " one" in sentence
    return bool(INSTRUCTION.match(sentence)) and not sentence.endswith("?")
