"""All that is said or written in an archive, as one table whose vectors stay on disk."""

from collections.abc import Iterable
from typing import NamedTuple

import torch

from ..chat.record.sentences import Sentences, Transcriber
from ..text.lines import Line
from ..text.matching import MENTIONED, WORDS_WEIGHT, root_of
from ..video.reading import Clip
from .mapped_rows import MappedRows


class Mention(NamedTuple):
    clip: Clip
    line: Line
    score: float  # From `MENTIONED` up.


class LineTable:
    def __init__(self, transcriber: Transcriber, found: Iterable[tuple[Clip, Sentences]]) -> None:
        self.transcriber, self.clips, self.lines = transcriber, list[Clip](), list[Line]()
        self.vectors: MappedRows | None = None
        for clip, sentences in found:
            self.vectors = self.vectors or MappedRows(sentences.vectors.shape[1])
            self.vectors.append(sentences.vectors)
            self.lines += sentences.lines
            self.clips += [clip] * len(sentences.lines)
        self._folded = [line.text.casefold() for line in self.lines]

    def mentions(self, text: str) -> list[Mention]:
        """Return the sentences that have a text's words or its meaning, best first."""
        if self.vectors is None:
            return []
        query = self.transcriber.query(text)
        cosines = self.vectors.times(query.vector)
        # Comparing words is slow, so it is done only for lines that they could lift far enough.
        may_pass = cosines >= MENTIONED - WORDS_WEIGHT
        rarest = max(map(root_of, query.words), key=len, default=None)
        may_pass |= torch.tensor([rarest is not None and rarest in x for x in self._folded])
        rows = may_pass.nonzero().flatten().tolist()
        scores = query.scores([self.lines[row].text for row in rows], cosines[rows]).tolist()
        found = [
            Mention(self.clips[row], self.lines[row], score)
            for row, score in zip(rows, scores, strict=True)
            if query.is_mentioned_in(self.lines[row], score)
        ]
        return sorted(found, key=lambda mention: -mention.score)
