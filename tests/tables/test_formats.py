"""Parquet and Excel, whose cells have types of their own."""

from datetime import date, time, timedelta

import datasets
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hierarq_hf.tables.reading import read_table
from hierarq_hf.tables.rows import TableError

HEADER = ["video", "question", "answer", "start"]


@pytest.fixture
def read_cell(tmp_path):
    def read(column, value, form):
        book = openpyxl.Workbook()
        book.active.append(HEADER)
        book.active.append(["a.mp4", "Who?", "man"])
        cell = book.active.cell(2, HEADER.index(column) + 1, value)
        cell.number_format = form
        book.save(tmp_path / "t.xlsx")
        return read_table(tmp_path / "t.xlsx")[0]

    return read


@pytest.mark.parametrize(
    ("value", "form", "text"),
    [
        ("007", "@", "007"),
        (7, "000", "007"),
        (2.0, "General", "2"),
        (0.1 + 0.2, "General", "0.3"),
        (1.5, "0.00", "1.50"),
        (0.07, "0%", "7%"),
        (True, "General", "true"),
        (time(9, 5), "h:mm", "9:05"),
    ],
)
def test_an_excel_answer_is_what_was_typed(read_cell, value, form, text):
    assert read_cell("answer", value, form).answers == (text,)


@pytest.mark.parametrize(
    ("value", "form", "seconds"),
    [
        (1200, "#,##0", 1200),
        (1.5, "0", 1.5),
        (time(1, 30), "h:mm", 90),  # What Excel makes of a typed 1:30.
        (time(0, 1, 30), "h:mm:ss", 90),
        (time(1, 30), "hh:mm:ss", 5400),
        (time(0, 1, 30, 500_000), "mm:ss.0", 90.5),
        (timedelta(minutes=75), "[mm]:ss", 4500),
        (timedelta(seconds=10), "[h]:mm:ss", 10),
    ],
)
def test_an_excel_time_is_what_the_cell_shows(read_cell, value, form, seconds):
    assert read_cell("start", value, form).start == seconds


@pytest.mark.parametrize(
    ("column", "value", "form", "cause"),
    [
        ("answer", date(2026, 3, 4), "d-mmm", "was made a date"),  # A typed 3-4.
        ("answer", "#N/A", "General", "is Excel's error"),
        ("answer", 5, '"$"0', "in the format"),
        ("video", 7234567890123456000, "General", "too long"),
        ("start", "=1+1", "General", "formula without a result"),
        ("start", timedelta(hours=25, minutes=30), "[h]:mm:ss", "may have changed"),
        ("start", time(0, 1, 30), "h:mm", "may have changed"),
        ("start", time(1, 30), "mm:ss", "may have changed"),
        ("start", True, "General", "no time"),
    ],
)
def test_what_excel_has_changed_is_refused_by_row_and_column(read_cell, column, value, form, cause):
    with pytest.raises(TableError, match=f"row 2: {column}.*{cause}"):
        read_cell(column, value, form)


def test_a_workbook_with_notes_a_title_and_merged_cells(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "t.xlsx"
    book.active.append(["Notes"])
    sheet = book.create_sheet("Clips")
    for row in ["My clips"], [], [*HEADER, "seen"], ["a.mp4", "Who?", "man", 2, date(2026, 1, 1)]:
        sheet.append(row)
    sheet.append([None, "Why?", "fun"])
    sheet.merge_cells("A4:A5")
    sheet.merge_cells("D4:D5")
    book.save(path)
    assert [(x.place[-5:], x.video.name, x.question, x.start) for x in read_table(path)] == [
        ("row 4", "a.mp4", "Who?", 2),
        ("row 5", "a.mp4", "Why?", 2),
    ]
    book.copy_worksheet(sheet)
    book.save(path)
    with pytest.raises(TableError, match="sheets Clips, Clips Copy"):
        read_table(path)


def test_parquet_columns_of_other_types(tmp_path):
    columns = {
        "video": [7, 8],
        "question": ["How far?", "How many?"],
        "answer": pa.array([0.1, 2], pa.float32()),
        "options": [["0.1", "0.2"], None],
        "start": [timedelta(seconds=1.5), None],
        "end": [4.0, float("nan")],
    }
    pq.write_table(pa.table(columns), tmp_path / "t.parquet")
    rows = read_table(tmp_path / "t.parquet")
    assert [(x.video.name, *x.answers, x.options, x.start, x.end) for x in rows] == [
        ("7", "0.1", ("0.1", "0.2"), 1.5, 4),
        ("8", "2", (), None, None),
    ]


def test_a_datasets_parquet_keeps_its_labels_and_videos(tmp_path):
    kinds = {"video": datasets.Video(decode=False), "label": datasets.ClassLabel(names=["a", "b"])}
    columns = {"video": [{"bytes": b"frames", "path": "x.mp4"}], "label": [1]}
    dataset = datasets.Dataset.from_dict(columns, datasets.Features(kinds))
    dataset.to_parquet(tmp_path / "t.parquet")
    (row,) = read_table(tmp_path / "t.parquet")
    assert (row.video.read_bytes(), row.answers) == (b"frames", ("b",))


@pytest.mark.parametrize(
    ("suffix", "cause"), [("xlsx", "no Excel"), ("parquet", "no Parquet"), ("xls", "Save it as")]
)
def test_a_file_that_is_not_what_its_name_says(tmp_path, suffix, cause):
    (tmp_path / f"t.{suffix}").write_text("video,label\na,b")
    with pytest.raises(TableError, match=f"t.{suffix} .*{cause}"):
        read_table(tmp_path / f"t.{suffix}")
