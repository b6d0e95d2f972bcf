"""Ask hierarq-base about a video: python examples/quickstart.py [VIDEO [QUESTION...]]"""

import sys
from pathlib import Path

from hierarq_hf import HierarQModel, HierarQProcessor

if len(sys.argv) > 1:
    video = Path(sys.argv[1]).expanduser()
    questions = sys.argv[2:] or ["What is in the video?", "What is happening?", "Where is this?"]
else:
    from hierarq_hf.asking.demo import QUESTIONS, write_demo_clip

    video, questions = write_demo_clip(Path("demo.mp4")), QUESTIONS
    print(f"{video} shows a cat, then a coffee, then a rocket.")

processor = HierarQProcessor.from_pretrained("hierarq-base")
inputs = processor(videos=video, text=questions, return_tensors="pt")

model = HierarQModel.from_pretrained("hierarq-base")
answers = processor.batch_decode(model.generate(**inputs), skip_special_tokens=True)

for question, answer in zip(questions, answers, strict=True):
    print(f"{question} -> {answer}")
