"""Check a run against its checksums, and recompute its values from its own tables."""

from collections.abc import Iterator

import duckdb
import numpy as np

from ratiocore.results.steps import Action, apply
from ratioflow.audit.read.rule_checks import met, unlisted_failures
from ratioflow.audit.store.approvals import read_approvals
from ratioflow.audit.store.runs import MANIFEST, Run, rows
from ratioflow.audit.store.views import DROPPED
from ratioflow.intake.checksum import sha256
from ratioflow.intake.database import Connection, literal, name

STAND_INS = """
    SELECT (row, "column", value) FROM edits WHERE operation = 'doubt' UNION ALL
    SELECT (row, target, value) FROM imputations WHERE method = 'deduced' UNION ALL
    SELECT (i.row, i.predictor, i.predictor_value) FROM imputations i JOIN imputations withheld
        ON (withheld.row, withheld.target) = (i.row, i.predictor) AND withheld.value IS NULL"""
"""What may predict in place of a record's own value. A failed domain withholds what it deduced."""


def _files(run: Run) -> Iterator[str]:
    for file, checksum in run.manifest.checksums.items():
        if not (run.folder / file).is_file():
            yield f"{file} is missing."
        elif sha256(run.folder / file) != checksum:
            yield f"{file} does not match its checksum."
    for approval in read_approvals(run.folder.parent):
        if approval.run_id == run.id and approval.checksum != sha256(run.folder / MANIFEST):
            yield f"{MANIFEST} is not the one that {approval.by} approved."


def _replay(connection: Connection, target: str, records: int) -> int:
    """How many of a target's values differ from what their steps give."""
    own = f"target = {literal(target)}"
    values, astray = np.full(records, np.nan), np.zeros(records, bool)
    numbers = ", ".join(f"coalesce({c}, 'NaN') AS {c}" for c in ("operand", "factor", "result"))
    for kind in rows(connection, f"SELECT DISTINCT step, action FROM steps WHERE {own} ORDER BY 1"):
        steps = connection.execute(
            f"""SELECT row, {numbers} FROM steps
            WHERE {own} AND step = {kind["step"]} AND action = {literal(kind["action"])}"""
        ).fetchnumpy()
        at, operand, factor, result = map(np.asarray, steps.values())
        values[at] = apply(Action(kind["action"]), values[at], operand, factor)
        astray[at] |= values[at] != result
    query = f"SELECT row, coalesce(value, 'NaN') FROM imputations WHERE {own}"
    at, stored = map(np.asarray, connection.execute(query).fetchnumpy().values())
    same = (values[at] == stored) | (np.isnan(values[at]) & np.isnan(stored))
    return int(np.count_nonzero(~same | astray[at]))


def _contradictions(connection: Connection, run: Run, target: str) -> dict[str, str]:
    """Queries for the rows that contradict another table."""
    own, rule = f"target = {literal(target)}", run.settings.targets[target]
    by_predictor = "".join(f"WHEN {literal(x)} THEN r.{name(x)} " for x in rule.predictors)
    its_predictor = f"CASE i.predictor WHEN NULL THEN NULL {by_predictor} END"
    weight = f"r.{name(run.settings.extract.weight)}" if run.settings.extract.weight else "1"
    texts = "".join(
        f", records.{name(c)}" for c in (rule.condition.texts if rule.condition else ())
    )
    with_texts = " JOIN records USING (__row)" if texts else ""
    return {
        "gaps have neither a value nor a reason": f"""
            FROM (SELECT inputs.*{texts} FROM inputs{with_texts})
            ANTI JOIN (SELECT row FROM imputations WHERE {own}
                AND (value IS NULL) <> (reason IS NULL)) i ON i.row = __row
            WHERE {name(target)} IS NULL AND {met(rule.condition)} AND __row NOT IN {DROPPED}""",
        "values start from another predictor value than the record's": f"""
            FROM imputations i JOIN inputs r ON r.__row = i.row WHERE i.{own}
                AND i.predictor_value IS DISTINCT FROM {its_predictor}
                AND (i.row, i.predictor, i.predictor_value) NOT IN ({STAND_INS})""",
        "values use another ratio than their fit's": f"""
            FROM imputations i LEFT JOIN fits f USING (run_id, target, predictor, level, domain)
            WHERE {own} AND i.ratio IS NOT NULL AND i.ratio IS DISTINCT FROM CASE
                WHEN f.status IS NULL THEN NULL WHEN predictor_value = 0 THEN 0
                WHEN predictor_value <= small_x THEN small_ratio
                WHEN predictor_value > fence_x THEN coalesce(large_ratio, f.ratio)
                ELSE f.ratio END""",
        # The donor of a cell that a rerun kept may have changed since.
        "values start from other amounts than their donor's": f"""
            FROM (FROM imputations WHERE {own} AND donor IS NOT NULL
                AND run_id = {literal(run.id)}) i
            LEFT JOIN inputs r ON r.__id = i.donor
            LEFT JOIN (FROM later_steps WHERE {own} AND step = 1) s ON s.row = i.row
            WHERE s.operand IS DISTINCT FROM coalesce(r.{name(target)}, 0)
                OR s.factor IS DISTINCT FROM i.predictor_value / {its_predictor}""",
        "totals differ from the sum of the records": f"""
            FROM domains, (SELECT sum(v) AS summed, sum(abs(v)) AS size FROM (
                SELECT {weight} * if(i.row IS NULL, r.{name(target)}, i.value) AS v FROM inputs r
                LEFT JOIN (SELECT row, value FROM imputations WHERE {own}) i ON i.row = r.__row))
            WHERE {own} AND level = 'all' AND abs(total - summed) > 1e-9 * size""",
    }


def verify(run: Run) -> tuple[int, list[str]]:
    """How many values were recomputed, and what is wrong."""
    problems, values = list(_files(run)), 0
    try:
        with run.connect() as connection:
            [stored] = rows(connection, "SELECT run_id, status, records, targets FROM run")
            for key in ("run_id", "status", "records"):
                if stored[key] != getattr(run.manifest, key):
                    problems.append(f"{MANIFEST} and the table `run` differ on {key}.")
            for target in stored["targets"]:
                counts = {
                    what: rows(connection, f"SELECT count(*) AS n FROM ({query})")[0]["n"]
                    for what, query in _contradictions(connection, run, target).items()
                }
                counts["values differ from what their steps give"] = _replay(
                    connection, target, stored["records"]
                )
                problems += [f"{target}: {n:,} {what}." for what, n in counts.items() if n]
            if run.manifest.format_version > 1:  # format 1 did not list negative values
                problems += unlisted_failures(connection, run.settings)
            values = rows(connection, "SELECT count(value) AS n FROM imputations")[0]["n"]
    except (duckdb.Error, OSError, ValueError, KeyError) as error:
        problems.append(f"The tables cannot be read ({type(error).__name__}).")
    return values, problems
