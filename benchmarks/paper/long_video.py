"""Answers about one clip in a long video, by each way of remembering, on the same questions.

The table has `video`, `question`, `answer`, the `clip` that the question is about, and the
`moment`, [start, end] in seconds, at which that clip plays. With --filler, every fourth question is
also asked with its video 20 minutes into an hour of that footage, looped.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from statistics import fmean

import torch
from torch import Tensor

from hierarq_hf import Answer
from hierarq_hf.asking.many_questions import Reading
from hierarq_hf.data.metrics import words
from hierarq_hf.families.choosing import family_of
from hierarq_hf.live.stills import Still, keep_still
from hierarq_hf.runtime.loading import load_model, load_processor
from hierarq_hf.storage.feature_cache import FeatureCache
from hierarq_hf.video.reading import Clip

HOUR, BURIED_AT, SLOTS = 3600, 1200, 11


class Asker:
    """Asks about any choice of frames. Each video's features and scores are computed once."""

    def __init__(self, name: str, dtype: str | None = None) -> None:
        self.model, self.processor = load_model(name, dtype=dtype), load_processor(name)
        self.cache = FeatureCache(self.model, self.processor)
        self.features, self.scores = cache(self._features), cache(self._scores)

    def _features(self, video: Path) -> Tensor:
        chunks = self.cache.chunks(Clip(video))
        return torch.cat([chunk["frame_features"][0] for chunk in chunks])

    def _scores(self, video: Path, question: str) -> Tensor:
        inputs = self.processor(text=question, entities=[])
        return self.model.score_frames(self.features(video)[None], inputs)[0]

    def ask(
        self,
        frames: list[tuple[Path, int]],
        questions: list[str],
        scored: bool = True,
        times: list[int] | None = None,
    ) -> list[Answer]:
        """`frames` are videos and frame numbers. Unless `scored`, all are equally relevant."""
        groups, size = [], self.model.config.chunk_frames
        for group in Reading.begin(self.model, self.processor, questions).groups:
            state = self.model.start(
                self.processor(
                    text=group.questions, probes=None if scored else [""] * len(group.questions)
                )
            )
            for first in range(0, len(frames), size):
                part = frames[first : first + size]
                seconds = (times or range(len(frames)))[first : first + size]
                chunk = {
                    "frame_features": torch.stack([self.features(v)[i] for v, i in part])[None],
                    "frame_times_ms": 1000 * torch.tensor([seconds]),
                }
                if state.probes:
                    rows = [[self.scores(v, x)[i] for v, i in part] for x in group.questions]
                    chunk["frame_scores"] = torch.tensor(rows)
                state = self.model.step(chunk, state)
            groups.append(group._replace(state=state))
        return Reading(family_of(self.model, self.processor), tuple(groups)).answers(questions)

    def whole(self, video: Path) -> list[tuple[Path, int]]:
        return [(video, index) for index in range(len(self.features(video)))]

    def late(
        self, frames: list[tuple[Path, int]], questions: list[str], most: int = 64
    ) -> list[Answer]:
        """Ask as `LiveStream.add_question` does after the last frame."""
        stills = ()
        for time, (video, index) in enumerate(frames):
            stills = keep_still(stills, Still(time, self.features(video)[index]), most)
        times = [still.time_ms for still in stills]
        return self.ask([frames[time] for time in times], questions, times=times)


def ways(asker: Asker, folder: Path, rows: list[dict], filler: list[Path]) -> Iterator[tuple]:
    """Yield a way's name, the rows of one video that it was asked, their answers and its offset."""
    video, questions = folder / rows[0]["video"], [row["question"] for row in rows]
    frames = asker.whole(video)
    for clip in dict.fromkeys(row["clip"] for row in rows):
        own = [row for row in rows if row["clip"] == clip]
        answers = asker.ask(asker.whole(folder / clip), [row["question"] for row in own])
        yield "The clip alone", own, answers, None
    yield "Ours", rows, asker.ask(frames, questions), 0
    yield "Ours, asked afterwards from 64 stills", rows, asker.late(frames, questions), 0
    yield "The paper's rule", rows, asker.ask(frames, questions, False), 0
    yield "The last 4 frames", rows, asker.ask(frames[-4:], questions, False), None
    even = torch.linspace(0, len(frames) - 1, SLOTS).round().long()
    yield "11 even frames", rows, asker.ask([frames[i] for i in even], questions, False), None
    for row in rows:
        best = asker.scores(video, row["question"]).topk(SLOTS).indices.sort().values
        answers = asker.ask([frames[i] for i in best], [row["question"]], False)
        yield "The 11 most relevant frames", [row], answers, None
    if filler:
        loop = [frame for path in filler for frame in asker.whole(path)] * HOUR
        hour = [*loop[:BURIED_AT], *frames, *loop[BURIED_AT : HOUR - len(frames)]]
        some = [row for row in rows if row["number"] % 4 == 0]
        questions = [row["question"] for row in some]
        yield "Ours, in an hour", some, asker.ask(hour, questions), BURIED_AT
        yield "The same, asked afterwards", some, asker.late(hour, questions), BURIED_AT


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("--videos", type=Path, required=True)
    parser.add_argument("--filler", type=Path, nargs="+", default=[])
    parser.add_argument("--model", default="hierarq-base")
    parser.add_argument("--dtype", help="default: the commands' own")
    args = parser.parse_args()
    lines = args.table.read_text("utf-8").splitlines()
    rows = [json.loads(line) | {"number": number} for number, line in enumerate(lines)]
    asker, said, found = Asker(args.model, args.dtype), defaultdict(dict), defaultdict(list)
    for video in dict.fromkeys(row["video"] for row in rows):
        own = [row for row in rows if row["video"] == video]
        for way, asked, answers, offset in ways(asker, args.videos, own, args.filler):
            for row, answer in zip(asked, answers, strict=True):
                said[way][row["number"]] = words(answer.text)[:1]
                if offset is not None:
                    middle = fmean(answer.evidence[0][:2]) - offset
                    found[way].append(row["moment"][0] <= middle < row["moment"][1])

    def agreement(way: str, other: dict) -> float:
        return fmean(first == other[number] for number, first in said[way].items())

    truth, alone = {x["number"]: words(x["answer"])[:1] for x in rows}, said["The clip alone"]
    print("| Way | Questions | First word right | Of the clip alone's score", end=" | ")
    print("Same answer as it | Same as ours | Top evidence in the clip |")
    for way, answers in said.items():
        right, ceiling = agreement(way, truth), fmean(alone[x] == truth[x] for x in answers)
        shares = right / ceiling, agreement(way, alone), agreement(way, said["Ours"])
        cells = [f"{x:.0%}" for x in shares] + [f"{fmean(found[way]):.0%}" if found[way] else ""]
        print("", way, len(answers), f"{right:.1%}", *cells, "", sep=" | ")


if __name__ == "__main__":
    main()
