"""From a worksheet of calls to answers, and decisions that a later delivery makes stale."""

import numpy as np
import openpyxl
import pandas as pd
import pytest

import ratiocore
from harness import RULES, census, query, write_project

LEVELS = """
[[level]]
name = "2"
column = "group"
prefix = 2

[[level]]
name = "3"
column = "group"
"""
DECIDING = RULES + '[run]\ndecisions = ["calls.xlsx", "more.csv"]\n'


def delivery():
    frame = census().assign(Value="note", phone=lambda f: "0" + f.id)
    frame.loc[1, "sales"] *= 1000  # the business will give its true figure
    frame.loc[2, "sales"] *= 10  # and this one will confirm it
    frame.loc[3, "group"] = "022"
    return frame


@pytest.fixture(scope="module")
def answered(ratioflow, tmp_path_factory):
    folder = tmp_path_factory.mktemp("calls")
    first = ratioflow("run", write_project(folder, delivery(), levels=LEVELS), "--json").folder
    assert ratioflow("export", first, "--table", "calls", "--to", folder / "calls.xlsx").code == 0
    book = openpyxl.load_workbook(folder / "calls.xlsx")
    header = [cell.value for cell in book.active[1]]
    filled = {
        "00001": {"value": census().sales[1], "by": "clerk 7"},
        "00002": {"action": "confirm"},
        "00010": {"action": "answer", "value": 4321},
    }
    for cells in book.active.iter_rows(min_row=2):
        row = dict(zip(header, cells, strict=True))
        if row["column"].value == "sales":
            for column, value in filled.get(row["id"].value, {}).items():
                row[column].value = value
    book.save(folder / "calls.xlsx")
    (folder / "more.csv").write_text(
        "id,column,action,value,reason\n00003,group,recode,011,a bakery\n00020,,drop,,a test line\n"
        "00030,sales,set,900,an estimate while the return is outstanding\n"
    )
    write_project(folder, delivery(), DECIDING, LEVELS)
    return ratioflow("rerun", first, "--changed", "--json").folder


def test_the_worksheet_has_the_whole_line_and_room_for_the_answer(answered):
    sheet = pd.read_excel(answered.parents[1] / "calls.xlsx", dtype=str)
    assert list(sheet.loc[0, ["rank", "id", "column", "phone", "Value (extract)"]]) == [
        *("1", "00001", "sales", "000001", "note")
    ]
    assert sheet.set_index(["id", "column"]).was["00010", "sales"] == "blank"


def test_answers_count_as_reported_and_donate(ratioflow, answered):
    done = query(answered, "FROM completed").set_index("id")
    assert list(done.sales[["00001", "00010"]]) == [census().sales[1], 4321]
    assert set(done.sales_status[["00001", "00002", "00010"]]) == {"reported"}
    assert query(answered, "FROM doubts WHERE id IN ('00001', '00002')").empty
    own = f"FROM exclusions WHERE id = '00001' AND run_id = '{answered.name}'"
    assert "edited" not in set(query(answered, own).reason)
    assert "'answer sales" in (said := ratioflow("explain", answered, "00001").out)
    assert "by clerk 7" in said
    assert ratioflow("verify", answered).code == 0


def test_a_dropped_line_is_gone_and_a_recoded_one_has_moved(ratioflow, answered):
    done = query(answered, "FROM completed").set_index("id")
    assert ("00020" in done.index, done.group["00003"]) == (False, "011")
    domains = query(answered, "FROM domains WHERE target = 'salary'").set_index("domain")
    assert list(domains.records[["all", "01", "011", "022"]]) == [399, 199, 99, 100]
    assert domains.total["all"] == pytest.approx(done.salary.sum())
    file = answered.parents[1] / "estimates.csv"
    assert (
        ratioflow("estimate", answered, "--by", "group", "--to", file, "--accept", "a test").code
        == 0
    )
    estimated = pd.read_csv(file).query("target == 'salary'")
    assert list(estimated.total) == pytest.approx(list(done.groupby("group").salary.sum()))


