import struct
import zipfile

import openpyxl
import pandas as pd
import pytest
import xlwt

from ratiocore.errors import InputError

NAMES = ["id", "code", "sales", "costs", "other"]
REFUSAL = "row 3, column 'sales': a formula was saved without its result"


def write(path, engine, sales, other=1):
    rows = [[1, "A", 4, 2, 1], [2, "A", sales, 3, other]]
    pd.DataFrame(rows, columns=NAMES).to_excel(path, index=False, engine=engine)


def rewrite(path, old, new):
    with zipfile.ZipFile(path) as book:
        parts = {name: book.read(name) for name in book.namelist()}
    assert any(old in part for part in parts.values())
    with zipfile.ZipFile(path, "w") as book:
        for name, part in parts.items():
            book.writestr(name, part.replace(old, new))


@pytest.mark.parametrize("engine", ["openpyxl", "xlsxwriter"])
def test_a_formula_without_a_result_is_refused_where_it_is_used(load, tmp_path, engine):
    write(tmp_path / "a.xlsx", engine, "=D3*2")
    with pytest.raises(InputError, match=REFUSAL):
        load(path="a.xlsx")
    write(tmp_path / "a.xlsx", engine, 6, other="=D3*2")
    loaded = load(path="a.xlsx")
    assert (loaded.column("sales"), loaded.column("other")) == ([4, 6], ["1", "#UNCALCULATED!"])


@pytest.mark.parametrize(
    ("cell", "sales"),
    [
        (b"><f>D3*2</f><v>6</v>", 6),
        (b"><f>D3*0</f><v>0</v>", 0),
        (b' t="str"><f>""</f><v></v>', None),
    ],
)
def test_a_formula_that_excel_calculated_gives_its_result(load, tmp_path, cell, sales):
    write(tmp_path / "a.xlsx", "xlsxwriter", 777)
    rewrite(tmp_path / "a.xlsx", b"><v>777</v>", cell)
    rewrite(tmp_path / "a.xlsx", b' fullCalcOnLoad="1"', b"")
    loaded = load(path="a.xlsx")
    assert (loaded.column("sales"), loaded.originals) == ([4, sales], [])


def write_xls(path, sales, other=1):
    book = xlwt.Workbook()
    sheet = book.add_sheet("records")
    for r, row in enumerate([NAMES, [1, "A", 4, 2, 1], [2, "A", sales, 3, other]]):
        for c, cell in enumerate(row):
            sheet.write(r, c, xlwt.Formula(cell[1:]) if str(cell).startswith("=") else cell)
    book.save(path)


def save_xls_result(path, result):
    """In place of the empty text that xlwt saves."""
    path.write_bytes(path.read_bytes().replace(b"\3\0\0\0\0\0\xff\xff", struct.pack("<d", result)))


def test_an_xls_formula_without_a_result_is_refused_where_it_is_used(load, tmp_path):
    write_xls(path := tmp_path / "a.xls", "=D3*2")
    with pytest.raises(InputError, match=REFUSAL):
        load(path="a.xls")
    save_xls_result(path, 0)
    with pytest.raises(InputError, match=REFUSAL):
        load(path="a.xls")
    write_xls(path, None, other="=D3*2")
    loaded = load(path="a.xls")
    assert (loaded.column("sales"), loaded.column("other")) == ([4, None], ["1", "#UNCALCULATED!"])


def test_an_xls_formula_that_was_calculated_gives_its_result(load, tmp_path, monkeypatch):
    write_xls(path := tmp_path / "a.xls", "=D3*2")
    save_xls_result(path, 6)
    assert load(path="a.xls").column("sales") == [4, 6]
    by_excel = struct.pack("<HHHHI", 0x01C1, 8, 0x01C1, 0, 191029)  # the record RecalcId
    monkeypatch.setattr(xlwt.Workbook, "_Workbook__country_rec", lambda book: by_excel)
    write_xls(path, '=""')
    assert load(path="a.xls").column("sales") == [4, None]
    save_xls_result(path, 0)
    assert load(path="a.xls").column("sales") == [4, 0]


@pytest.fixture
def ods(load, tmp_path):
    """Load a workbook whose second sales are a formula with these attributes and this text."""

    def ods(attributes, text):
        write(tmp_path / "a.ods", "odf", 777)
        shown = "" if text is None else f"<text:p>{text}</text:p>"
        old = b'office:value-type="float" office:value="777"><text:p>777</text:p>'
        rewrite(tmp_path / "a.ods", old, f'table:formula="of:=1/0"{attributes}>{shown}'.encode())
        return load(path="a.ods")

    return ods


EMPTY = ' office:value-type="string" office:string-value=""'
ZERO = ' office:value-type="float" office:value="0"'


@pytest.mark.parametrize(
    ("stored", "text"), [(EMPTY, "#DIV/0!"), (EMPTY, "Err:502"), (ZERO, "#WERT!")]
)
def test_an_error_in_an_ods_cell_is_unreadable(ods, stored, text):
    assert ods(stored, text).originals == [(1, "sales", text, "unreadable")]


def test_an_ods_formula_gives_its_result_or_is_refused(ods):
    assert ods(ZERO, "0").column("sales") == [4, 0]
    blank = ods(EMPTY, "")
    assert (blank.column("sales"), blank.originals) == ([4, None], [])
    with pytest.raises(InputError, match=REFUSAL):
        ods("", None)


