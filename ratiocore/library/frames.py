"""`impute`: the whole job on a table in memory."""

import warnings
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from ratiocore import pipeline
from ratiocore.arrays import Floats
from ratiocore.census.arranging import arrange, classify, nest, plain_texts, sort_ids
from ratiocore.census.checks import check_amounts
from ratiocore.census.decisions import decisions_table, remarks_on_stale, standing
from ratiocore.census.edits import Decision
from ratiocore.census.ids import as_text
from ratiocore.census.previous import (
    NOT_REPORTED,
    LastPeriod,
    add_last_period,
    earlier_columns,
    match,
    required_columns,
)
from ratiocore.census.records import Census
from ratiocore.compiled import on_all_cores, side_by_side
from ratiocore.doubts.of_plan import remarks_on
from ratiocore.errors import InputError, Remark
from ratiocore.library.deciding import judge_given, recoded
from ratiocore.library.given import Given, Table
from ratiocore.library.result import Result
from ratiocore.library.tables import AuditTables
from ratiocore.methods.registry import check_methods
from ratiocore.names import ALL, REPLACING, status_of
from ratiocore.settings.parsing import parse
from ratiocore.settings.plan import Plan

LARGEST = 1e30
"""No amount is larger, and the square of one far larger would overflow."""


def _amounts(given: Given, column: str) -> Floats:
    values = given[column]
    if isinstance(values.dtype, pd.CategoricalDtype):
        values = values.astype(object)
    numeric = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}
    if pd.api.types.infer_dtype(values) not in numeric and values.notna().any():
        raise InputError(f"The column '{column}' is not numeric. Convert it, with NaN for gaps.")
    amounts: Floats = values.to_numpy(float, na_value=np.nan)
    if max(np.fmax.reduce(amounts, initial=0), -np.fmin.reduce(amounts, initial=0)) > LARGEST:
        row = (np.abs(amounts) > LARGEST).argmax()
        raise InputError(
            f"The column '{column}' is infinite, or beyond {LARGEST:g}, in row {row}. "
            "Use NaN for a gap."
        )
    return amounts


def _last_period(previous: Table | Result, id: Sequence[str], plan: Plan) -> LastPeriod:
    given = Given(previous.completed if isinstance(previous, Result) else previous, "`previous`")
    given.require([*id, *required_columns(plan)])
    ids = given.ids(id)

    def reported(column: str) -> tuple[str, Floats]:
        values = _amounts(given, column).copy()
        if status_of(column) in given.names:
            values[given[status_of(column)].isin(NOT_REPORTED)] = np.nan
        if isinstance(previous, Result):
            edits = Given(previous.edits, "")
            own = (edits["column"] == column) & edits["operation"].isin(REPLACING)
            values[match(ids, as_text(edits["id"][own])) >= 0] = np.nan
        return column, values

    columns = [column for column in earlier_columns(plan) if column in given.names]
    return LastPeriod("`previous`", ids, map(reported, columns))


def _warn(remarks: Iterable[Remark]) -> None:
    for remark in remarks:
        if remark.is_warning:
            warnings.warn(remark.message, stacklevel=3)


def _columns(names: str | Sequence[str]) -> list[str]:
    return list(names) if isinstance(names, list | tuple | pd.Index) else [names]  # type: ignore[list-item]


