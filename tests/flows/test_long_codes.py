"""Codes that DuckDB's hash does not tell apart are different domains all the same."""

import pandas as pd
import pytest

from harness import SALES_RATIOS, census, query, with_text, write_project
from ratioflow.intake.database import connect, digest

NAMES = {"011": "Region 2 Class 1", "012": "Region 5 Class 4", "021": "North", "022": "South"}
LEVEL = '[[level]]\nname = "s"\ncolumn = "group"\n'
RULE = '[[impute]]\ntarget = "sales"\nby = ["expenditure"]\n'
RATIOS = "SELECT domain, median(ratio) AS ratio FROM imputations GROUP BY ALL"


def named():
    return census().replace({"group": NAMES})


@pytest.mark.parametrize("length", range(11, 26))
def test_codes_of_one_pattern_have_different_digests(length):
    code = f"printf('size%04d{'-' * (length - 11)}%03d', a, b)"
    pairs = "range(1000) first(a), range(200) second(b)"
    counted = connect().sql(f"SELECT count(DISTINCT {digest([code])}) FROM {pairs}")
    assert counted.fetchall() == [(200_000,)]


def test_each_code_has_its_own_ratio_and_estimate(ratioflow, tmp_path):
    decisions = '[run]\ndecisions = "decisions.csv"\n'
    config = write_project(tmp_path, named(), RULE + decisions, LEVEL)
    named().to_csv(tmp_path / "census.csv", sep=";", index=False)
    (tmp_path / "decisions.csv").write_text(
        "id,column,action,value,reason\n"
        f"00390,group,recode,{NAMES['011']},moved\n00380,group,recode,{NAMES['012']},moved\n"
    )
    run = ratioflow("run", config, "--json").folder
    ratios = query(run, RATIOS).set_index("domain").ratio.to_dict()
    assert ratios == pytest.approx({NAMES[c]: r for c, r in SALES_RATIOS.items()}, rel=0.05)

    assert ratioflow("estimate", run, "--by", "group", "--to", tmp_path / "e.csv").code == 0
    records = pd.read_csv(tmp_path / "e.csv").set_index("group").records
    assert [records[name] for name in NAMES.values()] == [101, 101, 100, 98]


def test_a_move_between_them_is_a_change(ratioflow, tmp_path):
    parent = ratioflow("run", write_project(tmp_path, named(), RULE, LEVEL), "--json").folder
    write_project(tmp_path, with_text(named(), 10, "group", NAMES["012"]), RULE, LEVEL)
    child = ratioflow("rerun", parent, "--changed", "--json").folder
    [ratio] = query(child, "SELECT ratio FROM imputations WHERE id = '00010'").ratio
    assert ratio == pytest.approx(SALES_RATIOS["012"], rel=0.05)
