"""What a report is about."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from ratioflow.audit.read.summary import Summary, summarise
from ratioflow.audit.store.runs import Run, rows
from ratioflow.intake.database import Connection

Row = dict[str, Any]

LISTED = 800
"""Review items on the page, by effect on their domain; a quarter as many by the overall effect."""


@dataclass(frozen=True)
class Excerpt:
    """The first rows of a result, and how many it has."""

    rows: list[Row]
    total: int


def excerpt(connection: Connection, query: str, most: int) -> Excerpt:
    found = rows(connection, f"{query} LIMIT {most}")
    if len(found) < most:
        return Excerpt(found, len(found))
    return Excerpt(found, connection.execute(f"SELECT count(*) FROM ({query})").fetchall()[0][0])


@dataclass(frozen=True)
class Subject:
    connection: Connection
    run: Run
    folder: Path  # where the run is, or will be, published

    def rows(self, query: str) -> list[Row]:
        return rows(self.connection, query)

    def excerpt(self, query: str, most: int) -> Excerpt:
        return excerpt(self.connection, query, most)

    @cached_property
    def summary(self) -> Summary:
        return summarise(self.connection)

    @cached_property
    def listed(self) -> list[Row]:
        """The page's part of `review`. It has the first few of every kind, however far down."""
        return self.rows(f"""
            FROM review QUALIFY rank <= {LISTED}
                OR row_number() OVER (ORDER BY overall_effect DESC NULLS LAST, rank)
                    <= {LISTED // 4}
                OR row_number() OVER (PARTITION BY kind ORDER BY rank) <= {LISTED // 20}
            ORDER BY rank""")
