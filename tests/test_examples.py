import runpy
import shutil
from pathlib import Path

import pytest

from harness import query

EXAMPLES = Path(__file__).parents[1] / "examples"


def run_example(ratioflow, name, folder):
    shutil.copytree(EXAMPLES / name, folder / name, ignore=shutil.ignore_patterns("runs"))
    runpy.run_path(folder / name / "generate.py")
    ran = ratioflow("run", folder / name / f"{name}.toml", "--json")
    assert (ran.code, ratioflow("verify", ran.folder).code) == (0, 0)
    return ran.folder


@pytest.mark.slow
def test_the_census_example(ratioflow, tmp_path):
    run = run_example(ratioflow, "census", tmp_path)
    completed = query(run, "FROM completed").set_index("id")
    assert (len(completed), completed.expenditure.count()) == (3000, 3000)
    assert ((completed.salary_status == "not_applicable") == (completed.employees == 0)).all()
    assert not (completed.salary > completed.expenditure).any()
    assert set(query(run, "FROM edits").id) == {"north-0000", "centre-0000", "south-0000"}
    assert " / 1,000 = " in ratioflow("explain", run, "north-0000").out


def test_the_survey_example(ratioflow, tmp_path):
    run = run_example(ratioflow, "survey", tmp_path)
    completed = query(run, "FROM completed")
    assert (completed.turnover + completed.other == completed.total).all()
    total = query(run, "FROM domains WHERE target = 'total' AND level = 'all'").total[0]
    assert total == pytest.approx(completed.total @ completed.weight)
    for operation in ("deduction", "prorating", "rounding"):
        record = query(run, f"FROM steps WHERE operation = '{operation}'").id[0]
        assert operation in ratioflow("explain", run, record).out


@pytest.mark.slow
def test_the_monthly_example(ratioflow, tmp_path):
    run = run_example(ratioflow, "monthly", tmp_path)
    completed = query(run, "FROM completed")
    assert ({*completed.month}, completed.sales.isna().sum()) == ({"2026-02"}, 0)
    assert query(run, "FROM inputs")["previous.sales.carried"].max() == 2  # December and January