def census_of(
    given: Given,
    id: Sequence[str],
    levels: Sequence[str],
    plan: Plan,
    previous: Table | Result | None = None,
    weight: str | None = None,
) -> Census:
    if not len(given):
        raise InputError("The frame has no records.")
    if len({ALL, *levels}) <= len(levels):
        raise InputError(f"Each level needs a column of its own, not named '{ALL}'.")
    if both := set(id) & {*plan.columns, *(levels if len(id) == 1 else ())}:
        raise InputError(f"'{min(both)}' is the id, and cannot be a level or an amount too.")
    if previous is None and required_columns(plan):
        raise InputError("A predictor from last period needs `previous`.")
    ordered, classified = side_by_side(
        lambda: sort_ids(given.ids(id)),
        lambda: nest(*classify(len(given), [(str(level), given[level]) for level in levels])),
    )
    census = arrange(*ordered, *classified)

    def arranged(column: str) -> Floats:
        return _amounts(given, column).take(census.rows)

    columns = dict.fromkeys([*plan.columns, *filter(None, [weight])])
    amounts = dict(zip(columns, on_all_cores(arranged, columns), strict=True))
    texts = {column: plain_texts(given[column], census.rows) for column in plan.texts}
    weights = None if weight is None else amounts[weight]
    census = replace(census, amounts=amounts, texts=texts, weight=weights, weight_name=weight or "")
    if previous is not None:
        earlier = _last_period(previous, id, plan)
        _warn(add_last_period(census, amounts, given.ids(id), earlier, plan))
    return census


def impute(
    frame: Table,
    id: str | Sequence[str],
    levels: Sequence[str] = (),
    *,
    targets: Mapping[str, Sequence[str] | Mapping[str, Any]],
    method: str = "ratio",
    previous: Table | Result | None = None,
    weight: str | None = None,
    strata: Sequence[str] = (),
    balance: Sequence[Mapping[str, Any]] = (),
    rules: Sequence[Mapping[str, Any]] = (),
    errors: Mapping[str, Any] | None = None,
    thousands: Mapping[str, Any] | None = None,
    decisions: Sequence[Decision] = (),
) -> Result:
    """Fill the gaps of `targets`. The frame, of pandas, Polars or Arrow, is not changed.

    `levels` are columns of codes, coarsest first. Each target maps to its predictors, best first,
    or to the keys of an [[impute]] table, as in `{"by": ["sales"], "signed": True}`. `balance`,
    `rules`, `errors` and `thousands` take the keys of the configuration's tables of those names.
    `weight` and `strata` are the columns of a sample's design.
    """
    given, id = Given(frame, "The frame"), _columns(id)
    given.require(id or [""])
    if not isinstance(targets, Mapping):
        raise InputError('`targets` maps each target to its predictors: {"salary": ["sales"]}.')
    if isinstance(levels, Set) or not isinstance(levels, Iterable):
        raise InputError("`levels` is a list of columns, coarsest first.")
    tables = [
        {"target": target, "method": method}
        | (dict(keys) if isinstance(keys, Mapping) else {"by": keys})
        for target, keys in targets.items()
    ]
    stated = {
        "balance": balance,
        "rule": rules,
        "errors": errors or {},
        "thousands": thousands or {},
    }
    plan = parse(Plan, {"impute": tables, **stated}, "impute")
    check_methods(plan)
    for target in plan.targets:
        if status_of(target) in given.names:
            raise InputError(
                f"The frame already has a column '{target}_status'. Rename it, and make sure that "
                "no imputed value is passed in as a reported one."
            )
    levels = [levels] if isinstance(levels, str) else list(levels)
    strata = _columns(strata)
    given.require(
        [*levels, *strata, *plan.columns, *plan.texts, *([] if weight is None else [weight])]
    )

    judged, rows = judge_given(decisions, given, id, plan, weight, [*levels, *strata, *plan.texts])
    decisions = list(standing(judged).values())
    given = recoded(given, decisions, rows)
    census = census_of(given, id, levels, plan, previous, weight)
    if strata:
        stratum, _ = classify(len(given), [(str(column), given[column]) for column in strata])
        census = replace(census, stratum=stratum[census.rows])
    check_amounts(census, plan)
    decided, remarks = pipeline.prepare(census, plan, decisions, rows)
    remarks += remarks_on_stale(judged)
    doubts = cache(lambda: pipeline.doubt(decided))
    needed = pipeline.needs_doubts(plan)
    _warn(remarks + (remarks_on(census, doubts()) if needed else []))
    edited = pipeline.edit(decided, doubts().cells if needed else None)
    filled = pipeline.complete(edited)
    return Result(given, id, AuditTables(edited, filled, doubts, decisions_table(judged)))
