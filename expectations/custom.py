"""The user's own expectations, which run on the records."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import great_expectations.expectations as library
import pandas as pd
from great_expectations.exceptions import GreatExpectationsError
from great_expectations.expectations.expectation import (
    ColumnAggregateExpectation,
    ColumnPairMapExpectation,
    Expectation,
    MulticolumnMapExpectation,
)
from pandas.api.types import is_datetime64_dtype, is_string_dtype

from ratiocore.errors import InputError, suggestion
from ratiocore.names import ALL
from ratioflow.expectations.columns import as_dates, is_date, read_text, read_values
from ratioflow.expectations.conditions import comparisons, with_dates_as_text
from ratioflow.expectations.engine import Engine, Verdict
from ratioflow.expectations.findings import MOST_LINES, Finding
from ratioflow.expectations.profile import WHERE, Profile
from ratioflow.intake.config import document as config

CONDITION_KEYS = ("row_condition", "condition_parser")
BOUNDS = ("min_value", "max_value")
SKIPPING_GAPS = {
    ColumnPairMapExpectation: "either_value_is_missing",
    MulticolumnMapExpectation: "any_value_is_missing",
}
"""By the library's own default, a record with one gap would break a rule between columns."""


def _plain(text: str) -> str:
    return text.replace("_", "").casefold()


def build(asked: config.Expectation, place: str) -> Expectation:
    """The type may be written as ExpectColumn… or as expect_column_…."""
    known = [kind for kind in dir(library) if kind.startswith("Expect") and kind != "Expectation"]
    kind = next((kind for kind in known if _plain(kind) == _plain(asked.type)), None)
    if kind is None:
        hint = suggestion(_plain(asked.type), known)
        raise InputError(f"{place}: Great Expectations has no '{asked.type}'. {hint}")
    family = getattr(library, kind)
    skipping = [target for base, target in SKIPPING_GAPS.items() if issubclass(family, base)]
    try:
        defaults = {"ignore_row_if": skipping[0]} if skipping else {}
        expectation: Expectation = family(**defaults | asked.kwargs)
    except (ValueError, TypeError, GreatExpectationsError) as error:
        raise InputError(f"{place}: {' '.join(str(error).split())}") from None
    return expectation


def named_columns(asked: config.Expectation) -> list[str]:
    given = asked.kwargs
    single = [given[key] for key in ("column", "column_A", "column_B") if key in given]
    return single if "table" in asked.type.casefold() else [*single, *given.get("column_list", ())]


def _texts(constants: list[Any]) -> list[str]:
    return [constant for constant in constants if isinstance(constant, str)]


def _seconds(dates: pd.Series) -> pd.Series:
    """The library compares numbers in every expectation, and dates only in some."""
    return (dates - pd.Timestamp(0).as_unit("s")).dt.total_seconds()


