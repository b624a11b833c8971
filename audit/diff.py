"""What changed between two runs."""

import tomllib
from dataclasses import dataclass, field
from typing import Any

from ..intake.database import Connection
from .changes import attach, changed_records
from .runs import Run, rows

LARGEST_CELLS = 20


@dataclass(frozen=True)
class Change:
    what: str
    before: Any
    after: Any


@dataclass(frozen=True)
class Difference:
    inputs: list[Change]  # checksums of files, and the number of records
    settings: list[Change]
    targets: list[dict[str, Any]]  # at level `all`: target, before, after, change
    domains: list[dict[str, Any]]  # the same for each domain that changed, largest change first
    records: dict[str, int] = field(default_factory=dict)  # added, removed, changed
    cells: list[dict[str, Any]] = field(default_factory=list)  # counts by target and finest domain
    largest_cells: list[dict[str, Any]] = field(default_factory=list)


def _flat(value: Any, path: str = "") -> dict[str, Any]:
    """Each setting under a name such as impute[sales].by."""
    if isinstance(value, dict):
        inner = {f"{path}.{key}".lstrip("."): item for key, item in value.items()}
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        names = (t.get("target", t.get("domain", t.get("name", n))) for n, t in enumerate(value, 1))
        inner = {f"{path}[{name}]": item for name, item in zip(names, value, strict=True)}
    else:
        return {path: value}
    return {key: leaf for name, item in inner.items() for key, leaf in _flat(item, name).items()}


def _changes(before: dict[str, Any], after: dict[str, Any]) -> list[Change]:
    every = (Change(key, before.get(key), after.get(key)) for key in before | after)
    return [change for change in every if change.before != change.after]


def _inputs(run: Run) -> dict[str, Any]:
    return run.manifest.extract | run.manifest.side_inputs | {"records": run.manifest.records}


TOTALS = """
    SELECT target, level, domain, o.total AS before, n.total AS after,
        coalesce(n.total, 0) - coalesce(o.total, 0) AS change,
        coalesce(n.imputed_total, 0) - coalesce(o.imputed_total, 0) AS imputed_change,
        o.unfilled AS unfilled_before, n.unfilled AS unfilled_after,
        o.status AS status_before, n.status AS status_after
    FROM domains n FULL JOIN old.domains o USING (target, level, domain)"""


def _cells(connection: Connection) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """The imputed cells that differ. A cell reported on one side has no value there."""
    connection.execute("""
        CREATE OR REPLACE TEMP TABLE moved AS
        SELECT id, target, coalesce(a.__level, b.__level) AS level,
            coalesce(a.__domain, b.__domain) AS domain, before, after,
            if(b.__level IS NULL, 'no record', status_before) AS status_before,
            if(a.__level IS NULL, 'no record', status_after) AS status_after
        FROM (
            SELECT id, target, o.value AS before, n.value AS after,
                if(o.row IS NULL, 'no gap', if(before IS NULL, 'missing', 'imputed')) status_before,
                if(n.row IS NULL, 'no gap', if(after IS NULL, 'missing', 'imputed')) status_after
            FROM imputations n FULL JOIN old.imputations o USING (id, target)
            WHERE before IS DISTINCT FROM after OR status_before <> status_after)
        LEFT JOIN (SELECT __id AS id, __level, __domain FROM inputs) a USING (id)
        LEFT JOIN (SELECT __id AS id, __level, __domain FROM old.inputs) b USING (id)""")
    size = "abs(coalesce(after, 0) - coalesce(before, 0))"
    counts = f"""SELECT target, level, domain, count(*) AS cells FROM moved GROUP BY ALL
        ORDER BY sum({size}) DESC, target, level, domain"""
    largest = f"FROM moved ORDER BY {size} DESC, id, target LIMIT {LARGEST_CELLS}"
    return rows(connection, counts), rows(connection, largest)


def _records(connection: Connection, same_inputs: bool) -> dict[str, int]:
    if same_inputs:
        return dict.fromkeys(["added", "removed", "changed"], 0)
    counts = f"""SELECT count(*) FILTER (old_label IS NULL) AS added,
        count(*) FILTER (new_label IS NULL) AS removed,
        count(*) FILTER (old_label IS NOT NULL AND new_label IS NOT NULL) AS changed
        FROM ({changed_records(connection)})"""
    return rows(connection, counts)[0]


def compare(connection: Connection, run: Run, before: Run, records: bool = False) -> Difference:
    """`connection` is open on `run`. With `records`, single records and cells are compared too."""
    inputs = _changes(_inputs(before), _inputs(run))
    settings = _changes(*(_flat(tomllib.loads(each.configuration)) for each in (before, run)))
    if before.folder == run.folder:
        return Difference([], [], [], [])
    attach(connection, before.database)
    try:
        targets = rows(connection, f"FROM ({TOTALS}) WHERE level = 'all' ORDER BY 1")
        domains = rows(
            connection,
            f"""FROM ({TOTALS}) WHERE level <> 'all' AND (before IS DISTINCT FROM after
                OR unfilled_before <> unfilled_after OR status_before <> status_after)
            ORDER BY abs(change) DESC, target, level DESC, domain""",
        )
        if not records:
            return Difference(inputs, settings, targets, domains)
        counts = _records(connection, same_inputs=not inputs and not settings)
        return Difference(inputs, settings, targets, domains, counts, *_cells(connection))
    finally:
        connection.execute("DETACH old")
