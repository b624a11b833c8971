"""The predictors `next.<column>`, as further columns of an extract that holds several periods."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import pandas as pd

import ratiocore
from ratiocore.census.edits import Decision
from ratiocore.errors import InputError
from ratiocore.methods.registry import is_plain_ratio
from ratiocore.names import NEXT, carried_for, status_of
from ratiocore.settings.target import MethodSettings
from ratioflow.intake.config.document import Config
from ratioflow.intake.database import Connection, name
from ratioflow.intake.load.periods import in_period
from ratioflow.intake.sources.extract import Extract

OF_THE_FIT = MethodSettings.model_fields.keys() - {
    *("by", "ratio", "max_imputed_share", "max_unfilled_share")
}


def _link_settings(config: Config, column: str) -> dict[str, object]:
    """The target's own way of fitting a ratio, if it is a plain one."""
    target = config.settings.targets.get(column)
    given = {"by": ["later"], "signed": bool(target and target.signed)}
    if target and is_plain_ratio(target.method):
        return given | target.model_dump(include=OF_THE_FIT, exclude_unset=True)
    return given


def _carried_back(
    config: Config, column: str, records: pd.DataFrame, decisions: Sequence[Decision]
) -> pd.DataFrame:
    """One period's `value`, its gaps filled from `later`, and for how long each was `carried`."""
    values, imputed = records["value"].copy(), records["value"].isna()
    if decisions or (imputed & records["later"].notna()).any():
        with suppress(InputError):  # that period's own run names the fault
            completed = ratiocore.impute(
                records.drop(columns="carried"),
                "id",
                [level for level in records if level.startswith("level")],
                targets={"value": _link_settings(config, column)},
                weight="weight",
                decisions=[replace(d, column="value") for d in decisions],
            ).completed
            values, imputed = completed["value"], completed[status_of("value")] != "reported"
    carried = (records["carried"].fillna(0) + 1).where(imputed & values.notna())
    known = pd.DataFrame({"id": records["id"], "later": values, "carried": carried})
    return known[~(carried > config.settings.extract.periods_carried)].drop_duplicates("id")


def add_next_period(
    connection: Connection,
    config: Config,
    extract: Extract,
    decisions: Mapping[str, Sequence[Decision]],
) -> None:
    """Go back from the newest period. `decisions` has every period's, oldest period first.

    A record gets the value that it reported in the next period. A gap may also get one that was
    carried back to there from a later period.
    """
    source, added = config.settings.extract, ""
    levels = "".join(f"{name(c)} AS level{n}, " for n, c in enumerate(extract.levels.values()))
    weight = name(source.weight) if source.weight else "1.0::DOUBLE"
    for number, column in enumerate(config.settings.later_columns):
        table = f"next_{number}"
        connection.execute(f"CREATE TABLE {table} (row BIGINT, later DOUBLE, carried DOUBLE)")
        known = pd.DataFrame({"id": pd.Series(dtype="str"), "later": 0.0, "carried": 0.0})
        later, oldest = NEXT + column, next(iter(decisions))
        users = [t.name for t in config.settings.impute if later in t.predictors]
        reports = " OR ".join(f"{name(user)} IS NOT NULL" for user in users) or "true"
        for period in reversed(list(decisions)):
            records = connection.execute(f"""
                SELECT __row AS row, {name(source.id)} AS id, {levels}{weight} AS weight,
                    {name(column)} AS value, {reports} AS donates
                FROM records WHERE {in_period(config, period)}""").df()
            records = records.merge(known, "left", "id")
            records.loc[records["donates"] & records["carried"].notna(), ["later", "carried"]] = (
                None
            )
            taken = records[["row", "later", "carried"]].dropna(subset="later")
            connection.from_df(taken).insert_into(table)
            if period != oldest:
                own = [decision for decision in decisions[period] if decision.column == column]
                known = _carried_back(config, column, records, own)
        added += f""" LEFT JOIN (SELECT row AS __row, later AS {name(later)},
            carried AS {name(carried_for(later))} FROM {table}) USING (__row)"""
    if added:
        connection.execute("ALTER VIEW records RENAME TO records_as_delivered")
        connection.execute(f"CREATE VIEW records AS FROM records_as_delivered{added}")
