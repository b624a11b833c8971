"""Shows a run of an earlier format as today's. Its file is never written."""

from ratioflow.intake.database import Connection, digest, name

CODES = "list_value(*COLUMNS('^__code_'))"

FROM_FORMAT_1 = {
    "fits": """SELECT *, NULL::DOUBLE AS small_x, NULL::DOUBLE AS small_ratio,
        NULL::DOUBLE AS small_nonzero_share, NULL::BIGINT AS larger_donors,
        method IN ('ratio', 'auto', 'boost') AS guarded FROM {run}.fits""",
    "domains": """SELECT *, 0::BIGINT AS corrected, NULL::DOUBLE AS expected_error,
        NULL::DOUBLE AS expected_share, NULL::DOUBLE AS sampling_error FROM {run}.domains""",
    "imputations": "SELECT *, false AS corrected, NULL::VARCHAR AS donor FROM {run}.imputations",
    "inputs": f"SELECT *, {digest([CODES])} AS __block FROM {{run}}.inputs",
    "inconsistencies": "SELECT *, NULL::VARCHAR AS reason FROM {run}.inconsistencies",
    # It looked for thousandfold errors only, and gave them no probability.
    "doubts": """SELECT u.id, u.row, u."column", u.value, u.value / 1000 AS likely,
            NULL::DOUBLE AS probability, 'unit too large' AS kind, e.row IS NOT NULL AS corrected,
            e.row IS NOT NULL AS correctable, true AS determined, NULL::DOUBLE AS error_if_left,
            NULL::DOUBLE AS error_if_corrected, (SELECT run_id FROM {run}.run) AS run_id
        FROM {run}.unit_errors u LEFT JOIN {run}.edits e
            ON (e.row, e."column", e.operation) = (u.row, u."column", 'thousands')""",
    "decisions": """SELECT *, was AS found, 'applied' AS status FROM (
        SELECT id, "column", operation AS action,
            CASE WHEN operation = 'set' THEN printf('%.15g', value) END AS value, reason,
            NULL::VARCHAR AS "by", NULL::VARCHAR AS "at",
            coalesce(printf('%.15g', original), 'blank') AS was
        FROM {run}.edits WHERE operation IN ('set', 'impute', 'bar'))""",
    "readings": """SELECT '' AS id, 0::BIGINT AS row, 0::BIGINT AS reading,
        0::DOUBLE AS probability, false AS passes, 0::DOUBLE AS log_prior,
        0::DOUBLE AS log_reported, 0::DOUBLE AS log_true, '' AS "column", 0::DOUBLE AS likely,
        '' AS kind LIMIT 0""",
    "calls": """SELECT '' AS id, 0::BIGINT AS rank, 0::BIGINT AS row, '' AS "column",
        0::DOUBLE AS value, 0::DOUBLE AS likely, 0::DOUBLE AS effect, 0::DOUBLE AS error_left,
        0::DOUBLE AS error_left_with_gaps, '' AS columns, '' AS reason LIMIT 0""",
    "call_cells": """SELECT '' AS id, 0::BIGINT AS row, 0::BIGINT AS rank, '' AS "column",
        0::DOUBLE AS value, 0::DOUBLE AS likely, 0::DOUBLE AS probability, '' AS kind,
        false AS corrected, 0::DOUBLE AS effect LIMIT 0""",
}
"""A query for each table that has changed, or is new."""


def as_today(database: str, table: str, format_version: int) -> str:
    """SQL for a table of an attached run."""
    run = f"{name(database)}.main"
    if format_version == 1 and table in FROM_FORMAT_1:
        return f"({FROM_FORMAT_1[table].format(run=run)})"
    return f"{run}.{name(table)}"


def migrate(connection: Connection, format_version: int) -> None:
    """Put temporary views in front of the tables of the connection's own run."""
    if format_version == 1:
        [(stored,)] = connection.execute("SELECT current_database()").fetchall()
        for table in FROM_FORMAT_1:
            connection.execute(f"CREATE TEMP VIEW {table} AS {as_today(stored, table, 1)}")
