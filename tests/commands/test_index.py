import os
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch

import hierarq_hf
from hierarq_hf import Archive, Glancer, HierarQChatModel
from hierarq_hf.chat.record import glances
from hierarq_hf.storage import feature_cache
from hierarq_hf.storage.cache_database import Database
from hierarq_hf.storage.cache_location_and_size import cache_folder
from hierarq_hf.storage.feature_cache import FeatureCache
from hierarq_hf.video.reading import Clip

from ..archives import lines, write_scenes
from ..clips import write_clip
from ..scripted import THINGS


def test_only_what_is_new_or_changed_is_read(run, folder, glanced):
    assert run("index", folder)[:2] == (0, "Indexed 3 of 3 videos in videos: 3 newly read.\n")
    assert len(glanced) == 26 + 12 + 20
    glanced.clear()
    folder = folder.rename("moved")
    (folder / "a.mp4").rename(folder / "day 2/renamed.mp4")
    assert "0 newly" in run("index", folder)[1]
    assert run("search", folder, "a dog")[1].startswith("moved/day 2/renamed.mp4: ")
    assert run("find", folder, "a dog")[0] == run("ask", folder, "Is there a dog?")[0] == 0
    assert not glanced
    write_scenes(folder / "b.mp4", ("man", 3))
    assert run("search", folder, "a man")[1].startswith("moved/b.mp4: 0:00-0:03")
    assert len(glanced) == 3