@pytest.mark.parametrize(
    "cell",
    [
        b' t="inlineStr"><v>777</v>',
        b' t="inlineStr"><f>D3*259</f><v>777</v>',
        b' t="inlineStr"><is/><v>777</v>',
        b' t="inlineStr"><is><t>777</t></is><v></v>',
        b' t="inlineStr"><is><r><t>7</t></r><r><t>77</t></r></is>',
        b"><v>777</v><f>D3*259</f>",
        b"><v><![CDATA[777]]></v>",
    ],
)
def test_a_value_in_an_unusual_form_is_not_a_gap(load, tmp_path, cell):
    write(tmp_path / "a.xlsx", "xlsxwriter", 777)
    rewrite(tmp_path / "a.xlsx", b"><v>777</v>", cell)
    assert load(path="a.xlsx").column("sales") == [4, 777]


@pytest.mark.parametrize("stored", ["", ' office:value-type="float"', EMPTY])
def test_an_ods_cell_that_stores_no_value_is_its_text(load, tmp_path, stored):
    write(tmp_path / "a.ods", "odf", 777)
    rewrite(tmp_path / "a.ods", b' office:value-type="float" office:value="777"', stored.encode())
    assert load(path="a.ods").column("sales") == [4, 777]


SHOWN = [
    (111, "0000", "0111"),
    (1101, "0000", "1101"),
    (0, "00", "00"),
    (12345, "0000", "12345"),
    (111, "[$-409]0000_ ;\\-0", "0111"),
    (600001, "000\\-0000", "060-0001"),
    (111, '00"."00', "01.11"),
    (12, '"A"000', "A012"),
    (1234, '"A"000', "A1234"),
    (1.1, "00.00", "01.10"),
    (47.1, "00.00", "47.10"),
    (6.5, "0000", "6.5"),
    (-6, "0000", "-6"),
    (4321, "#,##0.00", "4321"),
]
"""A number, its format, and its code."""


def formatted_xlsx(path):
    book = openpyxl.Workbook()
    book.active.append(NAMES[:4])
    for r, (number, form, _) in enumerate(SHOWN, 2):
        book.active.append([r, number, number, 1])
        book.active[f"B{r}"].number_format = book.active[f"C{r}"].number_format = form
    book.save(path)


def formatted_xls(path):
    book = xlwt.Workbook()
    book.add_sheet("about").write(0, 0, "A census")
    sheet = book.add_sheet("records")
    for c, title in enumerate(NAMES[:4], 1):
        sheet.write(2, c, title)
    for r, (number, form, _) in enumerate(SHOWN, 3):
        for c, cell in enumerate([r, number, number, 1], 1):
            sheet.write(r, c, cell, xlwt.easyxf(num_format_str=form if c in (2, 3) else "General"))
    book.save(path)


def formatted_xlsb(path):
    """No library writes formats to one, so these are the fewest records of [MS-XLSB] that do."""

    def record(kind, body=b""):
        return (
            bytes([kind] if kind < 128 else [128 + kind % 128, kind // 128])
            + bytes([len(body)])
            + body
        )

    def text(value):
        return struct.pack("<I", len(value)) + value.encode("utf-16-le")

    def cell(column, style, value):
        place = struct.pack("<II", column, style)
        if isinstance(value, str):
            return record(6, place + text(value))
        if isinstance(value, int):
            return record(2, place + struct.pack("<i", 4 * value + 2))
        if value == 1.1:  # as Excel saves it: 110.0, in hundredths
            return record(2, place + struct.pack("<I", 0x405B8001))
        return record(5, place + struct.pack("<d", value))

    count = len(SHOWN)
    styles = record(615, struct.pack("<I", count))
    for n, (_, form, _) in enumerate(SHOWN):
        styles += record(44, struct.pack("<H", 164 + n) + text(form))
    styles += record(47, bytes(16)) + record(617, struct.pack("<I", count + 1))
    for form in [0, *range(164, 164 + count)]:
        styles += record(47, struct.pack("<HH12x", 0, form))
    sheet = record(148, struct.pack("<4I", 0, count, 0, 3)) + record(145)
    rows = [NAMES[:4], *([r, x, x, 1] for r, (x, _, _) in enumerate(SHOWN))]
    for r, row in enumerate(rows):
        sheet += record(0, struct.pack("<I13x", r))
        sheet += b"".join(cell(c, r * (c in (1, 2)), value) for c, value in enumerate(row))
    with zipfile.ZipFile(path, "w") as book:
        about = record(156, bytes(8) + text("rId1") + text("records"))
        book.writestr("xl/workbook.bin", about + record(144) + record(132))
        link = '<Relationship Id="rId1" Target="worksheets/sheet1.bin"/>'
        book.writestr("xl/_rels/workbook.bin.rels", f"<Relationships>{link}</Relationships>")
        book.writestr("xl/styles.bin", styles)
        book.writestr("xl/worksheets/sheet1.bin", sheet + record(146))


def formatted_ods(path):
    rows = [[r, 1000 + r, 1000 + r, 1] for r in range(len(SHOWN))]
    pd.DataFrame(rows, columns=NAMES[:4]).to_excel(path, index=False, engine="odf")
    comment = "<office:annotation><text:p>checked</text:p></office:annotation>"
    for r, (number, _, code) in enumerate(SHOWN):
        shown = {6.5: "0007", -6: "-0006", 4321: "4,321.00"}.get(number, code)
        cell = f'"{number}">{comment * (r == 0)}<text:p>{shown}<'
        rewrite(path, f'"{1000 + r}"><text:p>{1000 + r}<'.encode(), cell.encode())


@pytest.mark.parametrize("save", [formatted_xlsx, formatted_xls, formatted_xlsb, formatted_ods])
def test_a_format_with_leading_zeros_makes_a_code_and_leaves_an_amount(load, tmp_path, save):
    save(tmp_path / (name := save.__name__.replace("_", ".")))
    loaded = load(path=name)
    assert loaded.column("code") == [code for _, _, code in SHOWN]
    assert loaded.column("sales") == [number for number, _, _ in SHOWN]
