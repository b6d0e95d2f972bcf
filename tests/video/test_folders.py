"""Searching a folder for videos."""

import os

import pytest

from hierarq_hf import VideoError
from hierarq_hf.video.folders import list_videos
from hierarq_hf.video.reading import check_video


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def test_a_search_finds_each_video_once_and_counts_the_rest(tmp_path, caplog):
    card = tmp_path / "card"
    touch(card, "10.MP4", "2.264", "day/3.mts", "folder.mp4/4.mjpg", "notes.txt", "2.THM")
    touch(card, "@eaDir/10.MP4/SYNOPHOTO_FILM_M.mp4", "$RECYCLE.BIN/old.mp4", "._10.MP4")
    touch(tmp_path, "other_disk/5.mkv", "neighbour.mp4")
    for name, target in {
        "more": "../other_disk",
        "again": "day",
        "day/back": "..",
        "up": "..",
        "gone.mp4": "nowhere",
        "self": "self",
    }.items():
        (card / name).symlink_to(target)
    os.mkfifo(card / "pipe.mp4")

    found = [video.relative_to(card).as_posix() for video in list_videos(card)]
    assert found == ["2.264", "10.MP4", "day/3.mts", "folder.mp4/4.mjpg", "more/5.mkv"]
    (line,) = caplog.messages
    for count in (
        "3 hidden",
        "3 linked in a loop",
        "3 neither",
        "2 not named as videos (.txt, .thm)",
    ):
        assert count in line


def test_a_folder_of_frames_is_one_video_and_nothing_is_skipped(tmp_path, caplog):
    touch(tmp_path, "1.png", "2.png")
    assert list_videos(tmp_path) == [tmp_path] and not caplog.messages


def test_a_pipe_is_refused_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "1.png")
    with pytest.raises(VideoError, match="is no file"):
        check_video(tmp_path / "1.png")
