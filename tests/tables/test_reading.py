import csv
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hierarq_hf.tables import reading
from hierarq_hf.tables.reading import read_table
from hierarq_hf.tables.rows import TableError
from hierarq_hf.text.times import parse_seconds

EXPECTED = [("clips/é.mp4", "Who, or what?", "007", 90.5), ("b.mp4", "几个?", "true", None)]
TABLES = {
    "plain.csv": "video,question,answer,start\n"
    'clips/é.mp4,"Who, or what?",007,90.5\nb.mp4,几个?,true,\n',
    "excel.csv": "\ufeffMy clips;;\r\n;;\r\n Video ;QUESTION;Answer;Start;\r\n"
    "clips\\é.mp4;Who, or what? ;007;90,5;\r\n;;;\r\nb.mp4;几个?;true\r\n\r\n",
    "tabs.txt": "start\tanswer\tquestion\tvideo\n"
    "1:30.5\t007\tWho, or what?\tclips/é.mp4\n\ttrue\t几个?\tb.mp4",
    "lines.jsonl": '{"video": "clips/é.mp4", "question": "Who, or what?", '
    '"answer": "007", "start": 90.5}\n\n'
    '{"Video": "b.mp4", "question": "几个?", "answer": true, "start": null}\n',
    "list.json": json.dumps(
        [dict(zip(["video", "question", "answer", "start"], x, strict=True)) for x in EXPECTED],
        indent=1,
    ),
}


@pytest.mark.parametrize("name", TABLES)
def test_tables_as_people_save_them(tmp_path, name):
    (tmp_path / name).write_bytes(TABLES[name].encode())
    rows = read_table(tmp_path / name)
    names = [row.video.relative_to(tmp_path).as_posix() for row in rows]
    assert [
        (x, r.question, *r.answers, r.start) for x, r in zip(names, rows, strict=True)
    ] == EXPECTED


cell = st.text(st.sampled_from('aé ,;"\t\n{NA0\u2028'), min_size=1).map(str.strip).filter(bool)


@given(
    rows=st.lists(st.tuples(cell, cell), min_size=1, max_size=4), delimiter=st.sampled_from(",;\t")
)
def test_any_text_survives(tmp_path_factory, rows, delimiter):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        lines = [("video", "question", "answer"), *(("a.mp4", *row) for row in rows)]
        csv.writer(file, delimiter=delimiter).writerows(lines)
    assert [(row.question, *row.answers) for row in read_table(path)] == rows


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("video,question,answer\n", "has no rows"),
        ("video,name\na,b\n", "no header with the columns video, "),
        ("video,question,answer,Answer\na,b,c,d\n", "two columns 'answer' and 'Answer'"),
        (
            "video,question,answer\na,,c\na,b,c\na,b\n",
            "row 2: there is no question.\n.*row 4: .*no answer",
        ),
        ("video,question,answer\na,who, or what,c\n", "row 2: more cells"),
        ('video,question,answer\na,"who,c\na,b,c\n', "row 2: .*quotes"),
        ("video,question,answer,start,end\na,b,c,5,2\n", "row 2: end"),
        ("video,question,answer,start\na,b,c,soon\n", "row 2: start: 'soon' is no time"),
        ('{"video": "a", "question": "b", "answer": "c"}\n{"video": \n', "line 2"),
        ('{"video": "a", "question": "b", "answer": ["c"]}\n', "line 1: answer must be one value"),
        ("video,question,answer\na,\udce9,c\n", "not UTF-8"),
    ],
)
def test_a_bad_table_names_its_row_and_cause(tmp_path, text, message):
    (tmp_path / "qa.txt").write_bytes(text.encode(errors="surrogateescape"))
    with pytest.raises(TableError, match=f"qa.txt.*{message}"):
        read_table(tmp_path / "qa.txt")


def test_times():
    texts = ["7", "1,5", "1:30", "75:00", "1:02:03.5"]
    assert list(map(parse_seconds, texts)) == [7, 1.5, 90, 4500, 3723.5]
    for text in "-1", "nan", "1:75", "1:5", "1:61:00", "1,200.5", "":
        with pytest.raises(ValueError, match="no time"):
            parse_seconds(text)
    assert list(map(parse_seconds, ["0,200", "1,20", "0:01,200"])) == [0.2, 1.2, 1.2]
    for text in "1,200", "12,345":
        with pytest.raises(ValueError, match="may be"):
            parse_seconds(text)


def read(tmp_path, text):
    (tmp_path / "table").write_text(text)
    return read_table(tmp_path / "table")


def test_labels_and_captions(tmp_path):
    (row,) = read(tmp_path, "video;Label\na.mp4;NA")
    assert (row.kind, row.question, row.answers) == ("label", "", ("NA",))
    cells = ["A dog. | A cat.", """['A dog.', 'A cat.']""", '["A dog.", "A cat."]']
    tables = [f"video\tcaptions\na\t{cell}" for cell in cells]
    for text in *tables, '{"video": "a", "captions": ["A dog.", "A cat."]}':
        assert read(tmp_path, text)[0].answers == ("A dog.", "A cat.")
    with pytest.raises(TableError, match="line 2: it has captions, but the first row has label"):
        read(tmp_path, '{"video": "a", "label": "b"}\n{"video": "a", "captions": "b"}')


@pytest.mark.parametrize("options", ["dog|cat", "A. dog | B. cat", "(A) dog|(B) cat"])
def test_the_right_option_is_given_by_its_text_or_its_letter(tmp_path, options):
    lines = ["video,question,answer,options", *(f"a,b,{x},{options}" for x in ("Cat", "B", "b"))]
    rows = read(tmp_path, "\n".join(lines))
    assert {(row.answers, row.options) for row in rows} == {(("cat",), ("dog", "cat"))}
    with pytest.raises(TableError, match="'1' is not among the options"):  # From 0, or from 1?
        read(tmp_path, f"{lines[0]}\na,b,1,{options}")


def test_a_table_past_a_limit_is_refused(tmp_path, monkeypatch):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(reading.MAX_BYTES + 1)
    (tmp_path / "long.csv").write_text("video,label\n" + "a,b\n" * 4)
    (tmp_path / "deep.json").write_text("[" * 100_000)
    monkeypatch.setattr(reading, "MAX_ROWS", 3)
    for name, cause in ("huge.csv", "250 MB"), ("long.csv", "3 rows"), ("deep.json", "nested"):
        with pytest.raises(TableError, match=cause):
            read_table(tmp_path / name)
