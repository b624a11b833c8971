"""The user's own expectations, which run on the records."""

import json
from dataclasses import dataclass
from typing import Any

import great_expectations.expectations as library
import pandas as pd
from great_expectations.expectations.expectation import (
    ColumnPairMapExpectation,
    Expectation,
    MulticolumnMapExpectation,
)

from ratiocore.errors import InputError, suggestion
from ratiocore.settings import ALL
from ratioflow.expectations.columns import read_columns
from ratioflow.expectations.engine import Engine, Verdict
from ratioflow.expectations.findings import MOST_LINES, Finding
from ratioflow.expectations.profile import WHERE, Profile
from ratioflow.intake.config import document as config

CONDITION_KEYS = ("row_condition", "condition_parser")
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
    skipping = [rule for base, rule in SKIPPING_GAPS.items() if issubclass(family, base)]
    try:
        defaults = {"ignore_row_if": skipping[0]} if skipping else {}
        expectation: Expectation = family(**defaults | asked.kwargs)
    except (ValueError, TypeError) as error:
        raise InputError(f"{place}: {' '.join(str(error).split())}") from None
    return expectation


def named_columns(asked: config.Expectation) -> list[str]:
    given = asked.kwargs
    single = [given[key] for key in ("column", "column_A", "column_B") if key in given]
    return single if "table" in asked.type.casefold() else [*single, *given.get("column_list", ())]


@dataclass
class _Trial:
    """One expectation, on the records that its row condition selects."""

    engine: Engine
    profile: Profile
    asked: config.Expectation
    place: str

    def _is_about_text(self) -> bool:
        texts = any(isinstance(value, str) for value in self.asked.kwargs.get("value_set", ()))
        words = ("regex", "length", "format", "unique")
        return texts or any(word in _plain(self.asked.type) for word in words)

    def verdict(self, records: pd.DataFrame, expectation: Expectation) -> Verdict:
        [found] = self.engine.judge(self.place, records, [expectation])
        if found.raised:
            raise self._mistyped()
        return found

    def _mistyped(self) -> InputError:
        return InputError(
            f"{self.place}: {self.asked.type} cannot be evaluated. Check its kwargs against the "
            "type of the column: ids and codes are text, and so is any column with text in it."
        )

    def _selected(self, condition: Any) -> list[int]:
        """The rows that meet the condition, with its columns read as numbers or else as text."""
        written = json.dumps(condition, ensure_ascii=False)
        columns = [column for column in self.profile.extract.columns if column in written]
        keys = {k: v for k, v in self.asked.kwargs.items() if k in CONDITION_KEYS}
        probe = library.ExpectColumnValuesToBeNull(column="__row", **keys)
        for as_text in (False, True):
            frame = read_columns(self.profile, columns, as_text)
            [found] = self.engine.judge(self.place, frame.assign(__row=0), [probe])
            if found.unexpected:
                return found.unexpected
        if found.raised:
            raise self._mistyped()
        return []

    def records(self) -> pd.DataFrame:
        """Only the columns that the expectation reads."""
        if _plain(self.asked.type).startswith("expecttablecolumn"):
            return pd.DataFrame(columns=self.profile.extract.columns)
        frame = read_columns(self.profile, named_columns(self.asked), self._is_about_text())
        numbers = any(
            not isinstance(value, str) for value in self.asked.kwargs.get("value_set", ())
        )
        if numbers and any(pd.api.types.is_string_dtype(frame[column]) for column in frame):
            raise self._mistyped()  # no text equals a number, so it would pass or fail blindly
        condition = self.asked.kwargs.get("row_condition")
        return frame.loc[self._selected(condition)] if condition else frame

    def finding(self, rows: Any, count: int, level: str = ALL, domain: str = ALL) -> Finding:
        kind, column = self.asked.type, next(iter(named_columns(self.asked)), None)
        first = tuple(map(int, rows[:MOST_LINES]))
        message = f"{kind} is not met."
        return Finding(kind, self.asked.on_failure, column, count, message, level, domain, first)


def judge(engine: Engine, profile: Profile, asked: config.Expectation, place: str) -> list[Finding]:
    build(asked, place)
    plain = {key: value for key, value in asked.kwargs.items() if key not in CONDITION_KEYS}
    expectation = build(asked.model_copy(update={"kwargs": plain}), place)
    trial = _Trial(engine, profile, asked, place)
    frame = trial.records()
    if "row_condition" in asked.kwargs and not len(frame):
        message = "Its row condition selects no record. Codes are text: put them in quotes."
        return [Finding(asked.type, "warn", None, 0, f"{place}: {message}")]

    overall, by_domain = trial.verdict(frame, expectation), asked.on_failure == "fail_domain"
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
        if not (on_whole_column and trial.verdict(frame.loc[own], expectation).success)
    ]
