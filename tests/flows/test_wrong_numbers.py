"""Cases in which a run, with its SQL and its own loading, must give what the library gives."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ratiocore
from harness import SALES_RATIOS, census, query, with_text, write_project

SALES = '[[impute]]\ntarget = "sales"\nby = ["expenditure"]\n'


def test_codes_that_restart_are_told_apart_in_every_table(ratioflow, tmp_path):
    frame = census().assign(
        true=lambda f: f.group.map(SALES_RATIOS), group=lambda f: f.group.str[2]
    )
    run = ratioflow("run", write_project(tmp_path, frame, SALES), "--json").folder
    completed = query(run, "FROM completed")
    ratios = (completed.sales / completed.expenditure)[frame.sales.isna()]
    assert list(ratios) == pytest.approx(list(frame.true[frame.sales.isna()]), rel=0.05)
    assert list(completed.group) == list(frame.group)
    library = ratiocore.impute(
        frame, "id", ["division", "group"], targets={"sales": ["expenditure"]}
    )
    assert list(completed.sales) == list(library.completed.sales)
    assert query(run, "FROM findings WHERE expectation = 'levels nest'")["count"][0] == 400
    assert "3:01›1" in ratioflow("explain", run, "00000").out

    spoilt = write_project(tmp_path / "spoilt", with_text(frame, 399, "sales", "x"), SALES)
    assert [d["domain"] for d in ratioflow("run", spoilt, "--json").json["failed"]] == ["02›2"]


def test_small_businesses_ratio_is_verified_and_explained(ratioflow, tmp_path):
    frame = census().assign(employees=lambda f: np.where(f.index % 5, 1, f.employees + 1))
    frame["salary"] = (30 * frame.employees * (frame.employees > 1)).where(frame.salary.notna())
    salary = '[[impute]]\ntarget = "salary"\nby = ["employees"]\n'
    run = ratioflow("run", write_project(tmp_path, frame, salary), "--json").folder
    assert list(query(run, "FROM completed").salary[[0, 7]]) == [30 * frame.employees[0], 0]
    assert ratioflow("verify", run).code == 0
    assert "employees up to 1 are fitted apart" in ratioflow("explain", run, "00007").out


def test_a_last_period_with_reassigned_ids_is_set_aside_and_named(ratioflow, tmp_path):
    now = census()
    earlier = now.assign(id=now.id.sample(frac=1, random_state=0).to_numpy())
    earlier.to_csv(tmp_path / "last.csv", index=False)
    target = SALES.replace('["exp', '["previous.sales", "exp')
    ran = ratioflow("run", write_project(tmp_path, now, target, extract='previous = "last.csv"'))
    run = tmp_path / "runs" / "latest"
    assert set(query(run, "FROM imputations").predictor) == {"expenditure"}
    assert "last period predicts" in ran.err
    assert not query(run, "FROM findings").message.str.contains("matched").any()


def test_corrected_values_are_not_counted_as_gaps(ratioflow, tmp_path):
    frame = census()
    frame.loc[1, "sales"] *= 1000
    rules = SALES.replace('"]', '", "employees"]') + "[thousands]\ncorrect = true\n"
    [counts] = ratioflow("run", write_project(tmp_path, frame, rules), "--json").json["targets"]
    assert [counts[key] for key in ("reported", "imputed", "corrected")] == [359, 40, 1]


def test_the_manuals_query_gives_the_standard_error_of_a_weighted_total(ratioflow, tmp_path):
    frame = census().assign(region=lambda f: f.division, weight=lambda f: 1 + f.index % 9)
    config = write_project(tmp_path, frame, extract='weight = "weight"')
    run = ratioflow("run", config, "--json").folder
    page = (Path(__file__).parents[2] / "docs" / "uncertainty.md").read_text()
    found = query(run, re.search(r"```sql\n(.*?)```", page, re.DOTALL)[1]).sort_values("region")
    expected = query(run, "FROM domains WHERE target = 'salary' AND level = '2'").standard_error
    pd.testing.assert_series_equal(found.standard_error.reset_index(drop=True), expected)
