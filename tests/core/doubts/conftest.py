"""Tables of businesses with known true values, and `find_doubts` on a frame."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ratiocore.census.arranging import arrange, classify, sort_ids
from ratiocore.census.ids import as_text
from ratiocore.doubts.find import find_doubts
from ratiocore.rules.system import RuleSystem


def _forms(records=1500, seed=0):
    """wages + goods + other = costs, and costs + profit = sales. `staff` is from a register."""
    rng = np.random.default_rng(seed)
    industry = rng.choice(["A", "B", "C"], records)
    staff = np.ceil(rng.lognormal(2.5, 1, records))

    def about(amount, spread):
        return np.round(amount * rng.lognormal(0, spread, records))

    wages = about(40_000 * staff, 0.2)
    goods = about(wages * pd.Series(industry).map({"A": 1, "B": 3, "C": 8}).to_numpy(), 0.3)
    other = about(0.2 * wages, 0.5) * (rng.random(records) < 0.7)
    costs = wages + goods + other
    sales = about(1.1 * costs, 0.08)
    amounts = {"wages": wages, "goods": goods, "other": other, "costs": costs, "sales": sales}
    return pd.DataFrame({"industry": industry, "staff": staff, **amounts, "profit": sales - costs})


def _system(columns, rules):
    """Each rule is (coefficients by column, lower, upper[, tolerance])."""
    coefficients = np.array([[rule[0].get(c, 0) for c in columns] for rule in rules], float)
    limits = np.array([(*rule, 0)[1:4] for rule in rules], float).reshape(-1, 3).T
    names = tuple(str(rule) for rule in rules)
    return RuleSystem(tuple(columns), names, coefficients.reshape(-1, len(columns)), *limits)


def _doubt(frame, targets, rules=(), signed=(), previous=None, trusted=None, applies=None):
    """The doubts, with the frame's index as `row` in each table. Unsigned targets are ≥ 0."""
    levels = [(name, frame[name]) for name in ["industry"] if name in frame]
    census = arrange(*sort_ids(as_text(frame.index)), *classify(len(frame), levels))
    columns = [c for c in frame if c not in ("industry", "weight")]
    amounts = {c: frame[c].to_numpy(float)[census.rows] for c in columns}
    for column in [] if previous is None else previous.columns.intersection(columns):
        earlier = previous[column].reindex(frame.index)
        amounts[f"previous.{column}"] = earlier.to_numpy(float)[census.rows]
    weight = frame["weight"].to_numpy(float)[census.rows] if "weight" in frame else None
    census = replace(census, amounts=amounts, weight=weight)
    signs = [({target: 1}, 0, np.inf) for target in targets if target not in signed]
    if applies is not None:
        applies = np.vstack([applies, np.ones((len(signs), len(frame)), bool)])[:, census.rows]
    positions = {c: census.positions_of(np.array(rows)) for c, rows in (trusted or {}).items()}
    system = _system(columns, [*rules, *signs])
    doubts = find_doubts(census, system, applies, columns, targets, signed, positions)
    for table in (doubts.cells, doubts.readings, doubts.changes, doubts.lines):
        table["row"] = frame.index[census.rows[table.position]]
    return doubts


@pytest.fixture
def forms():
    return _forms


@pytest.fixture
def doubt():
    return _doubt


@pytest.fixture
def doubt_forms():
    targets = ["wages", "goods", "other", "costs", "sales", "profit"]
    sums = [
        ({"wages": 1, "goods": 1, "other": 1, "costs": -1}, 0, 0),
        ({"costs": 1, "profit": 1, "sales": -1}, 0, 0),
    ]
    return lambda frame, **more: _doubt(frame, targets, sums, ["profit"], **more)
