"""What reading a video's screens costs beside listening to it, and its memory for an hour.

The hour is the video's frames over and over, so each of its screens is read several times.
"""

import argparse
from pathlib import Path

from hierarq_hf import read_screens, read_speech

from ..measure import cost_of, machine, run_python

READ = """
import itertools, sys
from hierarq_hf import Frame, read_frames
from hierarq_hf.screen.reading import lines_in
images = (frame.image for _ in itertools.count() for frame in read_frames(sys.argv[1]))
print(len(lines_in(map(Frame, range(int(sys.argv[2])), images))))
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("video", type=Path, help="a talk with slides, and without subtitles")
    video = parser.parse_args().video
    print(machine())
    read_screens(video, end=10), list(read_speech(video, end=10))  # The models load.
    reading = cost_of(read_screens, video).cpu
    listening = cost_of(lambda: list(read_speech(video))).cpu
    print(f"Screens {reading:.0f} CPU-s, speech {listening:.0f}: {reading / listening:.2f}x")
    minute, hour = (run_python("-c", READ, video, seconds) for seconds in (60, 3600))
    for name, run in ("A minute", minute), ("An hour", hour):
        print(f"{name}: {run.output} lines, and a peak of {run.peak_gib:.2f} GiB")
    print(f"Peak memory: {hour.peak_gib / minute.peak_gib:.2f}x")


if __name__ == "__main__":
    main()
