"""Each record's combination of codes as a number, without holding the codes of all records."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from ratiocore.arrays import Ints
from ratioflow.intake.database import Connection, arrow, digest, name

BATCH = 2**17

BLOCK = "__block"
"""A column of `records` and `inputs`. Records with the same number in it have the same levels'
codes, and can be grouped without reading those. It means nothing in another run."""


def per_block(source: str, columns: Iterable[str], aggregates: str = "") -> str:
    """A query for each block's number, some of its codes, its `__records` and more aggregates."""
    grouped = f"""SELECT {BLOCK}, min(__row) AS __row, count(*) AS __records, {aggregates}
        FROM {source} GROUP BY {BLOCK}"""
    first = f"SELECT {', '.join(['__row', *columns])} FROM {source}"
    return f"SELECT * EXCLUDE (__row) FROM ({first}) JOIN ({grouped}) USING (__row)"


def batches(
    connection: Connection, sql: str, source: str = "records"
) -> Iterator[tuple[slice, pa.Array]]:
    """One column in the source's order, in pieces small enough for their memory to be reused."""
    start = 0
    with connection.cursor() as cursor:
        for batch in cursor.sql(f"SELECT {sql} FROM {source}").to_arrow_reader(BATCH):
            yield slice(start, start := start + len(batch)), batch[0]


@dataclass(frozen=True)
class Codes:
    """The distinct combinations of some columns of a table or view."""

    source: str
    hash: str  # SQL
    hashes: pd.Index
    table: pa.Table


def distinct_codes(
    connection: Connection, source: str, columns: Sequence[str], most: int | None = None
) -> Codes:
    """Sorted."""
    codes, number = ", ".join(map(name, columns)) or "0", digest(map(name, columns))
    distinct = f"SELECT DISTINCT {codes} FROM {source} LIMIT {most or 'ALL'}"
    with connection.cursor() as cursor:
        found = arrow(cursor, f"SELECT *, {number} FROM ({distinct}) ORDER BY ALL")
    last = found.num_columns - 1
    hashes = pd.Index(found[last].to_numpy())
    return Codes(source, number, hashes, found.remove_column(last))


def distinct_blocks(connection: Connection, columns: Sequence[str]) -> Codes:
    """The blocks of `records`, with their levels' codes. Several may have the same."""
    codes = [f"{name(column)} AS code_{n}" for n, column in enumerate(columns)]
    with connection.cursor() as cursor:
        found = arrow(cursor, per_block("records", codes))
    return Codes(
        "records", BLOCK, pd.Index(found[BLOCK].to_numpy()), found.select(range(len(codes)))
    )


def places_among(connection: Connection, codes: Codes) -> Ints:
    """Each record's place among the combinations, which is found by its hash."""
    pieces = [
        codes.hashes.get_indexer(hashed.to_numpy()).astype(np.int32)  # raises if two collide
        for _, hashed in batches(connection, codes.hash, codes.source)
    ]
    return np.concatenate(pieces)
