"""Handing on a text piece by piece while it is written."""

from collections.abc import Callable


class GrowingText:
    """`tidy` gives what may be shown of the text so far. It must never take any of that back."""

    def __init__(self, on_piece: Callable[[str], object], tidy: Callable[[str], str]) -> None:
        self.on_piece, self.tidy = on_piece, tidy
        self._written = self._sent = ""

    def add(self, piece: str) -> None:
        self._written += piece
        self.send_up_to(self.tidy(self._written))

    def send_up_to(self, text: str) -> None:
        """Hand on what is new in it."""
        if piece := text[len(self._sent) :]:
            self._sent = text
            self.on_piece(piece)