def test_it_goes_on_inside_a_video_after_an_interruption(run, folder, glanced, monkeypatch):
    counting = glances.glance_at

    def interrupted(*arguments):
        if len(glanced) >= 12:
            raise KeyboardInterrupt
        return counting(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(glances, "glance_at", interrupted)
        assert run("index", folder)[0] == 130
    assert run("index", folder)[0] == 0 and len(glanced) == 26 + 12 + 20
    assert run("search", folder, "a dog")[1] == run("search", folder, "a dog", "--cache-gb", 0)[1]


@pytest.mark.parametrize("words", [["index"], ["search", "a dog"], ["find", "a dog"]])
def test_a_broken_file_is_named_and_the_others_are_read(run, folder, words):
    (folder / "0.mp4").write_text("Not a video.")
    status, out, err = run(words[0], folder, *words[1:])
    assert status == 1 and "0.mp4 is not a video" in err and "1 of 4 videos" in err
    assert "3 of 4" in out or "a.mp4: 0:04-0:09" in out


def test_an_archive_that_outgrows_the_cache_keeps_what_fits(run, looks, glanced):
    for number, thing in enumerate(THINGS):
        write_scenes(Path(f"many/{number}.mp4"), (thing, 2))
    small = "--cache-gb", 2.5e-6
    status, out, err = run("index", "many", *small)
    kept = Database(cache_folder()).totals()["index"][0]
    assert status == 1 and "outgrown" in err and f"Indexed {kept} of 10" in out and 2 < kept < 9
    for _ in range(2):
        glanced.clear()
        _, out, err = run("search", "many", "a field", *small)
        assert out.startswith("many/9.mp4") and f"{10 - kept} of 10 videos don't fit" in err
        assert len(glanced) == 2 * (10 - kept)


def test_the_index_outlasts_the_glances(run, folder, glanced):
    for _ in range(2):
        glanced.clear()
        assert run("index", folder, "--cache-gb", 4e-6)[0] == 0
    assert "0:04-0:09" in run("find", folder, "a dog", "--cache-gb", 4e-6)[1] and not glanced


def test_the_papers_features_are_indexed_and_push_out_no_glances(run, folder, checkpoints):
    run("index", folder)
    before = Database(cache_folder()).totals()
    paper = "--model", checkpoints["base"]
    full = sum(size for _, size in before.values()) / 1e9
    assert "outgrown" in run("index", folder, *paper, "--cache-gb", full)[2]
    assert Database(cache_folder()).totals() == before
    assert "3 newly" in run("index", folder, *paper)[1]
    assert "0 newly" in run("index", folder, *paper)[1]
    assert "no glances" in run("search", folder, "a dog", *paper)[2]


def test_two_runs_at_once_store_what_one_does(run, folder):
    glancer = Glancer.from_pretrained()
    with ThreadPoolExecutor(3) as threads:
        results = list(threads.map(lambda _: Archive(glancer, folder).search("a cat"), range(3)))
    together = Database(cache_folder()).totals()
    run("cache", "--clear")
    assert results == [Archive(glancer, folder).search("a cat")] * 3
    assert Database(cache_folder()).totals() == together


@pytest.mark.parametrize("byte", [b"\0", b"\xff"])
def test_a_damaged_index_changes_no_result(run, folder, byte):
    glancer = Glancer.from_pretrained()
    expected, path = Archive(glancer, folder).search("a cat"), Database(cache_folder()).path
    whole = path.read_bytes()
    for at in range(0, len(whole), 4096):
        path.write_bytes(whole[:at] + byte * 4096 + whole[at + 4096 :])
        assert Archive(glancer, folder).search("a cat") == expected


def test_the_work_grows_as_the_number_of_clips(run, looks, monkeypatch):
    glancer, connect, steps = Glancer.from_pretrained(), sqlite3.connect, []
    clip = write_scenes(Path("one.mkv"), ("dog", 1)).read_bytes()

    def counting(*args, **options):
        connection = connect(*args, **options)
        connection.set_progress_handler(lambda: steps.append(1), 1)
        return connection

    def work(count):
        (folder := Path(str(count))).mkdir()
        for number in range(count):  # Matroska's filler makes each another file.
            (folder / f"{number}.mkv").write_bytes(clip + b"\xec\x82" + bytes([count, number]))
        steps.clear()
        assert len(Archive(glancer, folder).clips) == count
        return len(steps)

    monkeypatch.setattr(sqlite3, "connect", counting)
    work(2)
    assert work(100) <= 10 * work(10)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_the_glancer_alone_is_the_models(chat, chat_checkpoint, clip, dtype, tmp_path):
    model = HierarQChatModel.from_pretrained(chat_checkpoint, dtype=dtype)
    alone = Glancer.from_pretrained(chat_checkpoint, dtype)
    texts = ["A dog", "ein Hund, 犬"]
    assert torch.equal(alone.get_text_glances(texts), model.get_text_glances(texts))
    caches = (
        FeatureCache(model, chat[1], folder=tmp_path),
        FeatureCache(alone, alone, folder=tmp_path),
    )
    assert caches[0].shelf.encoder == caches[1].shelf.encoder
    stored = [
        [x["frame_features"] for x in FeatureCache(*parts, 0).chunks(Clip(clip))]
        for parts in ((model, chat[1]), (alone, alone))
    ]
    assert torch.equal(torch.cat(stored[0], 1), torch.cat(stored[1], 1))


def test_a_launcher_shares_the_files_out(run, tmp_path):
    for number in range(5):
        write_clip(tmp_path / f"{number}.mp4", range(10 * number, 10 * number + 20))
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--nproc_per_node",
        "2",
    ]
    environment = os.environ | {"HF_HOME": str(tmp_path / "home"), "ACCELERATE_USE_CPU": "true"}
    environment["PYTHONPATH"] = str(Path(hierarq_hf.__file__).parents[1])
    command = [*launch, "-m", "hierarq_hf", "index", "."]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert result.stdout == "Indexed 5 of 5 videos in .: 5 newly read.\n", result.stderr[-2000:]
    assert lines(run("cache", "--json")[1])[0]["index"]["entries"] == 5
    assert "0 newly" in run("index", ".")[1]


@pytest.mark.parametrize("step", ["of_video", "glance_at"])
def test_a_file_that_vanishes_is_named_and_the_others_are_read(run, folder, monkeypatch, step):
    module = feature_cache if step == "of_video" else glances
    real = getattr(module, step)

    def after_deleting(*arguments):
        for name in "a.mp4", "b.mp4":
            (folder / name).unlink(missing_ok=True)
        return real(*arguments)

    monkeypatch.setattr(module, step, after_deleting)
    _, out, error = run("index", folder)
    assert out.startswith("Indexed ") and "b.mp4 does not exist" in error
    assert "c.mkv" in run("search", folder, "a boat")[1]
