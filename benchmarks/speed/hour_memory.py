"""What an hour of video adds to peak memory, through `processor` and `generate`, for each family.

The paper's processor holds every frame at its real size of 224 pixels. The models, whose memory
doesn't grow, are small random ones, so that their weights hide nothing and this takes a minute.
"""

import tempfile
from pathlib import Path

from hierarq_hf.training.synthetic import write_order_clips
from tests import tiny_chat

from ..measure import machine, run_python
from ..paper.ablations import write_model

GENERATE = """
import sys, hierarq_hf
from transformers import AutoModel, AutoProcessor
processor = AutoProcessor.from_pretrained(sys.argv[1])
inputs = processor(videos=sys.argv[2], text="When does the circle appear?")
AutoModel.from_pretrained(sys.argv[1]).generate(**inputs, max_new_tokens=2)
"""


def write_chat_model(folder: Path) -> None:
    tiny_chat.write_siglip(folder.parent / "siglip")
    tiny_chat.write_vlm("smolvlm", folder.parent / "smolvlm")
    for part in tiny_chat.load(folder.parent, long_slots=16, segments=64, chunk_frames=16):
        part.save_pretrained(folder)


if __name__ == "__main__":
    print(machine())
    with tempfile.TemporaryDirectory() as name:
        write_model(Path(name, "paper"), side=224)
        write_chat_model(Path(name, "chat"))
        for seconds in 60, 3600:
            write_order_clips(Path(name), "clip", 1, filler=seconds - 2, side=480)
            for family in "paper", "chat":
                run = run_python("-c", GENERATE, Path(name, family), Path(name, "clip0.mp4"))
                print(f"{family}, {seconds} frames: peak {run.peak_gib:.2f} GiB")
