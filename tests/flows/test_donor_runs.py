"""`donor` in a run, a rerun and a simulation."""

import shutil

import duckdb
import numpy as np
import pandas as pd
import pytest

import ratiocore
from harness import RULES, census, query, write_project

DONOR_RULES = RULES.replace("[[impute]]", '[[impute]]\nmethod = "donor"')
CELLS = "SELECT id, target, value, donor FROM imputations ORDER BY target, id"


@pytest.mark.slow
def test_a_run_names_its_donors_and_a_rerun_follows_them(ratioflow, tmp_path):
    frame = census()
    frame.loc[frame.group == "012", "salary"] = np.nan  # so it borrows from 011
    config = write_project(tmp_path, frame, DONOR_RULES)
    run = ratioflow("run", config, "--json").folder
    targets = dict.fromkeys(["sales", "salary"], ("expenditure", "employees"))
    result = ratiocore.impute(frame, "id", ["division", "group"], targets=targets, method="donor")
    cells = query(run, CELLS)
    expected = result.imputations.sort_values(["target", "id"], ignore_index=True)
    pd.testing.assert_frame_equal(cells, expected[cells.columns], check_exact=True)
    donor = cells.query("id == '00151'").donor.item()
    assert f"Its donor is {donor}, of 2:01." in ratioflow("explain", run, "00151").out
    assert ratioflow("verify", run).code == 0

    forged = shutil.copytree(run, tmp_path / "forged")
    (forged / "audit.duckdb").chmod(0o600)
    with duckdb.connect(forged / "audit.duckdb") as connection:
        connection.execute("UPDATE imputations SET donor = '00399' WHERE id = '00151'")
    ran = ratioflow("verify", forged)
    assert "salary: 1 values start from other amounts than their donor's" in ran.out + ran.err

    frame.loc[frame.id == donor, "salary"] += 1
    write_project(tmp_path, frame[::-1], DONOR_RULES)
    refused = ratioflow("rerun", run, "--domain", "3:011")
    assert "Donors changed for records in 3:012" in refused.err
    rerun = ratioflow("rerun", run, "--changed", "--json").folder
    assert ratioflow("verify", rerun).code == 0
    now = query(rerun, CELLS)
    assert (now.value > cells.value)[now.id == "00151"].all()
    pd.testing.assert_frame_equal(now[now.id >= "00200"], cells[now.id >= "00200"])


def test_a_simulation_does_not_let_a_hidden_value_donate(ratioflow, tmp_path):
    """A donor adds its own deviation to the record's, so it errs about √2 times as much."""
    options = ["--methods", "ratio,donor:max_uses=3", "--repeats", 5, "--json"]
    ran = ratioflow("simulate", write_project(tmp_path), *options)
    overall = pd.read_csv(ran.folder / "overall.csv").set_index(["method", "target"])
    times = overall.record_error["donor:max_uses=3"] / overall.record_error["ratio"]
    assert times.between(1.1, 2.2).all()
