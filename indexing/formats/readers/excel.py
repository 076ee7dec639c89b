"""An Excel workbook's sheets, as lines for the reader of tables."""

import csv
import io
import re
import warnings
from collections.abc import Iterator
from typing import Any

from indexing.errors import InputError
from indexing.formats.lines import Line
from indexing.formats.readers.table import NoHeader, read_table_rows
from indexing.formats.rows import Columns, Row
from indexing.formats.streams import Document

MAX_ROWS, MAX_COLUMNS = 1_048_576, 256


def read_workbook(document: Document, columns: Columns) -> Iterator[Row]:
    """The rows of each visible sheet that has a header."""
    from openpyxl import load_workbook

    warnings.filterwarnings("ignore", module="openpyxl")
    try:
        book = load_workbook(document.stream, read_only=True, data_only=True, keep_links=False)
    except Exception as error:  # a damaged file raises errors of every kind
        raise InputError(
            f"{document.name} is no Excel workbook, or a damaged one. Save it as .xlsx or CSV."
        ) from error
    sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    tables = 0
    for sheet in sheets:
        try:
            for row in read_table_rows(_lines(sheet), columns, document.name):
                row.sheet = sheet.title if tables else ""
                yield row
            tables += 1
        except NoHeader:
            if not tables and sheet is sheets[-1]:
                raise


def _lines(sheet: Any) -> Iterator[Line]:
    sheet.reset_dimensions()  # some programs state them wrongly
    number = 0
    try:
        for number, cells in enumerate(sheet.iter_rows(max_row=MAX_ROWS), 1):
            if any(texts := [_text(cell) for cell in cells[:MAX_COLUMNS]]):
                line = io.StringIO()
                table = csv.writer(line, delimiter="\t", lineterminator="\n")
                table.writerow(texts + [""] * (MAX_COLUMNS - len(texts)))
                yield Line(number, line.getvalue())
    except Exception as error:
        yield Line(number + 1, "", f"the sheet is damaged from here on ({error}). Save it again")


def _text(cell: Any) -> str:
    """A number as it is shown: an id with its leading zeros, a class with its trailing one."""
    if (value := cell.value) is None:
        return ""
    if isinstance(value, int | float) and not isinstance(value, bool):
        if shown := re.fullmatch(r"(0+)(?:\.(0+))?", cell.number_format or ""):
            decimals = len(shown[2] or "")
            if round(value, decimals) == value:
                return f"{value:0{len(shown[0])}.{decimals}f}"
        return str(int(value)) if value % 1 == 0 else str(value)
    return re.sub("_x000[AD]_|\r", " ", str(value))
