"""What an hour of video adds to the peak memory of `processor` and `generate`.

The processor holds every frame, at its real size of 224 pixels. The model, whose memory doesn't
grow, is a small random one, so that this takes a minute.
"""

import tempfile
from pathlib import Path

from hierarq_hf.training.synthetic import write_order_clips

from .ablations import write_model
from .measure import machine, run_python

GENERATE = """
import sys
from hierarq_hf import HierarQModel, HierarQProcessor
processor = HierarQProcessor.from_pretrained(sys.argv[1], size={"height": 224, "width": 224})
inputs = processor(videos=sys.argv[2], text="which shape comes first?")
HierarQModel.from_pretrained(sys.argv[1]).generate(**inputs, max_new_tokens=2)
print(tuple(inputs["pixel_values_videos"].shape))
"""

if __name__ == "__main__":
    print(machine())
    with tempfile.TemporaryDirectory() as name:
        write_model(model := Path(name, "model"))
        for seconds in 20, 3600:
            write_order_clips(Path(name), "clip", 1, filler=seconds - 2)
            run = run_python("-c", GENERATE, model, Path(name, "clip0.mp4"))
            print(f"Frames {run.output}: peak {run.peak_gib:.2f} GiB")
