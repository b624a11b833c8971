"""Which records the plots show: a random sample of each domain, read in one pass over `inputs`."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from ratiocore.arrays import Floats, Ints
from ratiocore.names import code_column
from ratioflow.audit.report.subject import Subject
from ratioflow.intake.database import literal, name
from ratioflow.intake.load.codes import per_block

MOST_POINTS = 1000
LEAST_POINTS = 60
MOST_NAMED = 10

LOTS = 2**30
"""Each record draws a lot below this. A domain's sample is its records with the lowest lots."""


@dataclass(frozen=True)
class Points:
    """In order of domain. A record can be a point in one domain of each level."""

    places: Ints  # of each point's domain on the page
    records: Ints  # of each point's record in `table`
    table: pa.Table  # `__row`, and the amounts
    ids: dict[int, str]  # of the points that are on the review list

    def amounts(self, column: str) -> Floats:
        return np.asarray(self.table[column].to_numpy(), float)[self.records]

    @property
    def rows(self) -> Ints:
        """The extract's row of each record in `table`."""
        return np.asarray(self.table["__row"].to_numpy())


def quotas(records: Ints, room: int) -> Ints:
    """Records to draw in each domain. When room is short, the last domains get none."""
    for most in range(MOST_POINTS, LEAST_POINTS - 1, -10):
        if (taken := np.minimum(records, most)).sum() <= room:
            break
    return np.where(np.cumsum(taken) <= room, taken, 0)


def _candidates(
    subject: Subject, domains: pa.Table, cuts: Ints, listed: list[int], columns: list[str]
) -> tuple[pa.Table, int]:
    """The listed records, and those with a lot under the cut of one of their domains.

    `__place_<n>` is a record's domain at the nth level, or -1. Gives the number of levels too.
    """
    places = pa.array(np.arange(len(domains)))
    cut = domains.select(["level", "code"]).append_column("place", places)
    subject.connection.register("cuts", cut.append_column("cut", pa.array(cuts)))
    levels = subject.rows("SELECT levels FROM run")[0]["levels"]
    joins = "".join(
        f""" LEFT JOIN (FROM cuts WHERE level = {literal(level)}) d{n}
            ON d{n}.code = {code_column(n)}"""
        for n, level in enumerate(levels)
        if n
    )
    homes = ["0", *(f"coalesce(d{n}.place, -1)" for n in range(1, len(levels)))]
    highest = [str(cuts[0]), *(f"d{n}.cut" for n in range(1, len(levels)))]
    placed = ", ".join(f"{home} AS __place_{n}" for n, home in enumerate(homes))
    blocks = f"""SELECT __block, greatest({", ".join(highest)}) AS __cut, {placed}
        FROM ({per_block("inputs", map(code_column, range(len(levels))))}){joins}"""
    subject.connection.register("blocks", subject.connection.sql(blocks).to_arrow_table())
    found = subject.connection.sql(f"""
        SELECT r.__row, (hash(r.__row) & {LOTS - 1})::BIGINT AS __lot,
            b.* EXCLUDE (__block, __cut), {", ".join(f"r.{name(column)}" for column in columns)}
        FROM inputs r JOIN blocks b USING (__block)
        WHERE __lot < __cut OR r.__row IN (SELECT unnest({listed}::BIGINT[]))""")
    return found.to_arrow_table(), len(levels)


def _rank_within(places: Ints) -> Ints:
    """Each point's number in its domain, from 0. The places must be sorted."""
    return np.arange(len(places)) - np.searchsorted(places, places)


def draw(subject: Subject, domains: pa.Table, columns: list[str], room: int) -> Points:
    """Up to `room` points. They include a domain's first few records on the review list."""
    sizes = domains["records"].to_numpy()
    quota = quotas(sizes, room)
    spare = 5 * np.sqrt(quota)  # standard deviations, so that no domain falls short by chance
    cuts = np.ceil(LOTS * np.minimum((quota + spare) / sizes, 1)).astype(np.int64)
    ids = {item["row"]: item["id"] for item in subject.listed if item["row"] is not None}
    table, levels = _candidates(subject, domains, cuts, list(ids), columns)
    rows, lots = table["__row"].to_numpy(), table["__lot"].to_numpy()
    listed = pd.Index(list(ids), dtype=np.int64).get_indexer(rows)  # -1 if it is not

    places = np.concatenate([table[f"__place_{n}"].to_numpy() for n in range(levels)], dtype=int)
    records = np.tile(np.arange(len(table)), levels)
    named = np.flatnonzero((places >= 0) & (listed[records] >= 0))
    named = named[np.lexsort((listed[records[named]], places[named]))]
    lot = lots[records]
    lot[named[_rank_within(places[named]) < MOST_NAMED]] = -1

    drawn = np.flatnonzero((places >= 0) & (lot < cuts[places]))
    drawn = drawn[np.argsort((places[drawn] * 2 * LOTS + lot[drawn]), kind="stable")]
    drawn = drawn[_rank_within(places[drawn]) < quota[places[drawn]]]
    drawn = drawn[np.argsort(places[drawn] * (rows.max(initial=0) + 1) + rows[records[drawn]])]
    names = {int(at): ids[rows[records[drawn[at]]]] for at in np.flatnonzero(lot[drawn] < 0)}
    return Points(places[drawn], records[drawn], table, names)
