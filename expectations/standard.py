"""The checks that every extract gets. Each says what is measured, and how much of it is allowed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ratiocore.census.checks import nothing_reported, undeclared_negatives
from ratiocore.names import WITHIN
from ratiocore.settings.target import MOST_NEGATIVES
from ratioflow.expectations.findings import MOST_LINES, UNREADABLE, Severity
from ratioflow.expectations.profile import EVERYWHERE, WHERE, Profile
from ratioflow.intake.database import literal, name
from ratioflow.intake.load.amounts import LARGEST
from ratioflow.intake.load.nesting import NESTED

MANY_ZEROS = 0.1
MANY_GAPS = 0.5
FEW_RECORDS = 10
LONE_WEIGHTS = 3


@dataclass(frozen=True)
class Check:
    """`measure` gives rows of level, domain, column, `count` and `measured`.

    A row names the records at fault by `rows`, or by a `condition` in SQL.
    """

    name: str
    severity: Severity
    most: float
    measure: Callable[[Profile], pd.DataFrame]
    message: Callable[[Any], str]


def _counted(rows: list[dict[str, Any]]) -> pd.DataFrame:
    return pd.DataFrame([{**EVERYWHERE, "measured": row["count"], **row} for row in rows])


def _where(frame: pd.DataFrame, count: pd.Series, measured: pd.Series, test: str) -> pd.DataFrame:
    conditions = {column: f"{name(column)} {test}" for column in frame["column"].unique()}
    return frame.assign(count=count, measured=measured, condition=frame["column"].map(conditions))


def _of(frame: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    return frame[frame["column"].isin(columns)]


def _missing_ids(profile: Profile) -> pd.DataFrame:
    id = profile.settings.extract.id
    condition = f"{name(id)} IS NULL"
    return _counted([{"column": id, "count": profile.count(condition), "condition": condition}])


def _repeated_ids(profile: Profile) -> pd.DataFrame:
    count, rows = profile.repeated_ids()
    return _counted([{"column": profile.settings.extract.id, "count": count, "rows": rows}])


def _bad_weights(profile: Profile) -> pd.DataFrame:
    if not (weight := profile.settings.extract.weight):
        return _counted([])
    condition = f"NOT coalesce({name(weight)} > 0, false)"
    return _counted([{"column": weight, "count": profile.count(condition), "condition": condition}])


def _lone_weights(profile: Profile) -> pd.DataFrame:
    if not (weight := profile.settings.extract.weight):
        return _counted([])
    query = f"SELECT unnest(max({name(weight)}, {LONE_WEIGHTS + 1})) AS w FROM records"
    condition = f"{name(weight)} > 30 * '{profile.frame(query)['w'].min()}'::DOUBLE"
    return _counted([{"column": weight, "count": profile.count(condition), "condition": condition}])


def _unreported(profile: Profile) -> pd.DataFrame:
    targets = _of(profile.columns, [target.name for target in profile.settings.impute])
    return _where(targets, targets["records"], (targets["reported"] == 0) * 1, "IS NULL")


def _undeclared_negatives(profile: Profile) -> pd.DataFrame:
    targets = _of(profile.columns, [r.target for r in profile.settings.impute if r.signed is None])
    return _where(targets, targets["negatives"], targets["negatives"] / targets["reported"], "< 0")


def _cells(problem: str, by: list[str]) -> Callable[[Profile], pd.DataFrame]:
    def measure(profile: Profile) -> pd.DataFrame:
        groups = profile.originals(problem).groupby(by)
        return _counted(
            [
                dict(zip(by, key, strict=True))
                | {"count": len(cells), "rows": [*cells["row"][:MOST_LINES]]}
                | {"huge": cells["huge"].any()}
                for key, cells in groups
            ]
        )

    return measure


def _negatives(profile: Profile) -> pd.DataFrame:
    signed = [target.name for target in profile.settings.impute if target.signed]
    domains = _of(profile.domains, [c for c in profile.settings.columns if c not in signed])
    return _where(domains, domains["negatives"], domains["negatives"], "< 0")


def _zeros(profile: Profile) -> pd.DataFrame:
    columns = profile.columns
    return _where(columns, columns["zeros"], columns["zeros"] / columns["reported"], "= 0")


def _gaps(profile: Profile) -> pd.DataFrame:
    domains = _of(profile.domains, [r.target for r in profile.settings.impute if not r.applies_if])
    domains = domains[domains["records"] >= FEW_RECORDS]
    gaps = domains["records"] - domains["reported"]
    return _where(domains, gaps, gaps / domains["records"], "IS NULL")


def _likely_codes(profile: Profile) -> pd.DataFrame:
    return _counted(
        [
            found
            | {"column": column, "condition": f"{name(column)} = {found['code']}"}
            | {"measured": found["count"] / (1 + found["beside"] + found["beside"] ** 0.5)}
            for column in profile.settings.columns
            for found in profile.likely_codes(column)
        ]
    )


def _missing_codes(profile: Profile) -> pd.DataFrame:
    blocks = profile.blocks
    return _counted(
        [
            {
                "column": None if column.startswith("__") else column,
                "name": level,
                "count": blocks.loc[blocks[f"code_{n}"].isna(), "records"].sum(),
                "condition": f"{name(column)} IS NULL",
            }
            for n, (level, column) in enumerate(profile.extract.levels.items())
        ]
    )


def _parents(profile: Profile) -> pd.DataFrame:
    """The records whose code was given its parent's in front, since other parents have it too."""
    blocks, rows = profile.blocks, []
    for place, (level, column) in enumerate(profile.extract.levels.items()):
        if column.startswith(NESTED):
            shared = blocks[f"code_{place}"].str.contains(WITHIN, na=False)
            rows.append(
                {"column": None, "name": level, "count": blocks.loc[shared, "records"].sum()}
                | {"condition": f"contains({name(column)}, {literal(WITHIN)})"}
            )
    return _counted(rows)


