"""SmolVLM2-256M on 64 frames of each video. Run it where torchvision and num2words are installed.

It reads a video once, and every question goes on from that. It prints, as JSON, the share of first
words (after any article) that are right, and the seconds from a video's file to its first answer.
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

NAME, FRAMES, MARK = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct", 64, "@@"


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("--videos", type=Path, required=True)
    parser.add_argument("--dtype", default="float32", help="bfloat16 where the processor has it")
    args = parser.parse_args()
    rows = [json.loads(line) for line in args.table.read_text("utf-8").splitlines()]
    processor = AutoProcessor.from_pretrained(NAME)
    model = AutoModelForImageTextToText.from_pretrained(NAME, dtype=args.dtype)
    right, seconds = [], []
    for video in dict.fromkeys(row["video"] for row in rows):
        began = time.perf_counter()
        frames, about = load_video(str(args.videos / video), FRAMES, backend="pyav")
        content = [{"type": "video"}, {"type": "text", "text": MARK}]
        chat = [{"role": "user", "content": content}]
        opening, ending = processor.apply_chat_template(chat, add_generation_prompt=True).split(
            MARK
        )
        options = {"video_metadata": [about], "do_sample_frames": False, "return_tensors": "pt"}
        inputs = processor(text=opening, videos=[[frames]], **options).to(model.dtype)
        shared = inputs["input_ids"]
        print(video, tuple(inputs["pixel_values"].shape), shared.shape[1], file=sys.stderr)
        read = model(**inputs, use_cache=True, logits_to_keep=1)
        cache = read.past_key_values
        for number, row in enumerate(row for row in rows if row["video"] == video):
            text = f"{row['question']} Answer in one word.{ending}"
            ids = torch.cat([shared, processor.tokenizer(text, return_tensors="pt").input_ids], 1)
            output = model.generate(
                ids, cache=copy.deepcopy(cache), max_new_tokens=4, do_sample=False
            )
            said = processor.decode(output[0, ids.shape[1] :], skip_special_tokens=True)
            words = [x for x in re.findall(r"\w+", said.lower()) if x not in ("a", "an", "the")]
            right.append(words[:1] == row["answer"].split()[:1])
            seconds += [time.perf_counter() - began] if number == 0 else []
    print(json.dumps({"first_word": fmean(right), "count": len(right), "seconds": fmean(seconds)}))


if __name__ == "__main__":
    main()
