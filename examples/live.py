"""Keep answering about a camera, a stream or a file: python examples/live.py SOURCE QUESTION..."""

import os
import sys

from hierarq_hf import HierarQChatModel, HierarQChatProcessor, LiveSource, LiveStream, read_frames

if len(sys.argv) < 3:
    sys.exit(__doc__)
source, *questions = sys.argv[1:]

model = HierarQChatModel.from_pretrained("hierarq-chat")
stream = LiveStream(model, HierarQChatProcessor.from_pretrained("hierarq-chat"), questions)

# A LiveSource gives the frames that have come meanwhile. Pictures from anywhere else will do too.
for frames in read_frames(source) if os.path.isfile(source) else LiveSource(source):
    stream.add_frames(frames)
    for question, answer in stream.answers().items():
        print(f"{stream.time:g} s: {question} -> {answer.text}")
