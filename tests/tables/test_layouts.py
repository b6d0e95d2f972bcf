"""Columns, lists and options as other programs and datasets write them."""

import csv
import json
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hierarq_hf.data.rows import fill_in
from hierarq_hf.tables.cells import read_list
from hierarq_hf.tables.reading import read_table
from hierarq_hf.tables.rows import TableError
from hierarq_hf.training_settings import Recipe

from ..tiny import bert_tokenizer

NAN = float("nan")


@pytest.fixture
def read_csv(tmp_path):
    def read(*records):
        with (tmp_path / "t.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([records[0], *(x.values() for x in records)])
        return read_table(tmp_path / "t.csv")

    return read


@pytest.fixture
def read_json(tmp_path):
    def read(*records):
        (tmp_path / "t.json").write_text(json.dumps(records))
        return read_table(tmp_path / "t.json")

    return read


@pytest.fixture(params=["read_csv", "read_json"])
def read(request):
    return request.getfixturevalue(request.param)


def asked(answer="man", **more):
    return {"video": "a.mp4", "question": "Who?", "answer": answer, **more}


item = st.text(st.sampled_from("aé😀 ,|'\"\\\n[]/"), min_size=1, max_size=30).map(str.strip)


@given(st.lists(item, min_size=1, max_size=6))
def test_a_list_comes_back_from_python_json_and_numpy(items):
    for text in str(items), str(tuple(items)), json.dumps(items), str(np.array(items, object)):
        assert read_list(text, "captions") == items


@pytest.mark.parametrize(
    "cell",
    ["[a man, a dog]", "['a' ... 'z']", "['it''s']", "[“a” “b”]", "array(['a', 'b'])", "a\nb"],
)
def test_an_unclear_list_is_refused(read, cell):
    with pytest.raises(TableError, match="captions is no clear list"):
        read({"video": "a", "captions": cell})


def test_captions_with_brackets_or_in_several_columns(read):
    text = "[music] A man sings, loudly [applause]"
    assert read({"video": "a", "Caption": text})[0].answers == (text,)
    (row,) = read({"video": "a", "caption_1": "a|b", "caption_2": "", "caption_3": "c"})
    assert row.answers == ("a|b", "c")


@pytest.mark.parametrize(
    "record",
    [
        asked("C", options="['A. dog' 'B. cat' 'C. man']"),
        asked("D", options="dog||cat|man"),
        asked("D", options=["dog", None, "cat", "man", ""]),
        asked("D", options="A. dog||C. cat|D. man"),
        asked("D", options="dog|cat|Dog|man"),
        asked("(C)", choices="dog|cat|man"),
        asked("C. man", Candidates="dog|cat|man"),
        asked("3", options="1. dog|2. cat|3. man"),
        asked("c", options="a) dog|b) cat|c) man"),
        asked(2, a0="dog", a1="cat", a2="man"),
        asked(2.0, a0="dog", a1="cat", a2="man"),
        asked("C", a2="man", a0="dog", a1="cat", a3=""),
        asked(3, option1="dog", option2="cat", option3="man"),
        asked("man", **{"option 0": "dog", "option 1": "cat", "option 2": "man"}),
        asked("C", A="dog", B="cat", C="man", x="1", y="2"),
        asked("c", optionA="dog", option_b="cat", **{"Option C": "man"}),
    ],
    ids=str,
)
def test_options_in_any_layout(read, record):
    (row,) = read(record)
    assert (row.answers, row.options) == (("man",), ("dog", "cat", "man"))


def test_options_that_carry_their_own_marks(read_json):
    assert read_json(asked("B", options={"B": "man", "A": "dog"}))[0].answers == ("man",)
    assert read_json(asked("C", options="A. dog|C. man|D. cat"))[0].answers == ("C. man",)
    assert read_json(asked("1.5", options="[1.5 2.5]"))[0].options == ("1.5", "2.5")


def test_the_other_rows_tell_whether_an_answer_is_a_number_or_a_text(read):
    counts, animals = {"a0": "1", "a1": "2", "a2": "3"}, {"a0": "dog", "a1": "cat", "a2": "man"}
    assert read(asked("2", **counts), asked("0", **animals))[0].answers == ("3",)
    assert read(asked("2", **counts), asked("dog", **animals))[0].answers == ("2",)
    with pytest.raises(TableError, match="may be the option '2', or the letter or number of '3'"):
        read(asked("2", **counts))


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (asked("A", options="cat, dog, man"), "fewer than two"),
        (asked("A", options="A. cat B. dog"), "fewer than two"),
        (asked("A", options="man|Man|"), "fewer than two"),
        (asked("B", options="dog||man"), "not among the options"),
        (asked("A. man", options="dog|man"), "not among the options"),
        (asked("A", options="O|A|B"), "may be the option 'A'"),
        (asked(0, option1="dog", option2="man"), "not among the options"),
        (asked(option1="dog", option3="man"), "skip or repeat"),
        (asked(answer_1="dog", answer_2="man"), "'answer_1' seems to give the options"),
        (asked(optoins="dog|man"), "'optoins' seems"),
        (asked(choices="a|man", candidates="b|man"), "may both be options"),
        (asked("['man', 'boy']"), "answer must be one value"),
        (asked(start="1,200"), "start: '1,200' may be 1200 or 1.200"),
        (asked(start_frame=50), "'start_frame' seems to give the start"),
        (asked(**{"End (ms)": 4000}), r"'End \(ms\)' seems to give the end"),
        (asked(start=2, duration=2), "'duration' seems to give the end"),
        (asked(timestamps="[2, 4]"), "'timestamps' seems"),
        ({"video_id": "a", "path": "b", "label": "c"}, "may both be video"),
        ({"video": "a", "class": "b", "caption": "c"}, "may both be what is scored"),
    ],
    ids=str,
)
def test_what_would_take_a_guess_is_refused(read, record, cause):
    with pytest.raises(TableError, match=cause):
        read(record)


