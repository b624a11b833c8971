"""A query's result as a table. It is streamed once, into a private Parquet file."""

import os
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ratiocore.errors import InputError
from ratioflow.intake.checksum import records_checksums
from ratioflow.intake.config.document import Config, typed_url
from ratioflow.intake.database import Connection
from ratioflow.intake.sources.drivers import IS_NUMBER, Database
from ratioflow.intake.sources.table import DIGITS, Column, Reading, Table, exact_path
from ratioflow.intake.sources.typed import typed_table

ROW_GROUP = 2**17


def read_query(config: Config, secret: str | None, reading: Reading) -> Table:
    """`secret` is the password that Prefect keeps, if it keeps one."""
    label = config.path.with_name(f"{config.path.name} (database)")
    password = secret or _from_environment(config)
    database = Database(config, typed_url(config), password, marks_numbers=True)
    file = reading.folder() / "result.parquet"
    with closing(database.batches()) as batches:
        schema = next(batches).schema
        _check_columns(label, schema)
        numbered = pa.schema(column.with_name(f"c{n}") for n, column in enumerate(schema))
        with pq.ParquetWriter(file, numbered, use_dictionary=False) as writer:
            for batch in batches:
                writer.write_batch(batch.rename_columns(numbered.names), ROW_GROUP)
    source = f"read_parquet({exact_path(file)}, hive_partitioning = false)"
    table = typed_table(label, source, [c for c in schema.names if c != IS_NUMBER], reading)
    table = replace(table, columns=[*_with_numbers_known(table, schema, reading.connection)])
    columns = {f"{n} {column.name}": column.sql for n, column in enumerate(table.columns)}
    checksums = records_checksums(reading.connection, table.source, columns)
    return replace(table, fingerprint=(checksums.get("", ""), file.stat().st_size, 0))


def _with_numbers_known(
    table: Table, schema: pa.Schema, connection: Connection
) -> Iterator[Column]:
    """A number that came as text has a point. Only real text is subject to a decimal mark."""
    for n, column in enumerate(table.columns):
        if IS_NUMBER in schema.names:
            is_number = f"c{len(table.columns) + n}"
            [(every, some)] = (
                connection.execute(f"""SELECT bool_and({is_number}), bool_or({is_number})
                FROM {table.source} WHERE {column.sql} IS NOT NULL""").fetchall()
            )
            if some and not every:  # as SQLite allows. Whole numbers stay text, with all digits.
                fraction = f"{is_number} AND contains({column.sql}, '.')"
                column = replace(
                    column, number=f"CASE WHEN {fraction} THEN {column.sql}::DOUBLE END"
                )
        else:
            every = column.type == "VARCHAR" and _postgresql_type(schema[n]) == b"numeric"
        yield replace(column, type=DIGITS) if every else column


def _postgresql_type(column: pa.Field) -> bytes | None:
    return (column.metadata or {}).get(b"POSTGRESQL:type")


def _from_environment(config: Config) -> str | None:
    if (variable := config.settings.extract.password_env) is None:
        return None
    if not os.environ.get(variable):
        raise InputError(
            f"The environment variable that `password_env` names in {config.path} is not set. "
            "Set it to the database's password."
        )
    return os.environ[variable]


def _check_columns(label: Path, schema: pa.Schema) -> None:
    if not len(schema):
        raise InputError(f"{label}: the query gives no columns. Write a SELECT.")
    for column in schema:
        # ADBC gives money as a count of its smallest unit, and does not say which that is.
        is_money = _postgresql_type(column) == b"money"
        if is_money or pa.types.is_interval(column.type):
            kind, cast = ("money", "numeric") if is_money else ("interval", "text")
            raise InputError(
                f"{label}: the column '{column.name}' is of the type {kind}, which is not read. "
                f"Cast it to {cast} in `query`, or leave it out."
            )
