"""Keeping a user's or a model's text from acting, in a terminal or a spreadsheet."""


def one_line(text: str) -> str:
    """Keep line breaks and terminal escapes in a question, answer or file name from acting."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def spreadsheet_text(text: str) -> str:
    """Keep a spreadsheet from taking a cell for a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
