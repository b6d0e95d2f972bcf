"""A fault of the machine or of a checkpoint gets one line, and earlier results stay."""

import argparse
import errno
import io
import json
import os
import pickle
import shutil
import subprocess
import sys
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import Mock

import pytest
import torch
from safetensors.torch import load_file, save_file

from hierarq_hf import Frame, HierarQModel, answer_questions
from hierarq_hf.commands import evaluate
from hierarq_hf.data import evaluation
from hierarq_hf.runtime import errors
from hierarq_hf.runtime.errors import run_command
from hierarq_hf.storage import cache_location_and_size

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
    (tmp_path / "a.csv").write_text(f"video,label\n{clip},dog\n{clip},cat")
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
            *parts, map(Frame, range(9), video(9, n), strict=True), questions, max_new_tokens=3
        )

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(ask, range(8))) == list(map(ask, range(8)))


@pytest.fixture
def table(clip, tmp_path):
    lines = [f"{clip},who?,a,{end}" for end in (1, 2, 3)]
    (tmp_path / "qa.csv").write_text("\n".join(["video,question,answer,end", *lines]))
    return tmp_path / "qa.csv"


@pytest.mark.parametrize("fault", ["full disk", "no home"])
def test_eval_needs_no_room_for_its_notes(hierarq, table, monkeypatch, fault):
    expected = hierarq("eval", table)[:2]
    if fault == "full disk":
        monkeypatch.setattr(Path, "write_text", fail_with(errno.ENOSPC))
    else:
        # No folder can be made in it.
        monkeypatch.setattr(cache_location_and_size.constants, "HF_HOME", str(table))
    assert hierarq("eval", table)[:2] == expected and expected[0] == 0


@pytest.mark.parametrize(
    "harm",
    [
        lambda data: data[: len(data) // 2],
        lambda data: b"\xff" * len(data),
        lambda data: b"7",
        lambda data: data.replace(b'[["', b'[["x', 1),
    ],
)
def test_a_damaged_note_is_computed_again(hierarq, table, tmp_path, monkeypatch, harm):
    monkeypatch.setattr(evaluate, "progress_folder", lambda *_: tmp_path / "notes")
    monkeypatch.setattr(evaluate, "shutil", Mock())  # The notes stay, as after an interruption.
    command = "eval", table, "--predictions", tmp_path / "out.jsonl"
    assert hierarq(*command)[0] == 0
    expected, note = (tmp_path / "out.jsonl").read_text(), min((tmp_path / "notes").iterdir())
    note.write_bytes(harm(note.read_bytes()))
    spy = Mock(wraps=evaluation.answer_from_chunks)
    monkeypatch.setattr(evaluation, "answer_from_chunks", spy)
    assert hierarq(*command)[0] == 0 and spy.call_count == 1
    assert (tmp_path / "out.jsonl").read_text() == expected


def test_only_a_models_weights_are_to_be_downloaded_again(tmp_path, capsys):
    (tmp_path / "features").write_bytes(b"cut")
    assert errors.run_command(lambda _: load_file(tmp_path / "features"), Namespace()) == 1
    message = capsys.readouterr().err
    assert "damaged" in message and "download" not in message and "weights" not in message


def test_weights_that_give_nan_give_no_answer(hierarq, checkpoints, clip, table, tmp_path):
    path = shutil.copytree(checkpoints["base"], tmp_path / "model") / "model.safetensors"
    tensors = load_file(path)
    save_file({k: x * (torch.nan if "vision" in k else 1) for k, x in tensors.items()}, path)
    for command in ["ask", clip, "who?"], ["watch", clip, "who?"], ["eval", table]:
        status, out, err = hierarq(*command, "--json", "--model", path.parent)
        assert (status, out) == (1, "") and "not numbers" in err


STRAY = os.fsdecode(b"caf\xe9")  # Latin-1 text, as a program receives it under UTF-8.


@pytest.mark.parametrize(
    "words",
    [["ask", STRAY], ["ask", "who?", "--options", "a", STRAY], ["find", STRAY], ["watch", STRAY]],
)
def test_text_with_a_stray_byte_gets_one_line(hierarq, clip, words):
    status, out, err = hierarq(words[0], clip, *words[1:])
    assert (status, out, err.count("\n")) == (1, "", 1) and "UTF-8" in err


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems have no such names.")
def test_file_names_with_a_stray_byte_work(hierarq, clip, tmp_path):
    (folder := tmp_path / STRAY).mkdir()
    video = shutil.copy(clip, folder / f"{STRAY}.mp4")
    assert json.loads(hierarq("ask", folder, "who?", "--json")[1])["video"] == str(video)
    assert hierarq("find", folder, "a dog")[0] == 0
    assert hierarq("ask", video, "who?", "--plot", folder / f"{STRAY}.png")[0] == 0
    for _ in range(2):
        assert hierarq("watch", video, "who?", "--state", tmp_path / "state")[0] == 0
    assert "not UTF-8" in hierarq("watch", video, "who?", "--state", folder / "state")[2]
    assert "does not exist" in hierarq("ask", folder / "gone.mp4", "who?")[2]


def test_redirected_output_is_utf_8_whatever_the_systems_code_page(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(written := io.BytesIO(), "cp1252"))
    assert run_command(lambda _: print("Привет", end=""), argparse.Namespace()) == 0
    assert written.getvalue().decode() == "Привет"
