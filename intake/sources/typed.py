"""Formats that DuckDB reads itself, and whose columns have names and types."""

import re
from collections.abc import Sequence
from pathlib import Path

from ratiocore.errors import InputError, some, suggestion
from ratioflow.intake.database import literal, name
from ratioflow.intake.sources.headers import check_header
from ratioflow.intake.sources.table import (
    HEADER_WITHIN,
    Column,
    Reading,
    Table,
    check_width,
    exact_path,
    key,
)


def typed_table(path: Path, source: str, names: Sequence[str], reading: Reading) -> Table:
    """`names` are those of the first columns of `source`."""
    check_width(path, len(names))
    execute = reading.connection.execute
    source = f"{source} AS file({', '.join(f'c{n}' for n in range(len(names)))})"
    described = execute(f"DESCRIBE FROM {source}").fetchall()[: len(names)]
    columns = [
        Column(given.strip(), sql, kind)
        for given, (sql, kind, *_) in zip(names, described, strict=True)
    ]
    texts = ", ".join(f"coalesce({column.text}, '')" for column in columns)
    check_header(
        path, names, execute(f"SELECT {texts} FROM {source} LIMIT {HEADER_WITHIN}").fetchall()
    )
    return Table(path, columns, source)


def read_parquet(path: Path, reading: Reading) -> Table:
    # The names come from the schema, since the reader renames those that repeat.
    schema = f"SELECT name, num_children FROM parquet_schema({exact_path(path)})"
    names, nested = [], 0
    for given, children in reading.connection.execute(schema).fetchall()[1:]:
        if nested:
            nested -= 1
        else:
            names.append(re.sub(r"^__index_level_\d+__$", "", given))  # pandas' unnamed index
        nested += children or 0
    source = f"read_parquet({exact_path(path)}, hive_partitioning = false)"
    return typed_table(path, source, names, reading)


def read_duckdb(path: Path, reading: Reading) -> Table:
    execute = reading.connection.execute
    alias = name(f"source_{reading.folder().name}")
    execute(f"ATTACH {literal(str(path.absolute()))} AS {alias} (TYPE duckdb, READ_ONLY)")
    reading.cleanup.callback(execute, f"DETACH {alias}")
    listed = execute(
        "SELECT schema_name, table_name, list(column_name ORDER BY column_index) "
        f"FROM duckdb_columns() WHERE database_name = {literal(alias[1:-1])} "
        "AND table_oid IN (SELECT table_oid FROM duckdb_tables()) GROUP BY ALL ORDER BY ALL"
    ).fetchall()
    tables = {f"{row[0]}.{row[1]}".removeprefix("main."): row for row in listed}
    stated = reading.layout.table
    chosen = [table for table in tables if stated is None or key(table) == key(stated)]
    if stated and not chosen:
        raise InputError(f"{path} has no table '{stated}'. {suggestion(stated, tables)}")
    if len(chosen) != 1:
        raise InputError(f"{path} has these tables: {some(tables, 30) or 'none'}. Set `table`.")
    schema, table, names = tables[chosen[0]]
    return typed_table(path, f"{alias}.{name(schema)}.{name(table)}", names, reading)
