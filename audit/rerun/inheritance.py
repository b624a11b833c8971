"""What a rerun takes over from its parent: all that concerns the records outside its scope."""

import numpy as np
import pandas as pd
import pyarrow as pa

from ratiocore.census.records import Census
from ratiocore.names import code_column
from ratioflow.audit.read.changes import attach
from ratioflow.audit.rerun.scope import Scope
from ratioflow.audit.store.migration import as_today
from ratioflow.audit.store.runs import Run
from ratioflow.intake.database import Connection, literal, name

BY_RECORD = ["imputations", "later_steps", "inconsistencies", "doubts", "readings"]


def _old(parent: Run, table: str) -> str:
    return as_today("old", table, parent.manifest.format_version)


def _model_tables(connection: Connection) -> list[str]:
    return [table for (table,) in connection.execute("SELECT name FROM old.models").fetchall()]


def with_kept_doubts(
    connection: Connection, census: Census, cells: pd.DataFrame, parent: Run, scope: Scope
) -> pd.DataFrame:
    """The doubted cells inside the scope, and the parent's outside it."""
    attach(connection, parent.database)
    connection.register("scope", pa.table({"label": scope.domains}))
    kept = connection.execute(f"""
        SELECT d.* REPLACE (__row AS row) FROM {_old(parent, "doubts")} d JOIN inputs ON __id = id
        WHERE __level || ':' || __domain NOT IN (FROM scope)""").df()
    connection.execute("DETACH old")
    kept["position"] = census.positions_of(kept["row"].to_numpy())
    redone = np.isin([*map(census.label, census.finest)], scope.domains)
    own = cells[redone[census.block_of(cells["position"].to_numpy())]]
    return pd.concat([own, kept[cells.columns]]).sort_values(["position", "column"])


def _keep_cells(connection: Connection, parent: Run) -> None:
    for table in BY_RECORD:
        connection.execute(f"""
            CREATE OR REPLACE TABLE {table} AS
            FROM {table} ANTI JOIN kept USING (row) UNION ALL BY NAME
            SELECT o.* REPLACE (k.row AS row) FROM {_old(parent, table)} o
            JOIN kept k ON k.id = o.id ORDER BY ALL""")


def _keep_fits(connection: Connection, levels: list[str], run_id: str) -> None:
    """Every fit that a kept cell used or passed over: those of its own domains, in its own run."""
    domains = " UNION ".join(
        f"SELECT run_id, target, {literal(level)} AS level, {code_column(n)} AS domain FROM cited"
        for n, level in enumerate(levels)
    )
    connection.execute(f"""
        CREATE OR REPLACE TEMP TABLE cited AS
        SELECT DISTINCT c.run_id, c.target, {", ".join(map(code_column, range(len(levels))))}
        FROM imputations c JOIN inputs ON __row = c.row WHERE c.run_id <> {literal(run_id)};
        INSERT INTO fits BY NAME
        FROM old.fits SEMI JOIN ({domains}) d USING (run_id, target, level, domain)
            SEMI JOIN fits own USING (target, predictor)
        ORDER BY ALL""")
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
    connection.execute("""
        CREATE OR REPLACE TABLE revised_exclusions AS
        SELECT e.* REPLACE (i.__row AS row)
        FROM (FROM old.exclusions SEMI JOIN revised USING (run_id, id)
            SEMI JOIN fits USING (run_id, target, predictor, level, domain)) e
        LEFT JOIN inputs i ON i.__id = e.id""")


def inherit(
    connection: Connection, parent: Run, scope: Scope, levels: list[str], run_id: str
) -> None:
    """Replace this run's cells outside `scope` by the parent's, with all that accounts for them."""
    attach(connection, parent.database)
    connection.register("scope", pa.table({"label": scope.domains}))
    connection.register("changed", scope.changed)
    tables = [*BY_RECORD, *(_old(parent, table) for table in BY_RECORD)]
    results = " UNION ALL ".join(f"SELECT id FROM {table}" for table in tables)
    connection.execute(f"""
        CREATE OR REPLACE TEMP TABLE kept AS SELECT __row AS row, __id AS id FROM inputs
        WHERE __level || ':' || __domain NOT IN (FROM scope) AND __id IN ({results})""")
    _keep_cells(connection, parent)
    _keep_fits(connection, levels, run_id)
    _keep_exclusions(connection, run_id)
    connection.execute("DETACH old")