@pytest.mark.parametrize(
    "names",
    ["start_time,End (s)", "startSec,endSec", "t_start,t_end", "Begin,Stop", "from,to", "In,Out"],
)
def test_times_under_other_names(read, names):
    (row,) = read(asked() | dict(zip(names.split(","), (2, 4), strict=True)))
    assert (row.start, row.end) == (2, 4)


def test_other_columns_are_kept_and_not_read(read):
    others = {"video_id": "7", "question_id": "8", "duration": "9", "start_date": "2020", "to": "x"}
    others |= {"caption": "c", "stars": "5", "weekend": "no", "a": "1", "status": "ok"}
    (row,) = read(asked(**others))
    assert (row.video.name, row.start, row.end, row.options) == ("a.mp4", None, None, ())
    assert row.cells == asked(**others)


def test_json_that_is_no_number_or_no_text(read_json):
    (row,) = read_json(asked(start=NAN, options=NAN))
    assert (row.start, row.options, row.cells["start"]) == (None, (), None)
    with pytest.raises(TableError, match="1: there is no answer.\n.*2: .*finite.*\n.*3: .*half"):
        read_json(asked(NAN), asked(float("inf")), asked("\ud83d"))


def test_a_video_without_its_suffix(read, tmp_path):
    for name in "7.MP4", "7.jpg", "7.srt", "v1.2.webm", "8.mp4", "8.mkv", "9", "9.mp4":
        (tmp_path / name).touch()
    rows = read(*({"video_id": name, "label": "a"} for name in (7, "v1.2", 9, "gone")))
    assert [row.video.name for row in rows] == ["7.MP4", "v1.2.webm", "9", "gone"]
    with pytest.raises(TableError, match="video may be 8.mkv or 8.mp4"):
        read({"video": 8, "label": "a"})


def test_one_label_is_no_choice_unless_the_model_knows_others(read):
    rows = read({"video": "a", "label": "Dog"}, {"video": "b", "label": "dog"})
    processor = SimpleNamespace(task_labels=None, task_prompt=None, tokenizer=bert_tokenizer())
    with pytest.raises(TableError, match="every row has the label 'Dog'"):
        fill_in(rows, processor, Recipe())
    assert fill_in(rows, processor, Recipe(rank=False))[0].options == ()
    processor.task_labels = ["cat", "dog"]
    assert fill_in(rows, processor, Recipe())[0].options == ("cat", "dog")


def turns(*texts):
    return [{"from": ["human", "gpt"][n % 2], "value": text} for n, text in enumerate(texts)]


def test_each_question_of_a_conversation_is_a_row(read_json):
    system = [{"from": "system", "value": "Be brief."}]
    rows = read_json(
        {"id": 1, "video": "a.mp4", "conversations": turns("<video>\nWho?", "man", "Why?", "fun")},
        {"image": ["b.jpg"], "conversations": system + turns("What?\n<image>", "dog")},
    )
    assert [(row.video.name, row.question, *row.answers) for row in rows] == [
        ("a.mp4", "Who?", "man"),
        ("a.mp4", "Why?", "fun"),
        ("b.jpg", "What?", "dog"),
    ]
    assert rows[1].cells == {"id": 1, "video": "a.mp4", "question": "Why?", "answer": "fun"}


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ({"conversations": turns("Who?", "man", "Why?")}, "an answer after each question"),
        ({"conversations": turns("<video>", "man")}, "there is no question"),
        ({"conversations": [{"from": "tool", "value": "1"}]}, "a turn from 'tool'"),
        ({"conversations": "Who?"}, "must be a list"),
        ({"conversations": turns("Who?", "man"), "video": ["a", "b"]}, "video must be one value"),
    ],
)
def test_a_bad_conversation_is_refused(read_json, record, cause):
    with pytest.raises(TableError, match=f"item 1: .*{cause}"):
        read_json({"video": "a.mp4"} | record)
