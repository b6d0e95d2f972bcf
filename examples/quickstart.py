"""Ask hierarq-chat about a video: python examples/quickstart.py [VIDEO [QUESTION...]]"""

import sys
from pathlib import Path

from hierarq_hf import HierarQChatModel, HierarQChatProcessor, write_demo_clip

if len(sys.argv) > 1:
    video = Path(sys.argv[1]).expanduser()
    questions = sys.argv[2:] or ["Summarize this video.", "Where is this?"]
else:
    video = write_demo_clip(Path("demo.mp4"))
    questions = ["What is in the cup?", "When does the rocket appear?", "Is there a dog?"]
    print(f"{video} shows a cat, then a coffee, then a rocket.")

processor = HierarQChatProcessor.from_pretrained("hierarq-chat")
inputs = processor(videos=video, text=questions, return_tensors="pt")

model = HierarQChatModel.from_pretrained("hierarq-chat")
answer_ids = model.generate(**inputs)[:, inputs["input_ids"].shape[1] :]
answers = processor.batch_decode(answer_ids, skip_special_tokens=True)

for question, answer in zip(questions, answers, strict=True):
    print(f"{question} -> {answer.strip()}")
