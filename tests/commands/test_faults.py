"""A fault of the machine or of a checkpoint gets one line, and earlier results stay."""

import errno
import json
import os
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file

from hierarq_hf import Frame, HierarQModel, answer_questions

from ..tiny import BASE, load, video


def fail_with(code):
    def fail(*_, **__):
        raise OSError(code, os.strerror(code), "out.jsonl")

    return fail


@pytest.mark.parametrize(
    ("target", "name", "fault", "remedy"),
    [
        (os, "fsync", fail_with(errno.ENOSPC), "Free some space"),
        (Path, "mkdir", fail_with(errno.EROFS), "Choose another place"),
        (HierarQModel, "step", lambda *_: torch.empty(2**58), "Out of memory. Try"),
    ],
)
def test_a_fault_leaves_the_earlier_predictions(
    hierarq, clip, tmp_path, monkeypatch, target, name, fault, remedy
):
    (tmp_path / "a.csv").write_text(f"video,label\n{clip},dog")
    (output := tmp_path / "out.jsonl").write_text("earlier")
    monkeypatch.setattr(target, name, fault)
    status, out, err = hierarq("eval", tmp_path / "a.csv", "--predictions", output)
    assert (status, out, err.count("hierarq: ")) == (1, "", 1) and remedy in err
    assert output.read_text() == "earlier" and len(list(tmp_path.iterdir())) == 2


def test_a_closed_pipe_ends_quietly(checkpoints, clip):
    command = [
        sys.executable,
        "-m",
        "hierarq_hf",
        "ask",
        clip,
        "who?",
        "--model",
        checkpoints["base"],
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert b"Error" not in process.stderr.read() and process.wait() == 141


@pytest.mark.parametrize("harm", ["cut", "lost"])
@pytest.mark.parametrize(
    "file",
    [
        "config.json",
        "model.safetensors",
        "tokenizer.json",
        "processor_config.json",
        "prompt_tokenizer/tokenizer.json",
        "generation_config.json",
    ],
)
def test_a_half_copied_checkpoint_is_refused(hierarq, checkpoints, clip, tmp_path, file, harm):
    path = shutil.copytree(checkpoints["base"], tmp_path / "model") / file
    os.truncate(path, path.stat().st_size // 2) if harm == "cut" else path.unlink()
    status, out, err = hierarq("ask", clip, "who?", "--model", tmp_path / "model")
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert str(tmp_path / "model") in err or "weights file is damaged" in err


def test_missing_tensors_are_not_filled_with_noise(hierarq, checkpoints, clip, tmp_path):
    path = shutil.copytree(checkpoints["base"], tmp_path / "model") / "model.safetensors"
    tensors = {name: x.clone() for name, x in load_file(path).items() if "vision" not in name}
    save_file(tensors, path)
    assert "tensors (vision_model" in hierarq("ask", clip, "who?", "--model", path.parent)[2]


def test_commands_run_no_code_from_a_checkpoint(hierarq, checkpoints, clip, tmp_path):
    folder, mark = shutil.copytree(checkpoints["base"], tmp_path / "model"), tmp_path / "mark"
    for module in folder.glob("*.py"):
        module.write_text(f"open({str(mark)!r}, 'w')")
    assert json.loads(hierarq("ask", clip, "who?", "--model", folder, "--json")[1])["evidence"]

    class Payload:
        def __reduce__(self):
            return open, (str(mark), "w")

    (folder / "model.safetensors").unlink()
    (folder / "pytorch_model.bin").write_bytes(pickle.dumps(Payload(), 2))
    assert hierarq("ask", clip, "who?", "--model", folder)[0] == 1 and not mark.exists()


def test_threads_get_the_answers_that_they_would_alone(root):
    parts = load(root, "blip", **BASE)

    def ask(n):
        questions = [f"who is [SEP] {'red ' * n}?", "describe"]
        return answer_questions(
            *parts, map(Frame, range(9), video(9, n)), questions, max_new_tokens=3
        )

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(ask, range(8))) == list(map(ask, range(8)))
