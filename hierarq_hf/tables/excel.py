"""From an Excel workbook to records. Excel turns typed text into numbers, times and dates, so a
cell is read as its format shows it, and refused where that would take a guess."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from datetime import date, time, timedelta
from pathlib import Path
from typing import Any

from .cells import Unreadable
from .columns import NEEDED, is_header
from .file_formats import under_header
from .rows import MAX_BYTES, Records, TableError

MAX_CELLS = 20 * 10**6
EXACT_DIGITS = 15  # Excel replaces any further ones with zeros.
AS_TEXT = "Format the column as Text, and type it again."
PLAIN_FORMAT = re.compile(r"general|@|[#,0.]+")
DIGITS_FORMAT = re.compile(r"(?P<whole>0+)(\.(?P<decimals>0+))?(?P<percent>%?)")


def excel_records(path: Path) -> Records:
    results, formulas = _load(path, results=True), _load(path, results=False)
    tables = {}
    for sheet in results.worksheets:
        if sheet.sheet_state != "visible":
            continue
        if sheet.max_row * sheet.max_column > MAX_CELLS:
            raise TableError(f"{path} is over the limit of {MAX_CELLS:,} cells. Save it as CSV.")
        rows = _numbered_rows(sheet, formulas[sheet.title])
        for _, cells in rows:
            if is_header(header := [str(cell) for cell in cells]):
                tables[sheet.title] = under_header(path, header, rows, "Name each column.")
                break
    if not tables:
        raise TableError(f"{path} has no header with the columns {NEEDED}.")
    if len(tables) > 1:
        raise TableError(f"{path} has tables on the sheets {', '.join(tables)}. Hide all but one.")
    return tables.popitem()[1]


def _load(path: Path, results: bool) -> Any:
    """Return the workbook with the `results` of its formulas, or else with the formulas."""
    import openpyxl  # An extra.

    try:
        with zipfile.ZipFile(path) as archive:
            is_too_large = sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES
        if not is_too_large:
            with warnings.catch_warnings(action="ignore"):  # Of styles and charts that it drops.
                return openpyxl.load_workbook(path, data_only=results)
    except (zipfile.BadZipFile, KeyError, SyntaxError, TypeError, ValueError) as error:
        raise TableError(f"{path} is no Excel workbook, is damaged, or has a password.") from error
    raise TableError(f"{path} unpacks to over {MAX_BYTES // 10**6} MB. Save it as CSV.")


def _numbered_rows(sheet: Any, formulas: Any) -> Iterator[tuple[int, list[Any]]]:
    # Cells that were merged downwards all have the value of the top one.
    tops = {
        (row, area.min_col): sheet.cell(area.min_row, area.min_col)
        for area in sheet.merged_cells.ranges
        for row in range(area.min_row, area.max_row + 1)
    }
    for number, cells in enumerate(sheet.iter_rows(), 1):
        shown = [tops.get((cell.row, cell.column), cell) for cell in cells]
        yield number, [_read(cell, formulas.cell(cell.row, cell.column)) for cell in shown]


def _read(cell: Any, as_typed: Any) -> Any:
    value = cell.value
    if value is None:
        # A formula whose result is empty text has the type "str".
        if as_typed.data_type == "f" and cell.data_type == "n":
            cause = "is a formula without a result. Open the file in Excel, and save it."
            return Unreadable(as_typed.value, cause)
        return ""
    if cell.data_type == "e":
        return Unreadable(value, f"is Excel's error {value}.")
    # Without a format's colours, language and spacing, and its forms for negative numbers.
    form = re.sub(r"\[(\$-|[a-z]{3,})[^]]*]|_.", "", cell.number_format.lower().split(";")[0])
    if isinstance(value, date):
        return Unreadable(value, f"was made a date by Excel ({value:%Y-%m-%d}). {AS_TEXT}")
    if isinstance(value, time | timedelta):
        return _read_time(value, form)
    if isinstance(value, bool | str):
        return value
    return _read_number(value, form)


def _read_time(value: time | timedelta, form: str) -> Any:
    if isinstance(value, time):
        value = timedelta(0, value.second, value.microsecond, 0, value.minute, value.hour)
    hours, rest = divmod(value.total_seconds(), 3600)
    minutes, seconds = divmod(rest, 60)
    # Excel takes a typed 1:30 for an hour and a half, but shows it as 1:30. So do we.
    is_as_typed = "h" in form and "s" not in form
    hides_a_part = seconds if is_as_typed else hours and "h" not in form and "[" not in form
    # It shows a typed 25:30 as 25:30:00.
    if hides_a_part or not 0 <= hours < 24 and not is_as_typed or "am/pm" in form:
        return Unreadable(value, f"is a time that Excel may have changed ({value}). {AS_TEXT}")
    if is_as_typed:
        return f"{hours:.0f}:{minutes:02.0f}"
    clock = f"{hours:.0f}:{minutes:02.0f}" if "h" in form else f"{60 * hours + minutes:.0f}"
    return f"{clock}:{seconds:06.3f}".rstrip("0").removesuffix(".")


def _read_number(value: float, form: str) -> Any:
    if abs(value) >= 10**EXACT_DIGITS:
        return Unreadable(value, f"is a number too long for Excel to keep. {AS_TEXT}")
    digits = DIGITS_FORMAT.fullmatch(form)
    if not digits and not PLAIN_FORMAT.fullmatch(form):
        return Unreadable(value, f"is the number {value} in the format {form}. {AS_TEXT}")
    percent = digits["percent"] if digits else ""
    exact = f"{100 * value if percent else value:.{EXACT_DIGITS}g}"
    if not digits:
        return exact
    decimals = len(digits["decimals"] or "")
    width = len(digits["whole"]) + (decimals and decimals + 1)
    shown = f"{float(exact):0{width}.{decimals}f}"  # Such as 007 or 1.50.
    return (shown if float(shown) == float(exact) else exact) + percent
