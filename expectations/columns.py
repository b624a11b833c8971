"""Columns of the records as a user's expectation sees them, which is the same in every format."""

import re
from collections.abc import Sequence

import pandas as pd

from ratioflow.expectations.profile import Profile
from ratioflow.intake.database import column_types, literal, name
from ratioflow.intake.load.amounts import Amount, with_steps
from ratioflow.intake.sources.table import GAPS, Column, key, trimmed

ISO_DATE = r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d(:?\d\d)?)?)?"


def is_date(value: object) -> bool:
    return isinstance(value, str) and bool(re.fullmatch(ISO_DATE, value))


def as_dates(texts: pd.Series) -> pd.Series:
    """In UTC, where they have a zone. What is no date becomes a gap."""
    dates = pd.to_datetime(texts, format="ISO8601", utc=True, errors="coerce")
    return dates.dt.tz_localize(None)


def read_values(profile: Profile, column: str) -> pd.Series:
    """Numbers, dates or truth values if the column holds nothing else; otherwise text."""
    settings = profile.settings
    if column in settings.amount_columns:
        return _decided(profile, column)
    if column in (settings.extract.id, *settings.code_columns):
        return _text(profile, column)
    if (numbers := _numbers(profile, column)) is not None:
        return numbers
    text = _text(profile, column)
    bare = text.str.strip().mask(text.str.strip().str.upper().isin(GAPS))
    given = bare.dropna()
    if given.str.fullmatch(ISO_DATE).all() and (dates := as_dates(bare)).count() == len(given):
        return dates
    if given.str.lower().isin(["true", "false"]).all():
        return bare.str.lower().map({"true": True, "false": False})
    return text


def read_text(profile: Profile, column: str, spellings: Sequence[str] = ()) -> pd.Series:
    """The column as text. A value that formats spell differently takes one of `spellings`."""
    settings = profile.settings
    if column in settings.amount_columns:
        return _decided(profile, column).astype("str").str.removesuffix(".0")
    text = _text(profile, column)
    if column in (settings.extract.id, *settings.code_columns) or not spellings:
        return text
    spelled = {_plainly(s): s for s in spellings}
    values, exact = text.dropna().unique(), set(spellings)
    respelled = {v: v if v in exact else spelled.get(_plainly(v), v) for v in values}
    return text.map(respelled).astype("str")


def _plainly(text: str) -> str:
    """13.0 is 13, True is true, and a date's midnight is that date."""
    text = re.sub(r"^(-?\d+)\.0+$|^([\d-]{10})[ T]00:00:00$", r"\1\2", text.strip())
    return text.lower() if text.lower() in ("true", "false") else text


def _stored(profile: Profile, column: str) -> Column:
    return Column(column, "cell", column_types(profile.connection, "records")[column])


def _own_codes(profile: Profile, column: str) -> list[str]:
    stated = {key(c): codes for c, codes in profile.settings.extract.missing_in.items()}
    return [*stated.get(key(column), ()), *profile.extract.missing.get(column, ())]


def _text(profile: Profile, column: str) -> pd.Series:
    gaps = ", ".join(map(literal, ["", *_own_codes(profile, column)]))
    texts = f"SELECT {_stored(profile, column).text} AS text FROM {_cells(column)}"
    query = f"SELECT if({trimmed('text')} NOT IN ({gaps}), text, NULL) AS text FROM ({texts})"
    return profile.frame(query)["text"].astype("str")


def _cells(column: str) -> str:
    return f"(SELECT {name(column)} AS cell FROM records)"


def _numbers(profile: Profile, column: str) -> pd.Series | None:
    missing = [*profile.settings.extract.missing, *_own_codes(profile, column)]
    amount = Amount(_stored(profile, column), "a", profile.extract.files[0].decimal, missing)
    read = with_steps(_cells(column), [amount])
    frame = profile.frame(f"SELECT {amount.value} AS value, {amount.original} AS odd FROM {read}")
    return None if (frame["value"].isna() & frame["odd"].notna()).any() else frame["value"]


def _decided(profile: Profile, column: str) -> pd.Series:
    """An amount as analysts' decisions leave it."""
    values = profile.frame(f"FROM {_cells(column)}")["cell"]
    if decided := {id: value for (id, at), value in profile.mended.items() if at == column}:
        ids = profile.frame(f"FROM {_cells(profile.settings.extract.id)}")["cell"]
        return values.mask(ids.isin(decided), ids.map(decided).astype(float))
    return values
