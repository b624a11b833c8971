"""Cells that calamine would read as something that they are not.

Those are formulas that failed or were never calculated, values that a program wrote in an unusual
form, and codes whose leading zeros are a display format.
They are rewritten in a copy of the workbook that stays in memory.
"""

import io
import re
import zipfile
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

UNCALCULATED = "#UNCALCULATED!"

XLSX = re.compile(
    rb"<(?P<ns>\w+:|)c\b(?P<attributes>[^>]*)>\s*<(?P=ns)f\b[^>]*(?:/>|>[^<]*</(?P=ns)f>)\s*"
    rb"(?P<empty><(?P=ns)v ?/>|<(?P=ns)v>(?P<zero>0)?</(?P=ns)v>)?\s*</(?P=ns)c>"
)
ODS = re.compile(
    rb"<table:table-cell(?P<attributes> [^>]*table:formula=[^>]*?)"
    rb"(?:(?P<empty>/>|></table:table-cell>)|>(?=(?P<error>\s*<text:p>(?:#\w|Err:))?))"
)
UNUSUAL_XLSX = re.compile(
    rb"""<(?P<ns>\w+:|)c(?=[\s>])
    (?!(?: (?![^>]*inlineStr)[^>]*>(?:<f[^>]*>(?:[^<]*</f>)?)?<v>[^<]+</v>  # the two usual forms
         | [^>]*><is><t[^>]*>[^<]*</t></is> )</c>)
    (?P<attributes>[^>]*)(?<!/)>(?P<body>.*?)</(?P=ns)c>""",
    re.VERBOSE | re.DOTALL,
)
VALUELESS_ODS = re.compile(
    rb'<table:table-cell(?![^>]* office:(?:\w+-)?value="[^"])(?P<attributes>[^>]*)(?<!/)>'
    rb"(?=\s*<text:p)"
)
WHOLE_XLSX = re.compile(
    rb'<(?P<ns>\w+:|)c(?P<attributes>(?: (?:r="\w+"|t="n"|s="(?P<style>\d+)"))+)>'
    rb"(?:<(?P=ns)f\b[^>]*(?:/>|>[^<]*</(?P=ns)f>))?"
    rb"<(?P=ns)v>(?P<digits>\d+)(?:\.0)?</(?P=ns)v></(?P=ns)c>"
)
PADDED_ODS = re.compile(
    rb'<table:table-cell(?P<attributes>[^>]* office:value="(?P<digits>\d+)"[^>]*)>'
    rb"(?=\s*<text:p>0+(?P=digits)</text:p>)"
)


def revealed(path: Path) -> io.BytesIO | None:
    """The workbook with such cells rewritten, or None if it has none."""
    with zipfile.ZipFile(path) as book:
        names, changed = book.namelist(), {}
        # XlsxWriter saves 0 for every result, and asks for a calculation on opening.
        stale = "xl/workbook.xml" in names and b'fullCalcOnLoad="1"' in book.read("xl/workbook.xml")
        widths = _padded_styles(book.read("xl/styles.xml")) if "xl/styles.xml" in names else {}
        for part in filter(re.compile(r"xl/worksheets/.*\.xml|content\.xml").fullmatch, names):
            xml = book.read(part)
            if part == "content.xml":
                mended = PADDED_ODS.sub(_ods_as_text, VALUELESS_ODS.sub(_ods_as_text, xml))
                if b"table:formula=" in xml:
                    mended = ODS.sub(_ods_cell, mended)
            else:
                mended = UNUSUAL_XLSX.sub(_usual_xlsx, xml)
                if b"<f" in xml or b":f>" in xml:
                    mended = XLSX.sub(partial(_xlsx_cell, stale), mended)
                if widths:
                    mended = WHOLE_XLSX.sub(partial(_padded_xlsx, widths), mended)
            if mended != xml:
                changed[part] = mended
        if not changed:
            return None
        with zipfile.ZipFile(copy := io.BytesIO(), "w") as out:
            for part in names:
                out.writestr(part, changed.get(part) or book.read(part))
    copy.seek(0)
    return copy


def _padded_styles(xml: bytes) -> dict[int, int]:
    """The width of each style whose format is all zeros, such as 0000."""
    styles = ElementTree.fromstring(xml)
    widths = {
        form.get("numFmtId"): len(zeros[1])
        for form in styles.iterfind("{*}numFmts/{*}numFmt")
        if (zeros := re.fullmatch(r"(00+)(;.*)?", form.get("formatCode", "")))
    }
    used = (style.get("numFmtId") for style in styles.iterfind("{*}cellXfs/{*}xf"))
    return {n: widths[form] for n, form in enumerate(used) if form in widths}


def _padded_xlsx(widths: dict[int, int], cell: re.Match[bytes]) -> bytes:
    width = widths.get(int(cell["style"] or 0), 0)
    if len(cell["digits"]) >= width:
        return cell[0]
    return _xlsx_text(cell["attributes"], cell["digits"].zfill(width))


def _xlsx_text(attributes: bytes, text: bytes) -> bytes:
    return b'<c%s t="str"><v>%s</v></c>' % (re.sub(rb' t="\w+"', b"", attributes), text)


def _usual_xlsx(cell: re.Match[bytes]) -> bytes:
    """The formula and then the value; or else the inline text alone."""
    ns, attributes = cell["ns"], cell["attributes"]
    body = re.sub(rb"<!\[CDATA\[(.*?)]]>", _escaped, cell["body"], flags=re.DOTALL)

    def element(tag: bytes) -> bytes:
        found = re.search(rb"<%s\b[^>]*?(/>|>.*?</%s>)" % (ns + tag, ns + tag), body, re.DOTALL)
        return found[0] if found else b""

    if _has_text(element(b"v")):
        attributes = attributes.replace(b"inlineStr", b"str")
        body = element(b"f") + element(b"v")
    elif _has_text(element(b"is")):
        body = element(b"is")
    return b"<%sc%s>%s</%sc>" % (ns, attributes, body, ns)


def _escaped(section: re.Match[bytes]) -> bytes:
    return section[1].replace(b"&", b"&amp;").replace(b"<", b"&lt;")


def _has_text(xml: bytes) -> bool:
    return bool(re.sub(rb"<[^>]*>", b"", xml).strip())


def _ods_as_text(cell: re.Match[bytes]) -> bytes:
    """The cell as the text that it shows."""
    attributes = re.sub(rb' office:[\w-]*value[\w-]*="[^"]*"', b"", cell["attributes"])
    if b'value-type="string"' in cell[0] and b"string-value" not in cell[0]:
        return cell[0]
    return b'<table:table-cell%s office:value-type="string">' % attributes


def _xlsx_cell(stale: bool, cell: re.Match[bytes]) -> bytes:
    calculated = not stale if cell["zero"] else cell["empty"] and b't="str"' in cell["attributes"]
    return cell[0] if calculated else _xlsx_text(cell["attributes"], UNCALCULATED.encode())


def _ods_cell(cell: re.Match[bytes]) -> bytes:
    attributes = re.sub(rb' office:[\w-]*value[\w-]*="[^"]*"', b"", cell["attributes"])
    text = b'<table:table-cell%s office:value-type="string"' % attributes
    if cell["empty"] and b"value-type=" not in cell["attributes"]:
        return b'%s office:string-value="%s"/>' % (text, UNCALCULATED.encode())
    failed = cell["error"] or (not cell["empty"] and b'value-type="error"' in cell["attributes"])
    return text + b">" if failed else cell[0]
