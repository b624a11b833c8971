"""From the records in DuckDB to ratiocore's arrays, one column at a time."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from ratiocore.arrays import Floats
from ratiocore.census import Census, arrange, classify, sort_ids
from ratiocore.compiled import side_by_side
from ratiocore.errors import InputError
from ratiocore.previous import carried, earlier_columns, match, required_columns
from ratiocore.settings import PREVIOUS

from .config import Config
from .database import Connection, arrow, connect, name
from .delivery import previous_files
from .extract import Extract
from .ingest import ingest


def _column(connection: Connection, sql: str) -> pa.ChunkedArray:
    with connection.cursor() as cursor:
        return arrow(cursor, f"SELECT {sql} FROM records")[0]


def read_ids(connection: Connection, id: str) -> pa.ChunkedArray:
    """In one piece, so that taking from it copies nothing more."""
    ids = _column(connection, f"{name(id)}::VARCHAR").cast(pa.large_string())
    return pa.chunked_array([ids.combine_chunks()])


def read_amounts(connection: Connection, column: str) -> Floats:
    with connection.cursor() as cursor:
        query = f"SELECT coalesce({name(column)}, 'NaN') AS amount FROM records"
        return np.asarray(cursor.execute(query).fetchnumpy()["amount"])


def read_census(
    connection: Connection, extract: Extract, id: str
) -> tuple[Census, pa.ChunkedArray]:
    """The records arranged, with no amounts yet; and their ids, in the extract's order."""

    def codes() -> Iterator[tuple[str, pd.Series]]:
        for level, column in extract.levels.items():
            yield level, pd.Series(pd.arrays.ArrowExtensionArray(_column(connection, name(column))))

    ids = read_ids(connection, id)
    ordered, classified = side_by_side(lambda: sort_ids(ids), lambda: classify(len(ids), codes()))
    return arrange(*ordered, *classified), ids


def _reported_in_run(connection: Connection, config: Config) -> tuple[str, list[str]]:
    """An earlier run's id column, and its columns that were read as amounts."""
    id = connection.execute("SELECT id_column FROM run").fetchall()[0][0]
    kinds = dict(row[:2] for row in connection.execute("DESCRIBE records").fetchall())
    return id, [c for c in earlier_columns(config.settings) if kinds.get(c) == "DOUBLE"]


def _replaced_rows(connection: Connection, column: str) -> list[int]:
    query = """SELECT row FROM edits
        WHERE "column" = ? AND operation IN ('set', 'impute', 'thousands')"""
    return [row for (row,) in connection.execute(query, [column]).fetchall()]


def read_previous(
    config: Config, census: Census, ids: pa.ChunkedArray, scratch: Path
) -> Iterator[tuple[str, Floats]]:
    """Last period's reported amounts at each position, as `previous.<column>`.

    First comes `previous.` alone: 1 where the business was there, else NaN.
    """
    settings, files = config.settings, previous_files(config)
    if not files:
        return
    is_run = config.beside(settings.extract.previous or "").is_dir()
    database = files[0] if is_run else scratch / "previous.duckdb"
    if not is_run:
        database.unlink(missing_ok=True)
    limit = settings.run.memory_limit
    with connect(database, read_only=is_run, spill=scratch, memory_limit=limit) as connection:
        if is_run:
            id, present = _reported_in_run(connection, config)
        else:
            id, wanted = settings.extract.id, earlier_columns(settings)
            earlier = ingest(config, files, connection, scratch, wanted)
            present = [column for column in (id, *wanted) if column in earlier.columns]
            _refuse_unreadable(connection, earlier)
        for column in [*([] if is_run else [id]), *required_columns(settings)]:
            if column not in present:
                raise InputError(f"{files[0]} has no column '{column}', which the rules need.")
        earlier_ids = read_ids(connection, id)
        try:
            sort_ids(earlier_ids)
        except InputError as error:
            raise InputError(f"{files[0]}: {error}") from None
        matched = match(ids, earlier_ids)[census.rows]
        yield PREVIOUS, np.where(matched < 0, np.nan, 1.0)
        for column in present:
            if column != id:
                values = read_amounts(connection, column)
                if is_run:
                    values[_replaced_rows(connection, column)] = np.nan
                yield PREVIOUS + column, carried(values, matched)


def _refuse_unreadable(connection: Connection, earlier: Extract) -> None:
    query = """SELECT row, "column" FROM originals WHERE problem = 'unreadable' ORDER BY row"""
    if first := connection.execute(query).fetchone():
        raise InputError(
            f"{earlier.files[0].path} {earlier.locate([first[0]])[0]}, column '{first[1]}': last "
            "period's amount is not a number. Mend it, or list it under `missing` in [extract]."
        )
