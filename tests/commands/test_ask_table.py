"""`hierarq ask --table`."""

import csv
import json
import shutil

import openpyxl
import pytest

from hierarq_hf import HierarQChatModel

from .. import scripted

HEADER = ["File name", "Question", "Start", "note"]
ROWS = [
    ["story.mp4", "When does a dog appear?", "", "=1+1"],
    ["story", "How long is the cat shown?", "0:05", "-5"],
    ["story.mp4", "When does a boat appear?", "", "café; 007"],
]
FOUND = [
    ["From 0:04 to 0:09.", "0:04-0:09"],
    ["3 seconds: from 0:09 to 0:12.", "0:09-0:12"],
    ["I don't see a boat in this video.", ""],
]


@pytest.fixture(autouse=True)
def workplace(clip, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(clip, "clip.mp4")


def save(name, lines):
    if name.endswith(".xlsx"):
        workbook = openpyxl.Workbook()
        for line in lines:
            workbook.active.append(line)
            workbook.active.cell(workbook.active.max_row, len(line)).data_type = "s"
        workbook.save(name)
        return
    with open(name, "w", encoding="utf-8-sig", newline="") as file:
        if name.endswith(".jsonl"):
            file.writelines(
                json.dumps(dict(zip(lines[0], x, strict=True))) + "\n" for x in lines[1:]
            )
        else:
            csv.writer(file, delimiter=";").writerows(lines)


def load(name):
    if name.endswith(".xlsx"):
        rows = openpyxl.load_workbook(name, data_only=True).active.values  # A formula is empty.
        return [[cell or "" for cell in row] for row in rows]
    with open(name, encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize(
    ("table", "output"), [("q.csv", "a.csv"), ("q.xlsx", "a.xlsx"), ("q.jsonl", "a.csv")]
)
def test_the_table_comes_back_with_answers_and_times(
    hierarq, chat_checkpoint, tmp_path, monkeypatch, table, output
):
    scripted.install(monkeypatch, HierarQChatModel)
    scripted.write_story(tmp_path / "story.mp4")
    save(table, [HEADER, *ROWS])
    options = "--model", chat_checkpoint, "--cache-gb", 0
    assert hierarq("ask", "--table", table, "--output", output, *options)[:2] == (0, "")
    expected = [row + found for row, found in zip(ROWS, FOUND, strict=True)]
    if output.endswith(".csv"):
        expected[0][3] = "'=1+1"
    assert load(output) == [[*HEADER, "answer", "times"], *expected]


def test_a_row_gets_what_ask_gives_its_video(hierarq):
    rows = [["clip.mp4", "who is red", "1", "4", ""], ["clip.mp4", "who?", "", "", "A. dog|B. man"]]
    save("q.csv", [["video", "question", "start", "end", "options"], *rows])
    found = map(json.loads, hierarq("ask", "--table", "q.csv", "--json")[1].splitlines())
    alone = ["who is red", "--start", 1, "--end", 4], ["who?", "--options", "dog", "man"]
    for record, arguments in zip(found, alone, strict=True):
        expected = json.loads(hierarq("ask", "--json", "clip.mp4", *arguments)[1])
        assert record == {"video": "clip.mp4"} | expected
    assert "clip.mp4: who? -> " in hierarq("ask", "--table", "q.csv")[1]


@pytest.mark.parametrize(
    ("own", "added"), [("", ["times"]), ("my guess", ["hierarq_answer", "times"])]
)
def test_an_answer_column_is_filled_only_if_it_is_empty(hierarq, own, added):
    header = ["video", "Answer", "question"]
    save("q.csv", [header, ["clip.mp4", own, "who?"], ["clip.mp4", "", "what?"]])
    hierarq("ask", "--table", "q.csv", "--output", "a.csv")
    written, first, _ = load("a.csv")
    assert written == header + added
    assert first[1] == (own or hierarq("ask", "clip.mp4", "who?")[1].strip())


@pytest.mark.parametrize(
    ("arguments", "causes"),
    [
        (["--table", "bad.csv"], ["row 2: there is no question", "row 3: gone.mp4 does not"]),
        (["--table", "q.csv", "--output", "q.csv"], ["which this command reads"]),
        (["--table", "q.csv", "--output", "a.txt"], [".csv or .xlsx"]),
        (["--table", "q.csv", "--start", "1"], ["column called start"]),
        (["clip.mp4", "who?", "--output", "a.csv"], ["go with --table"]),
    ],
)
def test_refusals(hierarq, arguments, causes):
    save("q.csv", [["video", "question"], ["clip.mp4", "who?"]])
    save("bad.csv", [["video", "question"], ["clip.mp4", ""], ["gone.mp4", "who?"]])
    status, out, err = hierarq("ask", *arguments)
    assert (status, out) == (1, "") and all(cause in err for cause in causes)


@pytest.mark.parametrize("arguments", [[], ["--table", "q.csv", "who?"]])
def test_it_takes_a_video_or_a_table(hierarq, arguments):
    with pytest.raises(SystemExit, match="2"):
        hierarq("ask", *arguments)