def test_on_the_same_extract_only_changed_decisions_are_redone(ratioflow, tmp_path):
    def deciding(*lines):
        (tmp_path / "d.csv").write_text("\n".join(["id,column,action,value,reason", *lines]))
        return write_project(tmp_path, rules=RULES + '[run]\ndecisions = "d.csv"\n')

    kept, recode = "00010,sales,set,10,a", "00399,group,recode,021,b"
    first = deciding(kept, recode, "00110,sales,set,11,c", "00210,sales,set,12,d")
    parent = ratioflow("run", first, "--json").folder
    deciding(kept, recode, "00110,sales,set,99,c", "00310,sales,set,13,e")
    child = ratioflow("rerun", parent, "--changed", "--json").folder
    assert list(query(child, "FROM run").redone[0]) == ["3:012", "3:021", "3:022"]
    assert ratioflow("diff", child, "--json").json["records"]["changed"] == 3


def test_a_late_return_makes_a_decision_stale_for_good(ratioflow, answered):
    late = delivery()
    late.loc[[10, 30], "sales"] = late.expenditure[[10, 30]] * 2
    config = write_project(answered.parents[1], late, DECIDING, LEVELS)
    for _ in range(2):
        ran = ratioflow("run", config, "--json")
        done = query(ran.folder, "FROM completed").set_index("id")
        assert list(done.sales[["00010", "00030"]]) == list(late.sales[[10, 30]])
        stale = query(ran.folder, "FROM decisions WHERE status = 'stale' ORDER BY id")
        assert (list(stale.id), set(stale.was)) == (["00010", "00030"], {"blank"})
        assert "stale" in ran.err


def test_a_link_that_has_moved_on_to_this_period_is_no_previous(ratioflow, answered, tmp_path):
    (tmp_path / "latest").symlink_to(answered)
    rules = '[[impute]]\ntarget = "sales"\nby = ["previous.sales"]\n'
    ran = ratioflow("run", write_project(tmp_path, rules=rules, extract='previous = "latest"'))
    assert (ran.code, "a run of this same period" in " ".join(ran.err.split())) == (2, True)


def test_an_answer_is_next_periods_previous(ratioflow, answered, tmp_path):
    rules = '[[impute]]\ntarget = "sales"\nby = ["previous.sales"]\n'
    config = write_project(tmp_path, rules=rules, extract=f'previous = "{answered}"')
    cells = query(ratioflow("run", config, "--json").folder, "FROM imputations").set_index("id")
    assert cells.predictor_value["00010"] == 4321
    assert cells.predictor_value[["00020", "00030"]].isna().all()


def test_the_library_takes_the_same_decisions():
    decisions = [
        ratiocore.Decision("00010", "sales", "answer", "called", 4321, was=np.nan),
        ratiocore.Decision("00002", "sales", "confirm", "called"),
        ratiocore.Decision("00003", "group", "recode", "a bakery", "011"),
        ratiocore.Decision("00020", "", "drop", "a test line"),
        ratiocore.Decision("00005", "sales", "set", "an old estimate", 900, was=np.nan),
    ]
    with pytest.warns(UserWarning, match="1 decision not applied"):
        result = ratiocore.impute(
            delivery(),
            "id",
            ["group"],
            targets={"sales": ["expenditure"]},
            decisions=decisions,
            errors={"correct": True},
        )
    done = result.completed
    assert list(done.sales[[10, 2, 5]]) == [4321, *delivery().sales[[2, 5]]]
    assert (20 in done.index, done.group[3], done.sales_status[10]) == (False, "011", "reported")
    assert list(result.estimate("group").records) == [99, 100, 100, 100]
    donors = result.fits.set_index("domain").donors
    assert (donors["011"], donors["022"]) == (91, 90)
