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

from ratioflow.intake.sources.shown import both, code_format, formatted
from ratioflow.intake.sources.xlsb import with_codes_shown, xlsb_code_styles

UNCALCULATED = "#UNCALCULATED!"

SHEET = re.compile(r"xl/worksheets/(.*\.xml|sheet[^/]*\.bin)|content\.xml")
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
NUMBER_XLSX = re.compile(
    rb'<(?P<ns>\w+:|)c(?![^>]*\st="(?!n"))(?P<attributes>(?:[^>]*\ss="(?P<style>\d+)")?[^>]*)>\s*'
    rb"(?:<(?P=ns)f\b[^>]*(?:/>|>[^<]*</(?P=ns)f>)\s*)?"
    rb"<(?P=ns)v>(?P<number>\d+(?:\.\d*)?(?:[eE][+-]?\d+)?)</(?P=ns)v>\s*</(?P=ns)c>"
)
NUMBER_ODS = re.compile(
    rb'<table:table-cell(?P<attributes>[^>]* office:value="(?P<number>\d+(?:\.\d+)?)"[^>]*)(?<!/)>'
    rb"(?=\s*(?:<office:annotation\b(?>.*?</office:annotation>)\s*)?"
    rb"<text:p>(?P<shown>[^<\"]+)(?:<text:s/>)?</text:p>)",
    re.DOTALL,
)


def revealed(path: Path) -> io.BytesIO | None:
    """The workbook with such cells rewritten, or None if it has none."""
    with zipfile.ZipFile(path) as book:
        names, changed = book.namelist(), {}
        # XlsxWriter saves 0 for every result, and asks for a calculation on opening.
        stale = "xl/workbook.xml" in names and b'fullCalcOnLoad="1"' in book.read("xl/workbook.xml")
        styles = _code_styles(book)
        for part in filter(SHEET.fullmatch, names):
            xml = book.read(part)
            if part == "content.xml":
                mended = _ods_codes_shown(VALUELESS_ODS.sub(_ods_as_text, xml))
                if b"table:formula=" in xml:
                    mended = ODS.sub(_ods_cell, mended)
            elif part.endswith(".bin"):
                mended = with_codes_shown(xml, styles) if styles else xml
            else:
                mended = UNUSUAL_XLSX.sub(_usual_xlsx, xml)
                if b"<f" in xml or b":f>" in xml:
                    mended = XLSX.sub(partial(_xlsx_cell, stale), mended)
                if styles:
                    mended = NUMBER_XLSX.sub(partial(_xlsx_code_shown, styles), mended)
            if mended != xml:
                changed[part] = mended
        if not changed:
            return None
        with zipfile.ZipFile(copy := io.BytesIO(), "w") as out:
            for part in names:
                out.writestr(part, changed.get(part) or book.read(part))
    copy.seek(0)
    return copy


def _code_styles(book: zipfile.ZipFile) -> dict[int, re.Match[str]]:
    """The styles that show codes, by their number."""
    if "xl/styles.bin" in book.namelist():
        return xlsb_code_styles(book.read("xl/styles.bin"))
    if "xl/styles.xml" not in book.namelist():
        return {}
    styles = ElementTree.fromstring(book.read("xl/styles.xml"))
    formats = {
        form.get("numFmtId"): code_format(form.get("formatCode", ""))
        for form in styles.iterfind("{*}numFmts/{*}numFmt")
    }
    used = (style.get("numFmtId") for style in styles.iterfind("{*}cellXfs/{*}xf"))
    return {n: form for n, key in enumerate(used) if (form := formats.get(key))}


def _xlsx_code_shown(styles: dict[int, re.Match[str]], cell: re.Match[bytes]) -> bytes:
    form = styles.get(int(cell["style"] or 0))
    text = formatted(float(cell["number"]), form) if form else None
    return _xlsx_text(cell["attributes"], text.encode()) if text else cell[0]


def _ods_codes_shown(xml: bytes) -> bytes:
    """A cell holds what it shows. Where one shows 01.10, another's 47.10 is a code too."""

    def shape(cell: re.Match[bytes]) -> bytes:
        return re.sub(rb"\d+", b"0", cell["shown"].strip())

    def mended(cell: re.Match[bytes]) -> bytes:
        shown = cell["shown"].strip()
        if shape(cell) not in shapes or shown == cell["number"] or not _shows_all(cell):
            return cell[0]
        text = both(float(cell["number"]), shown.decode()).encode()
        return b'%s office:string-value="%s">' % (_ods_text_cell(cell), text)

    padded = re.compile(rb"\D*0\d")
    shapes = {shape(cell) for cell in NUMBER_ODS.finditer(xml) if padded.match(cell["shown"])}
    return NUMBER_ODS.sub(mended, xml) if shapes else xml


def _shows_all(cell: re.Match[bytes]) -> bool:
    """Whether the format has not rounded the number."""
    shown, number = (re.sub(rb"\D", b"", cell[key]).strip(b"0") for key in ("shown", "number"))
    return shown == number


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


def _ods_text_cell(cell: re.Match[bytes]) -> bytes:
    """The cell's tag with no value, and left open."""
    attributes = re.sub(rb' office:[\w-]*value[\w-]*="[^"]*"', b"", cell["attributes"])
    return b'<table:table-cell%s office:value-type="string"' % attributes


def _ods_as_text(cell: re.Match[bytes]) -> bytes:
    """The cell as the text that it shows."""
    if b'value-type="string"' in cell[0] and b"string-value" not in cell[0]:
        return cell[0]
    return _ods_text_cell(cell) + b">"


def _xlsx_cell(stale: bool, cell: re.Match[bytes]) -> bytes:
    calculated = not stale if cell["zero"] else cell["empty"] and b't="str"' in cell["attributes"]
    return cell[0] if calculated else _xlsx_text(cell["attributes"], UNCALCULATED.encode())


def _ods_cell(cell: re.Match[bytes]) -> bytes:
    text = _ods_text_cell(cell)
    if cell["empty"] and b"value-type=" not in cell["attributes"]:
        return b'%s office:string-value="%s"/>' % (text, UNCALCULATED.encode())
    failed = cell["error"] or (not cell["empty"] and b'value-type="error"' in cell["attributes"])
    return text + b">" if failed else cell[0]
