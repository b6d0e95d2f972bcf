"""On-screen text in the commands, with the real OCR and a scripted matcher."""

import json
import sys
from pathlib import Path

import pytest

from hierarq_hf import read_screens
from hierarq_hf.screen import ocr

from ..archives import lines
from ..slides import count_ocr, slide, write_slides
from ..sounds import script_matcher

WHEN = "When is apropos on screen?"
TRANSCRIPT = "0:00 Welcome\n0:03 Try apropos\n"


@pytest.fixture
def stages(run, monkeypatch):
    script_matcher(monkeypatch)
    Path("talks").mkdir()
    write_slides("talks/a.mp4", (slide("Welcome"), 3), (slide("", "Try apropos"), 4))
    return count_ocr(monkeypatch)


def written(spans):
    return [(x["start"], x["end"], x["written"]) for x in spans if "written" in x]


def test_screens_are_read_once_for_every_command(run, stages):
    (answer,) = lines(run("ask", "talks/a.mp4", WHEN, "--json")[1])
    assert "0:03" in answer["answer"] and written(answer["evidence"]) == [(3, 7, "Try apropos")]
    assert stages.count("det") == 2
    stages.clear()

    assert run("transcript", "talks/a.mp4", "--screen")[:2] == (0, TRANSCRIPT)
    assert lines(run("transcript", "talks/a.mp4", "--screen", "--json")[1])[1]["end"] == 7
    for command, key in ("search", "results"), ("find", "moments"):
        (found,) = lines(run(command, "talks", "apropos", "--json")[1])
        assert written(found[key]) == [(3, 7, "Try apropos")]
    assert run("search", "talks", "apropos")[1].startswith("talks/a.mp4")
    assert not stages and json.loads(run("cache", "--json")[1])["screens"]["entries"]


def test_an_index_holds_the_screens_even_if_its_glances_came_first(run, stages):
    assert run("index", "talks", "--no-text")[0] == 0 and not stages
    assert run("index", "talks")[0] == 0 and stages
    stages.clear()
    assert "Try apropos" in run("search", "talks", "apropos")[1] and not stages
    assert "Try apropos" not in run("search", "talks", "apropos", "--no-text")[1]


def test_no_text_reads_no_screens(run, stages, checkpoints):
    for command, words in ("ask", WHEN), ("search", "apropos"), ("find", "apropos"):
        status, out, _ = run(command, "talks", words, "--no-text", "--json")
        assert status == 0 and "written" not in out and not stages
    status, _, err = run("ask", "talks", WHEN, "--text", "--model", checkpoints["base"])
    assert status == 1 and "needs a chat model" in err


def test_a_recipe_reads_no_screens_unless_asked(run, stages):
    Path("table.csv").write_text("video,question,answer\ntalks/a.mp4,Who?,me\n")
    Path("recipe.toml").write_text("fps = 1\n")
    scoring = "eval", "table.csv", "--model", "hierarq-chat", "--cache-gb", 0
    assert run(*scoring, "--recipe", "recipe.toml")[0] == 0 and not stages
    for options in ["--recipe", "recipe.toml", "--text"], []:
        stages.clear()
        assert run(*scoring, *options)[0] == 0 and stages


def test_a_failure_stops_no_answer_and_is_not_remembered(run, stages, monkeypatch, caplog):
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "rapidocr", None)
        patch.setattr(ocr, "_engine", ocr._engine.__wrapped__)
        for command, words in ("ask", "Who?"), ("search", "apropos"):
            caplog.clear()
            status, out, err = run(command, "talks", words)
            assert status == 0 and out and (err + caplog.text).count("pip install rapidocr")
        status, _, err = run("transcript", "talks/a.mp4", "--screen")
        assert status == 1 and "pip install rapidocr" in err
    assert "Try apropos" in run("search", "talks", "apropos")[1]


def test_python_reads_a_part_of_a_file_and_a_model_reads_all(stages, chat):
    assert [x[:3] for x in read_screens("talks/a.mp4", start=4)] == [(4, 7, "Try apropos")]
    model, processor = chat
    inputs = processor(videos="talks/a.mp4", text=WHEN)
    (answer,) = model.answer(model.step(inputs, model.start(inputs)))
    assert answer.evidence[0].written == "Try apropos"
