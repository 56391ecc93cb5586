"""Reads an Excel workbook as the tab-separated text that it would be saved as."""

import csv
import datetime
import io
import logging
import warnings
import zipfile
from collections.abc import Sequence
from typing import Any

from tfmtmd.errors import UserError
from tfmtmd.io import compression

_log = logging.getLogger(__name__)

_MOST_ROWS = 1 << 20  # Excel's own limit. A damaged file may claim any number.


def workbook_lines(data: bytes, source: str) -> list[str]:
    """Returns a line for each row of the visible sheet with the most filled cells."""
    sheets = _filled_sheets(data, source)
    if not sheets:
        return []
    title = max(sheets, key=lambda name: sum(c is not None for row in sheets[name] for c in row))
    rows = sheets.pop(title)
    if sheets:
        _log.warning(
            "%s: only the largest sheet, %r, is read, not %s. Save another as a file of its own.",
            *(source, title, ", ".join(map(repr, sheets))),
        )
    dated = [n for n, row in enumerate(rows, 1) if any(isinstance(c, datetime.date) for c in row)]
    if dated:
        _log.warning(
            "%s: %d row(s) have a date, the first on line %d. If it was typed as text, such as "
            "1-3, format the column as text and type it again.",
            *(source, len(dated), dated[0]),
        )
    return list(map(_line, rows))


def _filled_sheets(data: bytes, source: str) -> dict[str, list[Sequence[Any]]]:
    import openpyxl

    sheets: dict[str, list[Sequence[Any]]] = {}
    try:
        size = sum(entry.file_size for entry in zipfile.ZipFile(io.BytesIO(data)).infolist())
        compression.check_expansion(len(data), size, source, "save it as CSV UTF-8")
        with warnings.catch_warnings(action="ignore"):  # They are about styles.
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # Some writers get them wrong.
                rows = list(sheet.iter_rows(max_row=_MOST_ROWS, values_only=True))
                if sheet.sheet_state == "visible" and any(c is not None for r in rows for c in r):
                    sheets[sheet.title] = list(rows)
    except UserError:
        raise
    except Exception as error:  # openpyxl lets through whatever zip, XML and its own code raise.
        raise UserError(
            f"{source} is an office document, but no workbook that can be read ({error!s:.100}). "
            "Save it as .xlsx, as CSV UTF-8, or as plain text."
        ) from None
    return sheets


def _line(row: Sequence[Any]) -> str:
    cells = [str(cell).upper() if isinstance(cell, bool) else cell for cell in row]
    line = io.StringIO()
    if any(cell is not None for cell in cells):
        csv.writer(line, delimiter="\t").writerow(cells)
    return line.getvalue().removesuffix("\r\n")
