"""What calamine does not show of an .xls workbook: codes' formats, and formulas without results.

A library that cannot calculate saves each result as empty text or as 0, which neither calamine
nor xlrd tells from a typed one. The records are those of Microsoft's specification, [MS-XLS].
"""

import io
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import olefile
import xlrd

from ratioflow.intake.sources.shown import code_format, formatted

FORMULA, RECALC_ID = 0x0006, 0x01C1
"""Types of record. The second names the program that calculated the workbook."""
RESULT = slice(6, 14)
"""Within a formula's record."""
ZERO_OR_EMPTY_TEXT = re.compile(rb"\x00{8}|\x03.{5}\xff\xff", re.DOTALL)
GETTING_DATA = b"\x02\0\x2b\0\0\0\xff\xff"
"""The error value of a cell whose result is still to come."""


class BadXlsError(Exception):
    """The file is damaged, or holds something other than a workbook."""


def show_xls_codes(path: Path, sheet: str, rows: list[list[Any]], start: tuple[int, int]) -> None:
    """Mend a sheet's `rows`, whose first cell is at `start`."""
    try:
        with xlrd.open_workbook(
            file_contents=path.read_bytes(),
            logfile=io.StringIO(),  # it would print its remarks, which can quote cells
            formatting_info=True,
            on_demand=True,
            ragged_rows=True,
            ignore_workbook_corruption=True,
        ) as book:
            styles = [
                code_format(book.format_map[xf.format_key].format_str or "") for xf in book.xf_list
            ]
            if not any(styles):
                return
            styled = book.sheet_by_name(sheet)
            for r, row in enumerate(rows, start[0]):
                for c, cell in enumerate(row):
                    is_number = type(cell) in (int, float)
                    if is_number and (form := styles[styled.cell_xf_index(r, start[1] + c)]):
                        row[c] = formatted(cell, form) or cell
    except Exception:  # xlrd raises errors of many kinds
        raise BadXlsError from None


def revealed_xls(path: Path) -> io.BytesIO | None:
    """The workbook with GETTING_DATA for those results, or None if it has none."""
    if not olefile.isOleFile(path):
        return None
    copy = io.BytesIO(path.read_bytes())
    try:
        with olefile.OleFileIO(copy, write_mode=True) as container:
            name = "Workbook" if container.exists("Workbook") else "Book"  # as up to Excel 95
            stream = container.openstream(name).read()
            if (marked := _marked(stream)) == stream:
                return None
            container.write_stream(name, marked)
    except (OSError, ValueError):
        raise BadXlsError from None
    copy.seek(0)
    return copy


def _marked(stream: bytes) -> bytes:
    marked = bytearray(stream)
    for kind, body in _records(memoryview(marked)):
        if kind == RECALC_ID and any(body[4:]):
            return stream
        if kind == FORMULA and ZERO_OR_EMPTY_TEXT.fullmatch(body[RESULT]):
            body[RESULT] = GETTING_DATA
    return bytes(marked)


def _records(stream: memoryview) -> Iterator[tuple[int, memoryview]]:
    """Each is its type, its length and its body."""
    at = 0
    while at + 4 <= len(stream):
        kind, length = struct.unpack_from("<HH", stream, at)
        yield kind, stream[at + 4 : at + 4 + length]
        at += 4 + length
