"""`impute`: the whole job on a pandas DataFrame."""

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
from ratiocore.census.checks import check_amounts, decided_rows
from ratiocore.census.edits import Decision
from ratiocore.census.ids import as_text
from ratiocore.census.previous import (
    NOT_REPORTED,
    LastPeriod,
    add_last_period,
    earlier_columns,
    required_columns,
)
from ratiocore.census.records import Census
from ratiocore.compiled import on_all_cores, side_by_side
from ratiocore.doubts.of_plan import remarks_on
from ratiocore.errors import InputError, Remark, suggestion
from ratiocore.library.result import Result
from ratiocore.methods.registry import check_methods
from ratiocore.names import ALL, REPLACING, status_of
from ratiocore.settings.parsing import parse
from ratiocore.settings.plan import Plan

LARGEST = 1e30
"""No amount is larger, and the square of one far larger would overflow."""


def _require(frame: pd.DataFrame, columns: Iterable[str], what: str) -> None:
    if not isinstance(frame, pd.DataFrame) or isinstance(frame.columns, pd.MultiIndex):
        raise InputError(f"{what} must be a pandas DataFrame with one row of column names.")
    for column in columns:
        if not isinstance(column, str | int):
            raise InputError(f"A column is given by its name, not as a {type(column).__name__}.")
        if column not in frame.columns:
            hint = suggestion(str(column), map(str, frame.columns))
            raise InputError(f"{what} has no column '{column}'. {hint}")
        if (frame.columns == column).sum() > 1:
            raise InputError(f"{what} has two columns named '{column}'. Rename one.")


def _amounts(frame: pd.DataFrame, column: str) -> Floats:
    values = frame[column]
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


def _reported_amounts(previous: pd.DataFrame | Result, id: str, column: str) -> Floats:
    frame = previous.completed if isinstance(previous, Result) else previous
    values = _amounts(frame, column)
    if (status := status_of(column)) in frame.columns:
        values = np.where(frame[status].isin(NOT_REPORTED), np.nan, values)
    if isinstance(previous, Result):
        edits = previous.edits
        replaced = edits["id"][(edits["column"] == column) & edits["operation"].isin(REPLACING)]
        values = np.where(frame[id].isin(replaced), np.nan, values)
    return values


def _last_period(previous: pd.DataFrame | Result, id: str, plan: Plan) -> LastPeriod:
    frame = previous.completed if isinstance(previous, Result) else previous
    _require(frame, [id, *required_columns(plan)], "`previous`")
    columns = [column for column in earlier_columns(plan) if column in frame.columns]
    amounts = ((column, _reported_amounts(previous, id, column)) for column in columns)
    return LastPeriod("`previous`", as_text(frame[id]), amounts)


def _warn(remarks: Iterable[Remark]) -> None:
    for remark in remarks:
        if remark.is_warning:
            warnings.warn(remark.message, stacklevel=3)


def census_of(
    frame: pd.DataFrame,
    id: str,
    levels: Sequence[str],
    plan: Plan,
    previous: pd.DataFrame | Result | None = None,
    weight: str | None = None,
) -> Census:
    _require(
        frame,
        [id, *levels, *plan.columns, *plan.texts, *([] if weight is None else [weight])],
        "The frame",
    )
    if frame.empty:
        raise InputError("The frame has no records.")
    if len({ALL, *levels}) <= len(levels):
        raise InputError(f"Each level needs a column of its own, not named '{ALL}'.")
    if id in (*levels, *plan.columns):
        raise InputError(f"'{id}' is the id, and cannot be a level or an amount too.")
    if previous is None and required_columns(plan):
        raise InputError("A predictor from last period needs `previous`.")
    ordered, classified = side_by_side(
        lambda: sort_ids(as_text(frame[id])),
        lambda: nest(*classify(len(frame), [(str(level), frame[level]) for level in levels])),
    )
    census = arrange(*ordered, *classified)

    def arranged(column: str) -> Floats:
        return _amounts(frame, column).take(census.rows)

    amounts = dict(zip(plan.columns, on_all_cores(arranged, plan.columns), strict=True))
    texts = {column: plain_texts(frame[column], census.rows) for column in plan.texts}
    weights = None if weight is None else arranged(weight)
    census = replace(census, amounts=amounts, texts=texts, weight=weights, weight_name=weight or "")
    if previous is not None:
        earlier = _last_period(previous, id, plan)
        _warn(add_last_period(census, amounts, as_text(frame[id]), earlier, plan))
    return census


def _with_strata(census: Census, frame: pd.DataFrame, strata: Sequence[str]) -> Census:
    if not len(strata):
        return census
    _require(frame, strata, "The frame")
    stratum, _ = classify(len(frame), [(str(column), frame[column]) for column in strata])
    return replace(census, stratum=stratum[census.rows])


def impute(
    frame: pd.DataFrame,
    id: str,
    levels: Sequence[str] = (),
    *,
    targets: Mapping[str, Sequence[str] | Mapping[str, Any]],
    method: str = "ratio",
    previous: pd.DataFrame | Result | None = None,
    weight: str | None = None,
    strata: Sequence[str] = (),
    balance: Sequence[Mapping[str, Any]] = (),
    rules: Sequence[Mapping[str, Any]] = (),
    errors: Mapping[str, Any] | None = None,
    thousands: Mapping[str, Any] | None = None,
    decisions: Sequence[Decision] = (),
) -> Result:
    """Fill the gaps of `targets`. The frame is not changed.

    `levels` are columns of codes, coarsest first. Each target maps to its predictors, best first,
    or to the keys of an [[impute]] table, as in `{"by": ["sales"], "signed": True}`. `balance`,
    `rules`, `errors` and `thousands` take the keys of the configuration's tables of those names.
    `weight` and `strata` are the columns of a sample's design.
    """
    _require(frame, [id], "The frame")
    if not isinstance(targets, Mapping):
        raise InputError('`targets` maps each target to its predictors: {"salary": ["sales"]}.')
    if isinstance(levels, Set) or not isinstance(levels, Iterable):
        raise InputError("`levels` is a list of columns, coarsest first.")
    tables = [
        {"target": target, "method": method}
        | (dict(given) if isinstance(given, Mapping) else {"by": given})
        for target, given in targets.items()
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
        if status_of(target) in frame.columns:
            raise InputError(
                f"The frame already has a column '{target}_status'. Rename it, and make sure that "
                "no imputed value is passed in as a reported one."
            )
    census = census_of(
        frame, id, [levels] if isinstance(levels, str) else levels, plan, previous, weight
    )
    census = _with_strata(census, frame, [strata] if isinstance(strata, str) else strata)
    check_amounts(census, plan)

    decisions = [Decision(**given) if isinstance(given, Mapping) else given for given in decisions]
    placed = {f"Decision {number}": decision for number, decision in enumerate(decisions, 1)}
    ids = as_text(frame[id] if decisions else frame[id].iloc[:0])
    decided, remarks = pipeline.prepare(census, plan, decisions, decided_rows(placed, plan, ids))
    doubts = cache(lambda: pipeline.doubt(decided))
    needed = pipeline.needs_doubts(plan)
    _warn(remarks + (remarks_on(census, doubts()) if needed else []))
    edited = pipeline.edit(decided, doubts().cells if needed else None)
    return Result(frame, id, edited, doubts, pipeline.complete(edited))
