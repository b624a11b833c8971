"""What changed between two runs."""

import tomllib
from dataclasses import dataclass, field
from typing import Any

from ratioflow.audit.read.changes import attach, changed_records
from ratioflow.audit.store.migration import as_today
from ratioflow.audit.store.runs import Run, rows
from ratioflow.audit.store.views import status
from ratioflow.intake.database import Connection, literal, name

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
    return {key: block for name, item in inner.items() for key, block in _flat(item, name).items()}


def _changes(before: dict[str, Any], after: dict[str, Any]) -> list[Change]:
    every = (Change(key, before.get(key), after.get(key)) for key in before | after)
    return [change for change in every if change.before != change.after]


def _inputs(run: Run) -> dict[str, Any]:
    manifest = run.manifest
    counted = {"period": manifest.period, "records": manifest.records}
    return manifest.extract | manifest.side_inputs | counted


TOTALS = """
    SELECT target, level, domain, o.total AS before, n.total AS after,
        coalesce(n.total, 0) - coalesce(o.total, 0) AS change,
        coalesce(n.imputed_total, 0) - coalesce(o.imputed_total, 0) AS imputed_change,
        o.unfilled AS unfilled_before, n.unfilled AS unfilled_after,
        o.status AS status_before, n.status AS status_after
    FROM domains n FULL JOIN old.domains o USING (target, level, domain)"""


def _values(connection: Connection, prefix: str, imputations: str) -> str:
    """Each target's value and status in the records that are `touched`."""
    return " UNION ALL ".join(
        f"""SELECT r.__id AS id, {literal(target)} AS target, __level, __domain,
            if(i.row IS NULL, r.{name(target)}, i.value) AS value,
            {status(f"r.{name(target)}", "i")} AS status
        FROM (FROM {prefix}inputs WHERE __id IN (FROM touched)) r
        LEFT JOIN {imputations} i ON i.row = r.__row AND i.target = {literal(target)}"""
        for target in rows(connection, f"SELECT targets FROM {prefix}run")[0]["targets"]
    )


def _cells(
    connection: Connection, before: Run
) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """The targets' cells that differ, reported or imputed."""
    earlier = as_today("old", "imputations", before.manifest.format_version)
    connection.execute("""
        CREATE OR REPLACE TEMP TABLE touched AS SELECT id FROM changed UNION
        SELECT id FROM imputations n FULL JOIN old.imputations o USING (id, target)
        WHERE n.value IS DISTINCT FROM o.value OR n.row IS NULL OR o.row IS NULL""")
    connection.execute(f"""
        CREATE OR REPLACE TEMP TABLE moved AS
        SELECT id, target, coalesce(n.__level, o.__level) AS level,
            coalesce(n.__domain, o.__domain) AS domain, o.value AS before, n.value AS after,
            coalesce(o.status, 'absent') AS status_before,
            coalesce(n.status, 'absent') AS status_after
        FROM ({_values(connection, "", "imputations")}) n
        FULL JOIN ({_values(connection, "old.", earlier)}) o
        USING (id, target) WHERE before IS DISTINCT FROM after OR status_before <> status_after""")
    size = "abs(coalesce(after, 0) - coalesce(before, 0))"
    counts = f"""SELECT target, level, domain, count(*) AS cells FROM moved GROUP BY ALL
        ORDER BY sum({size}) DESC, target, level, domain"""
    largest = f"FROM moved ORDER BY {size} DESC, id, target LIMIT {LARGEST_CELLS}"
    return rows(connection, counts), rows(connection, largest)


def _loaded_alike(run: Run, other: Run) -> bool:
    ours, theirs = (
        noted and (noted["way"], [file["sha256"] for file in noted["files"]])
        for noted in (run.loading, other.loading)
    )
    return ours is not None and ours == theirs


def _records(connection: Connection, same_inputs: bool, same_rows: bool) -> dict[str, int]:
    id = rows(connection, "SELECT id_column FROM run")[0]["id_column"]
    changed = changed_records(connection, id, same_rows)
    if same_inputs:  # nothing can differ, so only the table's columns are needed
        changed += " LIMIT 0"
    connection.execute(f"CREATE OR REPLACE TEMP TABLE changed AS {changed}")
    counts = """SELECT count(*) FILTER (old_label IS NULL) AS added,
        count(*) FILTER (new_label IS NULL) AS removed,
        count(*) FILTER (old_label IS NOT NULL AND new_label IS NOT NULL) AS changed FROM changed"""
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
        counts = _records(connection, not inputs and not settings, _loaded_alike(run, before))
        return Difference(inputs, settings, targets, domains, counts, *_cells(connection, before))
    finally:
        connection.execute("DETACH old")
