"""The paper's ablations in miniature, on a task that no single frame can answer.

A small random model learns which of two shapes came first, after a stretch of identical filler.
Query banks chain, so even first-in-first-out memory reaches back 2 x layers x slots frames; the
filler is longer than that.
"""

import argparse
import contextlib
import io
import json
import tempfile
from pathlib import Path
from typing import Any

import torch
import transformers as tf

from examples import finetune
from hierarq_hf import HierarQConfig, HierarQModel, HierarQProcessor
from hierarq_hf.data.metrics import headline
from hierarq_hf.data.recipes import ABLATIONS
from hierarq_hf.training import parse_arguments
from hierarq_hf.training.synthetic import PROMPT, write_order_clips

LAYERS, SLOTS, SIDE = 2, 3, 32
FILLER = 2 * LAYERS * SLOTS + 1


def write_model(folder: Path, side: int = SIDE, **values: Any) -> None:
    names = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "?", "circle", "square"]
    names += ["yes", "no"] if values else []  # For relevance.
    names += PROMPT.rstrip("?").split()
    tokenizer = tf.BertTokenizer(vocab={name: index for index, name in enumerate(names)})
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2}
    sizes |= {"num_hidden_layers": LAYERS, "initializer_range": 0.15}
    text = {**sizes, "vocab_size": len(names), "hidden_dropout_prob": 0.0}
    text |= {"attention_probs_dropout_prob": 0.0}
    config = HierarQConfig(
        vision_config={**sizes, "image_size": side, "patch_size": 16},
        qformer_config={**text, "cross_attention_frequency": 1},
        prompt_encoder_config=text,
        text_config=tf.BertConfig(
            **text, is_decoder=True, add_cross_attention=True, bos_token_id=2
        ),
        num_query_tokens=0,
        **values,
        initializer_range=0.15,
        **{f"{a}_{b}_slots": SLOTS for a in ("entity", "scene") for b in ("visual", "query")},
    )
    torch.manual_seed(0)
    HierarQModel(config).save_pretrained(folder)
    images = tf.BlipImageProcessorPil(size={"height": side, "width": side})
    HierarQProcessor(images, tokenizer, tokenizer, tokenizer).save_pretrained(str(folder))


def prepare(folder: Path, unseen: int) -> None:
    write_model(folder / "model")
    write_order_clips(folder, "train", 96, FILLER, SIDE)
    write_order_clips(folder, "unseen", unseen, FILLER, SIDE)


def train(folder: Path, ablation: str, steps: int, seed: int = 0) -> dict[str, Any]:
    """Return the scores on the unseen clips after the last step."""
    output = folder / f"{ablation}-{seed}"
    arguments = ["--model", folder / "model", "--ablation", ablation, "--output", output]
    arguments += ["--train", folder / "train.csv", "--eval", folder / "unseen.csv", "--fps", 1]
    arguments += ["--max-steps", steps, "--batch-size", 8, "--learning-rate", 2e-3, "--seed", seed]
    arguments += ["--feature-cache", folder / "features"]
    settings = {"micro_batch_size": 8, "eval_steps": steps, "save_steps": steps}
    if "extra_qformer_layers" in ABLATIONS[ablation]:
        settings["extra_qformer_layers"] = LAYERS
    arguments += [f"--set={name}={value}" for name, value in settings.items()]
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        finetune.main(parse_arguments(list(map(str, arguments))))
    return json.loads((output / "training.json").read_text())["history"][-1]["scores"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(ABLATIONS), help="default: all")
    parser.add_argument("--steps", type=int, default=150)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        prepare(Path(folder), unseen=100)
        for name in args.names:
            print(
                f"{name}: {headline(train(Path(folder), name, args.steps, args.seed))}", flush=True
            )


if __name__ == "__main__":
    main()
