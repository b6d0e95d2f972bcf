"""Runs that 0.1.0 or 0.2.0 began, on videos to which they gave other lengths than we do."""

import json
from dataclasses import asdict

import pytest
from PIL import Image

from hierarq_hf import HierarQProcessor, training
from hierarq_hf.storage import tensor_files
from hierarq_hf.storage.fingerprints import fingerprint
from hierarq_hf.training import identity

from ..clips import picture, write_clip
from ..video.test_damage import EDIT_LIST, MATROSKA_HEADER, TRACK_HEADER, scale_length, write_plain
from .test_finetune import report, run

# Each row's video, its start, and the seconds that those releases found.
ROWS = [
    ("short.mp4", None, 3.0),
    ("short.mp4", 1.0, 2.0),
    ("edited.mp4", None, 2.1),
    ("short.mkv", None, 3.0),
    ("frames", None, 2.0),
]
LABELS = ["cat", "dog", "cat", "dog", "cat"]


@pytest.fixture
def command(checkpoints, tmp_path):
    scale_length(write_plain(tmp_path / "short.mp4"), TRACK_HEADER, 0.3)
    scale_length(write_clip(tmp_path / "edited.mp4", [*range(20), 99]), EDIT_LIST, 0.21)
    scale_length(write_plain(tmp_path / "short.mkv"), MATROSKA_HEADER, 0.3)
    (tmp_path / "frames").mkdir()
    for name in "1.png", "2.png", "3.ppm":  # They did not count the last.
        Image.fromarray(picture(0)).save(tmp_path / "frames" / name)
    lines = [f"{row[0]},{row[1] or ''},{label}" for row, label in zip(ROWS, LABELS, strict=True)]
    (table := tmp_path / "t.csv").write_text("\n".join(["video,start,label", *lines]))
    words = ["--model", checkpoints["blip"], "--train", table, "--output", tmp_path / "out"]
    return [*map(str, words), "--max-steps", "3", "--set", "save_steps=1"]


def former_identity(command):
    recipe = asdict(training.load_task(training.parse_arguments(command)).recipe)
    del recipe["alignment_share"]  # They had no such setting.
    settings = {name: value for name, value in recipe.items() if name not in identity.INCIDENTAL}
    rows = [
        (name, seconds, start, "what is the video about?", (label,))
        for (name, start, seconds), label in zip(ROWS, LABELS, strict=True)
    ]
    return fingerprint(command[1], None, settings, rows)


def stop_after_a_step(command, monkeypatch, **changes):
    real = tensor_files.save_file

    def save(tensors, path, metadata):
        if saved:
            raise KeyboardInterrupt
        saved.append(path)
        if changes:
            metadata = {"record": json.dumps(json.loads(metadata["record"]) | changes)}
        real(tensors, path, metadata)

    saved = []
    with monkeypatch.context() as patch:
        patch.setattr(tensor_files, "save_file", save)
        assert run(command) == 130


def test_it_goes_on_with_whole_prompts(command, monkeypatch):
    assert training.load_task(training.parse_arguments(command)).processor.read_options
    monkeypatch.setattr("hierarq_hf.training.task.version_begun", lambda _: 3)
    assert not training.load_task(training.parse_arguments(command)).processor.read_options


def test_it_resumes_though_the_headers_are_wrong(command, tmp_path, monkeypatch):
    stop_after_a_step(
        command, monkeypatch, version=2, first_version=2, identity=former_identity(command)
    )
    stop_after_a_step(command, monkeypatch)
    assert run(command) == 0
    assert report(tmp_path / "out")["step"] == 3
    # Three frames of the median file, by the headers.
    assert HierarQProcessor.from_pretrained(tmp_path / "out").fps == pytest.approx(3 / 2.55)
