"""Text as users type and store it, made fit for any model."""

import re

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
