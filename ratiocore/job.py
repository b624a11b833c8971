"""The whole job on a census in memory. A flow calls the same stages, one task each."""

from dataclasses import dataclass

import pyarrow as pa

from ratiocore.arrays import Rows
from ratiocore.census.edits import Edit, open_cells
from ratiocore.census.records import Census, Level
from ratiocore.compiled import on_all_cores
from ratiocore.finishing import refine, settle
from ratiocore.fitting import exclude, fit
from ratiocore.results.ledger import Ledger
from ratiocore.rules.inconsistencies import Inconsistency
from ratiocore.settings import Plan, Rule
from ratiocore.study import Study
from ratiocore.uncertainty.assessment import assess


@dataclass(frozen=True)
class Filled:
    """Everything that was worked out, by target."""

    studies: dict[str, Study]
    ledgers: dict[str, Ledger]
    models: dict[str, dict[str, pa.Table]]
    inconsistencies: list[Inconsistency]


def fill(census: Census, plan: Plan, edits: list[Edit]) -> Filled:
    rules = plan.rules

    def fit_level(pair: tuple[Rule, Level]) -> Rows:
        return fit(census, *pair, exclude(census, *pair))

    def impute(study: Study) -> tuple[Ledger, dict[str, pa.Table]]:
        ledger = study.predict(open_cells(census, study.rule, edits))
        tables = refine(study, ledger, edits)
        assess(study, ledger)
        return ledger, tables

    fits = iter(on_all_cores(fit_level, [(r, lv) for r in rules.values() for lv in census.levels]))
    studies = {
        target: Study.of(census, rule, [next(fits) for _ in census.levels])
        for target, rule in rules.items()
    }
    imputed = dict(zip(rules, on_all_cores(impute, studies.values()), strict=True))
    ledgers = {target: ledger for target, (ledger, _) in imputed.items()}
    inconsistencies = [
        found
        for group in plan.groups
        for found in settle(census, plan, {target: ledgers[target] for target in group}, {})
    ]
    models = {target: tables for target, (_, tables) in imputed.items()}
    return Filled(studies, ledgers, models, inconsistencies)