@dataclass
class _Trial:
    """One expectation, on the records that its row condition selects."""

    engine: Engine
    profile: Profile
    asked: config.Expectation
    place: str

    @cached_property
    def _date_bounds(self) -> dict[str, str]:
        return {k: v for k, v in self.asked.kwargs.items() if k in BOUNDS and is_date(v)}

    @cached_property
    def _expectation(self) -> Expectation:
        plain = {k: v for k, v in self.asked.kwargs.items() if k not in CONDITION_KEYS}
        bounds = _seconds(as_dates(pd.Series(self._date_bounds, dtype="str")))
        if bounds.isna().any():
            raise self._mistyped()
        return build(self.asked.model_copy(update={"kwargs": plain | bounds.to_dict()}), self.place)

    def verdict(self, records: pd.DataFrame) -> Verdict:
        if self._has_no_statistic(records):
            return Verdict(success=True, unexpected=None, raised=False)
        [found] = self.engine.judge(self.place, records, [self._expectation])
        if found.raised:
            raise self._mistyped()
        self.engine.results[-1]["kwargs"] |= self._date_bounds
        return found

    def _has_no_statistic(self, records: pd.DataFrame) -> bool:
        """Gaps alone have no mean or minimum, and one value has no standard deviation."""
        kind = _plain(self.asked.type)
        if not isinstance(self._expectation, ColumnAggregateExpectation) or "nonnull" in kind:
            return False
        return bool(records[self._expectation.column].count() < (2 if "stdev" in kind else 1))

    def _mistyped(self) -> InputError:
        return InputError(
            f"{self.place}: {self.asked.type} cannot be evaluated. Check its kwargs against the "
            "type of the column: ids and codes are text, and so is any column with text in it. "
            "Dates are written as 2024-12-31."
        )

    def _column(self, column: str, constants: list[Any]) -> pd.Series:
        """A column is read as what it is compared with."""
        if texts := _texts(constants):
            return read_text(self.profile, column, texts)
        return read_values(self.profile, column)

    def _selected(self, expectation: Expectation) -> list[int]:
        """The rows that meet the expectation's row condition."""
        condition = with_dates_as_text(expectation.dict()["row_condition"])
        try:
            compared = comparisons(condition, self.profile.extract.columns)
        except SyntaxError:
            raise self._mistyped() from None
        frame = pd.DataFrame(
            {column: self._column(column, constants) for column, constants in compared.items()},
            index=range(self.profile.extract.rows),
        )
        probe = library.ExpectColumnValuesToBeNull(column="__row", row_condition=condition)
        [found] = self.engine.judge(self.place, frame.assign(__row=0), [probe])
        blind = any(self._is_blind(frame[column], compared[column]) for column in compared)
        if found.raised or (blind and found.unexpected):
            raise self._mistyped()
        return found.unexpected or []

    @staticmethod
    def _is_blind(values: pd.Series, constants: list[Any]) -> bool:
        """No text equals a number, nor 31/12/2024 a date: all would pass, or all fail."""
        texts = _texts(constants)
        if len(texts) < len(constants):
            return bool(is_string_dtype(values) or is_datetime64_dtype(values))
        return any(map(is_date, texts)) and values.count() and not values.map(is_date).any()

    def _judged(self, column: str, constants: list[Any]) -> pd.Series:
        kind = _plain(self.asked.type)
        if any(word in kind for word in ("regex", "length", "format", "parseable", "unique")):
            return read_text(self.profile, column)
        values = self._column(column, constants)
        bounds = [self.asked.kwargs[k] for k in BOUNDS if k in self.asked.kwargs]
        if not values.count():
            return values
        dated = is_datetime64_dtype(values)
        if self._is_blind(values, constants):
            raise self._mistyped()
        if "nonnull" not in kind and any(is_date(bound) != dated for bound in bounds):
            raise self._mistyped()
        return _seconds(values) if dated and "type" not in kind else values

    def records(self) -> pd.DataFrame:
        """Only the columns that the expectation reads."""
        whole = build(self.asked, self.place)
        if _plain(self.asked.type).startswith("expecttablecolumn"):
            return pd.DataFrame(columns=self.profile.extract.columns)
        given = self.asked.kwargs
        pairs = given.get("value_pairs_set", ())
        frame = pd.DataFrame(index=range(self.profile.extract.rows))
        for n, column in enumerate(named_columns(self.asked)):
            constants = [*given.get("value_set", ()), *(pair[n] for pair in pairs)]
            frame[column] = self._judged(column, constants)
        if not len(frame.columns):
            frame["__row"] = 0
        return frame.loc[self._selected(whole)] if given.get("row_condition") else frame

    def finding(self, rows: Any, count: int, level: str = ALL, domain: str = ALL) -> Finding:
        kind, column = self.asked.type, next(iter(named_columns(self.asked)), None)
        first = tuple(map(int, rows[:MOST_LINES]))
        message = f"{kind} is not met."
        return Finding(kind, self.asked.on_failure, column, count, message, level, domain, first)


def judge(engine: Engine, profile: Profile, asked: config.Expectation, place: str) -> list[Finding]:
    asked = asked.model_copy(update={"kwargs": with_dates_as_text(asked.kwargs)})
    trial = _Trial(engine, profile, asked, place)
    frame = trial.records()
    if "row_condition" in asked.kwargs and not len(frame):
        message = "Its row condition selects no record. Codes are text: put them in quotes."
        return [Finding(asked.type, "warn", None, 0, f"{place}: {message}")]

    overall, by_domain = trial.verdict(frame), asked.on_failure == "fail_domain"
    on_whole_column = overall.unexpected is None and bool(named_columns(asked))
    if overall.success and not (on_whole_column and by_domain):
        return []
    rows = sorted(overall.unexpected or [])
    if not by_domain and (not rows or asked.on_failure == "fail_run"):
        return [trial.finding(rows, len(rows) or profile.extract.rows)]
    domains = profile.frame(f"SELECT {profile.where} FROM records")
    if rows:
        groups = domains.loc[rows].groupby(WHERE).groups
        return [trial.finding(own, len(own), *at) for at, own in groups.items()]
    # A column's mean, say, is put to each domain. What fails for the table fails them all.
    groups = (domains.loc[frame.index] if on_whole_column else domains).groupby(WHERE).groups
    return [
        trial.finding([], len(own), *at)
        for at, own in groups.items()
        if not (on_whole_column and trial.verdict(frame.loc[own]).success)
    ]
