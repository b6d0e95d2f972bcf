"""Putting an archive's best candidates to the test of presence, until they stop passing."""

from collections import defaultdict, deque
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..chat.read.reader import Reader
from ..chat.recall.presence import Search, Sighting, believed
from ..chat.recall.timeline import Timeline, is_new_scene, with_frame
from ..chat.record.glances import BLANK_SCORE
from ..chat.record.pictures import Picture
from ..shared.calibration import Calibration
from ..text.progress import working_on
from .ranking import Hit
from .run_table import RunTable

PART = 192  # Runs. A longer video is tested in parts, so that none of its sightings is merged away.
MOST_EMPTY_PARTS = 4  # Looking ends after so many in a row.
SAMPLE, SEGMENTS = 2048, 64  # An archive's scenes are counted in so many runs, with this memory.


class Part(NamedTuple):
    video: int
    rows: slice  # Of the table.


def confirmed(
    reader: Reader, table: RunTable, subject: str, text: Tensor, least: float, top: int | None
) -> tuple[list[Hit], set[int]]:
    """Return where `subject` passes by `least`, best first, and the videos not wholly looked at.

    `text` is its `subject_text`.
    """
    length = text[:-1].norm().clamp(min=1e-6)
    products = table.products(text[:-1] / length)
    scores = (length * products + text[-1]).where(~table.are_blank, BLANK_SCORE).numpy()
    parts = sorted(_parts(table), key=lambda part: -scores[part.rows].max())
    scenes, empty_parts = _scenes(table), 0
    found: dict[int, list[Sighting]] = defaultdict(list)
    waiting = deque(parts)
    for done, part in enumerate(parts):
        search = _search(reader, table, part, subject, text, scores, scenes)
        with working_on("Checking part", done, len(parts)):
            sightings = search.sightings(least, most_looks=PART).found
        waiting.popleft()
        found[part.video] += sightings
        empty_parts = 0 if sightings else empty_parts + 1
        if empty_parts == MOST_EMPTY_PARTS or (
            top and len(_hits(found, least, reader.config.fitted)) >= top
        ):
            break
    return _hits(found, least, reader.config.fitted)[:top], {part.video for part in waiting}


def _parts(table: RunTable) -> list[Part]:
    parts = []
    for video, (first, stop) in enumerate(zip(table.bounds, table.bounds[1:], strict=False)):
        parts += [Part(video, slice(x, min(x + PART, stop))) for x in range(first, stop, PART)]
    return parts


def _scenes(table: RunTable) -> int:
    """Count scenes as a state does. The threshold rises with them, and so with the archive."""
    count = table.glances.count
    timeline: Timeline = ()
    scenes = 0
    for row in np.linspace(0, count - 1, min(count, SAMPLE)).round().astype(int).tolist():
        glance = table.glances.part(row, row + 1)[0].float().numpy()
        scenes += is_new_scene(timeline, glance)
        timeline = with_frame(timeline, row, 1.0, glance, 0.0, SEGMENTS)
    return scenes


def _search(
    reader: Reader,
    table: RunTable,
    part: Part,
    subject: str,
    text: Tensor,
    scores: np.ndarray,
    scenes: int,
) -> Search:
    starts, ends = table.start_ms[part.rows].tolist(), table.end_ms[part.rows].tolist()
    glances = table.glances.part(part.rows.start, part.rows.stop).float().numpy()
    timeline: Timeline = ()
    for start, end, glance, score in zip(
        starts, ends, glances, scores[part.rows].tolist(), strict=True
    ):
        timeline = with_frame(timeline, start, max(end - start, 1) / 1000, glance, score, PART)
    clip = table.clips[part.video]
    pictures = {start: Picture(clip=clip, seconds=start / 1000) for start in starts}
    return Search(reader, subject, timeline, pictures, ends[-1], scenes, text)


def _hits(found: dict[int, list[Sighting]], least: float, fitted: Calibration) -> list[Hit]:
    """Join each video's sightings across its parts. A score is the sigmoid of a margin."""
    hits = []
    for video, sightings in found.items():
        for start, end, margin, *_ in believed(sightings, least, fitted):
            hits.append(Hit(video, start, end, torch.tensor(margin).sigmoid().item()))
    return sorted(hits, key=lambda hit: -hit.score)
