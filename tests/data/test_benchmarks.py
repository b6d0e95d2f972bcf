"""The benchmarks' readers and recipes, on invented entries in each published layout."""

import json

import numpy as np
import pytest
from PIL import Image

import hierarq_cli as cli
from hierarq_hf.data.clips import read_clip
from hierarq_hf.data.recipes import ABLATIONS, NAMES, load_recipe
from hierarq_hf.data.rows import read_rows
from hierarq_hf.tables.rows import Row

from ..clips import picture, tick_of, write_clip
from ..tiny import load

QA = "Question: who sings? Short answer:"
DESCRIBE = "what does the video describe?"
ASKED = {"question": "Who sings?", "answer": "Girl."}
BREAKFAST = "what type of breakfast is shown in the video?"
COIN = "what is the activity in the video?"
# Recipe, files (the first is the one named), and the video, question, answer, start and end.
LAYOUTS = [
    (
        "breakfast",
        {"a.csv": "file_name,duration,action,class_id\nP9-cam1-P9_egg,5,friedegg,4"},
        ("P9/cam1/P9_egg.avi", BREAKFAST, "fried egg"),
    ),
    (
        "breakfast",
        {"a.json": {"P9-cam1-P9_egg": {"class_name": "fried egg"}}},
        ("P9/cam1/P9_egg.avi", BREAKFAST, "fried egg"),
    ),
    (
        "coin",
        {
            "a.json": {
                "database": {
                    "x": {"class": "A", "subset": "training"},
                    "abc": {"class": "ReplaceSIMCard", "subset": "testing"},
                }
            }
        },
        ("abc.mp4", COIN, "replace sim card"),
    ),
    (
        "coin",
        {"a.json": {"frames": {"subset": "val", "target": "make tea"}}},
        ("frames", COIN, "make tea"),
    ),
    (
        "lvu",
        {"way_speaking/a.csv": "class_id class_name youtube_id imdb_id\n0 explains abc tt1"},
        ("abc.mp4", "what is the way_speaking of the movie?", "explain", 0, 99),
    ),
    ("msrvtt-qa", {"a.json": [{"video_id": 7, **ASKED}]}, ("video7.mp4", QA, "girl")),
    (
        "msvd-qa",
        {"a.json": [{"video_id": 3, **ASKED}], "youtube_mapping.txt": "abc vid3\n"},
        ("abc.mp4", QA, "girl"),
    ),
    ("msvd-qa", {"a.json": {"01": {"video": "abc", **ASKED}}}, ("abc.mp4", QA, "girl")),
    (
        "activitynet-qa",
        {
            "a_q.json": [{"video_name": "q", "question": "who sings?", "question_id": 1}],
            "a_a.json": [{"answer": "girl", "type": 3, "question_id": 1}],
        },
        ("v_q.mkv", QA, "girl"),
    ),
    (
        "moviechat",
        {
            "a.json": {
                "info": {"video_path": "abc.mp4", "fps": 25},
                "global": [],
                "breakpoint": [{"time": 49, **ASKED}],
            }
        },
        ("abc.mp4", QA, "girl", None, 2),
    ),
    (
        "msrvtt-captions",
        {
            "a.json": {
                "videos": [
                    {"video_id": "video7", "split": "validate"},
                    {"video_id": "x", "split": "train"},
                ],
                "sentences": [{"video_id": x, "caption": "A dog."} for x in ("x", "video7")],
            }
        },
        ("video7.mp4", DESCRIBE, "a dog"),
    ),
    ("msvd-captions", {"a.txt": "# Notes\nabc A dog runs."}, ("abc.mp4", DESCRIBE, "a dog runs")),
    (
        "msvd-captions",
        {"a.json": {"0": {"video": "abc", "caption": "a dog runs"}}},
        ("abc.mp4", DESCRIBE, "a dog runs"),
    ),
    (
        "youcook2",
        {
            "a.json": {
                "database": {"abc": {"annotations": [{"segment": [1, 3], "sentence": "add salt"}]}}
            }
        },
        ("abc.mp4", DESCRIBE, "add salt", 1, 3),
    ),
    (
        "youcook2",
        {
            "a.json": {
                "abc_1_3": {
                    "video": "abc",
                    "segment": "abc_1_3",
                    "start_time": 1,
                    "end_time": 3,
                    "caption": "add salt",
                }
            }
        },
        ("abc.mp4", DESCRIBE, "add salt", 1, 3),
    ),
]


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")
    for name in "P9/cam1", "frames":
        (folder / name).mkdir(parents=True)
    for name in "P9/cam1/P9_egg.avi", "abc.mp4", "video7.mp4", "v_q.mkv":
        write_clip(folder / name)
    for tick in range(40):
        Image.fromarray(picture(tick)).save(
            folder / "frames" / f"frame{tick + 1:06}.jpg", quality=95
        )
    return folder


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return folder / next(iter(files))


