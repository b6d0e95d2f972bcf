"""The moments of an index that fit a query best, in each sense, whether or not any fits well."""

from collections import defaultdict
from functools import cache

from ..archive.glancer import Glancer
from ..archive.searching import best_seen
from ..chat.recall.choosing_lines import MOST_RERANKED, apart, reranked
from ..chat.recall.passages import Passage, PassageBank, bank_after, best_first
from ..chat.record.sentences import Transcriber
from ..questions.recognising import Question
from ..video.reading import Clip
from .library import Index


def seen(glancer: Glancer, index: Index, query: str, top: int) -> list[tuple[Clip, float, float]]:
    """Return each moment's video, start and end."""
    vector = glancer.begin([Question(query)], [query]).focus[0, :-1]  # Less the bias.
    hits = best_seen(index.runs, vector, top)
    return [(index.runs.clips[x.video], x.start_ms / 1000, x.end_ms / 1000) for x in hits]


def worded(
    glancer: Glancer, index: Index, query: str, is_written: bool, top: int
) -> list[tuple[Clip, Passage]]:
    query_of = cache(Transcriber.of(glancer).query)
    passages: list[Passage] = []
    clips: dict[int, Clip] = {}  # By a line's identity, since two videos may have equal ones.
    for clip, found in index.words:
        if found.is_written == is_written:
            bank = bank_after(PassageBank(), [query], None, (), found, query_of)
            passages += bank.passages
            clips |= {id(passage.line): clip for passage in bank.passages}
    candidates = best_first(passages)[:MOST_RERANKED]
    by_video = defaultdict(list)  # What another video says too is no repetition.
    for passage in reranked(candidates, query, Question(query), glancer.config):
        by_video[clips[id(passage.line)]].append(passage)
    best = best_first([passage for own in by_video.values() for passage in apart(own)])
    return [(clips[id(passage.line)], passage) for passage in best[:top]]
