"""DuckDB connections that keep records private, and the quoting of users' text in SQL."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import duckdb

from ratiocore.errors import InputError

if TYPE_CHECKING:
    import pyarrow as pa

Connection = duckdb.DuckDBPyConnection

SHORT_TEXT = 12


def connect(
    database: Path | None = None,
    *,
    read_only: bool = False,
    spill: Path | None = None,
    memory_limit: str | None = None,
) -> Connection:
    """Open a database (None: in memory) that downloads nothing and spills only into `spill`."""
    if database and not read_only and "?" in str(database.resolve()):
        # DuckDB takes what follows for a URL's query, and looks for its log in the wrong folder.
        folder = next(p for p in [*database.resolve().parents[::-1], database] if "?" in p.name)
        raise InputError(
            f"{folder} has a '?' in its name, and DuckDB cannot write a database under such a "
            "folder. Rename it, or put the runs elsewhere with --out."
        )
    settings: dict[str, str | bool | int | float | list[str]] = {
        "autoinstall_known_extensions": False,
        "storage_compatibility_version": "v1.0.0",  # so that older clients can open a new file
        "temp_directory": str(spill or ""),
    }
    if memory_limit:
        settings["memory_limit"] = memory_limit
    connection = duckdb.connect(database or ":memory:", read_only=read_only, config=settings)
    connection.execute("SET enable_progress_bar = false")
    return connection


def arrow(connection: Connection, query: str) -> "pa.Table":
    return connection.sql(query).to_arrow_table()


def column_types(connection: Connection, table: str) -> dict[str, str]:
    return {row[0]: row[1] for row in connection.execute(f"DESCRIBE {table}").fetchall()}


def create_empty(
    connection: Connection, table: str, query: str, compressions: Mapping[str, str]
) -> None:
    """A table for a query's rows. To name a column's compression spares DuckDB trying them all."""
    columns = [
        f"{name(column)} {kind}"
        + (f" USING COMPRESSION {compressions[column]}" if column in compressions else "")
        for column, kind in column_types(connection, query).items()
    ]
    connection.execute(f"CREATE OR REPLACE TABLE {name(table)} ({', '.join(columns)})")


def digest(values: Iterable[str]) -> str:
    """SQL for a number that tells combinations of texts apart, given SQL for each.

    DuckDB's hash does so only for short ones: "Region 2 Class 1" and "Region 5 Class 4" share one.
    """
    own = [
        f"CASE WHEN strlen({t}) > {SHORT_TEXT} THEN hash(md5_number({t})) ELSE hash({t}) END"
        for t in map("({})::VARCHAR".format, values)
    ]
    return f"hash({', '.join(own) or 0})"


def name(text: str) -> str:
    """`text` as an SQL identifier."""
    return '"' + text.replace('"', '""') + '"'


def literal(text: str) -> str:
    """`text` as an SQL string, for statements such as views that take no parameters."""
    return "'" + text.replace("'", "''") + "'"
