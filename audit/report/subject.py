"""What a report is about."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ratiocore.explaining.account import Row
from ratioflow.audit.read.review import GROUPS
from ratioflow.audit.read.summary import Summary, summarise
from ratioflow.audit.read.verdict import Verdict, verdict_of
from ratioflow.audit.store.runs import Run, rows
from ratioflow.intake.database import Connection, literal

LISTED = 1000
"""Review items on the page, by their overall effect; half as many by that on their domain."""


@dataclass(frozen=True)
class Excerpt:
    """The first rows of a result, and how many it has."""

    rows: list[Row]
    total: int


@dataclass(frozen=True)
class Subject:
    connection: Connection
    run: Run
    folder: Path  # where the run is, or will be, published

    def rows(self, query: str) -> list[Row]:
        return rows(self.connection, query)

    def count(self, query: str) -> int:
        return int(self.rows(f"SELECT count(*) AS n FROM ({query})")[0]["n"])

    def excerpt(self, query: str, most: int) -> Excerpt:
        return Excerpt(self.rows(f"{query} LIMIT {most}"), self.count(query))

    @cached_property
    def summary(self) -> Summary:
        return summarise(self.connection)

    @cached_property
    def verdict(self) -> Verdict:
        return verdict_of(self.connection, self.run.settings)

    @cached_property
    def columns(self) -> list[str]:
        """The amounts that a plot or a record's table can show, the targets first."""
        settings = self.run.settings
        predictors = [x for target in settings.targets.values() for x in target.predictors]
        return list(dict.fromkeys([*settings.targets, *predictors, *settings.amount_columns]))

    @cached_property
    def listed(self) -> list[Row]:
        """The page's part of `review`. It has the first few of every kind, however far down."""
        grave = ", ".join(literal(kind) for kinds in GROUPS.values() for kind in kinds)
        order = "ORDER BY overall_effect DESC NULLS LAST, rank"
        return self.rows(f"""
            FROM review QUALIFY row_number() OVER ({order}) <= {LISTED} OR rank <= {LISTED // 2}
                OR row_number() OVER (PARTITION BY kind {order})
                    <= if(kind IN ({grave}), {LISTED}, {LISTED // 10})
            {order}""")
