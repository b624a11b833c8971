"""Columns of the records, as a user's expectation sees them."""

import pandas as pd

from ratioflow.expectations.profile import Profile
from ratioflow.intake.database import name
from ratioflow.intake.load.amounts import Amount, with_steps
from ratioflow.intake.sources.table import Column


def _as_numbers(profile: Profile, column: str) -> pd.Series | None:
    """A column that no rule reads is stored as text. None if it holds more than numbers."""
    source = profile.settings.extract
    missing = [*source.missing, *source.missing_in.get(column, ())]
    amount = Amount(Column(column, "text"), "a", profile.extract.files[0].decimal, missing)
    read = with_steps(f"(SELECT {name(column)} AS text FROM records)", [amount])
    frame = profile.frame(f"SELECT {amount.value} AS value, {amount.original} AS odd FROM {read}")
    return None if (frame["value"].isna() & frame["odd"].notna()).any() else frame["value"]


def read_columns(profile: Profile, columns: list[str], as_text: bool) -> pd.DataFrame:
    """Ids and codes are always text, and amounts are as analysts' decisions leave them."""
    settings, id = profile.settings, profile.settings.extract.id
    frame = profile.frame(
        f"SELECT {', '.join(map(name, dict.fromkeys(columns))) or '__row'} FROM records"
    )
    for column in {*columns} - {id, *settings.code_columns}:
        if pd.api.types.is_string_dtype(frame[column]) and not as_text:
            numbers = _as_numbers(profile, column)
            frame[column] = frame[column] if numbers is None else numbers
        if decided := {key: value for (key, at), value in profile.mended.items() if at == column}:
            ids = profile.frame(f"SELECT {name(id)} FROM records")[id]
            frame[column] = frame[column].mask(ids.isin(decided), ids.map(decided).astype(float))
    return frame