@pytest.mark.parametrize(("name", "files", "expected"), LAYOUTS, ids=[x[0] for x in LAYOUTS])
def test_each_layout_is_read(tmp_path, videos, name, files, expected):
    (row,) = read_rows(write(tmp_path, files), videos, load_recipe(name), training=False)
    found = row.video.relative_to(videos).as_posix(), row.question, *row.answers, row.start, row.end
    assert found == (*expected, None, None)[:5]
    assert {x[0] for x in LAYOUTS} == set(NAMES) and len(NAMES) == 10


def test_lvu_has_a_window_at_zero_and_then_one_every_20_seconds(tmp_path, videos):
    entries = {
        "a": {"duration": 145, "scene": "hotel"},
        "b": {"duration": 42, "scene": "school"},
        "c": {"duration": 99, "year": "5"},
    }
    path = write(tmp_path, {"lvu_test.json": entries})
    rows = read_rows(path, videos, load_recipe("lvu", changes=[("task", "scene")]), training=False)
    assert [(x.start, x.end) for x in rows] == [(0, 99), (20, 119), (40, 139), (0, 42)]
    with pytest.raises(ValueError, match="--set task="):
        read_rows(path, videos, load_recipe("lvu"), training=False)


def test_an_lvu_windows_frames_are_a_second_apart(tmp_path):
    write_clip(tmp_path / "a.mp4", range(0, 1300, 10))
    path = write(tmp_path, {"lvu_test.json": {"a": {"duration": 125, "scene": "hotel"}}})
    recipe = load_recipe("lvu", changes=[("task", "scene")])
    _, second = read_rows(path, tmp_path, recipe, training=False)
    times = [frame.time for frame in read_clip(second, recipe, None)]
    assert times == pytest.approx(list(range(20, 120)), abs=0.01)


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("breakfast", {"a.csv": "file_name,action\nP28-cam01-P28_cereals,cereals\nabc,tea"}),
        (
            "breakfast",
            {"a.json": {x: {"class_name": "tea"} for x in ("P27-stereo-P27_milk_ch0", "abc")}},
        ),
        ("coin", {"a.json": {"database": {x: {"class": "A"} for x in ("cjwtcDKTQM8", "abc")}}}),
    ],
)
def test_videos_that_ma_lmm_passes_over_are_left_out_aloud(tmp_path, videos, name, files, caplog):
    (row,) = read_rows(write(tmp_path, files), videos, load_recipe(name), training=True)
    assert row.video.name == "abc.mp4" and "left out 1 entries" in caplog.text


