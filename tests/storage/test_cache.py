import json
import os
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import av
import pytest
import torch

from hierarq_hf import HierarQModel
from hierarq_hf.storage import cache_database
from hierarq_hf.storage import feature_cache as caching
from hierarq_hf.storage.cache_database import Database
from hierarq_hf.storage.cache_location_and_size import cache_folder
from hierarq_hf.storage.feature_cache import FeatureCache
from hierarq_hf.video.reading import Clip
from hierarq_hf.video.sampling import Sampling

from ..clips import write_clip
from ..tiny import load


@pytest.fixture
def parts(root):
    return load(root, "blip", dtype=torch.float32, chunk_frames=4)


@pytest.fixture
def encoded(monkeypatch):
    """Gets an entry for each chunk that goes through the ViT."""
    calls, real = [], HierarQModel.get_frame_features
    monkeypatch.setattr(HierarQModel, "get_frame_features", lambda *x: calls.append(1) or real(*x))
    return calls


def features(cache, video, fps=3):
    chunks = cache.chunks(Clip(video, Sampling(fps)))
    return torch.cat([chunk["frame_features"] for chunk in chunks], 1)


def test_ask_find_and_eval_share_what_one_of_them_stored(hierarq, tmp_path, encoded):
    clip = write_clip(tmp_path / "a.mp4", range(7, 47))
    (table := tmp_path / "qa.csv").write_text("video,question,answer\na.mp4,who?,a dog")
    assert (expected := hierarq("ask", clip, "who is red?", "--json", "--cache-gb", 0)[1])
    assert [hierarq("ask", clip, "who is red?", "--json")[1] for _ in range(2)] == [expected] * 2
    assert hierarq("find", clip, "a dog", "--start", 0)[0] == hierarq("eval", table)[0] == 0
    assert len(encoded) == 2
    assert hierarq("find", clip, "a dog", "--cache-gb", 0)[0] == 0 and len(encoded) == 3
    assert cache_folder().stat().st_mode & 0o077 == 0


def test_the_command_shows_and_clears_all_but_saved_streams(hierarq, clip):
    shutil.rmtree(cache_folder("streams"), ignore_errors=True)  # Other tests have saved some.
    hierarq("ask", clip, "who?")
    (stream := cache_folder("streams") / "mine").parent.mkdir(exist_ok=True)
    stream.touch()
    assert json.loads(hierarq("cache", "--json")[1])["features"]["bytes"] > 6 * 5 * 16 * 4
    assert "features: " in hierarq("cache")[1]
    assert hierarq("cache", "--clear")[1].startswith("0.0 MB") and stream.exists()
    assert json.loads(hierarq("cache", "--json")[1])["features"] == {"entries": 0, "bytes": 0}


def test_a_moved_video_is_not_read_again_and_a_changed_one_is(
    parts, clip, tmp_path, encoded, monkeypatch
):
    monkeypatch.setattr(caching, "SETTLED", 0)
    video, cache = shutil.copy(clip, tmp_path), FeatureCache(*parts, folder=tmp_path / "cache")
    first = features(cache, video)
    video = shutil.move(video, tmp_path / "moved.mp4")
    assert torch.equal(features(cache, video), first) and len(encoded) == 5
    with monkeypatch.context() as patch:
        patch.setattr(caching, "of_video", lambda _: pytest.fail("It was hashed again."))
        assert features(cache, video, 1).shape[1] == 6
    times = os.stat(video).st_atime_ns, os.stat(video).st_mtime_ns
    os.utime(write_clip(video, range(100, 160)), ns=times)
    assert not torch.equal(second := features(cache, video), first)
    parts[0].vision_model.post_layernorm.bias.data += 1
    assert not torch.equal(features(FeatureCache(*parts, folder=tmp_path / "cache"), video), second)


@pytest.mark.parametrize("byte", [b"\0", b"\xff"])
def test_damage_anywhere_in_the_file_changes_no_result(parts, clip, tmp_path, encoded, byte):
    cache = FeatureCache(*parts, folder=tmp_path)
    first, path = features(cache, clip, 10), cache.shelf.database.path
    whole = path.read_bytes()
    for at in range(0, len(whole), 3000):
        path.write_bytes(whole[:at] + byte * 4096 + whole[at + 4096 :])
        assert torch.equal(features(cache, clip, 10), first)
        features(cache, clip, 10)
        encoded.clear()
        assert torch.equal(features(cache, clip, 10), first) and not encoded, "It did not heal."


