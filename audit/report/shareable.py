"""The report for people who may not see records: counts and rates, of large domains only.

What is not gathered here cannot reach the page. No figure is made from amounts, not even a rounded
share: with the published totals, the shares of two runs that are one return apart give that return.
Nor are findings counted, as one more zero or negative value would be that return's.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from ratiocore.explaining.account import Row
from ratiocore.names import ALL, code_column
from ratioflow.audit.report.page import TEMPLATES, render
from ratioflow.audit.report.targets import sources_of
from ratioflow.audit.store.runs import Run, rows
from ratioflow.intake.database import Connection

FEW = 10
"""No figure is about fewer businesses than this."""

MOST_CELLS = 100_000
"""Keeps the file small. Leaving out more domains of many businesses gives nothing away."""

Label = tuple[str, str]
TOP = (ALL, ALL)


def nested_parents(connection: Connection, levels: list[str]) -> dict[Label, Label]:
    """Each domain's parent, coarsest first, for the domains whose records share all coarser codes.

    The others overlap several domains, and the overlaps could be had by subtraction.
    """
    codes = ", ".join(map(code_column, range(len(levels))))
    paths = connection.execute(f"SELECT DISTINCT {codes} FROM inputs").fetchall()
    parents = {}
    for depth, level in enumerate(levels[1:], 1):
        above = defaultdict(set)
        for path in paths:
            if path[depth] is not None:
                above[path[depth]].add(path[:depth])
        for code, (path, *others) in sorted(above.items()):
            if not others:
                coded = [label for label in zip(levels, path, strict=False) if label[1] is not None]
                parents[level, code] = coded[-1]
    return parents


def disclosable(sizes: Mapping[Label, int], parents: Mapping[Label, Label]) -> set[Label]:
    """Domains of many businesses, which leave none or many when taken from their parent."""
    children = defaultdict(list)
    for child, parent in parents.items():
        if sizes.get(child, 0) >= FEW:
            children[parent].append(child)
    shown = [TOP] if sizes.get(TOP, 0) >= FEW else []
    for parent in shown:
        siblings = sorted(children[parent], key=lambda label: (sizes[label], label))
        rest = sizes[parent] - sum(sizes[label] for label in siblings)
        shown += siblings[1:] if 0 < rest < FEW else siblings
    return set(shown)


def _cell(domain: Row) -> Row:
    return {key: domain[key] for key in ("target", "reported", "imputed", "corrected", "unfilled")}


def _disclosed(connection: Connection, targets: list[str], levels: list[str]) -> dict[Label, Any]:
    """Each domain's name, parent and cells. A target counts the businesses that it applies to."""
    parents = nested_parents(connection, levels)
    found: dict[str, dict[Label, Row]] = {target: {} for target in targets}
    query = """SELECT target, level, domain, name, reported, imputed, corrected, unfilled
        FROM domains LEFT JOIN domain_names USING (level, domain)"""
    for row in rows(connection, query):
        found[row["target"]][row["level"], row["domain"]] = row
    cells: dict[Label, list[Row]] = {label: [] for label in [TOP, *parents]}
    for domains in found.values():
        sizes = {
            at: d["reported"] + d["imputed"] + d["corrected"] + d["unfilled"]
            for at, d in domains.items()
        }
        for label in disclosable(sizes, parents):
            cells[label].append(domains[label])
    return {label: (parents.get(label), shown) for label, shown in cells.items() if shown}


def _columns(table: list[Row]) -> dict[str, list[Any]]:
    return {key: [row[key] for row in table] for key in (table[0] if table else ())}


def shareable_report(run: Run) -> str:
    with run.connect() as connection:
        [facts] = rows(connection, "SELECT targets, levels, versions FROM run")
        disclosed = _disclosed(connection, facts["targets"], facts["levels"])
        sources = sources_of(connection)
        findings = rows(
            connection,
            f"""SELECT expectation, "column", severity FROM findings
            GROUP BY ALL HAVING sum(count) >= {FEW} ORDER BY ALL""",
        )
        [failing] = rows(
            connection,
            """SELECT count(DISTINCT row) AS n FROM inconsistencies WHERE difference IS NOT NULL""",
        )
        total = rows(connection, "SELECT count(DISTINCT (level, domain)) AS n FROM domains")[0]["n"]
    kept = list(disclosed.items())[: MOST_CELLS // len(facts["targets"])]
    places = {label: place for place, (label, _) in enumerate(kept)}
    domains, cells = [], []
    for (level, code), (parent, shown) in kept:
        name = shown[0]["name"]
        domains.append({"level": level, "code": code, "name": name, "parent": places.get(parent)})
        cells += [{"place": places[level, code], **_cell(domain)} for domain in shown]
    targets = [cell for cell in cells if cell["place"] == 0]
    return render(
        TEMPLATES / "shareable.html",
        title=f"Imputation quality report, run {run.id}",
        run_id=run.id,
        started=run.manifest.started,
        failed_domains=run.manifest.failed_domains,
        versions=facts["versions"],
        few=FEW,
        targets=targets,
        sources=sources,
        failing=failing["n"],
        findings=findings if targets else [],
        withheld=total - len(disclosed),
        beyond_room=len(disclosed) - len(kept),
        tables={
            "targets": [{"name": target["target"]} for target in targets],
            "domains": _columns(domains),
            "cells": _columns(cells),
        },
    )
