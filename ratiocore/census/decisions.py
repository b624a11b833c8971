"""Which decisions can be carried out: those that are well formed, and about today's values."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import get_args

import numpy as np
import pandas as pd
import pyarrow as pa

from ratiocore.arrays import Ints
from ratiocore.census.edits import Action, Decision
from ratiocore.census.ids import as_text
from ratiocore.census.previous import match
from ratiocore.errors import InputError, Remark, some, suggestion
from ratiocore.settings.plan import Plan
from ratiocore.wording import count

BLANK = "blank"
"""How a decision's `was` names a gap."""

SAME = 1e-9
"""A spreadsheet may round a number by this share of it."""

Cell = float | str
"""An amount or a code; NaN where there is none."""


@dataclass(frozen=True)
class Judged:
    decision: Decision
    found: Cell  # what the extract has now

    @property
    def is_stale(self) -> bool:
        """Whether the cell has changed since, other than to what was decided."""
        was, value = self.decision.was, self.decision.value
        if was is None or self.decision.action == "drop":
            return False
        return not _same(was, self.found) and (value is None or not _same(value, self.found))


def _is_gap(cell: Cell) -> bool:
    return not isinstance(cell, str) and math.isnan(cell)


def _same(first: Cell, second: Cell) -> bool:
    if isinstance(first, str) or isinstance(second, str) or _is_gap(first):
        return as_written(first) == as_written(second)
    return math.isclose(first, second, rel_tol=SAME)


def as_written(cell: Cell | None) -> str | None:
    if cell is None or isinstance(cell, str):
        return cell
    return BLANK if math.isnan(cell) else f"{cell:.15g}"


def _fault(decision: Decision, columns: Mapping[str, Collection[str]]) -> str | None:
    action, value = decision.action, decision.value
    if action not in (actions := get_args(Action)):
        return f"unknown action. {suggestion(str(action), actions)}"
    kind = {"impute": "a target", "recode": "a code"}.get(action, "an amount that the rules use")
    if action != "drop" and decision.column not in columns[kind]:
        return f"the column must be {kind}. {suggestion(decision.column, columns[kind])}"
    if not isinstance(decision.reason, str) or not decision.reason.strip():
        return "give a reason; it goes into the audit."
    if action == "recode":
        return "`recode` needs the new code as its value." if value is None else None
    if action in ("set", "answer"):
        is_number = isinstance(value, Real) and math.isfinite(value)
        return None if is_number else f"`{action}` needs a value, which is a number."
    return None if value is None else f"`{action}` takes no value. Leave it empty, or use `answer`."


def check_decisions(
    decisions: Mapping[str, Decision], plan: Plan, weight: str | None, codes: Collection[str]
) -> None:
    """The keys say where each decision stands. `codes` are the columns that may be recoded."""
    amounts = [*plan.columns, *filter(None, [weight])]
    columns = {"a target": plan.targets, "a code": codes, "an amount that the rules use": amounts}
    for place, decision in decisions.items():
        if problem := _fault(decision, columns):
            raise InputError(f"{place}: {problem}")


def judge(decisions: Mapping[str, Decision], found: Mapping[str, Cell]) -> dict[str, Judged]:
    """`found` has each decision's cell, by the same key, if a record has that id."""
    judged, seen = {}, set()
    for place, decision in decisions.items():
        if place not in found:
            if decision.action == "drop":  # the line has since been taken out of the extract
                continue
            raise InputError(f"{place}: no record has this id. Mend the id, or drop the decision.")
        judged[place] = Judged(decision, found[place])
        if judged[place].is_stale:
            continue
        if decision.action == "confirm" and _is_gap(found[place]):
            raise InputError(f"{place}: a gap cannot be confirmed. Give the figure as an `answer`.")
        cell = decision.id, None if decision.action == "drop" else decision.column
        if cell in seen and decision.action == "drop":  # as on each of its rows in a worksheet
            del judged[place]
        elif cell in seen:
            raise InputError(f"{place}: this cell already has a decision. Keep one.")
        seen.add(cell)
    return judged


def standing(judged: Mapping[str, Judged]) -> dict[str, Decision]:
    return {place: each.decision for place, each in judged.items() if not each.is_stale}


def remarks_on_stale(judged: Mapping[str, Judged]) -> list[Remark]:
    if not (stale := [place for place, each in judged.items() if each.is_stale]):
        return []
    message = (
        f"{count(len(stale), 'decision')} not applied, as the extract has changed the cell since: "
        f"{some(stale)}. Remove each, or renew it with today's value under `was`."
    )
    return [Remark("no stale decision", message, None, len(stale))]


def rows_with(ids: pa.ChunkedArray, wanted: Sequence[object]) -> Ints:
    """The row of each wanted id, or -1."""
    if not wanted:
        return np.empty(0, np.int64)
    texts = as_text(pd.Series(wanted, dtype=object))
    hits = np.flatnonzero(match(ids, texts) >= 0)
    return np.append(hits, -1)[match(texts, ids.take(hits))]


def decisions_table(judged: Mapping[str, Judged]) -> pa.Table:
    """All text. A decision that names no value is about the one that it was first applied to."""
    rows = [
        {key: as_written(value) for key, value in vars(each.decision).items()}
        | {"was": as_written(each.found if each.decision.was is None else each.decision.was)}
        | {"found": as_written(each.found), "status": "stale" if each.is_stale else "applied"}
        for each in judged.values()
    ]
    names = ["id", "column", "action", "value", "reason", "by", "at", "was", "found", "status"]
    return pa.Table.from_pylist(rows, pa.schema(dict.fromkeys(names, pa.string())))
