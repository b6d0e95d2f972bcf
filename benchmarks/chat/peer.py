"""A stock SmolVLM2 on 64 frames of each video, as it is usually run.

It reads a video once, and every question goes on from that. It prints, as JSON, the share of
answers that are right (exactly, and by their first word, after any article), and the seconds from
a video's file to its first answer.
"""

import argparse
import copy
import json
import re
import sys
import time
from pathlib import Path
from statistics import fmean

import torch
from transformers import AutoModelForImageTextToText, AutoProcessor
from transformers.video_utils import load_video

FRAMES, MARK = 64, "@@"


def plain_words(text: str) -> list[str]:
    words = re.findall(r"\w+", text.lower())
    return words[1:] if words[1:] and words[0] in ("a", "an", "the") else words


def load_frames(path: Path) -> tuple:
    def evenly(metadata, **_):
        count = metadata.total_num_frames
        return torch.linspace(0, count - 1, min(FRAMES, count)).long().numpy()

    return load_video(str(path), backend="pyav", sample_indices_fn=evenly)


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("--videos", type=Path, required=True)
    parser.add_argument("--model", default="HuggingFaceTB/SmolVLM2-500M-Video-Instruct")
    parser.add_argument("--dtype", default="float32", help="bfloat16 where the processor has it")
    parser.add_argument("--sentences", action="store_true", help="don't ask for one word")
    args = parser.parse_args()
    instruction, most_tokens = ("", 128) if args.sentences else (" Answer in one word.", 4)
    rows = [json.loads(line) for line in args.table.read_text("utf-8").splitlines()]
    processor = AutoProcessor.from_pretrained(args.model)
    model = AutoModelForImageTextToText.from_pretrained(args.model, dtype=args.dtype)
    exact, first_word, seconds, cpu_seconds = [], [], [], []
    for video in dict.fromkeys(row["video"] for row in rows):
        began, cpu_began = time.perf_counter(), time.process_time()
        frames, about = load_frames(args.videos / video)
        chat = [{"role": "user", "content": [{"type": "video"}, {"type": "text", "text": MARK}]}]
        prompt = processor.apply_chat_template(chat, add_generation_prompt=True)
        opening, ending = prompt.split(MARK)
        options = {"video_metadata": [about], "do_sample_frames": False, "return_tensors": "pt"}
        inputs = processor(text=opening, videos=[[frames]], **options).to(model.dtype)
        shared = inputs["input_ids"]
        cache = model(**inputs, use_cache=True, logits_to_keep=1).past_key_values
        for number, row in enumerate(row for row in rows if row["video"] == video):
            text = f"{row['question']}{instruction}{ending}"
            ids = torch.cat([shared, processor.tokenizer(text, return_tensors="pt").input_ids], 1)
            output = model.generate(
                ids, cache=copy.deepcopy(cache), max_new_tokens=most_tokens, do_sample=False
            )
            said = processor.decode(output[0, ids.shape[1] :], skip_special_tokens=True).strip()
            print(json.dumps(row | {"said": said}), file=sys.stderr, flush=True)
            right = plain_words(row.get("answer", ""))
            exact.append(plain_words(said) == right)
            first_word.append(plain_words(said)[:1] == right[:1])
            if number == 0:
                seconds.append(time.perf_counter() - began)
                cpu_seconds.append(time.process_time() - cpu_began)
    scores = {"exact": fmean(exact), "first_word": fmean(first_word)}
    costs = {"seconds": fmean(seconds), "cpu_seconds": fmean(cpu_seconds)}
    print(json.dumps(scores | {"count": len(exact)} | costs))


if __name__ == "__main__":
    main()
