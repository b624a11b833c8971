"""A query's result as a table. It is streamed once, into a private Parquet file."""

import os
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ratiocore.errors import InputError
from ratioflow.intake.checksum import records_checksums
from ratioflow.intake.config.document import Config, typed_url
from ratioflow.intake.sources.drivers import Database
from ratioflow.intake.sources.table import Reading, Table, exact_path
from ratioflow.intake.sources.typed import typed_table

ROW_GROUP = 2**17


def read_query(config: Config, secret: str | None, reading: Reading) -> Table:
    """`secret` is the password that Prefect keeps, if it keeps one."""
    label = config.path.with_name(f"{config.path.name} (database)")
    database = Database(config, typed_url(config), secret or _from_environment(config))
    file = reading.folder() / "result.parquet"
    with closing(database.batches()) as batches:
        schema = next(batches).schema
        _check_columns(label, schema)
        with pq.ParquetWriter(file, schema, use_dictionary=False) as writer:
            for batch in batches:
                writer.write_batch(batch, ROW_GROUP)
    source = f"read_parquet({exact_path(file)}, hive_partitioning = false)"
    table = typed_table(label, source, schema.names, reading)
    columns = {f"{n} {column.name}": column.sql for n, column in enumerate(table.columns)}
    checksums = records_checksums(reading.connection, table.source, columns)
    return replace(table, fingerprint=(checksums.get("", ""), file.stat().st_size, 0))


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
        is_money = (column.metadata or {}).get(b"POSTGRESQL:type") == b"money"
        if is_money or pa.types.is_interval(column.type):
            kind, cast = ("money", "numeric") if is_money else ("interval", "text")
            raise InputError(
                f"{label}: the column '{column.name}' is of the type {kind}, which is not read. "
                f"Cast it to {cast} in `query`, or leave it out."
            )
