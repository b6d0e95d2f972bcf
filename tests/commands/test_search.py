"""`search` and `find` over a folder, and what they save."""

import csv
import shutil
from pathlib import Path

import av
import pytest
from PIL import Image

from hierarq_hf import HierarQChatModel, read_frames
from hierarq_hf.archive import confirming

from ..archives import lines, write_scenes
from ..scripted import footage, thing_in


def spans(results):
    return [(x["video"], x["start"], x["end"]) for x in results]


def test_search_ranks_moments_and_loads_no_vlm(run, folder, monkeypatch):
    monkeypatch.setattr(HierarQChatModel, "__init__", lambda *_: pytest.fail("It loaded the VLM."))
    dog, cat = lines(run("search", folder, "a dog", "--top", 2, "--json", "A cat")[1])
    assert list(dog) == ["query", "results"] and cat["query"] == "A cat"
    assert list(dog["results"][0]) == ["video", "start", "end", "score"]
    assert spans(dog["results"]) == [("videos/a.mp4", 4, 9), ("videos/a.mp4", 21, 23)]
    assert spans(cat["results"]) == [("videos/day 2/c.mkv", 7, 20), ("videos/a.mp4", 23, 26)]
    assert run("search", folder, "a dog", "a boat", "--top", 1)[1].startswith(
        "a dog\n  videos/a.mp4: 0:04-0:09 (0.668)\na boat\n  videos/day 2/c.mkv: 0:03-0:07 (0.6"
    )


def test_search_by_a_picture_or_a_video(run, folder):
    Image.fromarray(footage(("tree", 1))[0].image).save("tree.png")
    write_scenes(Path("boat.mp4"), ("boat", 3))
    tree, boat = lines(
        run("search", folder, "--like", "tree.png", "--like", "boat.mp4", "--json")[1]
    )
    assert tree["query"] == "tree.png"
    assert tree["results"][0] == {"video": "videos/b.mp4", "start": 6, "end": 12, "score": 1}
    assert spans(boat["results"])[0] == ("videos/day 2/c.mkv", 3, 7)


def test_find_lists_only_what_is_confirmed_and_says_once_that_nothing_is(run, folder):
    listed = [line.rsplit(" ", 1)[0] for line in run("find", folder, "a cat")[1].splitlines()]
    assert sorted(listed) == ["videos/a.mp4: 0:23-0:26", "videos/day 2/c.mkv: 0:07-0:20"]
    assert run("find", folder, "a man")[:2] == (0, "No moment matches.\n")
    assert len(run("find", folder, "a dog", "--top", 1)[1].splitlines()) == 1
    assert run("find", folder / "a.mp4", "a dog", "--start", 6, "--end", 20)[1].startswith(
        "0:06-0:09 ("
    )
    rows = lines(run("find", folder, "Is there a boat?", "--json")[1])
    assert list(rows[0]) == ["video", "description", "moments"]
    assert [(Path(x["video"]).name, len(x["moments"])) for x in rows] == [
        ("c.mkv", 1),
        ("a.mp4", 0),
        ("b.mp4", 0),
    ]


def test_find_looks_at_few_videos_however_many_there_are(run, looks):
    for number in range(12):
        write_scenes(Path(f"many/{number}.mp4"), ("road", 1 + number))
    write_scenes(Path("many/z.mp4"), ("road", 2), ("dog", 1))
    assert run("find", "many", "a dog")[1].startswith("many/z.mp4: 0:02-0:03")
    assert len(looks) == 2 + confirming.MOST_EMPTY_PARTS


def test_find_lists_every_visit_of_a_long_recording(run, looks, monkeypatch):
    monkeypatch.setattr(confirming, "PART", 63)
    write_scenes(Path("door.mp4"), *[("road", 2), ("dog", 1)] * 70)
    (row,) = lines(run("find", "door.mp4", "a dog", "--json")[1])
    assert sorted(x["start"] for x in row["moments"]) == list(range(2, 210, 3))


@pytest.mark.parametrize("command", ["search", "find"])
def test_clips_show_the_moments_and_replace_nothing(run, folder, command):
    for _ in range(2):
        assert run(command, folder, "a dog", "--top", 2, "--clips", "out")[0] == 0
    names = ["01-a-0-04.mp4", "01-a-0-04_2.mp4", "02-a-0-21.mp4", "02-a-0-21_2.mp4"]
    assert sorted(x.name for x in Path("out").iterdir()) == names
    assert [thing_in(x.image) for x in read_frames("out/01-a-0-04.mp4")] == ["dog"] * 5
    with av.open("out/02-a-0-21.mp4") as file:
        assert file.duration / av.time_base == pytest.approx(2, abs=0.1)


@pytest.mark.parametrize("command", ["search", "find"])
def test_the_csv_stays_text_in_a_spreadsheet(run, looks, command):
    write_scenes(Path("=1+1/é, x.mp4"), ("road", 2), ("dog", 2))
    assert run(command, "=1+1", "@a dog", "--top", 1, "--output", "new/a.csv")[0] == 0
    with open("new/a.csv", encoding="utf-8-sig", newline="") as file:
        header, row = csv.reader(file)
    assert header == ["query", "video", "start", "end", "score"]
    assert row[:4] == ["'@a dog", "'=1+1/é, x.mp4", "2.0", "4.0"]


def test_the_papers_family_lists_best_first_and_saves(run, clip, checkpoints):
    (folder := Path("videos")).mkdir()
    shutil.copy(clip, folder)
    write_scenes(folder / "z.mp4", ("dog", 2))
    options = "--model", checkpoints["base"], "--threshold", 1e-6, "--json", "--clips", "out"
    scores = [x["moments"][0]["score"] for x in lines(run("find", folder, "a dog", *options)[1])]
    assert scores[0] > scores[1] and len(list(Path("out").iterdir())) == 2


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["search", "videos"], "Say what to search for"),
        (["search", "videos", " "], "is empty"),
        (["search", "videos", "caf\udce9"], "not UTF-8"),
        (["search", "videos", "a dog", "--top", 0], "at least 1"),
        (["search", "videos", "--like", "gone.png"], "does not exist"),
        (["search", "gone", "a dog"], "does not exist"),
        (["search", "videos", "a dog", "--clips", "videos/clips"], "would join"),
        (["search", "videos", "a dog", "--clips", "hierarq-chat/clips"], "would add to"),
        (["find", "videos", "a dog", "--clips", "videos"], "would join"),
        (["find", "videos/a.mp4", "a dog", "--clips", "videos/b.mp4"], "is a file"),
        (["find", "videos", "a dog", "--output", "videos/a.mp4"], "End its name in .csv"),
        (["find", "videos", "a dog", "--output", "videos/a.mp4/a.csv"], "is a file"),
        (["index", "videos", "--cache-gb", 0], "switched off"),
        (["index", "videos", "--set", "fusion=concat"], "no setting called"),
        (["watch", "videos/a.mp4", "--for", ""], "is empty"),
    ],
)
def test_a_mistake_is_named_before_any_work(run, folder, glanced, words, cause):
    status, out, err = run(*words)
    assert (status, out, glanced) == (1, "", []) and cause in err


def test_find_tells_what_it_did_not_check_from_what_is_not_there(run, looks):
    for number in range(7):
        write_scenes(Path(f"many/{number}.mp4"), ("road", 2 + number))
    _, out, error = run("find", "many", "a dog")
    assert out == "No moment matches in what was checked.\n" and "3 of 7 videos were not" in error
    rows = lines(run("find", "many", "a dog", "--json")[1])
    assert [row.get("checked") for row in rows].count(False) == 7 - confirming.MOST_EMPTY_PARTS
