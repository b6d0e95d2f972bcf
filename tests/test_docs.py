"""The examples and the manual's Python run, with tiny checkpoints under the real ones' names."""

import re
import runpy
import shutil
import sys
from pathlib import Path

import pytest
import yaml
from accelerate.commands.config.config_args import load_config_from_file

from hierarq_hf import HierarQModel, HierarQProcessor, ServerModel, memory, read_frames, sources
from hierarq_hf.data.recipes import load_recipe

from .remote.stand_in import StandIn
from .tiny import video

ROOT = Path(__file__).parents[1]


@pytest.fixture(autouse=True)
def workplace(checkpoints, chat_checkpoint, clip, tmp_path, monkeypatch):
    shutil.copytree(checkpoints["base"], tmp_path / "hierarq-base")
    shutil.copytree(checkpoints["vicuna"], tmp_path / "hierarq-7b")
    shutil.copytree(chat_checkpoint, tmp_path / "hierarq-chat")
    shutil.copy(clip, tmp_path / "clip.mp4")
    monkeypatch.chdir(tmp_path)
    for kind in HierarQModel, HierarQProcessor:  # test_hub.py pushes for real.
        monkeypatch.setattr(kind, "push_to_hub", lambda *_: None)


def python_in(page):
    return "\n".join(
        re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    )


@pytest.mark.parametrize(
    ("page", "answers"),
    [
        ("README.md", 2),
        ("docs/asking.md", 4),
        ("docs/live.md", 2),
        ("docs/chat.md", 1),
        ("docs/speech.md", 1),
        ("docs/search.md", 3),
    ],
)
def test_a_pages_python(page, answers, capsys):
    exec(python_in(page), {})
    assert len(capsys.readouterr().out.splitlines()) == answers


def test_the_readers_pages_python(vlms, monkeypatch, capsys):
    monkeypatch.setitem(ServerModel.__init__.__kwdefaults__, "glancer", vlms / "siglip")
    with StandIn("To ship it. [unsure]") as server:
        exec(python_in("docs/readers.md").replace("http://localhost:11434/v1", server.url), {})
    assert capsys.readouterr().out == "To ship it. False\n"


def test_the_quickstart(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["quickstart.py"])
    runpy.run_path(ROOT / "examples/quickstart.py")
    assert capsys.readouterr().out.count(" -> ") == 3
    assert len(list(read_frames("demo.mp4"))) == 12


def test_the_live_example(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["live.py", "clip.mp4", "who is red?"])
    runpy.run_path(ROOT / "examples/live.py")
    assert capsys.readouterr().out.count(" -> ") == 6


def test_the_contributing_pages_rule_and_source(root, monkeypatch):
    for table, name in (memory.RULES, "first_and_latest"), (sources.FAMILIES, "instructblipvideo"):
        monkeypatch.setitem(table, name, None)  # So that it is taken out again.
    exec(python_in("docs/contributing.md"), scope := {})
    model, processor = scope["model"], HierarQProcessor.from_pretrained("hierarq-base")
    inputs = processor(videos=video(40), text="who?")
    bank = model.step(inputs, model.start(inputs)).scene.memory.visual
    assert bank.start[0, 0].tolist() == [0, 37_000, 38_000, 39_000]

    config = shutil.copytree(root / "t5", Path("video")) / "config.json"
    config.write_text(config.read_text().replace('"instructblip', '"instructblipvideo'))
    assert (
        HierarQModel.from_pretrained("video", prompt_encoder=root / "bert").config.source == "video"
    )


def test_the_example_configs_load():
    files = sorted((ROOT / "examples/accelerate").glob("*.yaml"))
    assert [load_config_from_file(str(x)).num_processes for x in files] == [4, 4, 1, 8]
    assert (
        load_recipe(str(ROOT / "examples/recipes/long_memory.toml")).config["scene_query_slots"]
        == 20
    )
    card = yaml.safe_load((ROOT / "model_card.md").read_text("utf-8").split("---")[1])
    assert card["library_name"] == "transformers"
