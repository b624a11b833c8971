"""The predictors `next.<column>`, as further columns of an extract that holds several periods."""

import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import count, pairwise, takewhile
from pathlib import Path

import numpy as np
import pandas as pd

import ratiocore
from ratiocore import pipeline
from ratiocore.census.beliefs import believed
from ratiocore.census.checks import check_amounts
from ratiocore.census.decisions import rows_with
from ratiocore.census.donors import barred_in
from ratiocore.census.edits import Decision
from ratiocore.census.records import Census
from ratiocore.errors import InputError
from ratiocore.library.frames import census_of
from ratiocore.library.given import Given
from ratiocore.methods.registry import is_plain_ratio, method_of
from ratiocore.names import NEXT, carried_for, code_column
from ratiocore.settings.target import MethodSettings, Target
from ratioflow.intake.config.document import Config
from ratioflow.intake.database import Connection, name
from ratioflow.intake.load.deciding import recoded_columns
from ratioflow.intake.load.periods import in_period
from ratioflow.intake.sources.extract import Extract

OF_THE_FIT = MethodSettings.model_fields.keys() - {
    *("by", "ratio", "max_imputed_share", "max_unfilled_share")
}

NOTHING = pd.DataFrame({"later": [], "carried": []}, pd.Index([], dtype="str"), dtype=float)


def _link_settings(config: Config, column: str) -> dict[str, object]:
    """The target's own way of fitting a ratio, if it is a plain one."""
    target = config.settings.targets.get(column)
    given = {"by": ["later"], "signed": bool(target and target.signed)}
    if target and is_plain_ratio(target.method):
        return given | target.model_dump(include=OF_THE_FIT, exclude_unset=True)
    return given


def _records(
    connection: Connection, config: Config, extract: Extract, period: str, codes: Mapping[str, str]
) -> pd.DataFrame:
    """What a period's run reads of its records. `codes` has SQL for any recoded column."""
    settings = config.settings
    texts = [text for text in settings.texts if text in extract.columns]
    columns = {c: c for c in (settings.extract.id, *settings.own_amounts, *texts)}
    columns |= {code_column(n): c for n, c in enumerate(extract.levels.values())}
    shown = (f"{codes.get(c, name(c))} AS {name(alias)}" for alias, c in columns.items())
    return connection.execute(f"""SELECT __row, {", ".join(shown)} FROM records
        WHERE {in_period(config, period)} ORDER BY __row""").df()


def _levels(records: pd.DataFrame) -> list[str]:
    return [*takewhile(records.__contains__, map(code_column, count()))]


def _edited(
    config: Config,
    records: pd.DataFrame,
    before: pd.DataFrame,
    after: pd.DataFrame,
    decisions: Sequence[Decision],
) -> Census:
    """A period after its decisions, corrections and doubts.

    Its neighbours are witnesses as they were delivered, so that a revision stays near its cause.
    """
    plan, id = config.settings, config.settings.extract.id
    later = after.drop_duplicates(id).set_index(id).reindex(records[id])
    table = records.assign(**{NEXT + c: later[c].to_numpy() for c in plan.later_columns})
    given = Given(table, "The period")
    given.require(plan.texts)
    earlier = before.drop_duplicates(id).dropna(subset=id)
    with warnings.catch_warnings(action="ignore"):  # its own run gives them as findings
        census = census_of(given, [id], _levels(records), plan, earlier, plan.extract.weight)
    rows = rows_with(given.ids([id]), [decision.id for decision in decisions])
    decided, _ = pipeline.prepare(census, plan, decisions, rows)
    check_amounts(decided.census, plan)
    doubts = pipeline.doubt(decided).cells if pipeline.needs_doubts(plan) else None
    return pipeline.edit(decided, doubts).census


def _users(config: Config, column: str) -> list[Target]:
    return [target for target in config.settings.impute if NEXT + column in target.predictors]


def _carried_back(
    config: Config, column: str, records: pd.DataFrame, census: Census, taken: pd.DataFrame
) -> pd.DataFrame:
    """What a period hands back for one column, and for how long each value was `carried`.

    `taken` has what its own records took from the period after it.
    """
    if any(method_of(target).takes_doubts for target in _users(config, column)):
        census = believed(census)
    at, id = census.positions_of(slice(None)), records[config.settings.extract.id]
    values = pd.Series(census.amounts[column][at])
    is_reported = (values == records[column]) | np.isin(at, census.trusted.get(column, []))
    if (values.isna() & taken["later"].notna()).any():
        pairs = records[_levels(records)].assign(
            id=id,
            value=values.mask(barred_in(census, column)[at] | ~is_reported),
            later=taken["later"],
            weight=census.weights_at(at),
        )
        with suppress(InputError):  # that period's own run names the fault
            targets = {"value": _link_settings(config, column)}
            linked = ratiocore.impute(
                pairs, "id", _levels(records), targets=targets, weight="weight"
            )
            values = values.fillna(linked.completed["value"])
    carried = (taken["carried"].fillna(0) + 1).where(~is_reported & values.notna())
    known = pd.DataFrame({"later": values, "carried": carried}).set_index(id)
    too_old = known["carried"] > config.settings.extract.periods_carried
    return known[~(too_old | np.isin(at, census.dropped))]


def _taken(config: Config, column: str, records: pd.DataFrame, known: pd.DataFrame) -> pd.DataFrame:
    """By record. One that could donate takes no carried value."""
    taken = known.reindex(records[config.settings.extract.id]).reset_index(drop=True)
    users = [target.name for target in _users(config, column)]
    donates = records[users].notna().any(axis=1) | (not users)
    return taken.mask(donates & taken["carried"].notna())


def add_next_period(
    connection: Connection,
    config: Config,
    extract: Extract,
    decisions: Mapping[str, Sequence[Decision]],
    scratch: Path,
) -> None:
    """Go back from the newest period. `decisions` has those that stand, oldest period first.

    A record gets the value that it reported in the next period. A gap may also get one that stands
    in for a reported value there, or was carried back to there from a later period.
    """
    columns, added = config.settings.later_columns, ""
    for number, column in enumerate(columns):
        connection.execute(f"CREATE TABLE next_{number} (row BIGINT, later DOUBLE, carried DOUBLE)")
        added += f""" LEFT JOIN (SELECT row AS __row, later AS {name(NEXT + column)},
            carried AS {name(carried_for(NEXT + column))} FROM next_{number}) USING (__row)"""

    def read(period: str) -> pd.DataFrame:
        codes = recoded_columns(config, extract, decisions[period], scratch)
        return _records(connection, config, extract, period, codes)

    periods = list(decisions)
    records = read(periods[-1])
    after = records[:0]
    taken = {column: _taken(config, column, records, NOTHING) for column in columns}
    for earlier, period in reversed([*pairwise(periods)]):
        before = read(earlier)
        try:
            census = _edited(config, records, before, after, decisions[period])
            known = {c: _carried_back(config, c, records, census, taken[c]) for c in columns}
        except InputError:  # that period's own run is rejected, and names the fault
            known = dict.fromkeys(columns, NOTHING)
        after, records = records, before
        taken = {column: _taken(config, column, records, known[column]) for column in columns}
        for number, own in enumerate(taken.values()):
            rows = pd.concat([records["__row"], own], axis=1).dropna(subset="later")
            connection.from_df(rows).insert_into(f"next_{number}")
    connection.execute("ALTER VIEW records RENAME TO records_as_delivered")
    connection.execute(f"CREATE VIEW records AS FROM records_as_delivered{added}")
