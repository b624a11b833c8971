"""Whom to call: the businesses whose answers are expected to do most for the weighted totals."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ratiocore.arrays import Flags, Floats, Ints
from ratiocore.census.records import Census
from ratiocore.doubts.correcting import operations
from ratiocore.doubts.stakes import ColumnStakes, Stakes, joined, net_error, stakes_of
from ratiocore.doubts.tables import by_row
from ratiocore.names import REPLACING
from ratiocore.settings.plan import Plan
from ratiocore.wording import count, figure

SHARE_LISTED, FEWEST, MOST = 0.02, 1000, 100_000
"""The list has this share of the records, within these limits."""
ASIDE = 0.005
"""A column that is no target has no published total. An error in it counts for this at most."""

Cells = Mapping[str, tuple[Ints, pa.Table]]
"""By target, its sorted positions in `imputations` and its rows there."""


def _scales(plan: Plan, stakes: Mapping[str, ColumnStakes]) -> dict[str, float]:
    """What makes the errors of different columns comparable.

    An error counts as a share of its column's total. But a small item of a sum matters less than
    the sum, so an item's total is replaced by its geometric mean with the largest that it is in.
    """
    sizes = {column: each.size for column, each in stakes.items()}
    largest = dict(sizes)
    sums = [r for r in plan.rules if r.lower == r.upper and {*map(abs, r.factors.values())} == {1}]
    for rule in sums * len(sums):
        terms = [column for column in rule.factors if column in sizes]
        largest |= dict.fromkeys(terms, max(map(largest.__getitem__, terms), default=0))
    return {c: (size * largest[c]) ** -0.5 if size else 0.0 for c, size in sizes.items()}


def _ranked(
    census: Census, plan: Plan, scales: Mapping[str, float], stakes: Mapping[str, ColumnStakes]
) -> tuple[Ints, Floats]:
    """The positions to call, best first, and their effects."""
    effect = np.zeros(len(census))
    for column, each in stakes.items():
        shares = each.wrong.error * scales[column]
        if column not in plan.targets:
            shares = shares / (1 + shares / ASIDE)
        np.add.at(effect, each.wrong.positions, shares)
        effect[each.gaps.positions] += each.gaps.error * scales[column]
    listed = int(np.clip(SHARE_LISTED * len(census), FEWEST, MOST))
    at = np.flatnonzero(effect > 0)
    if len(at) > listed:
        at = at[effect[at] >= np.partition(effect[at], -listed)[-listed]]
    at = at[np.argsort(-effect[at], kind="stable")][:listed]
    return at, effect[at]


def _sums_left(stakes: Stakes, ranks: Ints, calls: int) -> Floats:
    """The three sums over the cells that each call leaves. Off the list, the rank is `calls`."""
    own = ranks[stakes.positions]
    by_rank = np.array([np.bincount(own, sums, calls + 1) for sums in stakes[1:]])
    return np.cumsum(by_rank[:, ::-1], axis=1)[:, ::-1][:, 1:]


def _left(plan: Plan, stakes: Mapping[str, ColumnStakes], ranks: Ints, calls: int) -> Floats:
    """After each call, the worst target's expected relative error, without and with the gaps."""
    worst = np.zeros((2, calls))
    for target in plan.targets:
        if (each := stakes[target]).size:
            wrong, gaps = (_sums_left(part, ranks, calls) for part in (each.wrong, each.gaps))
            errors = np.array([net_error(*wrong), net_error(*(wrong + gaps))])
            np.maximum(worst, errors / each.size, out=worst)
    return worst


