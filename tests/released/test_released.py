"""What each release wrote opens with the output that the release itself gave. See pin.py."""

import json
import shutil
import tarfile
from itertools import product
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

import hierarq_cli
from examples import finetune
from hierarq_hf import training
from hierarq_hf.runtime.errors import run_command

from . import pin

RELEASES = ["0.1.0", "0.2.0", "0.3.0", "0.4.0", "0.5.0", "0.6.0", "0.7.0"]
WITH_STREAMS, WITH_CHAT, WITH_LEARNED = RELEASES[1:], RELEASES[2:], RELEASES[3:]
WITH_PARTS = RELEASES[6:]


@pytest.fixture
def expected(release, tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).with_name(f"{release}.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return json.loads(Path("expected.json").read_text())


def assert_logits(folder, expected):
    assert_close(torch.tensor(pin.logits_of(folder)), torch.tensor(expected), atol=2e-4, rtol=0)


def test_every_pinned_release_is_tested():
    archives = Path(__file__).parent.glob("*.tar.xz")
    assert sorted(x.name.removesuffix(".tar.xz") for x in archives) == RELEASES


@pytest.mark.parametrize(
    ("release", "folder"),
    [
        *product(RELEASES, ["checkpoint", "checkpoint-vicuna", "tuned", "tuned/adapter"]),
        *product(WITH_LEARNED, ["learned", "learned/adapter"]),
        *product(WITH_PARTS, ["parts"]),
    ],
)
def test_a_checkpoint_or_adapter_gives_its_logits(expected, folder):
    assert_logits(folder, expected[folder])


@pytest.mark.parametrize("release", WITH_CHAT)
@pytest.mark.parametrize("folder", ["chat", "chat-tuned", "chat-tuned/adapter"])
def test_a_chat_checkpoint_or_adapter_gives_its_logits(expected, folder):
    assert_logits(folder, expected[folder])


@pytest.mark.parametrize(
    ("release", "command", "unfinished", "tuned"),
    [
        *((x, pin.TRAINING, "unfinished", "tuned") for x in RELEASES),
        *((x, pin.long_training(x), "learned-unfinished", "learned") for x in WITH_LEARNED),
    ],
)
def test_an_unfinished_run_ends_as_it_would_have(expected, monkeypatch, command, unfinished, tuned):
    steps, backward = [], finetune.backward
    monkeypatch.setattr(finetune, "backward", lambda *x: steps.append(1) or backward(*x))
    for output in unfinished, tuned:  # The finished one has nothing left to do.
        arguments = training.parse_arguments([*command.split(), "--output", output])
        assert run_command(finetune.main, arguments) == 0
    assert len(steps) == 6 - pin.STOPPED_AT
    assert_logits(unfinished, expected[tuned])
    assert_logits(f"{unfinished}/adapter", expected[f"{tuned}/adapter"])


@pytest.mark.parametrize(
    ("release", "folder"),
    [
        *product(WITH_STREAMS, ["checkpoint", "checkpoint-vicuna"]),
        *product(WITH_CHAT, ["chat"]),
        *product(WITH_LEARNED, ["learned"]),
        *product(WITH_PARTS, ["parts"]),
    ],
)
def test_a_saved_stream_goes_on_as_it_would_have(expected, folder):
    found = pin.answers_after_resuming(f"{folder}.stream", folder)
    for answers, pinned in zip(found, expected[f"{folder}.stream"], strict=True):
        assert list(answers) == list(pinned)
        for question, (text, evidence) in answers.items():
            assert text == pinned[question][0]
            assert_close(evidence, pinned[question][1], atol=1e-3, rtol=0)


@pytest.mark.parametrize("release", WITH_STREAMS)
def test_a_stream_resumes_with_the_command_that_wrote_it(expected, capsys):
    shutil.copytree("checkpoint", "hierarq-base")
    command = ["watch", "clip.mp4", pin.QUESTIONS[0], "--state", "watch.stream", "--json"]
    assert hierarq_cli.main(command) == 0
    first = json.loads(capsys.readouterr().out.splitlines()[0])
    assert (first["time"], first["answer"]) == (5, expected["watch.stream"])
