import csv
import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ratiocore.errors import InputError
from ratioflow.commands.init import command as init
from ratioflow.intake.config.document import load_config

HEADER = ["id", "name", "code", "sales", "costs"]


def census(names, separator=",", end="\n", header=HEADER):
    """Twenty records, with these names on these lines."""
    rows = [[str(n), names.get(n, "Firm"), "A", str(10 * n), str(n)] for n in range(2, 22)]
    return "".join(separator.join(row) + end for row in [header, *rows])


@pytest.mark.parametrize(("separator", "end"), [(",", "\n"), ("\t", "\r\n"), (";", "\r")])
@pytest.mark.parametrize(
    ("names", "closes"),
    [({5: '"SECRET', 15: 'Pipes 12"'}, 15), ({5: '"', 6: '"'}, 6), ({5: '"', 9: '"'}, 9)],
    ids=["two strays", "ditto marks", "ditto marks apart"],
)
def test_stray_quotation_marks_lose_no_record(load, names, closes, separator, end):
    content = census(names, separator, end)
    with pytest.raises(InputError, match=f"line 5 opens .* line {closes} closes") as refusal:
        load(content)
    assert "SECRET" not in str(refusal.value)
    loaded = load(content, 'quote = ""')
    assert loaded.column("sales") == [10 * n for n in range(2, 22)]
    assert loaded.column("name")[3] == names[5]


def test_strays_are_found_far_into_a_file_with_titles_and_in_the_header(load):
    filler = "".join(f"x{n},Firm,A,1,1\n" for n in range(500))
    with pytest.raises(InputError, match=r"line 523 opens .* line 524 closes"):
        load("Title\n" + census({}) + filler + '7,",A,1,1\n8,",A,1,1\n')
    with pytest.raises(InputError, match=r"line 1 opens .* line 3 closes"):
        load('id,code,sales,costs,"name\n1,A,1,1,x\n2,A,1,1,12"\n3,A,1,1,y\n')


@pytest.mark.parametrize("separator", [",", "\t"])
@pytest.mark.parametrize("name", ['"Alpha" Ltd', '"OOO "Alpha" Bank"', 'Pipes 12"'])
def test_a_value_may_have_quotation_marks_of_its_own(load, separator, name):
    content = census({5: name}, separator).replace(f"{separator}A", f'{separator}"A"')
    loaded = load(content)
    assert (loaded.column("name")[3], loaded.column("code")) == (name, ["A"] * 20)
    assert loaded.extract.locate([19]) == ["line 21"]


def test_a_value_of_several_lines_is_one_value(load):
    address = "Acme, Inc.\nUnit 4, Mill Lane, Old Town, Leeds, West Yorkshire, UK"
    assert load(census({5: f'"{address}"'})).column("name")[3] == address
    table = "By quarter,1,2,3\n10,20,30,40,50"
    assert load(census({5: f'"{table}"'}), "multiline = true").column("name")[3] == table


def test_init_takes_the_setting_for_quotes(tmp_path):
    (path := tmp_path / "a.csv").write_text(census({5: '"', 6: '"'}))
    with pytest.raises(InputError, match="use --quote"):
        init([path])
    init([path], quote="")
    assert load_config(tmp_path / "a.toml").settings.extract.quote == ""


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.dictionaries(st.integers(2, 21), st.text('"a ', min_size=1, max_size=4), max_size=4))
def test_whatever_the_quotation_marks_all_records_load_or_a_line_is_named(load, names):
    try:
        found = load(census(names)).column("sales")
    except InputError as refusal:
        found = str(refusal)
    assert found == [10 * n for n in range(2, 22)] or "a.csv line " in found


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.text('"a,\n', min_size=1, max_size=4), min_size=1, max_size=5))
def test_a_properly_quoted_file_gives_its_values(load, names):
    rows = [[n, name, "A", 1, 1] for n, name in enumerate(names)]
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows([HEADER, *rows])
    assert load(text.getvalue()).column("name") == names
