"""What unrelated speech does to a table's score on questions about the pictures.

Each video gets its own share of the talks of talks.toml, as Whisper hears them, for all of its
length. Only a question whose plan the speech changes can get another answer, so no other is asked.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np

from hierarq_hf import Line, read_speech
from hierarq_hf.asking.answering import Reading
from hierarq_hf.chat.recall.choosing_pictures import Asked
from hierarq_hf.chat.record.sentences import Transcriber
from hierarq_hf.data.metrics import score
from hierarq_hf.data.recipes import Recipe
from hierarq_hf.data.rows import fill_in, load_rows
from hierarq_hf.runtime.loading import load_model, load_processor
from hierarq_hf.storage.feature_cache import FeatureCache
from hierarq_hf.text.lines import within
from hierarq_hf.video.reading import Clip
from hierarq_hf.video.sound import RATE

from .made_talks import TALKS, sentences_of, write_video


def from_second(lines: list[Line], loop: float, first: float, seconds: float) -> list[Line]:
    """Return `seconds` of speech that repeats every `loop`, from its second `first` on."""
    shifts = np.arange(-first, seconds, loop).tolist()
    moved = [x._replace(start=x.start + by, end=x.end + by) for by in shifts for x in lines]
    return list(within(moved, 0, seconds))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table")
    parser.add_argument("folder", type=Path, help="for the video that is made")
    parser.add_argument("--videos")
    args = parser.parse_args()
    args.folder.mkdir(exist_ok=True)
    model, processor = load_model("hierarq-chat"), load_processor("hierarq-chat")
    samples = np.concatenate(
        [x for talk in TALKS if "voice" not in talk for x in sentences_of(talk)]
    )
    talks = write_video(args.folder / "talks.mp4", samples)
    lines, loop = list(read_speech(talks, dtype=Transcriber.of(model).dtype)), len(samples) / RATE

    rows, _ = load_rows(args.table, args.videos, Recipe(), processor, training=False)
    by_video, cache = defaultdict(list), FeatureCache(model, processor)
    for row in fill_in(rows, processor, Recipe()):
        by_video[row.video].append(row)
    touched, without, with_speech = [], [], []
    for number, (video, its_rows) in enumerate(by_video.items()):
        chunks = list(map(model.with_features, cache.chunks(Clip(video))))
        said = from_second(lines, loop, loop * number / len(by_video), its_rows[0].seconds)
        speech = model.with_features(processor(speech=said))
        for row in its_rows:
            silent = Reading.begin(model, processor, [row.question]).after_all(chunks)
            hearing = silent.after(speech)
            if Asked(model.looker(), hearing.groups[0].state, 0).fitting_passages():
                touched.append(row)
                without.append(silent.answers([row.question])[0].text)
                with_speech.append(hearing.answers([row.question])[0].text)
                print(row.question, row.answers, without[-1], "->", with_speech[-1], flush=True)
    change = 0.0
    if touched:
        before, after = (score(touched, x, Recipe(), True) for x in (without, with_speech))
        change = (after["accuracy"] - before["accuracy"]) * len(touched) / len(rows)
    print(f"{len(touched)} of {len(rows)} questions were given lines. Accuracy: {change:+.3f}")


if __name__ == "__main__":
    main()
