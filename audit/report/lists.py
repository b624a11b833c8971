"""The report's lists of records and domains, which list.js lets the reader filter and sort.

A row is a dict with a value for each column. It is about a `row` of the extract or about a `level`
and `domain`, and its `target` and `predictor` say which plot concerns it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from ratiocore.explaining.account import Row
from ratiocore.wording import count
from ratioflow.audit.read.review import GROUPS, Kind
from ratioflow.audit.read.standouts import STANDOUTS
from ratioflow.audit.report.formats import SEVERITIES, number
from ratioflow.audit.report.subject import Subject
from ratioflow.audit.store.views import DECIDED, REPLACED

MOST_ROWS = 1000


@dataclass(frozen=True)
class Column:
    key: str
    title: str
    look: Literal["text", "code", "rank", "number", "percent", "domain", "record"] = "text"


@dataclass(frozen=True)
class Listing:
    table: str  # the audit table that has all the rows
    columns: list[Column]
    filters: dict[str, str]  # titles, by key. A row may have a list of values under such a key.
    rows: list[Row]
    total: int


LISTS: dict[str, Callable[[Subject], Listing]] = {}

TARGET = Column("target", "Target")
DOMAIN = Column("domain", "Domain", "domain")
RECORD = Column("id", "Record", "record")
OVERALL = Column("overall_effect", "Of the overall total", "percent")
PLACED = {"target": "Target", "within": "Within"}


def listing(gather: Callable[[Subject], Listing]) -> None:
    LISTS[gather.__name__] = gather


def _in_turns(subject: Subject, query: str, groups: str, order: str) -> tuple[list[Row], int]:
    """The first rows of every group, so that a large one crowds out no other; and the count."""
    turn = f"row_number() OVER (PARTITION BY {groups} ORDER BY {order})"
    first = f"""SELECT * EXCLUDE (turn) FROM (SELECT *, {turn} AS turn FROM ({query})
        QUALIFY turn <= {MOST_ROWS}) ORDER BY turn, {order} LIMIT {MOST_ROWS}"""
    return subject.rows(f"FROM ({first}) ORDER BY {order}"), subject.count(query)


def _about_fit(item: Row) -> str:
    on, filled = f"on {item['predictor']}", f"filled {count(item['gaps'], 'gap')}"
    if item["ratio"] is None:
        return f"{count(item['donors'], 'donor')} {on} {filled}"
    parents = number(item["parent_ratio"])
    return f"ratio {number(item['ratio'])} {on}, against the parent's {parents}, {filled}"


def _about_imputation(item: Row) -> str:
    text = f"imputed {number(item['value'])}"
    source = f"{item['predictor']} {number(item['predictor_value'])}"
    if item["ratio"] is not None and item["value"] == item["ratio"] * item["predictor_value"]:
        text += f" = {number(item['ratio'])} × {source}"
    else:
        text += f" ({item['method']})" + (f", from {source}" if item["predictor"] else "")
    if item["lower"] is not None and item["lower"] != item["upper"]:
        text += f"\n90% interval {number(item['lower'])} to {number(item['upper'])}"
    return text


def _about_doubt(item: Row) -> str:
    """Format 1 gave neither a likely value nor a probability."""
    text = f"reported {number(item['value'])}"
    if item.get("likely") is not None:
        verb = "corrected to" if item["kind"] == Kind.CORRECTION else "may be"
        text += f", {verb} {number(item['likely'])}\n{item['cause']}"
    if item.get("probability") is not None:
        text += f", probability {min(item['probability'], 0.99):.0%}"
    return text


def _about(item: Row) -> str:
    if item["gaps"]:
        return _about_fit(item)
    return _about_imputation(item) if item["method"] else _about_doubt(item)


def _with_groups(kind: str) -> list[str]:
    return [kind, *(group for group, kinds in GROUPS.items() if kind in kinds)]


@listing
def calls(subject: Subject) -> Listing:
    columns = [
        *(Column("rank", "Rank", "rank"), DOMAIN, RECORD, Column("reason", "Why")),
        Column("effect", "Error that it removes", "percent"),
        Column("error_left", "Left from wrong values", "percent"),
        Column("error_left_with_gaps", "Left, with imputation", "percent"),
    ]
    needed = set(subject.verdict.calls)
    rows = subject.rows(f"""SELECT id, rank, row, "column" AS target, reason, effect,
        error_left, error_left_with_gaps,
        (SELECT list(DISTINCT c."column" ORDER BY c."column") FROM call_cells c
            WHERE c.rank = calls.rank) AS about
        FROM calls WHERE rank <= {MOST_ROWS} ORDER BY rank""")
    rows = [row | {"needed": "to sign off" if row["id"] in needed else None} for row in rows]
    filters = {"needed": "Needed", "about": "About", "within": "Within"}
    return Listing("calls", columns, filters, rows, subject.count("FROM calls"))


@listing
def review(subject: Subject) -> Listing:
    columns = [
        *(Column("kind", "Kind"), TARGET, DOMAIN, RECORD, Column("what", "What")),
        *(Column("effect", "Of the domain's total", "percent"), OVERALL),
    ]
    rows = [
        item | {"what": _about(item), "kind": _with_groups(item["kind"])} for item in subject.listed
    ]
    return Listing(
        "review", columns, {"kind": "Kind", **PLACED}, rows, subject.count("FROM review")
    )


@listing
def standouts(subject: Subject) -> Listing:
    columns = [Column("kind", "Why"), TARGET, DOMAIN, Column("share", "Share", "percent"), OVERALL]
    order = "overall_effect DESC NULLS LAST, kind, target, level, domain"
    found = _in_turns(subject, f"FROM {STANDOUTS}", "kind, target", order)
    return Listing("domains", columns, {"kind": "Why", **PLACED}, *found)


@listing
def unfilled(subject: Subject) -> Listing:
    columns = [TARGET, DOMAIN, RECORD, Column("reason", "Why")]
    query = "SELECT target, row, reason FROM imputations WHERE value IS NULL"
    found = _in_turns(subject, query, "target, reason", "row, target")
    return Listing("imputations", columns, {"reason": "Why", **PLACED}, *found)


@listing
def edits(subject: Subject) -> Listing:
    columns = [
        *(Column("operation", "Edit"), Column("target", "Column"), DOMAIN, RECORD),
        *(Column("original", "Reported", "number"), Column("value", "Used", "number")),
        Column("reason", "Reason"),
    ]
    query = f"""SELECT row, "column" AS target, operation, original, value, reason,
        CASE WHEN NOT ({DECIDED}) THEN 'the run' WHEN {REPLACED} THEN 'a decision' END AS made_by,
        abs(coalesce(original, 0) - coalesce(value, 0)) AS change
        FROM edits WHERE operation NOT IN ('not applicable', 'doubt')"""
    found = _in_turns(subject, query, "operation, target", "change DESC, row, target")
    filters = {"made_by": "Replaced by", "operation": "Edit", **PLACED, "target": "Column"}
    return Listing("edits", columns, filters, *found)


@listing
def rules(subject: Subject) -> Listing:
    columns = [Column("rule", "Rule"), DOMAIN, RECORD, Column("difference", "Off by", "number")]
    query = """SELECT row, rule, difference,
        if(difference IS NULL, 'not checkable', 'not met') AS outcome FROM inconsistencies"""
    found = _in_turns(subject, query, "rule, outcome", "abs(difference) DESC NULLS LAST, row, rule")
    columns.insert(1, Column("outcome", "Outcome", "code"))
    filters = {"rule": "Rule", "outcome": "Outcome", "within": "Within"}
    return Listing("inconsistencies", columns, filters, *found)


@listing
def findings(subject: Subject) -> Listing:
    columns = [
        *(Column("severity", "Severity"), Column("expectation", "Expected")),
        *(Column("target", "Column"), DOMAIN, Column("count", "Count", "number")),
        Column("found", "Found"),
    ]
    query = """SELECT severity, expectation, "column" AS target, level, domain, count,
        concat_ws(chr(10), left(message, 600), nullif(left(lines, 400), '')) AS found
        FROM findings"""
    order = f"list_position({list(SEVERITIES)}, severity), count DESC, expectation, target, found"
    rows, total = _in_turns(subject, query, "expectation, target", f"{order}, level, domain")
    rows = [row | {"severity": SEVERITIES[row["severity"]]} for row in rows]
    filters = {"severity": "Severity", "expectation": "Expected", "within": "Within"}
    return Listing("findings", columns, filters, rows, total)