CHECKS = [
    Check(
        "ids present",
        "fail_run",
        0,
        _missing_ids,
        lambda row: f"no id, in {row.count:,} of the records. Give each record one.",
    ),
    Check(
        "unique ids",
        "fail_run",
        0,
        _repeated_ids,
        lambda row: f"{row.count:,} records share their id with another. Keep one for each id.",
    ),
    Check(
        "positive weights",
        "fail_run",
        0,
        _bad_weights,
        lambda row: f"no design weight above 0, in {row.count:,} of the records. Give each one.",
    ),
    Check(
        "no lone weight",
        "warn",
        0,
        _lone_weights,
        lambda _: "the design weight is over 30 times the fourth largest. Check how it was keyed.",
    ),
    Check("reported values", "fail_run", 0, _unreported, lambda row: nothing_reported(row.column)),
    Check(
        "declared sign",
        "fail_run",
        MOST_NEGATIVES,
        _undeclared_negatives,
        lambda row: undeclared_negatives(row.column, row.count, int(row.reported)),
    ),
    Check(
        UNREADABLE,
        "fail_domain",
        0,
        _cells("unreadable", [*WHERE, "column"]),
        lambda row: (
            (f"not a number within ±{LARGEST:g}. " if row.huge else "not a number. ")
            + "Mend the extract, list the text under `missing` if it means a gap, or replace the "
            "cell by a decision."
        ),
    ),
    Check(
        "no missing-value code",
        "warn",
        2.9,
        _likely_codes,
        lambda row: (
            f"{row.code} stands {row.count:,} times. Is it a missing-value code? If so, put "
            f'`missing = ["{row.code}"]` under [extract].'
        ),
    ),
    Check(
        "few zeros",
        "warn",
        MANY_ZEROS,
        _zeros,
        lambda row: (
            f"{row.measured:.0%} of the reported values are 0. If 0 means not reported, say so "
            "with `missing_in` under [extract]."
        ),
    ),
    Check(
        "no negatives",
        "warn",
        0,
        _negatives,
        lambda row: "negative. Such a value is kept, and does not donate or predict.",
    ),
    Check(
        "few gaps",
        "warn",
        MANY_GAPS,
        _gaps,
        lambda row: f"{row.measured:.0%} of the domain's {row.records:,.0f} records have a gap.",
    ),
    Check(
        "codes present",
        "warn",
        0,
        _missing_codes,
        lambda row: f"no code at level {row.name}. Such a record uses its finest known domain.",
    ),
    Check(
        "levels nest",
        "warn",
        0,
        _parents,
        lambda row: (
            f"a code of level {row.name} stands under more than one parent. It is a domain of its "
            f"own under each, written PARENT{WITHIN}CODE."
        ),
    ),
    Check(
        "digits fit",
        "warn",
        0,
        _cells("rounded", ["column"]),
        lambda row: (
            f"{row.count:,} amounts have more digits than a 64-bit number holds. `originals` and "
            "CSV exports keep them as written."
        ),
    ),
]
