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


def test_a_code_keeps_the_leading_zeros_that_its_format_shows(load, tmp_path):
    book = openpyxl.Workbook()
    for row in [NAMES, [1, 111, 4, 2, 7], [2, 1101, 6.5, 3, 8]]:
        book.active.append(row)
    for cell in ("B2", "B3", "C2", "C3"):
        book.active[cell].number_format = "0000"
    book.save(tmp_path / "a.xlsx")
    assert load(path="a.xlsx").records == [("1", "0111", 4, 2), ("2", "1101", 6.5, 3)]


def test_an_ods_code_keeps_the_leading_zeros_that_it_shows(load, tmp_path):
    write(tmp_path / "a.ods", "odf", 6, other=111)
    rewrite(tmp_path / "a.ods", b"<text:p>111<", b"<text:p>0111<")
    assert load(path="a.ods").column("other") == ["1", "0111"]
