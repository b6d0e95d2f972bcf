import csv
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hierarq_hf.data.metrics import score_answers
from hierarq_hf.data.tables import TableError, parse_seconds, read_table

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
        (x, r.question, r.answer, r.start) for x, r in zip(names, rows, strict=True)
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
    assert [(row.question, row.answer) for row in read_table(path)] == rows


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("video,question,answer\n", "has no rows"),
        ("video,label\na,b\n", "no header with the columns video, question, answer"),
        ("video,question,answer,Answer\na,b,c,d\n", "two columns called answer"),
        (
            "video,question,answer\na,,c\na,b,c\na,b\n",
            "row 2: there is no question.\n.*row 4: .*no answer",
        ),
        ("video,question,answer\na,who, or what,c\n", "row 2: more cells"),
        ('video,question,answer\na,"who,c\na,b,c\n', "row 2: .*quotes"),
        ("video,question,answer,start,end\na,b,c,5,2\n", "row 2: end"),
        ("video,question,answer,start\na,b,c,soon\n", "row 2: 'soon' is no time"),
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
    for text in "-1", "nan", "1:75", "1:5", "1:61:00", "":
        with pytest.raises(ValueError, match="no time"):
            parse_seconds(text)


def test_scores():
    said = ["T - shirt.", "cafe", "playing guitar", "a dog", ""]
    right = ["t-shirt", "Café", "playing", "a cat", "man"]
    assert score_answers(said, right) == {"accuracy": 0.4, "first_word_accuracy": 0.6, "count": 5}
