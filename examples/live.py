"""Keep answering about a camera, a stream or a file: python examples/live.py SOURCE QUESTION..."""

import sys

from hierarq_hf import HierarQModel, HierarQProcessor, LiveStream, read_frames
from hierarq_hf.live_sources import LiveSource, kind_of

if len(sys.argv) < 3:
    sys.exit(__doc__)
source, *questions = sys.argv[1:]

model = HierarQModel.from_pretrained("hierarq-base")
stream = LiveStream(model, HierarQProcessor.from_pretrained("hierarq-base"), questions)

# A LiveSource gives the frames that have come meanwhile. Pictures from anywhere else will do too.
for frames in read_frames(source) if kind_of(source) == "file" else LiveSource(source):
    stream.add_frames(frames)
    for question, answer in stream.answers().items():
        seen = answer.evidence[0].start
        print(f"{stream.time:g} s: {question} -> {answer.text} (seen at {seen:g} s)")
