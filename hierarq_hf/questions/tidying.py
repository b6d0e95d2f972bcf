"""Text as users type and store it, made fit for any model."""

import re

MAX_PROMPT_LETTERS = 50_000
IGNORED = -100  # In labels, where no loss is taken.
QUESTION_WORDS = {"what", "who", "whom", "whose", "which", "where", "when", "why", "how"}
AUXILIARIES = frozenset(
    re.findall(r"\w+", "is are was were do does did has have had can could will would")
)
# LLaVA-style data marks where the pictures go. Ours come beside the question, so it needs no mark.
PLACEHOLDERS = re.compile(r"(?:<(?:video|image)>\s*)+", re.IGNORECASE)


def without_placeholders(question: str) -> str:
    """Return a question without the `<video>` or `<image>` at either end. One inside it is text."""
    if leading := PLACEHOLDERS.match(question.lstrip()):
        question = question.lstrip()[leading.end() :]
    for run in PLACEHOLDERS.finditer(question):
        if run.end() == len(question):
            return question[: run.start()].rstrip()
    return question


def is_question(text: str) -> bool:
    first = re.split(r"\W", text.strip().lower())[0]
    return first in QUESTION_WORDS or first in AUXILIARIES


def with_template(question: str, task_prompt: str | None) -> str:
    """Put a question into the task's prompt, if that is a template such as "Q: {} A:"."""
    if not task_prompt or "{}" not in task_prompt:
        return question
    return task_prompt.replace("{}", without_placeholders(question))


def tidy(question: str) -> str:
    """Return a question as the sources learnt them: with single spaces and a question mark."""
    text = re.sub(r"[^\S\n]+", " ", without_placeholders(question).strip())
    lacks_mark = is_question(text) and text[-1].isalnum() and "?" not in text
    return f"{text}?" if lacks_mark else text


def check_characters(text: str) -> None:
    """Refuse text that isn't valid Unicode, on which tokenizers fail without saying why."""
    try:
        text.encode()
    except UnicodeEncodeError as error:
        code = ord(text[error.start])
        if 0xDC80 <= code <= 0xDCFF:  # How Python keeps a byte of an argument that it can't decode.
            cause = f"the byte 0x{code - 0xDC00:02X}, which is not UTF-8"
        else:
            cause = f"half of a character (the lone surrogate U+{code:04X})"
        raise ValueError(
            f"The text {text[:40]!r} has {cause}, at position {error.start + 1}. "
            "Type it again, or save it as UTF-8."
        ) from None


def checked_text(text: str) -> str:
    check_characters(text)
    if not (text := tidy(text)).strip(" ?.!"):
        raise ValueError("The description is empty.")
    return text
