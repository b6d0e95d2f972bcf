"""The paper's ablations through the real trainer, on a task that no single frame can answer.

A small random model learns which of two shapes came first, after a stretch of identical filler.
Query banks chain, so even first-in-first-out memory reaches back 2 x layers x slots frames; the
filler is longer than that. This task needs only a merged bank; miniature.py tests the other parts.
"""

import argparse
import contextlib
import io
import json
import tempfile
from pathlib import Path
from typing import Any

from examples import finetune
from hierarq_hf.data.metrics import headline
from hierarq_hf.data.recipes import ABLATIONS
from hierarq_hf.training import parse_arguments
from hierarq_hf.training.synthetic import PROMPT, write_order_clips

from .small_model import LAYERS, SIDE, small_model, small_processor

SLOTS = 3
FILLER = 2 * LAYERS * SLOTS + 1


def write_model(folder: Path, side: int = SIDE, **values: Any) -> None:
    answers = ["circle", "square", "yes", "no"] if values else ["circle", "square"]  # For probes.
    processor = small_processor([*answers, *PROMPT.rstrip("?").split()], side)
    small_model(processor, SLOTS, **values).save_pretrained(folder)
    processor.save_pretrained(str(folder))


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
