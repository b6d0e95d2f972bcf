"""A folder of videos, indexed so that a query reads none of them."""

import logging
import os
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize

from ..asking.finding import check_threshold, check_top
from ..asking.senses import transcripts_in
from ..chat.recall.presence import described_subject
from ..families.choosing import family_for
from ..questions.tidying import checked_text
from ..runtime.progress_bar import progress_bar
from ..shared.evidence import Span, span_of, span_of_line
from ..storage.cache_location_and_size import GIGABYTES
from ..storage.feature_cache import FeatureCache
from ..text.matching import belief_in
from ..video.folders import list_videos
from ..video.reading import Clip, frames_of
from ..video.sampling import Sampling
from .confirming import confirmed
from .glancer import Glancer
from .indexing import Indexer
from .line_table import LineTable
from .ranking import Hit, Scored, best_first
from .run_table import RunTable

# A sentence is mostly about more than one frame, so a run's surroundings have this share of its
# score. A picture is one frame.
AROUND_SHARE = 0.5
# In cosines. Those between two pictures spread much further than those with a text.
TEXT_SHOULDER, PICTURE_SHOULDER = 0.02, 0.06
EXAMPLE_FRAMES = 4  # Of a video that is given as an example.
logger = logging.getLogger(__name__)


class Match(NamedTuple):
    video: Path
    start: float  # Seconds.
    end: float
    score: float

    # Neither is an item of the tuple. A moment that was seen has neither.
    @property
    def heard(self) -> str | None:
        """The words, if the moment was heard."""
        return None

    @property
    def written(self) -> str | None:
        """The words, if the moment was read off the screen."""
        return None

    @property
    def span(self) -> Span:
        return span_of(self.start, self.end, self.score, self.heard, self.written)


class WordedMatch(Match):
    heard: str | None = None
    written: str | None = None


class Found(list[Match]):
    """The matches of `find`, and the videos of which it can't say that they have no others."""

    not_checked: Sequence[Path] = ()


def best_seen(table: RunTable, vector: Tensor, top: int, is_text: bool = True) -> list[Hit]:
    """Return the moments whose glances fit the vector of a text, or of an example, best first."""
    if not table.clips:
        return []
    own = rank = table.products(normalize(vector, dim=0))
    if is_text:
        rank = own.lerp(table.around(own), AROUND_SHARE)
    scored = Scored(*(x.numpy() for x in (table.start_ms, table.end_ms, own, rank)))
    hits = best_first(scored, table.bounds, TEXT_SHOULDER if is_text else PICTURE_SHOULDER)
    return list(islice(hits, top))


