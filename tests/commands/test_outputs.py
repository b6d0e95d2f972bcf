"""No output replaces or joins an input, however it is spelt."""

import shutil
from pathlib import Path

import pytest
from PIL import Image

from ..clips import picture


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch, clip, checkpoints, root):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(checkpoints["base"], "model")
    for name in "a.mp4", "other.mp4", "no-suffix":
        shutil.copy(clip, name)
    Path("frames").mkdir()
    for name in "frames/1.png", "frames/2.png", "still.png", "linked.png":
        Image.fromarray(picture(len(name))).save(name)
    Path("frames/3.png").symlink_to("../linked.png")
    Path("shortcut").symlink_to("frames")
    Path("soft.jsonl").symlink_to("a.mp4")
    Path("hard.jsonl").hardlink_to("frames/1.png")
    Path("recipe").write_text('metric = "judge"')
    Path("table.txt").write_text("video,question,answer\na.mp4,who?,b\nframes,who?,c")
    Path("out.global.json").write_text('[{"video": "a.mp4", "question": "who?", "answer": "b"}]')


def contents():
    return {x: x.is_file() and x.read_bytes() for x in Path().rglob("*")}


@pytest.mark.parametrize(
    ("command", "outputs"),
    [
        (
            "eval table.txt --recipe recipe --predictions",
            "table.txt frames/../table.txt a.mp4 soft.jsonl hard.jsonl recipe frames/4.png "
            "model/config.json model/new.json other.mp4 no-suffix new.mp4 frames",
        ),
        ("eval out.global.json --recipe recipe --predictions", "out.jsonl"),
        ("ask frames who? --plot", "frames/2.png frames/9.png shortcut/9.png linked.png"),
        ("ask shortcut who? --plot", "frames/9.png new/../frames/2.png model/plot.png"),
        ("ask still.png who? --plot", "still.png"),
        ("watch frames who? --state", "frames/9.png model/model.safetensors model/s other.mp4"),
    ],
)
def test_an_output_that_would_do_harm_is_refused(hierarq, command, outputs):
    before = contents()
    for output in outputs.split():
        status, out, err = hierarq(*command.split(), output, "--model", "model")
        assert (status, out, err.count("\n")) == (1, "", 1) and "Choose another name" in err, output
    assert contents() == before


def test_a_commands_own_earlier_output_is_replaced(hierarq):
    for command in (
        "ask a.mp4 who? --plot plot.png",
        "eval table.txt --recipe recipe --predictions new/out.jsonl",
        "watch frames who? --state frames.state",
    ):
        assert [hierarq(*command.split())[0] for _ in range(2)] == [0, 0]
    assert {x.name for x in Path("new").iterdir()} == {"out.jsonl", "out.global.json"}


@pytest.mark.parametrize(
    ("source", "bert", "folder"),
    [
        ("model/blip", "bert", "model"),
        ("blip", "model/bert", "model"),
        ("blip", "bert", "blip/new"),
    ],
)
def test_convert_spares_its_sources(hierarq, root, source, bert, folder):
    shutil.copytree(root / "blip", source)
    shutil.copytree(root / "bert", bert)
    before = contents()
    status, _, err = hierarq("convert", source, folder, "--prompt-encoder", bert, "--overwrite")
    assert status == 1 and "which this command reads" in err and contents() == before


def test_convert_deletes_no_video(hierarq, root):
    command = "convert", root / "blip", "model", "--prompt-encoder", root / "bert", "--overwrite"
    shutil.move("a.mp4", "model")
    assert "replace the video" in hierarq(*command)[2]
    shutil.move("model/a.mp4", ".")
    assert hierarq(*command)[0] == 0
