"""Keeping a user's or a model's text from acting, in a terminal or a spreadsheet."""

import re

# Controls, line breaks, halves of characters, and what turns the direction of all that follows.
# Other invisible letters belong to words, as joiners do in Persian.
ACTS = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def one_line(text: str) -> str:
    """Keep line breaks and terminal escapes in a question, answer or file name from acting."""
    return ACTS.sub(" ", text)


def spreadsheet_text(text: str) -> str:
    """Keep a spreadsheet from taking a cell for a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