class Archive:
    """Indexes what is new among some videos, and then searches them all at once.

    Args:
        model: A chat model or, if `find` is not needed, just its `Glancer`.
        videos: A folder, which is searched with its subfolders; a video; or a list of videos.
        fps, start, end: Which frames of each video are read, as in `read_frames`.
        cache_gb: The size of the cache, which keeps the index. With 0, all is read each time.
        report: Is told of each broken video, and of a cache that is too small.
        speech: Whether what is said is searched too.
        screens: Whether what is written on screen is, unless the model's `screen_text` is off.

    Attributes:
        clips: The videos that could be read.
        broken: The `VideoError` of each that could not, by its path.
    """

    @progress_bar()
    def __init__(
        self,
        model: Any,
        videos: str | os.PathLike | Sequence[str | os.PathLike],
        fps: float | None = 1,
        start: float | None = None,
        end: float | None = None,
        cache_gb: float = GIGABYTES,
        report: Callable[[str], None] = logger.warning,
        speech: bool = True,
        screens: bool = True,
    ) -> None:
        if not family_for(model.config).has_glances:
            raise ValueError("An archive is searched by glances, which only a chat model has.")
        paths = list_videos(videos) if isinstance(videos, str | os.PathLike) else videos
        sampling = Sampling(fps, start, end)
        clips = [Clip(path, sampling) for path in dict.fromkeys(map(Path, paths))]
        self.model, self._glancer = model, Glancer.of(model)
        cache = FeatureCache(self._glancer, self._glancer, cache_gb)
        screens = screens and model.config.reads_screens
        indexer = Indexer(cache, clips, report if len(clips) > 1 else None, speech, screens)
        self._table = RunTable(indexer.each(), model.config.glance_config.vision_config.hidden_size)
        self.clips, self.broken = self._table.clips + indexer.only_sound, indexer.broken
        self._lines = LineTable(transcripts_in(cache).transcriber, indexer.each_sentences())
        if indexer.tally.not_kept and cache.shelf and not cache.shelf.database.faults:
            report(
                f"The archive has outgrown the cache ({cache_gb:g} GB): "
                f"{indexer.tally.not_kept} of {len(clips)} videos don't fit, and every search "
                "reads those again. Raise --cache-gb or HIERARQ_CACHE_GB."
            )

    def search(self, query: Any, top: int = 10) -> list[Match]:
        """Return the moments that fit best, whether or not any fits well. A score is a cosine.

        Sentences that name what a text does come first, with scores from 0.5 to 1. They leave half
        of the list to the pictures.

        Args:
            query: Text in any language; or an example: a PIL image, an RGB array, or the `Path` of
                a picture or a video.
        """
        check_top(top)
        seen = self._seen(query, top)
        worded = self._in_words(checked_text(query)) if isinstance(query, str) else []
        worded = worded[: top - min(len(seen), top // 2)]
        return worded + seen[: top - len(worded)]

    def _seen(self, query: Any, top: int) -> list[Match]:
        is_text = isinstance(query, str)
        vector = self._text(query) if is_text else self._example(query)
        return [self._match(*hit) for hit in best_seen(self._table, vector, top, is_text)]

    @torch.no_grad()
    @progress_bar()
    def find(
        self, description: str, threshold: float | None = None, top: int | None = None
    ) -> Found:
        """Return the moments that pass the test of presence, or that name the thing, best first.

        The likeliest parts are looked at first, until several in a row have nothing. The list's
        `not_checked` names the videos with a part that was not looked at.

        Args:
            threshold: The least score, from 0 to 1. The default, 0.5, is a bare pass.
            top: Stop looking once so many moments are found.
        """
        if isinstance(self.model, Glancer):
            raise ValueError("`find` needs the whole chat model, whose VLM confirms each match.")
        check_threshold(threshold)
        check_top(top)
        subject, text = described_subject(self.model, description)
        threshold = threshold or family_for(self.model.config).find_threshold
        found = [match for match in self._in_words(subject) if match.score >= threshold]
        skipped: set[int] = set()
        if self._table.clips:
            least = torch.tensor(threshold).logit().item()
            hits, skipped = confirmed(self.model.reader(), self._table, subject, text, least, top)
            found += [self._match(*hit) for hit in hits]
        best = Found(sorted(found, key=lambda match: -match.score)[:top])
        best.not_checked = [Path(self.clips[video].path) for video in sorted(skipped)]
        return best

    def _in_words(self, text: str) -> list[Match]:
        matches: list[Match] = []
        for clip, line, score in self._lines.mentions(text):
            span = span_of_line(line, belief_in(score))
            match = WordedMatch(Path(clip.path), *span)
            match.heard, match.written = span.heard, span.written
            matches.append(match)
        return matches

    def _text(self, text: str) -> Tensor:
        return self.model.get_text_glances([checked_text(text)])[0, :-1]  # Less the bias.

    def _example(self, example: Any) -> Tensor:
        video = example if isinstance(example, os.PathLike) else [example]
        frames = frames_of(video, 1, None, None, EXAMPLE_FRAMES)
        distinct = {frame.image.tobytes(): frame for frame in frames}  # A picture has one.
        (chunk,) = self._glancer.chunks(distinct.values(), EXAMPLE_FRAMES)
        return self._glancer.with_features(chunk)["frame_features"][0, :, 0].mean(0)

    def _match(self, video: int, start_ms: int, end_ms: int, score: float) -> Match:
        return Match(Path(self.clips[video].path), start_ms / 1000, end_ms / 1000, score)
