import gzip
import hashlib
import os
import pickle

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ratiocore.errors import InputError
from ratioflow.intake.load.ingest import read_table
from ratioflow.intake.sources import delimited

HEADER = "id,code,sales,costs\n"
CLEAN = HEADER + "007,0111,10.5,8\n7,é,,3\n"
RECORDS = [("007", "0111", 10.5, 8), ("7", "é", None, 3)]

VARIANTS = {
    "clean": (CLEAN, [2, 3]),
    "no last line end": (CLEAN.rstrip(), [2, 3]),
    "crlf": (CLEAN.replace("\n", "\r\n"), [2, 3]),
    "cr": (CLEAN.replace("\n", "\r"), [2, 3]),
    "mixed line ends": (CLEAN.replace("\n", "\r\n", 1), [2, 3]),
    "bom": (CLEAN.encode("utf-8-sig"), [2, 3]),
    "utf-16": (CLEAN.replace(",", "\t").encode("utf-16"), [2, 3]),
    "semicolons": (CLEAN.replace(",", ";").replace(".", ","), [2, 3]),
    "bars": (CLEAN.replace(",", "|"), [2, 3]),
    "titles": ('Census, sales\n"In thousands,\nrounded"\n\n' + CLEAN, [6, 7]),
    "excel's separator line": ("sep=;\n" + CLEAN.replace(",", ";"), [3, 4]),
    "blank rows": (CLEAN.replace("\n", "\n\n,,,\n"), [4, 7]),
    "rows of spaces": (CLEAN.replace("\n", "\n  \n"), [3, 5]),
    "padding": (CLEAN.replace(",", " , ").replace("sales", "\u3000Sales"), [2, 3]),
    "trailing separators": (CLEAN.replace("\n", ",,\n"), [2, 3]),
    "trailing separator in the header": (CLEAN.replace("\n", ",\n", 1), [2, 3]),
}


@pytest.mark.parametrize(("content", "lines"), VARIANTS.values(), ids=VARIANTS)
def test_a_variant_gives_the_clean_files_records_and_its_own_lines(load, content, lines):
    loaded = load(content)
    assert loaded.records == RECORDS
    assert loaded.extract.columns == ["id", "code", "sales", "costs"]
    assert pickle.loads(pickle.dumps(loaded.extract)).locate([0, 1]) == [f"line {n}" for n in lines]


@pytest.mark.parametrize(("encoding", "code"), [("cp932", "製造①"), ("cp1252", "é€")])
def test_another_encoding_is_stated_and_never_guessed(load, encoding, code):
    content = (HEADER + "1,A,1,1\n" * 20_000 + f"2,{code},1,1\n").encode(encoding)
    assert load(content, f'encoding = "{encoding}"').column("code")[-1] == code
    with pytest.raises(InputError, match=r"line 20002 is not utf-8 text. Set `encoding`"):
        load(content)


def test_gzip_is_read_and_a_truncated_one_refused(load):
    packed = gzip.compress(CLEAN.encode())
    loaded = load(packed, path="a.csv.gz")
    assert loaded.records == RECORDS
    assert loaded.extract.files[0].sha256 == hashlib.sha256(packed).hexdigest()
    with pytest.raises(InputError, match="not a whole gzip file"):
        load(packed[:-5], path="a.csv.gz")


def test_codes_stay_as_typed(load):
    codes = ["0111", "47.1", "47.10", "31-33", "1E3", "<script>", "=1+1", "x'); DROP TABLE t; --"]
    loaded = load(HEADER + "".join(f"{code},{code},1,1\n" for code in codes))
    assert loaded.column("id") == loaded.column("code") == codes


def test_odd_names_and_other_columns_survive(load):
    loaded = load(
        ',id,order,売上,"a""b",rowid,c0\n0,1,01,5,2, x ,NA\n1,2,02,6,3,,1.50\n',
        levels='[[level]]\nname = "2"\ncolumn = "order"',
        rule="[[impute]]\ntarget = '売上'\nby = ['a\"b']",
    )
    assert loaded.extract.columns == ["column_1", "id", "order", "売上", 'a"b', "rowid", "c0"]
    assert loaded.query("SELECT * EXCLUDE (__block) FROM records") == [
        (0, "0", "1", "01", 5, 2, " x ", "NA"),
        (1, "1", "2", "02", 6, 3, None, "1.50"),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        (HEADER, "no records"),
        ("SECRET,1,2,3\n", "no header that names any of 'id'"),
        ("id,code,sales,costs, Sales\n1,SECRET,1,1,1\n", "'Sales' twice, as columns 3 and 5"),
        (CLEAN + "SECRET,A\n8,A,1,1\n", "line 4 has 2 of the header's 4 fields.*cut short"),
        ("Title\n" + CLEAN + "SECRET,A,1", "line 5 has 3"),
        (CLEAN + "SECRET,A,1,234,5\n", "line 4 has 5 .*quotation marks"),
        (CLEAN + '8,"SECRET,1,1\n9,A,1,1\n', "line 4: a quoted value is not closed"),
        ("id,sales,costs,Sales_Status\n1,1,1,SECRET\n", "'Sales_Status' clashes"),
        ("id,sales,costs,__row\n1,1,1,SECRET\n", "'__row' starts with"),
        (CLEAN + "SECRET" * 200_000 + ",A,1,1\n", "line 4 is longer than the limit"),
        (CLEAN + '8,"' + "SECRET\n" * 200_000, "line 4 is longer than the limit"),
        ("id,sales" + ",x" * 2000 + "\n", "2,002 columns, and the limit is 2,000"),
        (CLEAN + "Total,,10.5,11\n", "line 4 holds the totals"),
    ],
    ids=lambda given: given[:30],
)
def test_a_faulty_file_is_refused_without_quoting_records(load, content, message):
    with pytest.raises(InputError, match=message) as refusal:
        load(content)
    assert "SECRET" not in str(refusal.value)
    assert refusal.value.__context__ is None or refusal.value.__suppress_context__


