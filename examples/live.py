"""Keep answering about a camera, a stream or a file: python examples/live.py SOURCE QUESTION..."""

import os
import sys

from hierarq_hf import HierarQModel, HierarQProcessor, LiveSource, LiveStream, read_frames

if len(sys.argv) < 3:
    sys.exit(__doc__)
source, *questions = sys.argv[1:]

model = HierarQModel.from_pretrained("hierarq-base")
stream = LiveStream(model, HierarQProcessor.from_pretrained("hierarq-base"), questions)

# A LiveSource gives the frames that have come meanwhile. Pictures from anywhere else will do too.
for frames in read_frames(source) if os.path.isfile(source) else LiveSource(source):
    stream.add_frames(frames)
    for question, answer in stream.answers().items():
        seen = answer.evidence[0].start
        print(f"{stream.time:g} s: {question} -> {answer.text} (seen at {seen:g} s)")
