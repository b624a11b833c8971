"""Formulas that calamine would read as blank or 0, though they failed or were never calculated.

It shows no formulas, so those cells are turned into text in a copy that stays in memory.
"""

import io
import re
import zipfile
from functools import partial
from pathlib import Path

UNCALCULATED = "#UNCALCULATED!"

XLSX = re.compile(
    rb"<(?P<ns>\w+:|)c\b(?P<attributes>[^>]*)>\s*<(?P=ns)f\b[^>]*(?:/>|>[^<]*</(?P=ns)f>)\s*"
    rb"(?P<empty><(?P=ns)v ?/>|<(?P=ns)v>(?P<zero>0)?</(?P=ns)v>)?\s*</(?P=ns)c>"
)
ODS = re.compile(
    rb"<table:table-cell(?P<attributes> [^>]*table:formula=[^>]*?)"
    rb"(?:(?P<empty>/>|></table:table-cell>)|>(?=(?P<error>\s*<text:p>(?:#\w|Err:))?))"
)


def revealed(path: Path) -> io.BytesIO | None:
    """The workbook with such cells as text, or None if it has none."""
    with zipfile.ZipFile(path) as book:
        names, changed = book.namelist(), {}
        # XlsxWriter saves 0 for every result, and asks for a calculation on opening.
        stale = "xl/workbook.xml" in names and b'fullCalcOnLoad="1"' in book.read("xl/workbook.xml")
        for part in filter(re.compile(r"xl/worksheets/.*\.xml|content\.xml").fullmatch, names):
            xml = mended = book.read(part)
            if b"table:formula=" in xml:
                mended = ODS.sub(_ods_cell, xml)
            elif b"<f" in xml or b":f>" in xml:
                mended = XLSX.sub(partial(_xlsx_cell, stale), xml)
            if mended != xml:
                changed[part] = mended
        if not changed:
            return None
        with zipfile.ZipFile(copy := io.BytesIO(), "w") as out:
            for part in names:
                out.writestr(part, changed.get(part) or book.read(part))
    copy.seek(0)
    return copy


def _xlsx_cell(stale: bool, cell: re.Match[bytes]) -> bytes:
    calculated = not stale if cell["zero"] else cell["empty"] and b't="str"' in cell["attributes"]
    if calculated:
        return cell[0]
    attributes = re.sub(rb' t="\w+"', b"", cell["attributes"])
    return b'<c%s t="str"><v>%s</v></c>' % (attributes, UNCALCULATED.encode())


def _ods_cell(cell: re.Match[bytes]) -> bytes:
    attributes = re.sub(rb' office:[\w-]*value[\w-]*="[^"]*"', b"", cell["attributes"])
    text = b'<table:table-cell%s office:value-type="string"' % attributes
    if cell["empty"] and b"value-type=" not in cell["attributes"]:
        return b'%s office:string-value="%s"/>' % (text, UNCALCULATED.encode())
    failed = cell["error"] or (not cell["empty"] and b'value-type="error"' in cell["attributes"])
    return text + b">" if failed else cell[0]
