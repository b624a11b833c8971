"""An extract of several periods, on a table small enough to work by hand."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from harness import census, query, write_project
from ratioflow.flows.production import production

_ = None
MONTHS = ["Nov 2025", "Dec 2025", "Jan 2026", "Feb 2026"]
ABSENT = "absent"
SALES = {  # staff, and each month's sales
    "a": (1, 100, 110, 132, 99),
    "b": (2, 200, 240, 240, 210),
    "c": (3, 300, 370, 420, 285),
    "silent": (4, 400, _, _, _),
    "late": (5, _, _, 550, 400),
    "born": (6, ABSENT, 600, _, 500),
    "dead": (7, 700, ABSENT, ABSENT, ABSENT),
    "never": (8, _, _, _, _),
}
# Links from the pairs that reported in both months: a, b and c; and in February also `late`.
DEC, JAN, FEB = 720 / 600, 792 / 720, 994 / 1342
RULES = """
[[impute]]
target = "sales"
by = ["previous.sales", "next.sales", "staff"]
method = "means"
"""
SETTINGS = 'period = "month"\nmax_shrink = 0.3\n'


def table(**changed):
    records = [
        (id, month, staff, sales)
        for id, (staff, *by_month) in (SALES | changed).items()
        for month, sales in zip(MONTHS, by_month, strict=True)
        if sales != ABSENT
    ]
    return pd.DataFrame(records, columns=["id", "month", "staff", "sales"])


def project(folder, frame=None, extract="", rules=RULES):
    return write_project(folder, table() if frame is None else frame, rules, "", SETTINGS + extract)


def folders(ran):
    assert ran.json.get("periods"), ran.err
    return [Path(period["folder"]) for period in ran.json["periods"]]


def sales(runs, id):
    found = (query(run, f"SELECT sales FROM completed WHERE id = '{id}'") for run in runs)
    return [value for month in found for value in month["sales"]]


def changes(ran):
    return [period["change"] for period in ran.json["periods"]]


@pytest.fixture(scope="module")
def first(ratioflow, tmp_path_factory):
    return ratioflow("run", project(tmp_path_factory.mktemp("months")), "--json")


@pytest.fixture
def again(first, tmp_path):
    """A copy of that project, with its runs."""
    return shutil.copytree(first.folder.parents[1], tmp_path / "copy", symlinks=True)


def test_each_period_has_a_run_and_the_newest_is_reported(ratioflow, first):
    assert [period["period"] for period in first.json["periods"]] == MONTHS
    assert (first.folder.parent / "latest").resolve() == first.folder == folders(first)[-1]
    completed = query(first.folder, "FROM completed")
    assert [*completed] == ["id", "month", "staff", "sales", "sales_status"]
    assert (len(completed), {*completed["month"]}) == (7, {"Feb 2026"})
    assert ratioflow("verify", first.folder).code == 0


def test_forward_links_chain_through_a_silence(ratioflow, first):
    expected = [400, 400 * DEC, 400 * DEC * JAN, 400 * DEC * JAN * FEB]
    assert sales(folders(first), "silent") == pytest.approx(expected)
    assert sales(folders(first), "born") == pytest.approx([600, 600 * JAN, 500])
    ages = query(first.folder, 'SELECT __id, "previous.sales.carried" FROM inputs').dropna()
    assert ages.to_numpy().tolist() == [["silent", 2]]
    assert "imputed for 2 periods" in ratioflow("explain", first.folder, "silent").out


def test_the_interval_of_a_carried_value_widens_with_its_links(first):
    january = folders(first)[2]  # the first silent month of `born`, and the second of `silent`
    widths = query(january, "SELECT id, (upper - lower) / value AS width FROM imputations")
    width = widths.set_index("id")["width"]
    assert width["silent"] / width["born"] == pytest.approx(2**0.5)


def test_backward_links_chain_from_a_later_report(first):
    expected = [550 / JAN / DEC, 550 / JAN, 550, 400]
    assert sales(folders(first), "late") == pytest.approx(expected)


def test_a_business_that_never_reports_is_constructed_each_period(first):
    per_head = [1300 / 13, 1320 / 12, 1342 / 11, 1494 / 17]
    assert sales(folders(first), "never") == pytest.approx([8 * ratio for ratio in per_head])


@pytest.mark.slow
def test_months_without_a_year_run_in_the_stated_order(ratioflow, tmp_path):
    frame = table().replace({"Nov 2025": "11", "Dec 2025": "12", "Jan 2026": "1", "Feb 2026": "2"})
    ran = ratioflow("run", project(tmp_path, frame))
    assert (ran.code, "`year_starts = 4` for April" in " ".join(ran.err.split())) == (2, True)
    config = project(tmp_path, frame, "year_starts = 4")
    ran = ratioflow("run", config, "--period", "1", "--json")
    assert sales(folders(ran), "silent") == pytest.approx([400, 400 * DEC, 400 * DEC * JAN])


@pytest.mark.slow
def test_a_value_is_carried_no_longer_than_the_limit(ratioflow, tmp_path):
    runs = folders(ratioflow("run", project(tmp_path, extract="carry = 1"), "--json"))
    assert sales(runs, "silent")[2:] == pytest.approx([400 * DEC * JAN, 4 * 1494 / 17])


@pytest.mark.slow
def test_no_value_is_carried_from_a_report_in_the_wrong_unit(ratioflow, tmp_path):
    truth = census().assign(sales=lambda frame: frame["sales"].fillna(frame["expenditure"]))
    noise = np.random.default_rng(0).lognormal(0, 0.05, (3, len(truth)))
    months = [truth.assign(month=n + 1, sales=truth["sales"] * noise[n]) for n in range(3)]
    months[1].loc[[1, 2], "sales"] *= 1000
    months[2].loc[1, "sales"] = months[0].loc[2, "sales"] = np.nan
    rules = '[[impute]]\ntarget = "sales"\nby = ["previous.sales", "next.sales", "expenditure"]'
    config = write_project(tmp_path, pd.concat(months), rules, extract=SETTINGS)
    runs = folders(ratioflow("run", config, "--json"))
    assert sales(runs, "00001")[2] == pytest.approx(truth["sales"][1], rel=0.3)
    assert sales(runs, "00002")[0] == pytest.approx(truth["sales"][2], rel=0.3)


def test_unchanged_periods_are_not_run_again_whatever_the_order_or_the_window(ratioflow, again):
    config = project(again, table().iloc[::-1])
    assert production(str(config), scheduled=False, return_state=True).name == "Skipped"
    ran = ratioflow("run", project(again, table().query("month != 'Nov 2025'")), "--json")
    assert changes(ran) == ["unchanged"] * 3
    assert ratioflow("run", config, "--period", "Jan 2026", "--json").json["period"] == "Jan 2026"
    assert "no period 'Mar 2026'" in ratioflow("run", config, "--period", "Mar 2026").err


@pytest.mark.slow
def test_a_late_return_revises_only_the_periods_that_it_reaches(ratioflow, first, again):
    ran = ratioflow("run", project(again, table(never=(8, 880, _, _, _))), "--json")
    assert changes(ran) == ["revised"] * 4
    assert sales(folders(ran), "never")[3] == pytest.approx(880 * DEC * JAN * FEB)

    latest = (again / "runs" / "latest").resolve()
    frame = table(never=(8, 880, _, _, _), dead=(7, 777, ABSENT, ABSENT, ABSENT))
    ran = ratioflow("run", project(again, frame), "--json")
    assert changes(ran) == ["revised", "unchanged", "unchanged", "unchanged"]
    assert (again / "runs" / "latest").resolve() == latest == ran.folder
    [cell] = ratioflow("diff", folders(ran)[0], "--json").json["largest_cells"]
    assert (cell["id"], cell["before"], cell["after"]) == ("dead", 700, 777)

    status = ratioflow("status", again / "runs", "--json").json
    assert [run["period"] for run in status["runs"] if not run["revised"]] == MONTHS[::-1]
    assert latest.name in status["next"]
    ratioflow("prune", again / "runs", "--keep", "1")
    assert all(folder.exists() for folder in folders(ran))


@pytest.mark.slow
def test_a_failed_period_is_named_rerun_and_then_followed(ratioflow, tmp_path):
    frame = table(born=(6, ABSENT, "6oo", _, 500)).query("month != 'Feb 2026'")
    decisions = tmp_path / "decisions.csv"
    decisions.write_text(header := "period,id,column,action,value,reason\n")
    rules = RULES.replace('"next.sales", ', "")
    config = project(tmp_path, frame, '[run]\ndecisions = "decisions.csv"', rules)
    checked = ratioflow("check", config)
    assert checked.code == 3
    assert "Period Dec 2025" in checked.err
    assert "line 17" in checked.err

    ran = ratioflow("run", config, "--json")
    assert (ran.code, ran.json["status"]) == (3, "complete")
    decisions.write_text(header + "Dec 25,born,sales,set,600,phoned\n")
    assert "line 2: no record has this period" in ratioflow("run", config).err
    decisions.write_text(header + "Dec 2025,born,sales,set,600,phoned\n")
    mended = ratioflow("rerun", folders(ran)[1], "--json").folder
    ran = ratioflow("run", config, "--json")
    assert (ran.code, changes(ran)) == (0, ["unchanged", "unchanged", "revised"])
    assert folders(ran)[1] == mended
    assert sales(folders(ran), "born") == pytest.approx([600, 600 * JAN])
    ran = ratioflow("run", config, "--period", "Dec 2025", "--json")
    assert changes(ran) == ["unchanged", "revised"]


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (table().replace("Dec 2025", "Dez 2025"), "line 3, column 'month': the period is not"),
        (table().replace("Dec 2025", ""), "line 3, column 'month': the record has no period"),
        (table().drop(columns="month"), "no column 'month'"),
        (table().query("month != 'Feb 2026' or id < 'c'"), "--accept-shrink"),
    ],
)
def test_a_fault_in_the_periods_is_named(ratioflow, again, frame, cause):
    ran = ratioflow("run", project(again, frame))
    assert (ran.code, cause in " ".join(ran.err.split())) == (2, True), ran.err
