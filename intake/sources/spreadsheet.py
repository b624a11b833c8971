"""Excel and OpenDocument workbooks."""

import fnmatch
import re
import struct
import zipfile
import zlib
from collections.abc import Sequence
from functools import reduce
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    CellErrorType,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from ratiocore.errors import InputError, some, suggestion
from ratioflow.intake.sources.cells import UNCALCULATED, revealed
from ratioflow.intake.sources.headers import check_header, find_header, no_header
from ratioflow.intake.sources.shown import number_in, shown_in
from ratioflow.intake.sources.table import (
    HEADER_WITHIN,
    Column,
    Numbered,
    Reading,
    Table,
    check_size,
    check_width,
    exact_path,
    is_blank,
    key,
)
from ratioflow.intake.sources.xls import BadXlsError, revealed_xls, show_xls_codes

MOST_UNPACKED = 2**30
MOST_CELLS = 50_000_000
"""A sheet is held in memory whole, with the empty cells between its corners."""


def read_spreadsheet(path: Path, reading: Reading) -> Table:
    try:
        if zipped := zipfile.is_zipfile(path):
            _check_extent(path)
        mended = revealed(path) if zipped else revealed_xls(path)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(mended or file) as book:
            sheet, at = _sheet(path, book, reading)
        rows = sheet.to_python(preserve_errors=True)
        if not zipped:
            show_xls_codes(path, sheet.name, rows, sheet.start or (0, 0))
    except (CalamineError, BadXlsError, ParseError, struct.error, zipfile.BadZipFile, zlib.error):
        raise _unread(path) from None
    below = [[*map(_text, row)] for row in rows[at + 1 : at + HEADER_WITHIN]]
    check_header(path, [*map(_text, rows[at])], below)
    kept = [n for n in range(at + 1, len(rows)) if not is_blank([str(cell) for cell in rows[n]])]
    first = sheet.start[0] + 1 if sheet.start else 1
    wanted = set(map(key, reading.expected))
    for n, title in enumerate(map(_text, rows[at]) if mended else ()):
        lacking = [f"row {first + row}" for row in kept if _text(rows[row][n]) == UNCALCULATED]
        if lacking and key(title) in wanted:
            raise InputError(
                f"{path} {some(lacking)}, column '{title}': a formula was saved without its "
                "result. Open the workbook in a spreadsheet program, recalculate it and save it."
            )
    starts = [(i, first + n) for i, n in enumerate(kept) if not i or kept[i - 1] != n - 1]
    copy = reading.folder() / "sheet.parquet"
    columns = _write(rows[at], [rows[n] for n in kept], copy)
    return Table(
        path,
        columns,
        f"read_parquet({exact_path(copy)}, hive_partitioning = false)",
        places=lambda rows, lines: Numbered("row", tuple(starts)),
    )


def _unread(path: Path) -> InputError:
    with path.open("rb") as file:
        start = file.read(2)
    advice = (
        "Check that it is whole and has no password; or open it and save it again as .xlsx."
        if start in (b"PK", b"\xd0\xcf")  # a zip archive, or Microsoft's compound file
        else "It is something else under a workbook's ending. If it is delimited text, end its "
        "name in .csv; if it is HTML or XML, open it in a spreadsheet program and save it as .xlsx."
    )
    return InputError(f"{path} cannot be read as a workbook. {advice}")


def _check_extent(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        check_size(path, sum(part.file_size for part in archive.infolist()), MOST_UNPACKED)
        for part in fnmatch.filter(archive.namelist(), "xl/worksheets/*.xml"):
            with archive.open(part) as sheet:
                head = sheet.read(4096)
            if corner := re.search(rb'dimension ref="\w+:([A-Z]+)(\d+)"', head):
                width = reduce(lambda n, letter: 26 * n + letter - ord("A") + 1, corner[1], 0)
                if width * int(corner[2]) > MOST_CELLS:
                    raise InputError(
                        f"{path} has a sheet that reaches cell {(corner[1] + corner[2]).decode()}, "
                        f"past the limit of {MOST_CELLS:,} cells. Delete the rows and columns "
                        "beyond the table, or save it as CSV."
                    )


def _sheet(path: Path, book: CalamineWorkbook, reading: Reading) -> tuple[CalamineSheet, int]:
    """The stated sheet, or the only visible one with the best header; and that header's index."""
    sheets = [about for about in book.sheets_metadata if about.typ == SheetTypeEnum.WorkSheet]
    names = [about.name for about in sheets]
    hidden = [about.name for about in sheets if about.visible != SheetVisibleEnum.Visible]
    stated = reading.layout.sheet
    chosen = [
        name for name in names if (key(name) == key(stated) if stated else name not in hidden)
    ]
    if stated and not chosen:
        raise InputError(f"{path} has no sheet '{stated}'. {suggestion(stated, names)}")
    found = []
    for name in chosen:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        check_width(path, sheet.width)
        head = [[_text(cell) for cell in row] for row in sheet.to_python(nrows=HEADER_WITHIN)]
        found.append((*find_header(head, reading.expected), sheet))
    best = max((score for score, _, _ in found), default=0)
    if not best:
        unread = f", which must name a hidden one: {some(map(repr, hidden))}" if hidden else ""
        raise no_header(path, reading.expected, f"the setting `sheet`{unread}")
    rivals = [(sheet, at) for score, at, sheet in found if score == best]
    if len(rivals) > 1:
        listed = some(repr(sheet.name) for sheet, _ in rivals)
        raise InputError(f"{path}: the records could be in any of {listed}. Set `sheet`.")
    return rivals[0]


def _text(cell: object) -> str:
    if isinstance(cell, CellError):
        return UNCALCULATED if cell.type == CellErrorType.GettingData else cell.value
    return str(cell).removesuffix(".0") if isinstance(cell, float) else shown_in(str(cell))


def _write(header: Sequence[Any], rows: Sequence[Sequence[Any]], copy: Path) -> list[Column]:
    """Keep numbers apart from text, so that only text is subject to a decimal mark."""
    import pyarrow as pa
    import pyarrow.parquet

    arrays, columns = {}, []
    for n, title in enumerate(_text(cell).strip() for cell in header):
        cells = [row[n] for row in rows]
        numbers = [float(cell) if type(cell) in (int, float) else None for cell in cells]
        arrays[f"n{n}"] = pa.array(numbers, pa.float64())
        if arrays[f"n{n}"].null_count != cells.count(""):
            numbers = [
                number_in(c) if type(c) is str else x for c, x in zip(cells, numbers, strict=True)
            ]
            arrays[f"n{n}"] = pa.array(numbers, pa.float64())
            arrays[f"c{n}"] = pa.array([_text(cell) or None for cell in cells], pa.string())
            columns.append(Column(title, f"c{n}", number=f"n{n}"))
        elif all(x is None or (x.is_integer() and abs(x) < 1e15) for x in numbers):
            columns.append(Column(title, f"n{n}::BIGINT", "BIGINT"))
        else:
            columns.append(Column(title, f"n{n}", "DOUBLE"))
    pyarrow.parquet.write_table(pa.table(arrays), copy)
    return columns
