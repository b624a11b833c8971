"""From the records in DuckDB to ratiocore's arrays, one column at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from ratiocore.arrays import Floats, Ints
from ratiocore.census.arranging import arrange, classify, scatter
from ratiocore.census.ids import Keys
from ratiocore.census.previous import (
    NOT_REPORTED,
    LastPeriod,
    earlier_columns,
    required_columns,
)
from ratiocore.census.records import Census
from ratiocore.errors import InputError
from ratiocore.names import CHANGING, status_of
from ratioflow.intake.config.document import Config
from ratioflow.intake.database import Connection, arrow, column_types, connect, literal, name
from ratioflow.intake.load.carried import carried_values
from ratioflow.intake.load.codes import batches, distinct_blocks, places_among
from ratioflow.intake.load.delivery import previous_files
from ratioflow.intake.load.ingest import ingest
from ratioflow.intake.sources.extract import Extract


def read_ids(connection: Connection, id: str) -> pa.ChunkedArray:
    """In one piece, or each `take` would first join them."""
    ids = pa.chunked_array([piece for _, piece in batches(connection, name(id))])
    ids = ids if ids.nbytes < 2**31 else ids.cast(pa.large_string())
    return pa.chunked_array([ids.combine_chunks()])


def read_texts(connection: Connection, column: str) -> pd.Series:
    return arrow(connection, f"SELECT {name(column)}::VARCHAR FROM records")[0].to_pandas()


def read_amounts(connection: Connection, column: str, positions: Ints) -> Floats:
    """Each row's amount, put at its position."""
    amounts = np.empty(len(positions))
    for rows, values in batches(connection, f"coalesce({name(column)}, 'NaN')"):
        scatter(values.to_numpy(), positions[rows], amounts)
    return amounts


def read_census(connection: Connection, extract: Extract, keys: Keys, order: Ints) -> Census:
    """The records arranged, with no amounts yet. The last two are what `sort_ids` gives."""
    codes = distinct_blocks(connection, list(extract.levels.values()))
    columns = (column.to_pandas() for column in codes.table.columns)
    blocks, levels = classify(len(codes.hashes), zip(extract.levels, columns, strict=False))
    return arrange(keys, order, blocks[places_among(connection, codes)], levels)


def _reported_in_run(connection: Connection, config: Config) -> tuple[str, list[str]]:
    """An earlier run's id column, and its columns that were read as amounts."""
    id = connection.execute("SELECT id_column FROM run").fetchall()[0][0]
    kinds = column_types(connection, "records")
    return id, [c for c in earlier_columns(config.settings) if kinds.get(c) == "DOUBLE"]


def _reported(connection: Connection, column: str, records: int, is_run: bool) -> Floats:
    """By row: with the answers, and without what was replaced, dropped or marked as imputed."""
    values = read_amounts(connection, column, np.arange(records))
    if is_run:
        query = f"""SELECT row, CASE WHEN operation = 'answer' THEN value END FROM edits
            WHERE "column" = {literal(column)} AND operation IN {CHANGING}"""
    elif status_of(column) in column_types(connection, "records"):
        query = f"""SELECT __row, NULL::DOUBLE FROM records
            WHERE {name(status_of(column))} IN {NOT_REPORTED}"""
    else:
        return values
    rows, instead = arrow(connection, query).columns
    values[rows.to_numpy()] = instead.to_numpy()
    return values


@contextmanager
def last_period(config: Config, scratch: Path) -> Iterator[LastPeriod | None]:
    """Last period's ids and reported amounts, which are read one column at a time."""
    settings, files = config.settings, previous_files(config)
    if not files:
        yield LastPeriod.empty(settings) if config.period else None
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
            earlier = ingest(config, files, connection, scratch, wanted, [*map(status_of, wanted)])
            present = [c for c in (id, *wanted) if c in column_types(connection, "records")]
            _refuse_unreadable(connection, earlier)
        for column in [*([] if is_run else [id]), *required_columns(settings)]:
            if column not in present:
                raise InputError(
                    f"{files[0]} has no amounts in a column '{column}', which the rules need."
                    + " A run has those that its own rules used." * is_run
                )
        earlier_ids = read_ids(connection, id)

        def reported(column: str) -> tuple[str, Floats]:
            return column, _reported(connection, column, len(earlier_ids), is_run)

        columns = [column for column in present if column != id]
        carried = carried_values(connection, settings, len(earlier_ids)) if is_run else ()
        is_linked = is_run and config.beside(settings.extract.previous or "").is_symlink()
        yield LastPeriod(str(files[0]), earlier_ids, map(reported, columns), carried, is_linked)


def _refuse_unreadable(connection: Connection, earlier: Extract) -> None:
    query = """SELECT row, "column" FROM originals WHERE problem = 'unreadable' ORDER BY row"""
    if first := connection.execute(query).fetchone():
        raise InputError(
            f"{earlier.files[0].path} {earlier.locate([first[0]])[0]}, column '{first[1]}': last "
            "period's amount is not a number. Mend it, or list it under `missing` in [extract]."
        )
