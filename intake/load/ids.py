"""The one id of a record that is known by several columns."""

from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

from ratiocore.errors import InputError
from ratioflow.intake.config.document import Source
from ratioflow.intake.database import Connection
from ratioflow.intake.sources.table import Table, key


def joined_id(
    connection: Connection,
    table: Table,
    source: Source,
    stored: Mapping[str, str],
    cleanup: ExitStack,
) -> dict[str, str]:
    """The column to store beside the file's own, if one is needed, with SQL for it."""
    if not source.id_parts or not {*source.id_parts} <= {*stored}:
        return {}
    if key(source.id) in map(key, stored):
        raise InputError(
            f"{table.path}: the column '{source.id}' has the name that the joined id takes. "
            "Rename it, or make it the `id`."
        )
    from ratiocore.census.ids import join_ids  # which imports numba

    def joined(*parts: Any) -> Any:
        return join_ids(parts)

    connection.create_function("joined_id", joined, None, "VARCHAR", type="arrow")  # type: ignore[call-overload]
    cleanup.callback(connection.remove_function, "joined_id")
    return {source.id: f"joined_id({', '.join(stored[part] for part in source.id_parts)})"}
