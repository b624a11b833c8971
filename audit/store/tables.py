"""Writing the audit tables."""

import hashlib
import platform
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from importlib.metadata import version
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from ratiocore.census.records import Census
from ratiocore.names import PREVIOUS
from ratiocore.results.tables import coded, numbers, with_donor_ids
from ratioflow.audit.store.runs import Manifest
from ratioflow.intake.config.document import Document
from ratioflow.intake.database import Connection, create_empty, name
from ratioflow.intake.row_groups import in_row_groups

LIBRARIES = ["ratioflow", "prefect", "great-expectations", "duckdb", "pandas", "numpy", "numba"]

GROUPS_AT_ONCE = 16

FINDINGS = pa.schema(
    dict.fromkeys(["expectation", "severity", "level", "domain", "column"], pa.string())
    | {"count": pa.int64(), "lines": pa.string(), "message": pa.string()}
)


def with_ids(table: pa.Table, ids: pa.ChunkedArray) -> pa.Table:
    if "row" not in table.column_names or "id" in table.column_names:
        return table
    return with_donor_ids(table, ids).add_column(0, "id", ids.take(table["row"]))


def stamped(table: pa.Table, ids: pa.ChunkedArray, run_id: str) -> pa.Table:
    """A table of ratiocore's, with each record's id and the run that made each row."""
    return with_ids(table, ids).append_column(
        "run_id", coded(np.zeros(len(table), np.int8), [run_id])
    )


def _gathered(parts: Iterable[pa.Table]) -> Iterator[pa.Table]:
    groups = in_row_groups(parts)
    while some := list(islice(groups, GROUPS_AT_ONCE)):
        yield pa.concat_tables(some, promote_options="permissive")


def _compressions(schema: pa.Schema) -> dict[str, str]:
    few = {field.name: "dictionary" for field in schema if pa.types.is_dictionary(field.type)}
    flags = {field.name: "rle" for field in schema if field.type == pa.bool_()}
    return few | flags | {"id": "fsst"}


def write(
    connection: Connection, table: str, parts: Iterable[pa.Table], append: bool = False
) -> None:
    for number, part in enumerate(_gathered(parts)):
        connection.register("part", part)
        if number == 0 and not append:
            create_empty(connection, table, "part", _compressions(part.schema))
        connection.execute(f"INSERT INTO {name(table)} BY NAME FROM part")
        connection.unregister("part")


def earlier_table(census: Census) -> pa.Table:
    """Last period's amounts, in the extract's order. With no last period it is empty."""
    columns = [column for column in census.amounts if column.startswith(PREVIOUS)]
    rows = np.arange(len(census) if columns else 0)
    positions = census.positions_of(rows) if columns else rows
    amounts = {column: numbers(census.amounts[column][positions]) for column in columns}
    return pa.table({"row": rows, **amounts})


def findings_table(findings: Sequence[Any]) -> pa.Table:
    return pa.Table.from_pylist([vars(finding) for finding in findings], FINDINGS)


def run_table(
    manifest: Manifest,
    settings: Document,
    lineage: list[str],
    redone: list[str],
) -> pa.Table:
    """The extract's SHA-256 is that of its file; with several, that of their checksums."""
    checksums = list(manifest.extract.values())
    joint = hashlib.sha256("".join(checksums).encode()).hexdigest()
    versions = {"python": platform.python_version()} | {lib: version(lib) for lib in LIBRARIES}
    text, texts = pa.string(), pa.list_(pa.string())
    columns = {
        "run_id": (manifest.run_id, text),
        "parent_run_id": (manifest.parent_run_id, text),
        "status": (manifest.status, text),
        "format_version": (manifest.format_version, pa.int32()),
        "started": (datetime.fromisoformat(manifest.started).replace(tzinfo=None), None),
        "records": (manifest.records, pa.int64()),
        "id_column": (settings.extract.id, text),
        "targets": (list(settings.targets), texts),
        "levels": (["all", *settings.level_names], texts),
        "lineage": (lineage, texts),
        "redone": (redone, texts),
        "extract_sha256": (checksums[0] if len(checksums) == 1 else joint, text),
        "versions": (versions, pa.map_(text, text)),
        "stage_seconds": ({}, pa.map_(text, pa.float64())),
    }
    return pa.table({column: pa.array([value], kind) for column, (value, kind) in columns.items()})


def note_times(connection: Connection, stage_seconds: Mapping[str, float]) -> None:
    stages = [list(stage_seconds), list(stage_seconds.values())]
    connection.execute("UPDATE run SET stage_seconds = map(?, ?)", stages)
