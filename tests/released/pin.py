"""Pin the files that a release writes, so that every later release is tested on them.

    python tests/released/pin.py CHECKOUT

CHECKOUT is a folder with that release's code, which does all of the writing. The result is
`tests/released/VERSION.tar.xz`. Its `expected.json` holds what the release made of each file.
"""

import argparse
import contextlib
import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

QUESTIONS = ["what is the dog doing?", "is there a red ball?", "who is the man now?", "describe"]
TRAINING = "--model source --train labels.csv --eval labels.csv --epochs 2 --batch-size 3"
TRAINING += " --learning-rate 1e-3 --set save_steps=2"
STOPPED_AT = 4  # Of 6 steps.
# Runs the fine-tuning script, and dies as soon as that step's state is on disk.
STOP = f"""
import json, os, pathlib, runpy, safetensors, sys
replace = pathlib.Path.replace
def replace_then_die(self, target):
    replace(self, target)
    if target.name == "last.safetensors":
        with safetensors.safe_open(target, "pt") as file:
            if json.loads(file.metadata()["record"])["step"] >= {STOPPED_AT}:
                os._exit(9)
pathlib.Path.replace = replace_then_die
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""


def long_training(version):
    """Its clips overflow the memory, so relevance is learnt. Only 0.4.0 did that unasked."""
    return f"{TRAINING} --fps 4" + ("" if version == "0.4.0" else " --set learned_relevance=true")


def load(folder):
    import hierarq_hf

    family = "HierarQChat" if folder.startswith("chat") else "HierarQ"
    return [getattr(hierarq_hf, family + x).from_pretrained(folder) for x in ("Model", "Processor")]


def logits_of(folder):
    """Return what a checkpoint or an adapter predicts for each question about clip.mp4."""
    import torch

    model, processor = load(folder)
    with torch.no_grad():
        inputs = processor(videos="clip.mp4", text=QUESTIONS[:2], fps=3)
        return model(**inputs).logits[:, -1].tolist()


def answers_after_resuming(file, folder):
    """Return a saved stream's answers at once, and after more frames and a late question."""
    from hierarq_hf import LiveStream, read_frames

    stream = LiveStream.load(file, *load(folder))
    at_once = stream.answers(max_new_tokens=4)
    stream.add_frames(read_frames("0.mp4", 5))
    stream.add_question("who is red?")
    later = stream.answers(max_new_tokens=4)
    return [
        {question: [x.text, list(map(list, x.evidence))] for question, x in answers.items()}
        for answers in (at_once, later)
    ]


def write_inputs():
    from tests import clips, tiny

    tiny.write_bert(Path("google-bert/bert-base-uncased"))  # Under the real one's name.
    tiny.write_source("blip", Path("source"))
    tiny.write_source("vicuna", Path("source-vicuna"))
    clips.write_clip("clip.mp4", range(60))
    lines = ["video,label"]
    for n in range(7):
        clips.write_clip(f"{n}.mp4", range(20 * n, 20 * n + 10 + 9 * n))
        lines.append(f"{n}.mp4,{['dog', 'a red ball'][n % 2]}")
    Path("labels.csv").write_text("\n".join(lines))


def write_checkpoints():
    from hierarq_hf import HierarQModel, HierarQProcessor
    from tests import tiny

    for source, folder in ("source", "checkpoint"), ("source-vicuna", "checkpoint-vicuna"):
        tiny.open_gates(HierarQModel.from_pretrained(source)).save_pretrained(folder)
        HierarQProcessor.from_pretrained(source).save_pretrained(folder)
    shutil.rmtree("source-vicuna")
    return {x: logits_of(x) for x in ("checkpoint", "checkpoint-vicuna")}


def write_runs(checkout, training=TRAINING, tuned="tuned", unfinished="unfinished"):
    script = str(checkout / "examples/finetune.py")
    subprocess.run([sys.executable, script, *training.split(), "--output", tuned], check=True)
    stopped = [sys.executable, "-c", STOP, script, *training.split(), "--output", unfinished]
    assert subprocess.run(stopped).returncode == 9
    for leftover in Path(unfinished, "training").glob(".*.partial-*"):
        shutil.rmtree(leftover)
    shutil.rmtree(f"{unfinished}/training/features", ignore_errors=True)  # Only a cache.
    return {x: logits_of(x) for x in (tuned, f"{tuned}/adapter")}