def _in_question(
    plan: Plan,
    doubts: pd.DataFrame,
    cells: Cells,
    stakes: Mapping[str, ColumnStakes],
    called: Flags,
) -> pd.DataFrame:
    """The called records' doubts and gaps, each with its expected error as a share of the total."""
    doubts = doubts[called[doubts["position"].to_numpy(int)]]
    parts = [
        doubts[["position", "column", "value", "likely", "probability", "kind"]].astype(
            {"column": "str", "kind": "str"}
        )
    ]
    parts[0]["corrected"] = np.isin(operations(plan, doubts), REPLACING)
    for target, (positions, table) in cells.items():
        own = np.flatnonzero(called[positions] & table["original"].is_null().to_numpy())
        likely = table["value"].take(own).to_numpy()
        gaps = {"position": positions[own], "column": target, "likely": likely, "kind": "gap"}
        parts.append(pd.DataFrame(gaps).assign(corrected=False))
    effects = []
    for column, each in stakes.items():
        both = joined([part.where(called[part.positions]) for part in (each.wrong, each.gaps)])
        effect = both.error / (each.size or np.inf)
        effects.append(
            pd.DataFrame({"position": both.positions, "column": column, "effect": effect})
        )
    summed = pd.concat(effects).groupby(["position", "column"], as_index=False).sum()
    found = pd.concat(parts).merge(summed, "left", on=["position", "column"])
    # A wrong weight, or last period's amount, has no total of its own.
    return found.assign(effect=found["effect"].fillna(0.0))


def _reason(cell: Any, others: int) -> str:
    likely = figure(cell.likely, 4) if cell.kind == "gap" else figure(cell.likely)
    if cell.kind == "gap":
        fate = "could not be imputed" if np.isnan(cell.likely) else f"was imputed as about {likely}"
        text = f"{cell.column} is blank, and {fate}."
    else:
        verb = "was corrected to" if cell.corrected else "may be"
        chance = (
            "" if np.isnan(cell.probability) else f", probability {min(cell.probability, 0.99):.0%}"
        )
        text = f"{cell.column} is reported as {figure(cell.value)}, and {verb} {likely} "
        text += f"({cell.kind}{chance})."
    return text + f" {count(others, 'more value')} in question." * bool(others)


def call_tables(
    census: Census,
    plan: Plan,
    doubts: pd.DataFrame,
    cells: Cells,
    stakes: Mapping[str, ColumnStakes],
) -> tuple[pa.Table, pa.Table]:
    """`calls` and `call_cells`. `stakes` are the targets'."""
    doubted = set(doubts["column"].unique()) & set(plan.columns) - set(stakes) - {
        census.weight_name
    }
    stakes = {**stakes, **{c: stakes_of(census, plan, doubts, c, None) for c in sorted(doubted)}}
    scales = _scales(plan, stakes)
    positions, effect = _ranked(census, plan, scales, stakes)
    ranks = np.full(len(census), len(positions), np.int32)
    ranks[positions] = np.arange(len(positions))

    asked = _in_question(plan, doubts, cells, stakes, ranks < len(positions))
    asked.insert(1, "rank", ranks[asked["position"].to_numpy(int)].astype(np.int64) + 1)
    # A value that is probably wrong leads, as the cause of what else is in question.
    weights = {column: scales[column] * each.size for column, each in stakes.items()}
    cause = (asked["probability"] > 0.5) & ~asked["corrected"] & (asked["kind"] != "rounding")
    asked = asked.assign(
        cause=cause, weight=asked["effect"] * asked["column"].map(weights).astype(float).fillna(0.0)
    )
    asked = asked.sort_values(
        ["rank", "cause", "weight", "column"], ascending=[True, False, False, True]
    )
    asked = asked.drop(columns=["cause", "weight"])

    firsts = np.searchsorted(asked["rank"], np.arange(1, len(positions) + 2))
    leads = asked.iloc[firsts[:-1]]
    names = pa.ListArray.from_arrays(
        pa.array(firsts, pa.int32()), pa.array(asked["column"].tolist(), pa.string())
    )
    left, left_with_gaps = _left(plan, stakes, ranks, len(positions))
    calls = leads[["position", "rank", "column", "value", "likely"]].assign(
        effect=effect,
        error_left=left,
        error_left_with_gaps=left_with_gaps,
        columns=pc.binary_join(names, ", ").to_pandas().array,
        reason=pd.array([*map(_reason, leads.itertuples(), np.diff(firsts) - 1)], "str"),
    )
    table = by_row(census, calls)
    return table.select(["rank", "row", *table.column_names[2:]]), by_row(census, asked)
