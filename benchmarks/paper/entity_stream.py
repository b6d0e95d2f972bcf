"""Whether a fine-tuned model uses its entity stream: its loss with those gates open and closed."""

import argparse
import math
from statistics import fmean, stdev

import torch

from hierarq_hf import HierarQModel, HierarQProcessor
from hierarq_hf.data.recipes import Recipe
from hierarq_hf.data.rows import fill_in, load_rows
from hierarq_hf.qformer.network import Hierarchy


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("table")
    parser.add_argument("--videos")
    args = parser.parse_args()
    model, processor = (x.from_pretrained(args.model) for x in (HierarQModel, HierarQProcessor))
    if not model.config.has_hierarchy:
        parser.error(f"{args.model} has no entity stream. Train with --set use_entity_stream=true.")
    rows, _ = load_rows(args.table, args.videos, Recipe(), processor, training=False)
    examples = []
    for row in fill_in(rows, processor, Recipe()):
        clip = {"videos": row.video, "start": row.start, "end": row.end}
        inputs = processor(**clip, text=row.question, text_target=row.answers[0])
        inputs["frame_features"] = model.get_frame_features(inputs.pop("pixel_values_videos"))
        examples.append(inputs)
    with_stream = [model(**inputs).loss.item() for inputs in examples]
    for module in model.modules():
        if isinstance(module, Hierarchy):  # Its bias stays: that is nothing the stream says.
            module.entity_attention.output.weight.zero_()
    without = [model(**inputs).loss.item() for inputs in examples]
    rises = [b - a for a, b in zip(with_stream, without, strict=True)]
    half = 1.96 * stdev(rises) / math.sqrt(len(rises))
    print(f"Loss {fmean(with_stream):.3f}; with the gates closed {fmean(without):.3f}.")
    print(f"The rise is {fmean(rises):.3f} +- {half:.3f} (95%), on {len(rises)} rows.")


if __name__ == "__main__":
    main()
