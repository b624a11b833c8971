"""What must hold of a plan, a census and analysts' decisions before anything is fitted."""

import math
from collections.abc import Mapping
from numbers import Real

import numpy as np
import pandas as pd
import pyarrow as pa

from ratiocore.arrays import Ints
from ratiocore.census.edits import Decision
from ratiocore.census.ids import as_text
from ratiocore.census.previous import match
from ratiocore.census.records import Census
from ratiocore.errors import InputError, suggestion
from ratiocore.settings.by_domain import settings_by_domain
from ratiocore.settings.plan import Plan
from ratiocore.settings.target import MOST_NEGATIVES


def check_overrides(census: Census, plan: Plan) -> None:
    for target in plan.impute:
        settings_by_domain(census, target)


def nothing_reported(target: str) -> str:
    return f"'{target}' has no reported value, so no ratio can be fitted. Check the column."


def undeclared_negatives(target: str, negatives: int, reported: int) -> str:
    return (
        f"{negatives:,} of the {reported:,} reported values of '{target}' are negative, over "
        f"{MOST_NEGATIVES:.0%}. If it can be negative, like profit, set `signed = true` for it. "
        "If they are errors, set `signed = false`: they are kept, and do not donate."
    )


def check_amounts(census: Census, plan: Plan) -> None:
    """For frames. In a run, validation makes these checks, and names the lines."""
    for target in plan.impute:
        y = census.amounts[target.name]
        reported, negatives = np.count_nonzero(~np.isnan(y)), np.count_nonzero(y < 0)
        if not reported:
            raise InputError(nothing_reported(target.name))
        if target.signed is None and negatives > MOST_NEGATIVES * reported:
            raise InputError(undeclared_negatives(target.name, int(negatives), int(reported)))
    if census.weight is not None and not (census.weight > 0).all():
        raise InputError("Every record needs a design weight above 0.")


def decided_rows(decisions: Mapping[str, Decision], plan: Plan, ids: pa.ChunkedArray) -> Ints:
    """The row of each decision's record. The keys say where each decision stands."""
    if not decisions:
        return np.empty(0, np.int64)
    wanted = as_text(pd.Series([decision.id for decision in decisions.values()], dtype=object))
    hits = np.flatnonzero(match(ids, wanted) >= 0)
    found = match(wanted, ids.take(hits))
    seen = set()
    for (place, decision), hit in zip(decisions.items(), found, strict=True):
        if hit < 0:
            raise InputError(f"{place}: no record has this id. Mend the id, or drop the decision.")
        if problem := _fault(decision, plan):
            raise InputError(f"{place}: {problem}")
        if (hit, decision.column) in seen:
            raise InputError(f"{place}: this cell already has a decision. Keep one.")
        seen.add((hit, decision.column))
    return hits[found]


def _fault(decision: Decision, plan: Plan) -> str | None:
    if decision.action not in (actions := ("set", "impute", "bar")):
        return f"unknown action. {suggestion(decision.action, actions)}"
    columns = list(plan.targets) if decision.action == "impute" else plan.columns
    if decision.column not in columns:
        kind = "a target" if decision.action == "impute" else "an amount that the rules use"
        return f"the column must be {kind}. {suggestion(decision.column, columns)}"
    if not isinstance(decision.reason, str) or not decision.reason.strip():
        return "give a reason; it goes into the audit."
    number = isinstance(decision.value, Real) and math.isfinite(decision.value)
    if decision.action == "set" and not number:
        return "`set` needs a value, which is a number."
    if decision.action != "set" and decision.value is not None:
        return f"`{decision.action}` takes no value. Leave it empty, or use `set`."
    return None
