"""The audit tables of a job that was done in memory. Each is made when it is first used."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import pandas as pd
import pyarrow as pa

from ratiocore.arrays import Ints
from ratiocore.census.records import Census
from ratiocore.compiled import on_all_cores
from ratiocore.doubts.calls import Cells, call_tables
from ratiocore.doubts.found import Doubts
from ratiocore.doubts.stakes import ColumnStakes, stakes_of, with_expected_errors
from ratiocore.doubts.tables import doubts_table, readings_table, unit_errors_table
from ratiocore.methods.tables import fits_table
from ratiocore.pipeline import Completed, Prepared, totals_by_level
from ratiocore.results import tables
from ratiocore.results.totals import domains_table
from ratiocore.rules.inconsistencies import find_inconsistencies, inconsistencies_table
from ratiocore.settings.plan import Plan


@dataclass(frozen=True)
class AuditTables:
    """Arrow tables, with the extract's `row` where a run has the id too."""

    prepared: Prepared
    filled: Completed
    find_doubts: Callable[[], Doubts]
    decisions: pa.Table

    @property
    def census(self) -> Census:
        return self.prepared.census

    @property
    def plan(self) -> Plan:
        return self.prepared.plan

    def cells_of(self, target: str) -> tuple[Ints, pa.Table]:
        imputations, predictors = (
            self.filled.imputed[target].imputations,
            self.plan.targets[target].predictors,
        )
        table = tables.imputations_table(self.census, predictors, imputations, self.prepared.edits)
        return imputations.positions, tables.decoded(table)

    @cached_property
    def cells(self) -> Cells:
        return dict(
            zip(self.plan.targets, on_all_cores(self.cells_of, self.plan.targets), strict=True)
        )

    @property
    def _doubted(self) -> tuple[Census, Plan, pd.DataFrame]:
        return self.census, self.plan, self.find_doubts().cells

    @cached_property
    def _stakes(self) -> dict[str, ColumnStakes]:
        return {t: stakes_of(*self._doubted, t, cells) for t, cells in self.cells.items()}

    @cached_property
    def _calls(self) -> tuple[pa.Table, pa.Table]:
        return call_tables(*self._doubted, self.cells, self._stakes)

    @property
    def calls(self) -> pa.Table:
        return self._calls[0]

    @property
    def call_cells(self) -> pa.Table:
        return self._calls[1]

    @property
    def imputations(self) -> pa.Table:
        return pa.concat_tables(table for _, table in self.cells.values())

    @cached_property
    def fits(self) -> pa.Table:
        return pa.concat_tables(map(fits_table, self.filled.fits.values()))

    @cached_property
    def domains(self) -> pa.Table:
        parts = []
        for target, (positions, cells) in self.cells.items():
            by_level = totals_by_level(self.filled.fits[target], positions)
            failures = self.filled.imputed[target].imputations.failures
            table = domains_table(self.census, target, positions, cells, failures, by_level)
            parts.append(with_expected_errors(table, self.census, self._stakes[target]))
        return pa.concat_tables(parts)

    @cached_property
    def later_steps(self) -> pa.Table:
        imputed = [each.imputations for each in self.filled.imputed.values()]
        return pa.concat_tables(
            tables.decoded(tables.later_steps_table(self.census, each)) for each in imputed
        )

    @cached_property
    def edits(self) -> pa.Table:
        return tables.decoded(tables.edits_table(self.census, self.prepared.edits))

    @cached_property
    def inconsistencies(self) -> pa.Table:
        found = []
        for group, conflicts in zip(self.plan.groups, self.filled.conflicts, strict=True):
            imputed = {name: self.filled.imputed[name].imputations for name in group}
            found += find_inconsistencies(self.census, self.plan, imputed, conflicts)
        return tables.decoded(inconsistencies_table(self.census, found))

    @cached_property
    def doubts(self) -> pa.Table:
        return doubts_table(*self._doubted)

    @cached_property
    def readings(self) -> pa.Table:
        return readings_table(self.census, self.find_doubts())

    @cached_property
    def unit_errors(self) -> pa.Table:
        return unit_errors_table(*self._doubted)

    @cached_property
    def model_tables(self) -> dict[str, pa.Table]:
        parts: dict[str, list[pa.Table]] = {}
        for target, imputed in self.filled.imputed.items():
            for name, table in imputed.model_tables.items():
                own = table.append_column("target", tables.repeated(target, len(table)))
                parts.setdefault(name, []).append(own)
        return {
            name: pa.concat_tables(each, promote_options="permissive")
            for name, each in parts.items()
        }
