"""The report's sections, in their order.

A section is a function here that gathers its values, and the template of the same name. One that
gives no values is left out.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ratiocore.methods.registry import summary_of
from ratioflow.audit.read.attention import concerns
from ratioflow.audit.read.gate import finding, remedy, worksheet_command
from ratioflow.audit.read.review import MEANINGS
from ratioflow.audit.read.summary import first_step
from ratioflow.audit.report.comparison import read_changes
from ratioflow.audit.report.domains import explorer
from ratioflow.audit.report.subject import Excerpt, Subject
from ratioflow.audit.report.targets import sources_of
from ratioflow.intake.database import name

Values = dict[str, Any]

MOST_ROWS = 100
MOST_CHANGES = 25
MOST_MODEL_ROWS = 30
MOST_CHOICES = 2000


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    gather: Callable[[Subject], Values]


SECTIONS: list[Section] = []


def section(title: str) -> Callable[[Callable[[Subject], Values]], None]:
    return lambda gather: SECTIONS.append(Section(gather.__name__, title, gather))


@section("Verdict")
def verdict(subject: Subject) -> Values:
    summary = subject.summary
    return {
        "targets": summary.targets,
        "failed": Excerpt(summary.failed[:MOST_ROWS], len(summary.failed)),
        "held": bool(subject.verdict.beyond),
        "finding": finding(subject.verdict),
        "remedy": remedy(subject.verdict),
        "concerns": concerns(subject.connection, subject.run),
        "step": first_step(subject.run, subject.folder, subject.verdict),
    }


@section("Calls")
def calls(subject: Subject) -> Values:
    command = worksheet_command(subject.folder)
    return {"command": command} if subject.count("FROM calls") else {}


@section("Targets")
def targets(subject: Subject) -> Values:
    rules = subject.run.settings.targets
    return {
        "targets": subject.summary.targets,
        "sources": sources_of(subject.connection),
        "rules": rules,
        "methods": {target: summary_of(rule.method) for target, rule in rules.items()},
    }


@section("Domains")
def domains(subject: Subject) -> Values:
    return {"explorer": explorer(subject)}


@section("Review list")
def review(subject: Subject) -> Values:
    counts = subject.rows("SELECT kind, count(*) AS n FROM review GROUP BY ALL")
    return {"counts": {found["kind"]: found["n"] for found in counts}, "meanings": MEANINGS}


@section("Unfilled")
def unfilled(subject: Subject) -> Values:
    gaps = sum(target["unfilled"] for target in subject.summary.targets)
    return {"gaps": gaps} if gaps else {}


@section("Edits and rules")
def edits(subject: Subject) -> Values:
    counts = subject.rows("""SELECT "column", operation, count(*) AS records FROM edits
        GROUP BY ALL ORDER BY ALL""")
    broken = subject.rows("""
        SELECT rule, count(difference) AS not_met, count(*) - count(difference) AS not_checkable,
            max(abs(difference)) AS largest_difference
        FROM inconsistencies GROUP BY ALL ORDER BY ALL""")
    return {"counts": counts, "broken": broken} if counts or broken else {}


def _model_table(subject: Subject, table: str) -> Excerpt:
    """Without columns of long text or bytes, which hold the stored models themselves."""
    described = subject.rows(f"DESCRIBE {name(table)}")
    columns = [found["column_name"] for found in described if found["column_type"] != "BLOB"]
    lengths = ", ".join(f"max(strlen({name(column)}::VARCHAR))" for column in columns)
    [longest] = subject.connection.execute(f"SELECT {lengths} FROM {name(table)}").fetchall()
    shown = [c for c, length in zip(columns, longest, strict=True) if (length or 0) <= 1000]
    if subject.run.manifest.parent_run_id is None:
        shown.remove("run_id")
    query = f"SELECT {', '.join(map(name, shown))} FROM {name(table)}"
    return subject.excerpt(query, MOST_CHOICES if table == "choices" else MOST_MODEL_ROWS)


@section("Models")
def models(subject: Subject) -> Values:
    names = subject.rows("FROM models ORDER BY name <> 'choices', name")
    tables = {found["name"]: _model_table(subject, found["name"]) for found in names}
    return {"tables": tables} if any(table.rows for table in tables.values()) else {}


@section("Validation")
def findings(subject: Subject) -> Values:
    return {"found": subject.count("FROM findings")}


@section("Changes")
def changes(subject: Subject) -> Values:
    stored = read_changes(subject.run)
    return {"stored": bool(stored), "before": None, "most": MOST_CHANGES} | stored


@section("Provenance")
def provenance(subject: Subject) -> Values:
    [facts] = subject.rows("FROM run")
    return {"facts": facts, "folder": subject.folder, "most": MOST_ROWS}
