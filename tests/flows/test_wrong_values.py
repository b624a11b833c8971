"""Rules, doubts, corrections and calls, through the commands."""

import re
import shutil
import tomllib

import duckdb
import numpy as np
import pandas as pd
import pytest

import ratiocore
from harness import COUNTS_DIFFER, RULES, census, query, write_project

FORM = (
    RULES
    + """
applies_if = "status != 'dormant'"

[[impute]]
target = "profit"
by = ["sales"]
signed = true

[[impute]]
target = "expenditure"
by = ["sales", "employees"]

[[rule]]
holds = "profit = sales - expenditure"

[[rule]]
holds = "salary <= expenditure"
when = "status = 'live'"
"""
)
CORRECTING = FORM + "[errors]\ncorrect = true\n"


def true_forms():
    frame = census().assign(profit=lambda f: f.sales - f.expenditure, status="Live")
    frame.loc[14, "status"] = "dormant"  # it has no salary
    return frame


def delivery():
    frame = true_forms()
    frame.loc[1, "sales"] *= 1000
    frame.loc[120, "expenditure"] *= 1000  # its sales and profit are gaps
    frame.loc[305, "profit"] *= -1
    frame.loc[306, "profit"] = np.nan
    return frame


@pytest.fixture(scope="module")
def left(ratioflow, tmp_path_factory):
    config = write_project(tmp_path_factory.mktemp("left"), delivery(), FORM)
    return ratioflow("run", config, "--json").folder


@pytest.fixture(scope="module")
def corrected(ratioflow, tmp_path_factory):
    config = write_project(tmp_path_factory.mktemp("corrected"), delivery(), CORRECTING)
    return ratioflow("run", config, "--json").folder


def test_by_default_wrong_values_stay_but_nothing_rests_on_them(ratioflow, left):
    done, true = query(left, "FROM completed"), true_forms()
    assert done.sales[1] == 1000 * true.sales[1]
    assert done.sales[120] == pytest.approx(3 * true.expenditure[120], rel=0.1)
    assert done.profit[306] == true.profit[306]
    assert done.salary_status[14] == "not_applicable"
    wrong = query(left, "FROM doubts WHERE probability > 0.5 ORDER BY id")
    assert list(wrong.id + " " + wrong.column) == [
        "00001 sales",
        "00120 expenditure",
        "00305 profit",
    ]
    assert list(wrong.likely) == [true.sales[1], true.expenditure[120], true.profit[305]]
    assert set(query(left, "FROM inconsistencies").id) == set(wrong.id)
    assert query(left, COUNTS_DIFFER).empty
    assert ratioflow("verify", left).code == 0


def test_the_wrong_values_are_the_first_calls_and_their_error_is_expected(left):
    calls = query(left, "FROM calls")
    assert list(calls.columns[:2]) == ["id", "rank"]
    assert set(calls.id[:2]) == {"00001", "00120"}
    assert "unit too large" in calls.reason[0]
    assert calls.error_left[0] > 0.1 > 0.01 > calls.error_left.iloc[-1]
    expected = query(left, "FROM domains WHERE level = 'all'").set_index("target").expected_error
    assert expected["sales"] == pytest.approx(999 * true_forms().sales[1], rel=0.02)


def test_with_corrections_every_record_passes_and_the_originals_are_kept(ratioflow, corrected):
    done, true = query(corrected, "FROM completed"), true_forms()
    assert list(done.profit) == pytest.approx(list(done.sales - done.expenditure))
    assert (done.sales[1], done.sales_status[1]) == (true.sales[1], "corrected")
    edits = query(corrected, "FROM edits WHERE operation = 'correction' ORDER BY id")
    assert list(edits.original) == [
        1000 * true.sales[1],
        1000 * true.expenditure[120],
        -true.profit[305],
    ]
    assert query(corrected, "FROM inconsistencies").empty
    assert ratioflow("verify", corrected).code == 0


