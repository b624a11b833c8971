"""The stage `validate`: Great Expectations decides what is wrong with an extract, and how badly."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import pandas as pd
from great_expectations.expectations import (
    ExpectColumnValuesToBeBetween,
    ExpectTableColumnsToMatchSet,
)

from ratiocore.errors import InputError, suggestion
from ratiocore.names import ALL
from ratioflow.expectations import custom
from ratioflow.expectations.engine import Engine
from ratioflow.expectations.findings import Finding, Validation
from ratioflow.expectations.profile import Profile
from ratioflow.expectations.standard import CHECKS
from ratioflow.intake.config.document import Config
from ratioflow.intake.database import Connection
from ratioflow.intake.sources.extract import Extract


def _require_columns(engine: Engine, config: Config, extract: Extract) -> None:
    settings = config.settings
    own = [column for asked in settings.expect for column in custom.named_columns(asked)]
    codes = [*settings.extract.id_columns, *settings.code_columns]
    required = [*codes, *settings.own_amounts, *own]
    required += settings.texts
    expectation = ExpectTableColumnsToMatchSet(column_set=required, exact_match=False)
    [verdict] = engine.judge("columns", pd.DataFrame(columns=extract.columns), [expectation])
    if not verdict.success:
        absent = [column for column in dict.fromkeys(required) if column not in extract.columns]
        raise InputError(
            "\n".join(
                f"{extract.files[0].path} has no column '{column}', which {config.path.name} "
                f"names. {suggestion(column, extract.columns)}"
                for column in absent
            )
        )


def _standard_findings(engine: Engine, profile: Profile) -> list[Finding]:
    """One frame has a column for each check, filled in the rows that the check measured."""
    measures = [(check, check.measure(profile).reset_index(drop=True)) for check in CHECKS]
    measures = [(check, measured) for check, measured in measures if len(measured)]
    frame = pd.DataFrame({check.name: m["measured"].astype(float) for check, m in measures})
    suite = [ExpectColumnValuesToBeBetween(column=c.name, max_value=c.most) for c, _ in measures]
    first_rows = cache(profile.first_rows)

    def rows_of(row: Any) -> list[int]:
        if hasattr(row, "rows"):
            return list(row.rows)
        at = row.level, row.domain
        return first_rows(row.condition, at != (ALL, ALL)).get(at, [])

    findings = []
    verdicts = engine.judge("standard", frame, suite)
    for (check, measured), verdict in zip(measures, verdicts, strict=True):
        if verdict.raised:
            raise RuntimeError(f"The check '{check.name}' could not be evaluated.")
        for row in measured.loc[verdict.unexpected or []].itertuples():
            column = row.column if isinstance(row.column, str) else None
            what = check.name, check.severity, column, int(row.count), check.message(row)
            findings.append(Finding(*what, row.level, row.domain, tuple(rows_of(row))))
    return findings


def _with_lines(findings: list[Finding], extract: Extract) -> list[Finding]:
    places = iter(extract.locate([row for finding in findings for row in finding.rows]))
    located = []
    for finding in findings:
        lines = ", ".join(next(places) for _ in finding.rows)
        more = finding.count - len(finding.rows)
        lines += f" and {more:,} more" if lines and more > 0 else ""
        located.append(replace(finding, lines=lines or None))
    return located


def _reject(findings: list[Finding], extract: Extract) -> None:
    fatal = [finding for finding in findings if finding.severity == "fail_run"]
    columns = {finding.column for finding in fatal}
    causes = ("no missing-value code", "readable amounts")
    hints = [f for f in findings if f.column in columns and f.expectation in causes]
    if fatal:
        source = f"{extract.files[0].path} " if len(extract.files) == 1 else ""
        raise InputError("\n".join(f"{source}{finding}" for finding in fatal + hints[:1]))


def validate(
    config: Config,
    extract: Extract,
    connection: Connection,
    mended: Mapping[tuple[str, str], float | None],
    ids_differ: Callable[[], bool] = lambda: False,
) -> Validation:
    """Raises InputError for what rejects the run. `mended` has the cells that decisions set."""
    engine = Engine()
    _require_columns(engine, config, extract)
    profile = Profile(connection, config.settings, extract, mended, ids_differ)
    _ = profile.blocks  # counted first, while the caller may still be sorting the ids
    findings = _standard_findings(engine, profile)
    for number, asked in enumerate(config.settings.expect, 1):
        findings += custom.judge(engine, profile, asked, f"{config.path.name}, expect #{number}")
    findings = _with_lines(findings, extract)
    _reject(findings, extract)
    return Validation(findings, engine.results)
