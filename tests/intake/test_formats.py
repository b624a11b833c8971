import gzip
import sqlite3
from contextlib import closing
from decimal import Decimal

import duckdb
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
import xlwt

from ratiocore.errors import InputError
from ratioflow.intake.config.document import parse_config
from ratioflow.intake.database import connect
from ratioflow.intake.load.ingest import ingest
from ratioflow.intake.sources import statistical

NAMES = ["id", "code", "sales", "costs"]
FRAME = pd.DataFrame(
    [[7.0, "0111", 1.234, 8], [8.0, "NA", None, 3], [9.0, "B", 5, 4]], columns=NAMES
)
RECORDS = [("7", "0111", 1.234, 8), ("8", "NA", None, 3), ("9", "B", 5, 4)]


def write_duckdb(frame, path, tables=("census",)):
    with duckdb.connect(path) as connection:
        for table in tables:
            connection.from_df(frame).create(table)


def write_workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)


def write_xls(frame, path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("census")
    for r, row in enumerate([frame.columns, *frame.itertuples(index=False)]):
        for c, cell in enumerate(row):
            sheet.write(r, c, None if pd.isna(cell) else cell)
    book.save(path)


WRITERS = {
    "parquet": lambda frame, path: frame.to_parquet(path),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "xls": write_xls,
    "ods": lambda frame, path: frame.to_excel(path, index=False, engine="odf"),
    "duckdb": write_duckdb,
    "dta": pyreadstat.write_dta,
    "sav": pyreadstat.write_sav,
    "zsav": lambda frame, path: pyreadstat.write_sav(frame, path, compress=True),
    "xpt": pyreadstat.write_xport,
}


@pytest.mark.parametrize("ending", WRITERS)
def test_every_format_gives_the_same_records(load, tmp_path, monkeypatch, ending):
    monkeypatch.setattr(statistical, "CELLS_AT_ONCE", 8)
    WRITERS[ending](FRAME, tmp_path / f"a[1].{ending}")
    loaded = load(path=f"a[1].{ending}")
    assert loaded.records == RECORDS
    assert loaded.originals == []
    assert loaded.extract.locate([2]) == ["row 4" if ending in ("xlsx", "xls", "ods") else "row 3"]
    assert loaded.query("FROM duckdb_databases() SELECT database_name WHERE NOT internal") == [
        ("memory",)
    ]


@pytest.mark.parametrize("ending", [*WRITERS, "sas7bdat"])
def test_a_file_that_is_not_what_its_ending_says_is_refused(load, ending):
    with pytest.raises(InputError, match="cannot be read") as refusal:
        load("id,code,sales,costs\n" + "SECRET,A,1,1\n" * 50, path=f"a.{ending}")
    assert "SECRET" not in str(refusal.value)
    with pytest.raises(InputError, match="is empty"):
        load("", path=f"a.{ending}")


@pytest.mark.parametrize("content", [FRAME.to_html(), FRAME.to_csv(sep="\t")], ids=["html", "tabs"])
def test_text_named_as_a_workbook_is_not_blamed_on_a_password(load, content):
    with pytest.raises(InputError, match=r"something else under a workbook's ending.*\.csv.*HTML"):
        load(content, path="a.xls")


@pytest.mark.parametrize("ending", ["csv.zip", "csv.bz2", "csv.xz", "csv.tar.gz", "dta.gz"])
def test_a_compressed_file_is_not_blamed_on_its_encoding(load, tmp_path, ending):
    FRAME.to_csv(tmp_path / f"a.{ending}")
    with pytest.raises(InputError, match=r"is compressed.*Unpack it"):
        load(path=f"a.{ending}")


@pytest.mark.parametrize(("version", "cut"), [(5, 3), (5, 80), (5, 280), (8, 560)])
def test_a_transport_file_that_is_cut_short_is_refused(load, tmp_path, version, cut):
    """Records take 28 bytes: 80 ends within one, 280 between two, and 560 also with a block."""
    path = tmp_path / "a.xpt"
    pyreadstat.write_xport(pd.concat([FRAME.head(1)] * 40), path, file_format_version=version)
    assert load(path="a.xpt").extract.rows == 40
    with pytest.raises(InputError, match=f"cut short after row {(1120 - cut) // 28}"):
        load(path.read_bytes()[:-cut], path="a.xpt")


def test_typed_amounts_are_finite_and_keep_their_digits(load, tmp_path):
    columns = {
        "id": [1.0, 2.5, float("nan")],
        "nested": [{"a": 1, "b": [2]}] * 3,
        "code": [Decimal("47.10"), Decimal("7.00"), None],
        "sales": [float("nan"), float("inf"), -9.0],
        "costs": [2**53 + 1, -5, None],
    }
    pq.write_table(pa.table(columns), tmp_path / "a.parquet")
    loaded = load(extract="missing = [-9]", path="a.parquet")
    assert loaded.records == [("1", "47.10", None, 2**53), ("2.5", "7", None, -5), (None,) * 4]
    assert loaded.column("nested")[0] == {"a": 1, "b": [2]}
    assert loaded.originals == [
        (0, "costs", "9007199254740993", "rounded"),
        (1, "sales", "inf", "unreadable"),
    ]


def test_parquet_names_are_checked_as_written(load, tmp_path):
    pq.write_table(pa.table([[1], [2], [3]], ["id", "sales", "Sales"]), tmp_path / "a.parquet")
    with pytest.raises(InputError, match="'Sales' twice"):
        load(path="a.parquet")
    FRAME.set_axis([5, 1, 9]).to_parquet(tmp_path / "a.parquet")
    assert load(path="a.parquet").records == RECORDS


def test_a_column_whose_type_differs_between_files_loses_nothing(load, tmp_path):
    FRAME.assign(other=1).to_parquet(tmp_path / "a.parquet")
    FRAME.assign(other=1.5).to_parquet(tmp_path / "b.parquet")
    assert load(path=["*.parquet"]).column("other") == ["1"] * 3 + ["1.5"] * 3


def test_rows_are_dense_and_in_order_after_a_parallel_load(tmp_path):
    files = [tmp_path / "a.csv", tmp_path / "b.parquet"]
    for n, file in enumerate(files):
        ids = f"range({n * 300_000}, {(n + 1) * 300_000})"
        duckdb.sql(f"COPY (SELECT range id, 1 sales, md5(id::TEXT) pad FROM {ids}) TO '{file}'")
    text = "extract = {path = '', id = 'id'}\nimpute = [{target = 'sales', by = ['costs']}]"
    with connect(tmp_path / "audit.duckdb") as connection:
        ingest(parse_config(text, tmp_path / "c.toml"), files, connection, tmp_path)
    for file in files:
        file.unlink()
    with connect(tmp_path / "audit.duckdb", read_only=True) as connection:
        counted = connection.sql("SELECT count(*), count_if(__row = id::BIGINT) FROM records")
        assert counted.fetchall() == [(600_000, 600_000)]


def test_a_workbook_may_have_notes_titles_and_numbers_typed_as_text(load, tmp_path):
    rows = [[], ["Census"], NAMES, [1, 111, 1.234, "2,5"], [], [2, "55A", "1.234", "#DIV/0!"]]
    write_workbook(tmp_path / "a.xlsx", notes=[["sales", "in thousands"]], data=rows)
    loaded = load(path="a.xlsx")
    assert loaded.records == [("1", "111", 1.234, 2.5), ("2", "55A", 1234, None)]
    assert loaded.originals == [(1, "costs", "#DIV/0!", "unreadable")]
    assert loaded.extract.locate([0, 1]) == ["row 4", "row 6"]


def test_a_choice_of_sheets_or_tables_is_left_to_the_user(load, tmp_path):
    write_workbook(tmp_path / "a.xlsx", old=[NAMES, [1, "A", 1, 1]], new=[NAMES, [2, "A", 1, 1]])
    with pytest.raises(InputError, match=r"'old', 'new'. Set `sheet`"):
        load(path="a.xlsx")
    assert load(extract="sheet = 'new'", path="a.xlsx").column("id") == ["2"]
    write_duckdb(FRAME, tmp_path / "a.duckdb", ["old", "new"])
    with pytest.raises(InputError, match=r"new, old. Set `table`"):
        load(path="a.duckdb")
    with pytest.raises(InputError, match="Did you mean 'new'"):
        load(extract="table = 'neww'", path="a.duckdb")
    assert load(extract="table = 'new'", path="a.duckdb").records == RECORDS


def test_a_sheet_with_a_far_stray_cell_is_refused_before_it_is_unpacked(load, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(NAMES)
    book.active["ZZ100000"] = 1
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="reaches cell ZZ100000"):
        load(path="a.xlsx")


def test_the_missing_value_codes_of_spss_and_stata_are_gaps(load, tmp_path):
    pyreadstat.write_sav(FRAME.fillna(-9), tmp_path / "a.sav", missing_ranges={"sales": [-9]})
    tagged = FRAME.assign(sales=[1.234, "a", 5.0])
    pyreadstat.write_dta(tagged, tmp_path / "a.dta", missing_user_values={"sales": ["a"]})
    assert load(path="a.sav").records == load(path="a.dta").records == RECORDS


@pytest.mark.parametrize("ending", WRITERS)
def test_an_extract_is_read_from_a_folder_with_a_question_mark(load, tmp_path, ending):
    (tmp_path / "final").mkdir()
    WRITERS[ending](FRAME, tmp_path / "final" / f"a.{ending}")
    (tmp_path / "final").rename(tmp_path / "final?")
    assert load(path=f"final?/a.{ending}").records == RECORDS


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_a_hidden_sheet_is_read_only_if_it_is_named(load, tmp_path, state):
    def write(shown):
        write_workbook(tmp_path / "a.xlsx", old=[NAMES, [1, "A", 1, 1]], new=shown)
        book = openpyxl.load_workbook(tmp_path / "a.xlsx")
        book["old"].sheet_state = state
        book.save(tmp_path / "a.xlsx")

    write([["id", "code", "sales (EUR)", "costs"], [2, "A", 1, 1]])
    assert load(path="a.xlsx").column("id") == ["2"]
    assert load(extract="sheet = 'old'", path="a.xlsx").column("id") == ["1"]
    write([["Notes"]])
    with pytest.raises(InputError, match="must name a hidden one: 'old'"):
        load(path="a.xlsx")


def test_a_file_under_another_ending_is_read_or_its_format_is_named(load, tmp_path):
    FRAME.to_parquet(tmp_path / "a.parq")
    assert load(path="a.parq").records == RECORDS
    for ending in ("parquet", "duckdb", "dta", "sav", "xpt", "xls"):
        WRITERS[ending](FRAME, tmp_path / f"a.{ending}")
        with pytest.raises(InputError, match=rf"End its name in \.{ending}"):
            load((tmp_path / f"a.{ending}").read_bytes(), path="a.dat")
    with closing(sqlite3.connect(tmp_path / "a.sqlite")) as connection:
        FRAME.to_sql("census", connection)
    for path in ("a.sqlite", "a.db"):
        with pytest.raises(InputError, match="In place of `path`, set url"):
            load((tmp_path / "a.sqlite").read_bytes(), path=path)
    with pytest.raises(InputError, match="is compressed"):
        load(gzip.compress(FRAME.to_csv().encode()))


@pytest.mark.parametrize("ending", ["csv", "parquet", "xlsx"])
def test_a_number_too_large_to_be_an_amount_is_unreadable(load, tmp_path, ending):
    frame = FRAME.assign(sales=[1e308, -1e200, 5], costs=[1e308, 3, 4])
    getattr(frame, f"to_{ending.replace('xlsx', 'excel')}")(tmp_path / f"a.{ending}", index=False)
    loaded = load(path=f"a.{ending}", extract="missing_in = { costs = [1e308] }")
    assert (loaded.column("sales"), loaded.column("costs")) == ([None, None, 5], [None, 3, 4])
    assert loaded.originals == [
        (0, "sales", "1e+308", "unreadable"),
        (1, "sales", "-1e+200", "unreadable"),
    ]


@pytest.mark.parametrize("ending", ["parquet", "duckdb", "dta", "sav"])
def test_text_whose_mark_may_be_either_is_not_guessed(load, tmp_path, ending):
    frame = pd.DataFrame({"id": ["a", "b"], "code": "A", "sales": ["1.234", "950"], "costs": 2.5})
    WRITERS[ending](frame, tmp_path / f"a.{ending}")
    with pytest.raises(InputError, match="'sales', is ambiguous"):
        load(path=f"a.{ending}")
    loaded = load(extract='decimal = ","', path=f"a.{ending}")
    assert (loaded.column("sales"), loaded.column("costs")) == ([1234, 950], [2.5, 2.5])