def test_the_library_gives_the_same_bits_and_explanations(ratioflow, corrected):
    settings = tomllib.loads(CORRECTING)
    result = ratiocore.impute(
        delivery(),
        "id",
        ["division", "group"],
        targets={each.pop("target"): each for each in settings["impute"]},
        rules=settings["rule"],
        errors=settings["errors"],
    )
    for table in ("completed", "doubts", "calls"):
        own = getattr(result, table)
        stored = query(corrected, f"FROM {table}")[own.columns]
        pd.testing.assert_frame_equal(stored, own, check_exact=True, check_dtype=False)
    asked = [
        (["00001"], {"id": "00001"}),
        (["00120"], {"id": "00120"}),
        (["00070"], {"id": "00070"}),
    ]
    asked += [([id], {"id": id}) for id in query(corrected, "FROM exclusions ORDER BY ALL").id[-2:]]
    for arguments, keywords in [*asked, (["--domain", "all:all"], {"domain": "all:all"})]:
        said = "\n".join(ratioflow("explain", corrected, *arguments, "--json").json["explanation"])
        said = re.sub(rf"(,| in) run {corrected.name}", "", said)
        assert result.explain(**keywords) == said.replace("2:0", "division:0").replace(
            "3:0", "group:0"
        )


def test_explain_weighs_the_readings(ratioflow, left):
    said = ratioflow("explain", left, "00120").out
    assert "as it stands: under 1 %" in said
    assert f"expenditure is {true_forms().expenditure[120]:,.0f} (unit too large)" in said
    assert "The first beats the next because" in said
    assert "expenditure predicts with its likely value" in said


def test_verify_finds_a_record_that_breaks_a_rule_unlisted(ratioflow, left, tmp_path):
    copy = shutil.copytree(left, tmp_path / left.name)
    (copy / "audit.duckdb").chmod(0o600)
    with duckdb.connect(copy / "audit.duckdb") as connection:
        connection.execute("DELETE FROM inconsistencies WHERE id = '00305'")
    ran = ratioflow("verify", copy)
    assert "profit = sales - expenditure: 1 records break it" in ran.out + ran.err


def test_a_rerun_keeps_the_corrections_outside_its_domains(ratioflow, corrected):
    frame = delivery()
    frame.loc[201:299, ["sales", "expenditure", "profit", "salary"]] *= 3
    write_project(corrected.parents[1], frame, CORRECTING)
    child = ratioflow("rerun", corrected, "--domain", "3:021", "--json").folder
    for table in ("completed", "doubts", "edits"):
        sql = f"FROM {table} WHERE id NOT BETWEEN '00200' AND '00299' ORDER BY ALL"
        pd.testing.assert_frame_equal(query(child, sql), query(corrected, sql), check_exact=True)
    assert ratioflow("verify", child).code == 0


def test_check_counts_failures_and_refuses_rules_that_cannot_be_right(ratioflow, tmp_path):
    def checked(*holds):
        rules = FORM + "".join(f'[[rule]]\nholds = "{each}"\n' for each in holds)
        ran = ratioflow("check", write_project(tmp_path, delivery(), rules))
        return ran.code, " ".join((ran.out + ran.err).split())

    assert "profit = sales - expenditure fails in 2 of 359 checkable" in checked()[1]
    code, said = checked("sales <= 10", "profit >= 20")
    assert (code, "sales <= 10; profit >= 20" in said) == (2, True)
    code, said = checked("sales <= expenditure")
    assert (code, "likelier wrong than they are" in said) == (2, True)


def test_a_file_that_ends_inside_a_number_holds_up_the_gate(ratioflow, tmp_path):
    frame = census()[["id", "division", "group", "expenditure", "salary"]].convert_dtypes()
    frame.loc[399, ["expenditure", "salary"]] = 4_512_000, 902_400
    rules = '[[impute]]\ntarget = "salary"\nby = ["expenditure"]\n[errors]\ncorrect = true\n'
    config, file = write_project(tmp_path, frame, rules), tmp_path / "census.csv"
    file.write_text(file.read_text().removesuffix("400\n"))
    run = ratioflow("run", config, "--json").folder
    [doubt] = query(run, "FROM doubts WHERE id = '00399'").itertuples()
    assert (doubt.column, doubt.likely) == ("salary", pytest.approx(902_400, rel=0.01))
    assert (query(run, "FROM calls").id[0], ratioflow("approve", run).code) == ("00399", 2)
    exported = {
        table: ratioflow("export", run, "--table", table, "--to", tmp_path / f"{table}.csv").code
        for table in ("completed", "domains", "doubts")
    }
    assert exported == {"completed": 2, "domains": 2, "doubts": 0}


@pytest.mark.slow
def test_the_verdict_says_what_a_signed_targets_share_is_of(ratioflow, tmp_path):
    ran = ratioflow("run", write_project(tmp_path, rules=RULES + "signed = true\n"))
    assert "For salary, that is of the sum of the absolute values." in " ".join(ran.err.split())
