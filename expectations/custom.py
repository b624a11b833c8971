"""The user's own expectations, which run on the records."""

import json
from typing import Any

import great_expectations.expectations as library
import numpy as np
import pandas as pd
from great_expectations.expectations.expectation import Expectation

from ratiocore.errors import InputError, suggestion
from ratiocore.settings import ALL

from ..intake import config
from ..intake.database import name
from .engine import Engine
from .findings import MOST_LINES, Finding
from .profile import WHERE, Profile


def _plain(text: str) -> str:
    return text.replace("_", "").casefold()


def build(asked: config.Expectation, place: str) -> Expectation:
    """The type may be written as ExpectColumn… or as expect_column_…."""
    known = [kind for kind in dir(library) if kind.startswith("Expect") and kind != "Expectation"]
    kind = next((kind for kind in known if _plain(kind) == _plain(asked.type)), None)
    if kind is None:
        hint = suggestion(_plain(asked.type), known)
        raise InputError(f"{place}: Great Expectations has no '{asked.type}'. {hint}")
    try:
        expectation: Expectation = getattr(library, kind)(**asked.kwargs)
    except (ValueError, TypeError) as error:
        raise InputError(f"{place}: {' '.join(str(error).split())}") from None
    return expectation


def named_columns(asked: config.Expectation) -> list[str]:
    given = asked.kwargs
    single = [given[key] for key in ("column", "column_A", "column_B") if key in given]
    return single if "table" in asked.type.casefold() else [*single, *given.get("column_list", ())]


def _is_about_text(asked: config.Expectation) -> bool:
    texts = any(isinstance(value, str) for value in asked.kwargs.get("value_set", ()))
    return texts or any(word in _plain(asked.type) for word in ("regex", "length", "format"))


def _records(profile: Profile, asked: config.Expectation) -> pd.DataFrame:
    """Only the columns that the expectation reads."""
    settings, columns = profile.settings, profile.extract.columns
    if _plain(asked.type).startswith("expecttablecolumn"):
        return pd.DataFrame(columns=columns)
    condition = json.dumps(asked.kwargs.get("row_condition", ""), ensure_ascii=False)
    wanted = [*named_columns(asked), *(column for column in columns if column in condition)]
    selected = ", ".join(map(name, dict.fromkeys(wanted))) or "__row"
    frame = profile.frame(f"SELECT {selected} FROM records")
    # Columns that no rule reads are stored as text. Those that hold only numbers are judged so.
    for column in set(wanted) - {settings.extract.id, *settings.code_columns}:
        if pd.api.types.is_string_dtype(frame[column]) and not _is_about_text(asked):
            gaps = frame[column].str.strip().isin(["", "NA", *settings.extract.missing])
            numbers = pd.to_numeric(frame[column].mask(gaps), errors="coerce")
            if (numbers.notna() | gaps | frame[column].isna()).all():
                frame[column] = numbers
    return frame


def judge(engine: Engine, profile: Profile, asked: config.Expectation, place: str) -> list[Finding]:
    expectation, frame = build(asked, place), _records(profile, asked)

    def verdict(records: pd.DataFrame) -> Any:
        [found] = engine.judge(place, records, [expectation])
        if found.raised:
            raise InputError(
                f"{place}: {asked.type} cannot be evaluated. Check its kwargs against the type of "
                "the column: ids and codes are text, and so is any column with text in it."
            )
        return found

    def finding(rows: Any, count: int, level: str = ALL, domain: str = ALL) -> Finding:
        column = next(iter(named_columns(asked)), None)
        message = f"{asked.type} is not met" + (f" by {count:,} records." if len(rows) else ".")
        first = tuple(map(int, rows[:MOST_LINES]))
        return Finding(asked.type, asked.on_failure, column, count, message, level, domain, first)

    overall = verdict(frame)
    each_domain = overall.unexpected is None and asked.on_failure == "fail_domain" and len(frame)
    if overall.success and not each_domain:
        return []
    if not each_domain and (not overall.unexpected or asked.on_failure == "fail_run"):
        rows = overall.unexpected or []
        return [finding(rows, len(rows) or profile.extract.rows)]
    domains = profile.frame(f"SELECT {profile.where} FROM records")
    if each_domain:  # an expectation on a whole column, such as its mean, is put to each domain
        groups = domains.groupby(WHERE).groups.items()
        return [finding([], len(r), *at) for at, r in groups if not verdict(frame.loc[r]).success]
    groups = domains.loc[np.sort(overall.unexpected)].groupby(WHERE).groups.items()
    return [finding(rows, len(rows), *at) for at, rows in groups]
