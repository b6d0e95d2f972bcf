"""Streaming a briefed VLM's answer without its mark of doubt."""

from typing import Any

import torch
from torch import Tensor

from .briefing_text import without_doubt


class WithoutDoubt:
    """Stands before a caller's streamer, and holds back the tokens that may be of the mark."""

    def __init__(self, streamer: Any, tokenizer: Any) -> None:
        self.streamer, self.tokenizer, self.has_had_prompt = streamer, tokenizer, False
        self.passed, self.held = list[int](), list[int]()

    def put(self, ids: Tensor) -> None:
        if not self.has_had_prompt:
            self.has_had_prompt = True
            self.streamer.put(ids)
            return
        self.held += ids.flatten().tolist()
        written = self._text(self.passed + self.held)
        if written == without_doubt(written):
            self.streamer.put(torch.tensor(self.held))
            self.passed, self.held = self.passed + self.held, []

    def end(self) -> None:
        answer = without_doubt(self._text(self.passed + self.held))
        if rest := answer[len(self._text(self.passed)) :]:  # The mark did not come last.
            self.streamer.put(torch.tensor(self.tokenizer.encode(rest, add_special_tokens=False)))
        self.streamer.end()

    def _text(self, ids: list[int]) -> str:
        return self.tokenizer.decode(ids, skip_special_tokens=True).lstrip()