def test_the_least_used_go_and_the_cap_holds(tmp_path):
    store = Database(tmp_path, 250)
    assert store.put("features", "a", 0, bytes(100)) and store.put("features", "b", 0, bytes(100))
    store.touch("a")
    assert store.put("features", "c", 0, bytes(100))
    assert [store.get(key, 0) is not None for key in "abc"] == [True, False, True]
    assert not store.put("features", "c", 1, bytes(200))  # It can't fit, so nothing goes for it.
    assert store.totals()["features"] == (2, 200)


def test_features_never_push_out_glances(tmp_path):
    store = Database(tmp_path, 250)
    assert store.put("glances", "a", 0, bytes(100)) and store.put("features", "b", 0, bytes(100))
    assert not store.put("features", "c", 0, bytes(200))
    assert store.put("glances", "d", 0, bytes(100))
    assert (store.totals()["features"], store.totals()["glances"]) == ((0, 0), (2, 200))


def test_a_store_does_the_same_work_however_full_the_cache_is(tmp_path, monkeypatch):
    steps, connect = [], sqlite3.connect

    def counting(*args, **options):
        connection = connect(*args, **options)
        connection.set_progress_handler(lambda: steps.append(1), 1)
        return connection

    def work(entries):
        store = Database(tmp_path / str(entries), 10 * entries)
        for key in range(entries):
            store.put("glances", str(key), 0, bytes(10))
        with monkeypatch.context() as patch:
            patch.setattr(sqlite3, "connect", counting)
            steps.clear()
            assert store.put("glances", "new", 0, bytes(10))
        return len(steps)

    assert work(500) == work(5)


def test_the_disk_is_left_room_and_a_cache_that_fails_is_passed_by(
    parts, clip, tmp_path, monkeypatch
):
    (tmp_path / "file").touch()
    assert features(FeatureCache(*parts, folder=tmp_path / "file" / "cache"), clip).shape[1] == 18
    nearly_full = SimpleNamespace(free=cache_database.SPARE_BYTES)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: nearly_full)
    assert features(cache := FeatureCache(*parts, folder=tmp_path), clip).shape[1] == 18
    assert cache.shelf.database.totals()["features"] == (0, 0)


def test_readers_at_once_store_one_entry(parts, clip, tmp_path):
    cache = FeatureCache(*parts, folder=tmp_path)
    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(lambda _: features(cache, clip), range(4)))
    assert all(torch.equal(x, results[0]) for x in results)
    alone = FeatureCache(*parts, folder=tmp_path / "alone")
    features(alone, clip)
    assert cache.shelf.database.totals() == alone.shelf.database.totals()


def test_a_disk_that_is_nearly_full_costs_no_entry(tmp_path, monkeypatch):
    cache = Database(tmp_path)
    assert all(cache.put("index", f"video {number}", 0, bytes(100)) for number in range(9))
    nearly_full = SimpleNamespace(free=cache_database.SPARE_BYTES - 500)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: nearly_full)
    assert not cache.put("speech", "new", 0, b"no sound")
    assert cache.totals()["index"] == (9, 900) and "2 GB of its disk" in cache.faults[0]


def test_an_index_that_the_cap_drops_is_told_of_once(tmp_path, caplog):
    cache = Database(tmp_path, most_bytes=300)
    assert all(cache.put("index", f"video {number}", 0, bytes(100)) for number in range(9))
    assert caplog.text.count("are dropped") == 1


def test_the_sql_is_what_debian_11s_sqlite_knows():
    """These two came with SQLite 3.35."""
    code = Path(cache_database.__file__).read_text()
    assert "RETURNING" not in code and "ON CONFLICT DO" not in code


def test_a_fault_of_sqlite_is_named_once_and_not_as_a_full_cache(run, folder, monkeypatch, caplog):
    monkeypatch.setattr(cache_database, "SCHEMA", "CREATE NOTHING;")
    status, _, error = run("index", folder)
    assert status == 1 and "syntax error" in error and "outgrown" not in error
    caplog.clear()
    status, _, error = run("search", folder, "a dog")
    assert status == 0 and "outgrown" not in error and caplog.text.count("syntax error") == 1


def test_damage_is_told_of_again_when_a_video_comes_from_the_cache(
    parts, tmp_path, encoded, caplog
):
    path = write_clip(tmp_path / "a.mp4")
    content = bytearray(path.read_bytes())
    with av.open(str(path)) as container:
        packet = list(container.demux())[15]
        content[packet.pos : packet.pos + packet.size] = bytes([255]) * packet.size
    path.write_bytes(content)
    cache = FeatureCache(*parts, folder=tmp_path)
    features(cache, path, 10)
    chunks = len(encoded)
    features(cache, path.rename(tmp_path / "b.mp4"), 10)
    assert len(encoded) == chunks
    assert caplog.text.count("a.mp4 is damaged") == caplog.text.count("b.mp4 is damaged") == 1
