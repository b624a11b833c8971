"""Shows a run of an earlier format as today's.
Its file is never written: the views are temporary."""

from ratioflow.intake.database import Connection, name

ADDED_IN_FORMAT_2 = {
    "fits": """NULL::DOUBLE AS small_x, NULL::DOUBLE AS small_ratio,
        NULL::DOUBLE AS small_nonzero_share, NULL::BIGINT AS larger_donors""",
    "domains": "0::BIGINT AS corrected",
}
"""Columns, by table."""


def migrate(connection: Connection, format_version: int) -> None:
    if format_version > 1:
        return
    [(stored,)] = connection.execute("SELECT current_database()").fetchall()
    for table, added in ADDED_IN_FORMAT_2.items():
        connection.execute(
            f"CREATE TEMP VIEW {table} AS SELECT *, {added} FROM {name(stored)}.main.{table}"
        )
