"""The data behind the table of domains and its plots, within the page's size limit."""

from dataclasses import dataclass

import pyarrow as pa
from markupsafe import Markup

from ratioflow.audit.report.packing import as_shown, digits, packed
from ratioflow.audit.report.samples import sample_points
from ratioflow.audit.report.subject import Subject
from ratioflow.intake.database import literal

MOST_ROWS = 72_000
"""Of `domains` and `fits` together: 1,100 domains with 20 targets and 2 predictors each."""

MOST_BYTES = 3_400_000
"""For tables and points. The libraries take 5.1 MB, and the lists and the rest up to 1.4."""

LONGEST_NAME = 160

COUNTS = ["reported", "imputed", "corrected", "unfilled", "not_applicable", "borrowed"]


@dataclass(frozen=True)
class Explorer:
    tables: Markup
    points: Markup
    shown: int  # domains, with `all`
    total: int
    plotted: int


def _choose_domains(subject: Subject, most: int) -> pa.Table:
    """Whole levels, coarsest first. Of the level that does not fit, those that matter most."""
    subject.connection.execute(f"""
        CREATE OR REPLACE TEMP TABLE shown AS
        SELECT row_number() OVER (ORDER BY depth, failed DESC, stake DESC NULLS LAST, records DESC,
            domain) - 1 AS place, *
        FROM (SELECT level, domain, parent_level, parent_domain, records,
                bool_or(status = 'failed') AS failed FROM domains GROUP BY ALL)
        JOIN (SELECT unnest(levels) AS level, generate_subscripts(levels, 1) AS depth FROM run)
            USING (level)
        LEFT JOIN (SELECT level, domain, max(overall_effect) AS stake FROM review GROUP BY ALL)
            USING (level, domain)
        ORDER BY place LIMIT {most}""")
    return subject.connection.sql(f"""
        SELECT s.level, s.domain AS code, left(n.name, {LONGEST_NAME}) AS name, p.place AS parent,
            s.records
        FROM shown s LEFT JOIN domain_names n USING (level, domain)
        LEFT JOIN shown p ON (p.level, p.domain) = (s.parent_level, s.parent_domain)
        ORDER BY s.place""").to_arrow_table()


def _cells(subject: Subject) -> pa.Table:
    figures = ["total", "imputed_total", "standard_error", "sampling_error", "expected_error"]
    amounts = ", ".join(f"{as_shown(column)} AS {column}" for column in figures)
    return subject.connection.sql(f"""
        SELECT place, target, {", ".join(COUNTS)}, {amounts}, status, left(error, 400) AS error,
            {digits("imputed_share", 5)} AS share
        FROM domains JOIN shown USING (level, domain) ORDER BY target, place""").to_arrow_table()


def _choose_fits(subject: Subject) -> None:
    """A rerun has fits of several runs for one domain: take the one that most of its cells cite."""
    subject.connection.execute(f"""
        CREATE OR REPLACE TEMP TABLE shown_fits AS
        SELECT place, f.*, coalesce(gaps, 0) AS gaps FROM fits f JOIN shown USING (level, domain)
        LEFT JOIN (SELECT target, predictor, level, domain, run_id, count(value) AS cited,
            count(ratio) AS gaps FROM imputations GROUP BY ALL)
            USING (target, predictor, level, domain, run_id)
        QUALIFY 1 = row_number() OVER (PARTITION BY target, predictor, place ORDER BY
            coalesce(cited, 0) DESC, f.run_id = {literal(subject.run.id)} DESC, f.run_id DESC)
        ORDER BY target, predictor, place""")


def _fits(subject: Subject) -> pa.Table:
    figures = [
        "ratio",
        "large_ratio",
        "nonzero_share",
        "fence_x",
        "fence_y",
        "small_x",
        "small_ratio",
    ]
    return subject.connection.sql(f"""
        SELECT place, target, predictor, method, status, donors, excluded, gross_errors, min_donors,
            gaps, converged, nullif(run_id, {literal(subject.run.id)}) AS kept_from,
            {", ".join(f"{digits(column, 4)} AS {column}" for column in figures)}
        FROM shown_fits""").to_arrow_table()


def _tables(subject: Subject, most: int) -> tuple[pa.Table, Markup]:
    domains = _choose_domains(subject, most)
    _choose_fits(subject)
    tables = {"domains": domains, "cells": _cells(subject), "fits": _fits(subject)}
    rules = subject.run.settings.targets
    targets = [{"name": target, "predictors": rule.predictors} for target, rule in rules.items()]
    weighted = bool(subject.run.settings.extract.weight)
    columns = {key: table.to_pydict() for key, table in tables.items()}
    return domains, packed({"targets": targets, "weighted": weighted, **columns})


def explorer(subject: Subject) -> Explorer:
    rows_each = sum(1 + len(target.predictors) for target in subject.run.settings.targets.values())
    domains, tables = _tables(subject, max(MOST_ROWS // rows_each, 1))
    while len(tables) > 0.7 * MOST_BYTES and len(domains) > 1:
        domains, tables = _tables(subject, len(domains) * 2 // 3)
    points = sample_points(subject, domains, room=(MOST_BYTES - len(tables)) * 3 // 4)
    total = subject.rows("SELECT count(DISTINCT (level, domain)) AS n FROM domains")[0]["n"]
    return Explorer(tables, packed(points), len(domains), total, points["plotted"])
