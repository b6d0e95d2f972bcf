"""The sentences of all of an archive's videos, as one table whose vectors stay on disk."""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import NamedTuple

import torch
from tqdm.auto import tqdm

from ..chat.record.sentences import Spoken
from ..storage.transcript_cache import Transcripts
from ..text.lines import Line
from ..text.matching import MENTIONED, WORDS_WEIGHT, root_of
from ..video.reading import Clip
from .indexing import QUIET_SECONDS
from .mapped_rows import MappedRows


class Mention(NamedTuple):
    clip: Clip
    line: Line
    score: float  # From `MENTIONED` up.


def each_spoken(transcripts: Transcripts, clips: Sequence[Clip]) -> Iterable[tuple[Clip, Spoken]]:
    """Yield what is said in the clips, and listen to those that the cache lacks."""
    database = transcripts.database
    with database.held_open() if database else nullcontext() as held:
        transcripts = replace(transcripts, database=held)
        for clip in tqdm(clips, "Listening", leave=False, unit="video", delay=QUIET_SECONDS):
            yield from ((clip, spoken) for spoken in transcripts.spoken(clip) if spoken.lines)


class SpeechTable:
    def __init__(self, transcripts: Transcripts, clips: Sequence[Clip]) -> None:
        self.transcriber, self.clips, self.lines = (
            transcripts.transcriber,
            list[Clip](),
            list[Line](),
        )
        self.vectors: MappedRows | None = None
        for clip, spoken in each_spoken(transcripts, clips):
            self.vectors = self.vectors or MappedRows(spoken.vectors.shape[1])
            self.vectors.append(spoken.vectors)
            self.lines += spoken.lines
            self.clips += [clip] * len(spoken.lines)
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
            if score >= MENTIONED
        ]
        return sorted(found, key=lambda mention: -mention.score)
