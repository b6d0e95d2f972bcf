"""The index and the ranking, on made-up glances; and the clips that are cut."""

from itertools import pairwise

import av
import numpy as np
import pytest
import torch
from torch.nn.functional import normalize

from hierarq_hf.archive import mapped_rows, runs
from hierarq_hf.archive.ranking import APART_MS, Scored, best_first
from hierarq_hf.archive.run_table import RunTable
from hierarq_hf.archive.saving_clips import save_part
from hierarq_hf.video.reading import Clip

from ..clips import OPTIONS, ticks, write_clip


def drifting(frames, seed):
    steps = torch.randn(frames, 8, generator=torch.Generator().manual_seed(seed))
    return normalize(1 + 0.15 * steps.cumsum(0), dim=1)


def indexed(glances, size=16):
    times = 1000 * torch.arange(len(glances))
    chunks = [
        {"frame_features": x[None, :, None], "frame_times_ms": at[None]}
        for x, at in zip(glances.split(size), times.split(size), strict=True)
    ]
    return list(runs.runs_in(chunks, 1))


def test_runs_cover_the_video_and_hide_no_change(monkeypatch):
    monkeypatch.setattr(runs, "PIECE", 7)
    glances = drifting(200, 0)
    table = RunTable([(None, indexed(glances))], 8)
    starts, ends = (table.start_ms // 1000).tolist(), (table.end_ms // 1000).tolist()
    assert [0, *ends] == [*starts, 200] and 14 < len(starts) < 100
    for first, start, end in zip(table.glances.part(0, len(starts)), starts, ends, strict=True):
        assert (glances[start:end] - first).square().sum(1).max() <= runs.ALIKE + 1e-3
    assert torch.equal(RunTable([(None, indexed(glances, 3))], 8).start_ms, table.start_ms)


def test_scores_equal_a_direct_sum_and_no_video_lends_to_another(monkeypatch):
    monkeypatch.setattr(mapped_rows, "BLOCK_BYTES", 80)
    videos = [indexed(drifting(90, seed))[0] for seed in range(3)]
    table, query = RunTable([(None, [x]) for x in videos], 8), normalize(torch.arange(8.0), dim=0)
    expected = []
    for video in videos:
        at = video.start_ms[:, None]
        is_near = (video.end_ms > at - runs.AROUND_MS) & (video.start_ms <= at + runs.AROUND_MS)
        weights = is_near * runs.weights(video.start_ms, video.end_ms)
        expected.append(normalize(weights @ video.glances.float(), dim=1) @ query)
    assert torch.allclose(table.around(table.products(query)), torch.cat(expected), atol=2e-3)


def test_moments_come_best_first_and_keep_apart():
    own, starts = np.random.default_rng(0).random(120), 1000 * np.tile(np.arange(40), 3)
    hits = list(best_first(Scored(starts, starts + 1000, own, own), [0, 40, 80, 120], 0.3))
    assert [x.score for x in hits] == sorted((x.score for x in hits), reverse=True)
    assert hits[0].score == own.max() and len(hits) > 9
    for video, start, end, score in hits:
        assert own[40 * video + start // 1000 : 40 * video + end // 1000].min() >= score - 0.3
    for one, other in pairwise(sorted(hits)):
        assert one.video != other.video or other.start_ms - one.end_ms >= APART_MS


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", {}),
        ("a.ts", {"offset": 500}),
        ("odd.mkv", {"codec": "ffv1", "pix_fmt": "yuv444p", "size": (129, 65)}),
    ],
)
def test_a_clip_has_exactly_the_pictures_of_its_span(tmp_path, name, options):
    save_part(Clip(write_clip(tmp_path / name, **options)), 1.5, 3, tmp_path / "part.mp4")
    assert ticks(tmp_path / "part.mp4", None) == list(range(15, 30))
    with av.open(tmp_path / "part.mp4") as file:
        codec = file.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt) == ("h264", "yuv420p")


def test_a_clip_keeps_its_sound_in_step(tmp_path):
    def add_a_beep_in_the_third_second(container, _):
        stream, seconds = (
            container.add_stream("aac", 16_000, OPTIONS["aac"], layout="mono"),
            np.arange(64_000) / 16e3,
        )
        wave = np.sin(3000 * seconds) * (seconds // 1 == 2)
        sound = av.AudioFrame.from_ndarray(wave[None].astype(np.float32), "fltp", "mono")
        sound.sample_rate, sound.pts = 16_000, 0
        container.mux([*stream.encode(sound), *stream.encode()])

    video = write_clip(tmp_path / "a.mp4", prepare=add_a_beep_in_the_third_second)
    save_part(Clip(video), 1.5, 3.5, tmp_path / "part.mp4")
    with av.open(tmp_path / "part.mp4") as file:
        loud = [x.time for x in file.decode(audio=0) if np.abs(x.to_ndarray()).max() > 0.3]
    assert (loud[0], loud[-1]) == pytest.approx((0.5, 1.5), abs=0.06)
