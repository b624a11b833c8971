"""Counts that DuckDB takes from the records, so that expectations judge a small frame."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ratiocore.names import ALL
from ratioflow.expectations.findings import MOST_LINES
from ratioflow.intake.config.document import Document
from ratioflow.intake.database import Connection, name
from ratioflow.intake.load.amounts import LARGEST
from ratioflow.intake.load.codes import per_block
from ratioflow.intake.load.placing import finest_domain
from ratioflow.intake.sources.extract import Extract

WHERE = ["level", "domain"]
EVERYWHERE = {"level": ALL, "domain": ALL}

NINES = [10**digits - 1 for digits in range(1, 16)]
LIKELY_CODES = [*(-n for n in NINES), *NINES[2:], -1, -8, -88, -888, -8888, -7777]


@dataclass
class Profile:
    connection: Connection
    settings: Document
    extract: Extract
    mended: Mapping[tuple[str, str], float | None]  # what decisions put in cells, by id and column
    ids_differ: Callable[[], bool]  # True spares grouping the records by their ids

    def frame(self, query: str) -> pd.DataFrame:
        return self.connection.execute(query).df()

    @cached_property
    def where(self) -> str:
        return "{} AS level, {} AS domain".format(*finest_domain(self.extract.levels))

    @cached_property
    def blocks(self) -> pd.DataFrame:
        """A row for each block, with its codes, `code_<n>`, and counts of each amount."""
        counts = ", ".join(
            f"count({c}) AS reported_{n}, count_if({c} < 0)::BIGINT AS negatives_{n}"
            f", count_if({c} = 0)::BIGINT AS zeros_{n}"
            for n, c in enumerate(map(name, self.settings.amount_columns))
        )
        numbered = {level: f"code_{n}" for n, level in enumerate(self.extract.levels)}
        codes = map("{} AS {}".format, map(name, self.extract.levels.values()), numbered.values())
        level, domain = finest_domain(numbered)
        return self.frame(f"""SELECT {level} AS level, {domain} AS domain,
            * EXCLUDE (__block) RENAME (__records AS records)
            FROM ({per_block("records", codes, counts)})""")

    @cached_property
    def domains(self) -> pd.DataFrame:
        """A row for each amount in each finest domain."""
        sums = self.blocks.groupby(WHERE, as_index=False).sum(numeric_only=True)
        return pd.concat(
            sums[[*WHERE, "records"]].assign(
                column=column, **{k: sums[f"{k}_{n}"] for k in ("reported", "negatives", "zeros")}
            )
            for n, column in enumerate(self.settings.amount_columns)
        )

    @cached_property
    def columns(self) -> pd.DataFrame:
        """A row for each amount."""
        sums = self.domains.groupby("column", as_index=False, sort=False).sum(numeric_only=True)
        return sums.assign(**EVERYWHERE)

    def originals(self, problem: str) -> pd.DataFrame:
        """The cells that are not stored as they were written, in the order of the file."""
        cells = self.frame(f"""
            SELECT o.row, o."column", r.id, r.level, r.domain,
                coalesce(abs(try_cast(o.text AS DOUBLE)) >= {LARGEST}, false) AS huge
            FROM originals o
            JOIN (SELECT __row, {name(self.settings.extract.id)} AS id, {self.where} FROM records) r
            ON r.__row = o.row WHERE o.problem = '{problem}' ORDER BY o.row""")
        pairs = zip(cells["id"], cells["column"], strict=True)
        return cells.loc[np.array([pair not in self.mended for pair in pairs], bool)]

    def first_rows(self, condition: str, by_domain: bool) -> dict[tuple[str, str], list[int]]:
        """The first records that meet a condition: overall, or in each finest domain."""
        if by_domain:
            query = f"""SELECT (level, domain), min(__row, {MOST_LINES})
                FROM (SELECT __row, {self.where} FROM records WHERE {condition}) GROUP BY ALL"""
            return dict(self.connection.execute(query).fetchall())
        query = f"SELECT __row FROM records WHERE {condition} LIMIT {MOST_LINES}"
        return {(ALL, ALL): [row for (row,) in self.connection.execute(query).fetchall()]}

    def count(self, condition: str) -> int:
        query = f"SELECT count(*) FROM records WHERE {condition}"
        return int(self.connection.execute(query).fetchall()[0][0])

    def repeated_ids(self) -> tuple[int, list[int]]:
        """How many records share their id, and the rows of the first such ids."""
        id = name(self.settings.extract.id)
        if self.ids_differ():
            return 0, []
        repeats = f"""SELECT count(*) AS n, min(__row, {MOST_LINES}) AS first FROM records
            WHERE {id} IS NOT NULL GROUP BY {id} HAVING n > 1"""
        query = f"SELECT sum(n), flatten(min(first, {MOST_LINES})) FROM ({repeats})"
        count, rows = self.connection.execute(query).fetchall()[0]
        return int(count or 0), (rows or [])[:MOST_LINES]

    def likely_codes(self, column: str) -> list[dict[str, Any]]:
        """How often each value like -9999 occurs, beside the values just below and above it."""
        near = ", ".join(str(n) for n in {c + step for c in LIKELY_CODES for step in (-1, 0, 1)})
        query = f"""SELECT {name(column)}::BIGINT, count(*) FROM records
            WHERE {name(column)} IN (SELECT unnest([{near}]::DOUBLE[])) GROUP BY ALL"""
        seen = dict(self.connection.execute(query).fetchall())
        return [
            {"code": code, "count": seen[code], "beside": seen.get(code - 1, 0)}
            for code in LIKELY_CODES
            if code in seen
        ]
