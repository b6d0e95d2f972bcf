"""`LiveSource`, on streams that are served on loopback."""

import time

import pytest

from hierarq_hf import VideoError
from hierarq_hf.asking import live_sources
from hierarq_hf.asking.live_sources import WAITING, LiveSource

from ..clips import tick_of, write_clip
from ..servers import served


@pytest.fixture(scope="module")
def broadcast(tmp_path_factory):
    return write_clip(tmp_path_factory.mktemp("live") / "live.ts", range(100)).read_bytes()


def test_a_stream_is_read_again_after_a_stall(broadcast, monkeypatch, caplog):
    monkeypatch.setattr(live_sources, "STALL", 0.5)
    with served((broadcast[: len(broadcast) // 2], True), (broadcast, False)) as url:
        frames = [frame for batch in LiveSource(url, patience=10) for frame in batch]
    ticks, times = [tick_of(x.image) for x in frames], [x.time for x in frames]
    assert ticks[:3] == [0, 10, 20] and ticks[-10:] == list(range(0, 100, 10))
    assert times == sorted(set(times))
    assert "stalled" in caplog.text and "hunter2" not in caplog.text


def test_patience_runs_out(broadcast, monkeypatch):
    monkeypatch.setattr(live_sources, "STALL", 0.3)
    with served((broadcast, True)) as url, pytest.raises(VideoError, match="can't be read"):
        list(LiveSource(url, patience=0.6))


def test_a_slow_reader_gets_the_latest_frames(tmp_path):
    data = write_clip(tmp_path / "short.ts", range(20)).read_bytes()
    with served((data, False)) as url:
        source, ticks = LiveSource(url, fps=10, patience=0), []
        for batch in source:
            assert len(batch) <= WAITING
            ticks += [tick_of(frame.image) for frame in batch]
            time.sleep(1)
    assert source.dropped > 0 and source.dropped + len(ticks) == 20 and ticks[-1] == 19