def write_chat(checkout):
    from tests import tiny_chat

    with tempfile.TemporaryDirectory() as parts:
        tiny_chat.write_siglip(Path(parts, "siglip"))
        tiny_chat.write_vlm("smolvlm", Path(parts, "smolvlm"))
        for part in tiny_chat.load(Path(parts)):
            part.save_pretrained("chat")
    training = TRAINING.replace("source", "chat").split()
    subprocess.run(
        [sys.executable, checkout / "examples/finetune.py", *training, "--output", "chat-tuned"],
        check=True,
    )
    return {x: logits_of(x) for x in ("chat", "chat-tuned", "chat-tuned/adapter")}


def write_from_parts():
    import torch

    from tests import tiny, tiny_parts

    with tempfile.TemporaryDirectory() as parts:
        tiny.write_bert(Path(parts, "bert"))
        tiny_parts.write_parts(Path(parts))
        model, processor = tiny_parts.load(Path(parts), dtype=torch.float32)
        for part in tiny_parts.as_if_trained(model), processor:
            part.save_pretrained("parts")
    return {"parts": logits_of("parts")}


def write_streams():
    import hierarq_cli
    from hierarq_hf import LiveStream, read_frames

    expected = {}
    folders = "checkpoint", "checkpoint-vicuna", "chat", "learned", "parts"
    for folder in filter(os.path.isdir, folders):
        stream = LiveStream(*load(folder), QUESTIONS, stills=4)
        stream.add_frames(read_frames("clip.mp4", 3))
        stream.save(f"{folder}.stream")
        expected[f"{folder}.stream"] = answers_after_resuming(f"{folder}.stream", folder)

    # A folder with hierarq-base's name stands in for it.
    shutil.copytree("checkpoint", "hierarq-base")
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        watch = ["watch", "clip.mp4", QUESTIONS[0], "--state", "watch.stream", "--json"]
        assert hierarq_cli.main([*watch, "--model", "hierarq-base", "--dtype", "float32"]) == 0
    shutil.rmtree("hierarq-base")
    return expected | {"watch.stream": json.loads(printed.getvalue().splitlines()[-1])["answer"]}


def without_owner(entry):
    entry.uid = entry.gid = entry.mtime = 0
    entry.uname = entry.gname = ""
    return entry


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    checkout, here = parser.parse_args().checkout.resolve(), Path(__file__).resolve().parent
    with tempfile.TemporaryDirectory() as work, tempfile.TemporaryDirectory() as home:
        os.environ |= {"PYTHONPATH": str(checkout), "HF_HUB_OFFLINE": "1", "HF_HOME": home}
        os.environ["HIERARQ_DTYPE"] = "float32"  # As in the tests, whatever this processor is.
        sys.path.insert(0, str(checkout))
        import hierarq_hf

        assert Path(hierarq_hf.__file__).is_relative_to(checkout)
        os.chdir(work)  # Every stored path is then relative.
        write_inputs()
        expected = write_checkpoints() | write_runs(checkout)
        if hasattr(hierarq_hf.HierarQConfig, "learned_relevance"):
            command = long_training(hierarq_hf.__version__)
            expected |= write_runs(checkout, command, "learned", "learned-unfinished")
        if hasattr(hierarq_hf.HierarQConfig, "parts"):
            expected |= write_from_parts()
        if hasattr(hierarq_hf, "HierarQChatModel"):
            expected |= write_chat(checkout)
        if hasattr(hierarq_hf, "LiveStream"):
            expected |= write_streams()
        Path("expected.json").write_text(json.dumps(expected))
        with tarfile.open(here / f"{hierarq_hf.__version__}.tar.xz", "w:xz") as archive:
            archive.add(".", filter=without_owner)


if __name__ == "__main__":
    main()
