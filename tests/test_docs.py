"""The examples and the manual's Python run, with tiny checkpoints under the real ones' names."""

import re
import runpy
import shutil
import sys
from pathlib import Path

import pytest
import yaml
from accelerate.commands.config.config_args import load_config_from_file

from hierarq_hf import HierarQModel, HierarQProcessor, read_frames
from hierarq_hf.data.recipes import load_recipe

ROOT = Path(__file__).parents[1]


@pytest.fixture(autouse=True)
def workplace(checkpoints, clip, tmp_path, monkeypatch):
    shutil.copytree(checkpoints["base"], tmp_path / "hierarq-base")
    shutil.copytree(checkpoints["vicuna"], tmp_path / "hierarq-7b")
    shutil.copy(clip, tmp_path / "clip.mp4")
    monkeypatch.chdir(tmp_path)
    for kind in HierarQModel, HierarQProcessor:  # test_hub.py pushes for real.
        monkeypatch.setattr(kind, "push_to_hub", lambda *_: None)


@pytest.mark.parametrize(("page", "answers"), [("README.md", 2), ("docs/asking.md", 3)])
def test_a_pages_python(page, answers, capsys):
    code = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    exec("\n".join(code), {})
    assert len(capsys.readouterr().out.splitlines()) == answers


def test_the_quickstart(monkeypatch, capsys):
    monkeypatch.syspath_prepend(ROOT / "examples")
    monkeypatch.setattr(sys, "argv", ["quickstart.py"])
    runpy.run_path(ROOT / "examples/quickstart.py")
    assert capsys.readouterr().out.count(" -> ") == 3
    assert len(list(read_frames("demo.mp4"))) == 12


def test_the_example_configs_load():
    files = sorted((ROOT / "examples/accelerate").glob("*.yaml"))
    assert [load_config_from_file(str(x)).num_processes for x in files] == [4, 4, 1, 8]
    assert (
        load_recipe(str(ROOT / "examples/recipes/long_memory.toml")).config["scene_query_slots"]
        == 20
    )
    card = yaml.safe_load((ROOT / "model_card.md").read_text("utf-8").split("---")[1])
    assert card["library_name"] == "transformers"
