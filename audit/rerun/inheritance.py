"""What a rerun takes over from its parent: all that concerns the records outside its scope."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ratiocore.arrays import Ints
from ratiocore.census.records import Census
from ratiocore.compiled import on_all_cores
from ratiocore.doubts.calls import Cells
from ratiocore.results.tables import domain_columns, repeated
from ratioflow.audit.read.changes import attach
from ratioflow.audit.rerun.scope import Scope
from ratioflow.audit.store.migration import as_today
from ratioflow.audit.store.runs import Run
from ratioflow.intake.database import Connection, arrow, literal, name

CELLS = ["imputations", "later_steps", "inconsistencies"]
"""The tables to which the mapped tasks add only the rows of the redone records."""
STORED_FITS = "stored_fits"

SUMMED = (
    "row, value, predictor_value, borrowed, suspect, original, corrected, own_error, shared_error"
)
SUMMED_TEXTS = ["method", "predictor", "run_id"]
"""The columns of `imputations` that the totals, the calls and the kept fits rest on."""


def stored_fits(parent: Run) -> pa.Table | None:
    """A run of format 1 has none."""
    with parent.connect() as connection:
        has = (STORED_FITS,) in connection.execute("SHOW TABLES").fetchall()
        return arrow(connection, f"SELECT checksum, fits FROM {STORED_FITS}") if has else None


def _old(parent: Run, table: str) -> str:
    return as_today("old", table, parent.manifest.format_version)


def _model_tables(connection: Connection) -> list[str]:
    return [table for (table,) in connection.execute("SELECT name FROM old.models").fetchall()]


def _kept(parent: Run, table: str, scope: Scope) -> str:
    """A query for the parent's rows about the records outside `redone`, with today's `row`."""
    rows = _old(parent, table)
    if not scope.same_rows:
        rows = f"(SELECT o.* REPLACE (__row AS row) FROM {rows} o JOIN inputs ON __id = o.id)"
    return f"FROM {rows} ANTI JOIN redone USING (row)"


def _open(connection: Connection, parent: Run, scope: Scope) -> None:
    attach(connection, parent.database)
    connection.register("redone", pa.table({"row": np.flatnonzero(scope.rows)}))


def with_kept_doubts(
    connection: Connection, census: Census, cells: pd.DataFrame, parent: Run, scope: Scope
) -> pd.DataFrame:
    """The doubted cells of the redone rows, and the parent's of the others."""
    _open(connection, parent, scope)
    kept = connection.execute(_kept(parent, "doubts", scope)).df()
    connection.execute("DETACH old")
    kept["position"] = census.positions_of(kept["row"].to_numpy())
    own = cells[scope.rows[census.rows[cells["position"].to_numpy()]]]
    return pd.concat([own, kept[cells.columns]]).sort_values(["position", "column"])


def keep_cells(connection: Connection, parent: Run, scope: Scope) -> None:
    """Give the tables about records the parent's rows outside the scope."""
    _open(connection, parent, scope)
    for table in ("doubts", "readings"):
        connection.execute(f"""CREATE OR REPLACE TABLE {table} AS
            FROM {table} SEMI JOIN redone USING (row)
            UNION ALL BY NAME {_kept(parent, table, scope)} ORDER BY ALL""")
    for table in CELLS:
        if scope.same_rows:  # the database is a copy of the parent's
            connection.execute(f"DELETE FROM {table} WHERE row IN (FROM redone)")
        else:
            connection.execute(f"CREATE OR REPLACE TABLE {table} AS {_kept(parent, table, scope)}")


def final_cells(connection: Connection, census: Census, targets: list[str]) -> Cells:
    """The kept and the redone together. Their texts are read as codes, which halves the memory."""
    places, columns = census.positions_of(slice(None)), [SUMMED]
    query = f"SELECT DISTINCT {', '.join(SUMMED_TEXTS)} FROM imputations"
    for column, texts in arrow(connection, query).to_pydict().items():
        members = ", ".join(map(literal, sorted({"", *filter(None, texts)})))
        columns.append(f"{column}::ENUM({members}) AS {column}")

    def stored(target: str) -> tuple[Ints, pa.Table]:
        with connection.cursor() as cursor:
            own = f"SELECT {', '.join(columns)} FROM imputations WHERE target = {literal(target)}"
            cells = arrow(cursor, own)
        positions = places[cells["row"].to_numpy()]
        order = np.argsort(positions, kind="stable")  # quick, as most are in order
        return positions[order], cells.take(order)

    return dict(zip(targets, on_all_cores(stored, targets), strict=True))


def _cited(census: Census, cells: Cells, run_id: str) -> pa.Table:
    """The domains, at every level, of the cells that earlier runs made."""
    parts = []
    for target, (positions, table) in cells.items():
        made = pa.table({"run_id": table["run_id"], "block": census.block_of(positions)})
        made = made.group_by(["run_id", "block"]).aggregate([]).filter(pc.field("run_id") != run_id)
        for level in census.levels:
            domains = level.domain_of_block[made["block"].to_numpy()]
            own = {"run_id": made["run_id"], "target": repeated(target, len(made))}
            parts.append(pa.table(own | domain_columns(census, domains)))
    return pa.concat_tables(parts)


def _keep_models(connection: Connection) -> None:
    own = {table for (table,) in connection.execute("SELECT name FROM models").fetchall()}
    for table in _model_tables(connection):
        verb = (
            f"INSERT INTO {name(table)} BY NAME"
            if table in own
            else f"CREATE TABLE {name(table)} AS"
        )
        connection.execute(f"{verb} FROM old.{name(table)} SEMI JOIN cited USING (run_id, target)")
        if table not in own:
            connection.execute(f"INSERT INTO models VALUES ({literal(table)})")


def _keep_exclusions(connection: Connection, run_id: str) -> None:
    """The kept fits saw the changed records as they were, so their exclusions are stored."""
    connection.execute(f"""
        CREATE OR REPLACE TABLE revised AS
        WITH carried AS (SELECT DISTINCT run_id FROM fits WHERE run_id <> {literal(run_id)})
        SELECT run_id, id FROM carried, changed
        UNION FROM old.revised SEMI JOIN carried USING (run_id)""")
    # Without any such record, the view need not be worked out.
    limit = "" if connection.execute("FROM revised LIMIT 1").fetchall() else "LIMIT 0"
    connection.execute(f"""
        CREATE OR REPLACE TABLE revised_exclusions AS
        SELECT e.* REPLACE (i.__row AS row)
        FROM (FROM old.exclusions SEMI JOIN revised USING (run_id, id)
            SEMI JOIN fits USING (run_id, target, predictor, level, domain)) e
        LEFT JOIN inputs i ON i.__id = e.id {limit}""")


def keep_fits(
    connection: Connection, parent: Run, scope: Scope, census: Census, cells: Cells, run_id: str
) -> None:
    """Every fit that a kept cell used or passed over, with all that accounts for it."""
    connection.register("cited", _cited(census, cells, run_id))
    connection.register("changed", scope.changed)
    connection.execute(f"""
        INSERT INTO fits BY NAME
        FROM {_old(parent, "fits")} SEMI JOIN cited USING (run_id, target, level, domain)
            SEMI JOIN fits own USING (target, predictor)
        ORDER BY ALL""")
    _keep_models(connection)
    _keep_exclusions(connection, run_id)
    connection.execute("DETACH old")
