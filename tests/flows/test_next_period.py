"""`next.sales` is what the next period's run believes, not just what was delivered."""

import numpy as np
import pandas as pd
import pytest

from harness import query, write_project

RULES = """
[[impute]]
target = "sales"
by = ["next.sales", "staff"]

[[balance]]
parts = ["home", "abroad"]
total = "sales"

[errors]
correct = true

[run]
decisions = "decisions.csv"
"""
LEVEL = '[[level]]\nname = "1"\ncolumn = "code"\nprefix = 1\n'
GROWTH = {"A1": 1.1, "B1": 2.2}
SILENT = ["corrected", "dropped", "late", "deduced", "recoded"]
"""Each has ten staff, and had sales of 1,000 in January, which it did not report."""


def months(late=np.nan):
    rng, n = np.random.default_rng(0), 300
    staff = np.append([10] * len(SILENT), np.ceil(rng.lognormal(2, 1, n - len(SILENT))))
    january = pd.DataFrame({"id": [*SILENT, *(f"b{i}" for i in range(len(SILENT), n))]})
    january = january.assign(code=np.repeat([*GROWTH], n // 2), month="2026-01", staff=staff)
    january["sales"] = np.round(100 * staff * rng.lognormal(0, 0.1, n))
    growth = january.code.map(GROWTH) * rng.lognormal(0, 0.02, n)
    february = january.assign(month="2026-02", sales=np.round(january.sales * growth))
    february.loc[: len(SILENT) - 1, "sales"] = [1100, 9000, late, 1100, 2200]
    for month in january, february:
        month["home"] = np.round(month.sales * rng.uniform(0.5, 0.8, n))
        month["abroad"] = month.sales - month.home
    january.loc[: len(SILENT) - 1, ["sales", "home", "abroad"]] = np.nan
    february.loc[[0, 3], "sales"] = [11_000, np.nan]
    return pd.concat([january, february])


def test_corrections_rules_and_standing_decisions_reach_back(ratioflow, tmp_path):
    def january(frame):
        config = write_project(tmp_path, frame, RULES, LEVEL, 'period = "month"')
        first, _ = ratioflow("run", config, "--json").json["periods"]
        cells = "SELECT id, value, predictor_value FROM imputations WHERE target = 'sales'"
        return query(tmp_path / first["folder"], cells).set_index("id").loc[SILENT]

    (tmp_path / "decisions.csv").write_text(
        "period,id,column,action,value,reason\n2026-02,dropped,,drop,,no business\n"
        "2026-02,late,sales,set,330,until the return comes\n2026-02,recoded,code,recode,B1,moved\n"
    )
    before = january(months())
    assert list(before.predictor_value) == [1100, 10, 330, 1100, 2200]
    assert list(before.value[:4]) == pytest.approx([1000, 1000, 300, 1000], rel=0.03)
    assert january(months(late=1100)).value["late"] == pytest.approx(1000, rel=0.03)