def test_a_column_that_the_file_lacks_is_left_to_validation(load):
    extract = load("id,sales\n1,2\n").extract
    assert (extract.columns, extract.levels) == (["id", "sales"], {})


def test_last_period_needs_only_the_id_and_the_wanted_amounts(load):
    loaded = load("id,sales_status,x,x,Sales\n1,reported,,,2.5\n", wanted=["sales"])
    assert loaded.query("SELECT * EXCLUDE (__block) FROM records") == [(0, "1", 2.5)]


def test_a_clean_file_is_not_read_again_to_find_a_line(load, tmp_path):
    extract = load(CLEAN + "\n\n").extract
    (tmp_path / "a.csv").unlink()
    assert extract.locate([1, 0, 1]) == ["line 3", "line 2", "line 3"]


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.sampled_from(["A", '"A\nB"', '"A""\n\n,"', None, "", " "]), min_size=1),
    st.sampled_from(["\n", "\r\n"]),
)
def test_each_record_is_located_on_the_line_where_it_starts(load, codes, end):
    text = HEADER
    for code in ["A", *codes]:
        text += "\n" if code is None else f"{text.count(chr(10)) + 1},{code},1,1\n"
    loaded = load(text.replace("\n", end))
    assert loaded.extract.rows == 1 + sum(code is not None for code in codes)
    places = loaded.extract.locate(loaded.column("__row"))
    assert places == [f"line {id}" for id in loaded.column("id")]


def test_several_files_make_one_extract_each_in_its_own_style(load, tmp_path):
    (tmp_path / "p2.csv").write_text("Costs;sales;code;id\n\n1,5;2.000;B;9\n")
    (tmp_path / "p1.csv").write_text(CLEAN, "utf-8")
    loaded = load(path=["p*.csv", "p1.csv"])
    assert loaded.records == [*RECORDS, ("9", "B", 2000, 1.5)]
    assert loaded.extract.locate([2, 1]) == ["p2.csv line 3", "p1.csv line 3"]
    (tmp_path / "p3.csv").write_text("id,code,sales\n1,A,1\n")
    with pytest.raises(InputError, match=r"p3.csv and .*p1.csv .*only one has 'costs'"):
        load(path=["p*.csv"])


def test_one_pattern_means_its_newest_match(load, tmp_path):
    for name, time in {"a": 1, "b": 3, "c": 2}.items():
        (tmp_path / f"{name}.csv").write_text(f"{HEADER}{name},A,1,1\n")
        os.utime(tmp_path / f"{name}.csv", (time, time))
    assert load(path="*.csv").column("id") == ["b"]
    with pytest.raises(InputError, match="no such file"):
        load(path="*.tsv")


@pytest.mark.parametrize("name", ["a[1].csv", "a*.csv", "a?.csv", "code=9/it's {a}.csv"])
def test_a_file_name_is_not_taken_for_a_pattern(load, tmp_path, name):
    (tmp_path / "code=9").mkdir()
    (tmp_path / "a1.csv").write_text(HEADER + "other,A,1,1\n")
    assert load(CLEAN, path=name).records == RECORDS


def test_a_side_table_is_read_as_text_with_its_lines(tmp_path):
    path = tmp_path / "side.csv"
    path.write_text("Decisions\n ID ;Value;Note\n007;1.234;\n\n8; NA ;why\n")
    assert read_table(path, ["id", "value"], tmp_path, "`encoding`") == [
        ("line 3", {"id": "007", "value": "1.234", "note": None}),
        ("line 5", {"id": "8", "value": "NA", "note": "why"}),
    ]
    with pytest.raises(InputError, match="no column 'values'"):
        read_table(path, ["id", "values"], tmp_path, "`encoding`")
    path.write_text("id,value\n")
    assert read_table(path, ["id", "value"], tmp_path, "`encoding`") == []


def test_a_large_file_of_an_odd_size_is_read_in_one_pass(load, monkeypatch):
    monkeypatch.delattr(delimited, "_tidied")
    content = HEADER + f"1,{'A' * 993},1,1\n" * 72_000
    assert load(content + "2,B,1,1\n" * 3).extract.rows == 72_003


@pytest.mark.parametrize(
    "tail",
    ["\0" * 512, "8,A,1,1" + "\0" * 512, "8,A" + "\0" * 512 + ",1,1\n9,A,1,1\n"],
    ids=["after a line", "in the last value", "joining two lines"],
)
def test_nul_bytes_that_stand_for_lost_records_are_named(load, tail):
    with pytest.raises(InputError, match="line 20002 holds NUL"):
        load(HEADER + "1,A,1,1\n" * 20_000 + tail)


def test_utf16_without_its_mark_needs_the_encoding(load):
    content = CLEAN.replace("é", "e").encode("utf-16-le")
    with pytest.raises(InputError, match='set `encoding` to "utf-16-le"'):
        load(content)
    assert load(content, 'encoding = "utf-16-le"').column("sales") == [10.5, None]
