"""A multiple-choice prompt, as benchmarks and people write one, taken apart."""

import re
import string
from collections.abc import Sequence
from typing import NamedTuple

# "A.", "A)", "A:", "(A)" or "[A]", perhaps in a bulleted list.
LABEL = re.compile(r"(?<!\S)(?:[-*] )?(?:[(\[]([A-Za-z])[)\]][.:]?\s?|([A-Za-z])[.):]\s)")
SENTENCE_END = re.compile(r"(?<=[?!.])\s+")
INSTRUCTION = re.compile(
    r"(?:please |carefully |only |just |directly )*(?:answer|respond|reply|keep it|be brief|select|"
    r"choose|pick|give (?:a|an|only|the|your) [\w' ]*(?:answer|option|letter)|output (?:only|the)|"
    r"(?:the |your )?(?:best |correct |final )?(?:answer|option)s? ?(?::|is\b|should|must)|"
    r"(?:choices|candidates|possible answers?(?: choices)?):|yes or no|"
    r"watch (?:the|this) video|based on your observations)",
    re.IGNORECASE,
)
HEADING = re.compile(r"\b(?:options?|choices|candidates):$", re.IGNORECASE)
QUESTION_LABEL = re.compile(r"^(?:question|q): *", re.IGNORECASE)
# One letter would not be an answer to these.
ASKS_FOR_MORE = re.compile(
    r"(?:please |first,? |then,? |briefly |let's )*(?:describe|list|summari[sz]e|write|explain|"
    r"justify|think|reason)\b|.*\b(?:(?:and|then) (?:explain|justify|say why)|step by step|"
    r"all that apply|<think>)",
    re.IGNORECASE,
)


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
    if not all(options) or all(text.endswith("?") for text in options):  # A list of questions.
        return None
    if any("?" in sentence for sentence in _content(after)):
        if "which" not in after.lower():  # A dialogue of A and B, and a question about it.
            return None
        before = f"{before}\n{after}"

    context, question = _context_and_question(before)
    if not question:
        return None
    letters = "".join(label[1] or label[2] for label in labels)
    requests = _sentences(f"{question}\n{after}") + list(
        filter(INSTRUCTION.match, _sentences(before))
    )
    wants_a_letter = not any(ASKS_FOR_MORE.match(sentence) for sentence in requests)
    options[-1] = options[-1].rstrip("?")  # A question mark may close the whole prompt.
    return Choice(context, question, letters, tuple(options), wants_a_letter)


def as_lettered_choice(options: Sequence[str]) -> str:
    """Return what follows a question to offer up to 26 options."""
    lines = [f"{x}. {text}" for x, text in zip(string.ascii_uppercase, options, strict=False)]
    return "\n".join(["", "Choices:", *lines, "Answer with the letter."])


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
        place = alphabet.find(label[1] or label[2])
        if place == 0:
            runs.append([label])
        elif runs and place == len(runs[-1]):
            runs[-1].append(label)
    return next((run for run in reversed(runs) if len(run) > 1), [])


def _begins_a_list(prompt: str, run: list[re.Match[str]]) -> bool:
    """Whether labels within a line are options, and not as in "team A: red, team B: blue"."""
    follows_a_question = prompt[: run[0].start()].rstrip().endswith(("?", ":", "."))
    return follows_a_question or (run[0][1] or "").isupper()


def _last_option(rest: str) -> tuple[str, str]:
    """Part the last option from what follows it: another line, or an instruction."""
    line, _, after = rest.lstrip().partition("\n")
    for gap in re.finditer(r"(?<=[?!.])\s+|\s+(?=[A-Z])", line):
        following = line[gap.end() :]
        if INSTRUCTION.match(following) or ASKS_FOR_MORE.match(following.split(" ")[0]):
            return line[: gap.start()], f"{following}\n{after}"
    return line, after


def _context_and_question(text: str) -> tuple[str, str]:
    """Part the last line, which is the question, from the lines before it."""
    lines = [" ".join(_content(line)) for line in text.splitlines()]
    # "Select the colour of the car." is all the question that there is.
    lines = list(filter(None, lines)) or _sentences(text)[-1:]
    if not lines:
        return "", ""
    first = len(lines) - 1
    # A question may go on with a list of its own: "In which order?", then "(a) ..." and "(b) ...".
    while first > 0 and re.match(r"\(\w\)|\w[.)] |[\u2460-\u2473]", lines[first]):
        first -= 1
    return "\n".join(lines[:first]), QUESTION_LABEL.sub("", "\n".join(lines[first:]))


def _sentences(text: str) -> list[str]:
    return [x.strip() for line in text.splitlines() for x in SENTENCE_END.split(line) if x.strip()]


def _content(text: str) -> list[str]:
    """Return the sentences that are not about how to answer."""
    return [x for x in _sentences(text) if x.endswith("?") or not INSTRUCTION.match(x)]
