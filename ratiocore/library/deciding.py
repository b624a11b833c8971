"""The caller's decisions, held against the caller's table."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ratiocore.arrays import Ints
from ratiocore.census.decisions import Cell, Judged, check_decisions, judge, rows_with, standing
from ratiocore.census.edits import Decision
from ratiocore.census.ids import as_text, join_ids
from ratiocore.library.given import Given
from ratiocore.settings.plan import Plan


def id_text(id: Any) -> str:
    """An id of several columns may be given as a tuple of their values."""
    parts = id if isinstance(id, tuple | list) else [id]
    text = join_ids([as_text(pd.Series([part], dtype=object)) for part in parts])
    return str(text[0].as_py())


def _plain(given: Decision | Mapping[str, Any]) -> Decision:
    decision = Decision(**given) if isinstance(given, Mapping) else given
    if decision.action == "recode" and decision.value is not None:
        decision = replace(decision, value=id_text(decision.value))
    at = None if decision.at is None else str(decision.at)
    return replace(decision, id=id_text(decision.id), at=at)


def judge_given(
    decisions: Sequence[Decision | Mapping[str, Any]],
    given: Given,
    id: Sequence[str],
    plan: Plan,
    weight: str | None,
    codes: Sequence[str],
) -> tuple[dict[str, Judged], Ints]:
    """Also gives the rows of those that stand."""
    if not decisions:
        return {}, np.empty(0, np.int64)
    placed = {f"Decision {number}": _plain(each) for number, each in enumerate(decisions, 1)}
    check_decisions(placed, plan, weight, codes)
    rows = dict(zip(placed, rows_with(given.ids(id), [d.id for d in placed.values()]), strict=True))
    columns = {d.column: given[d.column] for d in placed.values() if d.action != "drop"}
    found: dict[str, Cell] = {}
    for place, decision in placed.items():
        if (row := rows[place]) < 0:
            continue
        if decision.action == "drop" or pd.isna(cell := columns[decision.column].iloc[row]):
            found[place] = np.nan
        else:
            found[place] = id_text(cell) if decision.action == "recode" else float(cell)
    judged = judge(placed, found)
    return judged, np.array([rows[place] for place in standing(judged)], np.int64)


def recoded(given: Given, decisions: Sequence[Decision], rows: Ints) -> Given:
    """The table with the new codes. A column that gets one becomes text."""
    columns: dict[str, pd.Series] = {}
    for decision, row in zip(decisions, rows, strict=True):
        if decision.action == "recode":
            if decision.column not in columns:
                columns[decision.column] = as_text(given[decision.column]).to_pandas()
            columns[decision.column].iloc[row] = decision.value
    return Given(given.with_columns(columns), given.what) if columns else given