@pytest.mark.parametrize("name", ["abc.mp4", "frames"])
def test_frames_are_even_with_both_ends_for_scoring_and_one_from_each_part_for_training(
    videos, name
):
    row = Row("", videos / name, "label", "", ("",))
    recipe = load_recipe("coin", changes=[("num_frames", 4), ("augment", False)])
    assert [tick_of(x.image) for x in read_clip(row, recipe, 1)] == [0, 13, 26, 39]
    draws = [
        [tick_of(x.image) for x in read_clip(row, recipe, 1, np.random.default_rng(n))]
        for n in range(5)
    ]
    assert (np.array(draws) // 10 == range(4)).all() and len({*map(tuple, draws)}) == 5


def test_augmentation_crops_and_flips_all_frames_alike(videos):
    row, recipe = Row("", videos / "abc.mp4", "label", "", ("",)), load_recipe("msvd-qa")
    red_is_left = set()
    for seed in range(10):
        images = np.stack([x.image for x in read_clip(row, recipe, 1, np.random.default_rng(seed))])
        assert len(images) == 20 and 0.5 <= images[0].size / picture(0).size <= 1
        (side,) = set(images[:, 0, 0, 0] > images[:, 0, -1, 0])
        red_is_left.add(side)
    assert red_is_left == {True, False}


@pytest.mark.parametrize("name", ABLATIONS)
def test_each_ablation_makes_a_model_of_its_own(root, name):
    recipe = load_recipe("breakfast", name)
    assert recipe.config.items() <= load(root, "blip", **recipe.config)[0].config.to_dict().items()
    assert [x for x in ABLATIONS if load_recipe("breakfast", x) == recipe] == [name]


def test_settings(tmp_path):
    (tmp_path / "mine.toml").write_text('extends = "breakfast"\nepochs = 3\nfusion = "concat"')
    recipe = load_recipe(
        str(tmp_path / "mine.toml"), changes=[("generation.num_beams", 2), ("fps", 2)]
    )
    assert (recipe.epochs, recipe.batch_size, recipe.num_frames, recipe.config) == (
        3,
        64,
        None,
        {"fusion": "concat"},
    )
    assert (recipe.generation["num_beams"], load_recipe("breakfast").generation["num_beams"]) == (
        2,
        5,
    )
    assert (
        "length_penalty"
        not in load_recipe("msvd-qa", changes=[("generation.num_beams", 1)]).generation
    )
    for change, message in (
        (("generation.beams", 1), "no argument called beams"),
        (("epoch", 1), "Did you mean epochs"),
        (("epochs", 0), "above 0"),
        (("epochs", "x"), "epochs"),
    ):
        with pytest.raises(Exception, match=message):
            load_recipe(changes=[change])


def test_eval_with_a_recipe_writes_what_the_judge_reads_and_counts_what_it_left_out(
    tmp_path, videos, checkpoints, capsys
):
    path = write(
        tmp_path, {"a.json": {"1": {"video": "abc", **ASKED}, "2": {"video": "gone", **ASKED}}}
    )
    arguments = ["eval", path, "--videos", videos, "--model", checkpoints["blip"], "--json"]
    arguments += [
        "--recipe",
        "moviechat",
        "--set",
        "num_frames=3",
        "--predictions",
        tmp_path / "out.jsonl",
    ]
    assert cli.main(list(map(str, arguments))) == 1
    assert "entry 2" in capsys.readouterr().err
    assert cli.main([*map(str, arguments), "--set", "skip_missing=true"]) == 0
    assert json.loads(capsys.readouterr().out).items() >= {"count": 1, "left_out": 1}.items()
    said = json.loads((tmp_path / "out.jsonl").read_text())["prediction"]
    assert json.loads((tmp_path / "out.global.json").read_text()) == {
        "abc.mp4": [{**ASKED, "pred": said}]
    }


def test_length_comes_from_the_media_not_the_annotation(tmp_path, videos):
    recipe = load_recipe("coin", changes=[("num_frames", 4)])
    entry = {"frames": {"subset": "val", "target": "make tea", "frame_length": 42}}
    (row,) = read_rows(write(tmp_path, {"a.json": entry}), videos, recipe, training=False)
    assert [tick_of(frame.image) for frame in read_clip(row, recipe, None)] == [0, 13, 26, 39]
