import os
import tempfile

# Before the Hub's client reads them. The tests download nothing, and leave the user's cache alone.
HOME = tempfile.TemporaryDirectory()
os.environ |= {"HF_HUB_OFFLINE": "1", "HF_HOME": HOME.name, "CUDA_VISIBLE_DEVICES": ""}
os.environ["HIERARQ_DTYPE"] = "float32"  # The commands' own choice depends on the processor.
# Also for the processes that tests start. Beside another worker, spinning threads waste most time.
os.environ |= {"OMP_NUM_THREADS": "1", "OMP_WAIT_POLICY": "PASSIVE"}

import logging
import shutil
from logging.handlers import BufferingHandler

import pytest
import torch
from hypothesis import settings

import hierarq_cli
from hierarq_hf.chat.computed import checking
from hierarq_hf.chat.recall import choosing_lines

from . import tiny, tiny_chat
from .clips import write_clip

pytest_plugins = ["tests.archives"]

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def one_thread():
    torch.set_num_threads(1)  # The models are too small to gain from more.


@pytest.fixture(autouse=True)
def no_reranker(monkeypatch):
    """They would be downloaded. Passages then keep the matcher's scores."""
    monkeypatch.setattr(checking, "best_span", lambda *_: None)
    monkeypatch.setattr(choosing_lines, "rerank", lambda *_: None)


@pytest.fixture(autouse=True)
def no_logged_deprecation():
    """Transformers logs some of its deprecations, where pytest's filters don't see them."""
    logger, handler = logging.getLogger("transformers"), BufferingHandler(capacity=10**9)
    logger.addHandler(handler)
    yield
    logger.removeHandler(handler)
    assert not [x.getMessage() for x in handler.buffer if "deprecat" in str(x.msg).lower()]


@pytest.fixture(scope="session")
def root(tmp_path_factory):
    """A folder with a tiny BERT and a tiny source of each kind."""
    root = tmp_path_factory.mktemp("sources")
    tiny.write_bert(root / "bert")
    for kind in tiny.KINDS:
        tiny.write_source(kind, root / kind)
    return root


@pytest.fixture(scope="session", params=tiny.KINDS)
def kind(request):
    return request.param


@pytest.fixture(scope="session")
def loaded(root, kind):
    """A model with open gates and its processor, shared: a test that changes one loads its own."""
    return tiny.load(root, kind)


@pytest.fixture(scope="session")
def checkpoints(root):
    """A saved HierarQ checkpoint of each kind, with open gates. "base" goes by relevance."""
    for kind in tiny.KINDS:
        for part in tiny.load(root, kind, dtype=torch.float32):
            part.save_pretrained(root / f"hierarq-{kind}")
    for part in tiny.load(root, "blip", dtype=torch.float32, **tiny.BASE):
        part.save_pretrained(root / "hierarq-base")
    return {kind: root / f"hierarq-{kind}" for kind in (*tiny.KINDS, "base")}


@pytest.fixture(scope="session")
def vlms(tmp_path_factory):
    """A folder with a tiny SigLIP and a tiny VLM of each family."""
    folder = tmp_path_factory.mktemp("vlms")
    tiny_chat.write_siglip(folder / "siglip")
    for family in tiny_chat.VLMS:
        tiny_chat.write_vlm(family, folder / family)
    return folder


@pytest.fixture(scope="session")
def chat(vlms):
    """A chat model and its processor, shared: a test that changes one loads its own."""
    return tiny_chat.load(vlms)


@pytest.fixture(scope="session")
def chat_checkpoint(vlms):
    for part in tiny_chat.load(vlms):
        part.save_pretrained(vlms / "hierarq-chat")
    return vlms / "hierarq-chat"


@pytest.fixture(scope="session")
def clip(tmp_path_factory):
    """A video file of 6 seconds."""
    return write_clip(tmp_path_factory.mktemp("clips") / "clip.mp4", ticks=range(60))


@pytest.fixture
def hierarq(checkpoints, capsys):
    def run(command, *arguments):
        capsys.readouterr()
        model = [] if command in ("convert", "cache") else ["--model", checkpoints["base"]]
        status = hierarq_cli.main([command, *map(str, [*model, *arguments])])
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def run_with_default_model(chat_checkpoint, tmp_path, monkeypatch, capsys):
    """Runs commands without --model. A folder with the default model's name stands in for it."""
    shutil.copytree(chat_checkpoint, tmp_path / "hierarq-chat")
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        capsys.readouterr()
        return hierarq_cli.main(list(map(str, arguments))), *capsys.readouterr()

    return run
