"""What `impute` returns."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from ratiocore.arrays import Floats, Ints
from ratiocore.compiled import on_all_cores
from ratiocore.doubts.calls import Cells, call_tables
from ratiocore.doubts.found import Doubts
from ratiocore.doubts.stakes import ColumnStakes, stakes_of, with_expected_errors
from ratiocore.doubts.tables import doubts_table, readings_table, unit_errors_table
from ratiocore.library.estimating import estimates_frame
from ratiocore.methods.tables import fits_table
from ratiocore.names import status_of
from ratiocore.pipeline import Completed, Prepared, totals_by_level
from ratiocore.results import tables
from ratiocore.results.estimates import TargetValues
from ratiocore.results.totals import domains_table
from ratiocore.rules.inconsistencies import find_inconsistencies, inconsistencies_table

STATUSES = ["reported", "imputed", "missing", "not_applicable", "corrected"]
EXACT_INTEGERS = 2**53


def _with_values(column: pd.Series, rows: Ints, values: Floats) -> pd.Series:
    """The column with new values at those rows, in a type that keeps every reported digit."""
    if not len(rows):
        return column
    wide = pd.api.types.is_integer_dtype(column) and column.abs().max() > EXACT_INTEGERS
    if wide or column.dtype == object or pd.api.types.infer_dtype(column) == "decimal":
        cells = column.to_numpy(object, copy=True)
        cells[rows] = values
        return pd.Series(cells, column.index, object)
    amounts = column.to_numpy(float, na_value=np.nan, copy=True)
    amounts[rows] = values
    nullable = getattr(column.dtype, "na_value", None) is pd.NA
    return pd.Series(amounts, column.index, "Float64" if nullable else float, copy=False)


class Result:
    """pandas frames, with the columns of the audit tables of the same names.

    `completed`, `imputations` and `fits` are ready at once; the others are made when first used.
    """

    completed: pd.DataFrame
    imputations: pd.DataFrame
    fits: pd.DataFrame

    def __init__(
        self,
        frame: pd.DataFrame,
        id: str,
        prepared: Prepared,
        doubts: Callable[[], Doubts],
        filled: Completed,
    ) -> None:
        plan, reported, edits = prepared.plan, prepared.census, prepared.edits
        self._doubts = doubts
        self._ids, self._plan, self._census = frame[id], plan, reported
        self._edits, self._filled = edits, filled
        self.completed = frame.copy(deep=False)
        for column in {edit.column for edit in edits if edit.replaces} - set(plan.targets):
            own = [edit for edit in edits if edit.column == column and edit.replaces]
            rows = reported.rows[np.concatenate([edit.positions for edit in own])]
            values = np.concatenate([edit.value for edit in own])
            self.completed[column] = _with_values(frame[column], rows, values).array
        jobs = [(job, t) for job in (self._complete, self._account) for t in plan.targets]
        done = on_all_cores(lambda pair: pair[0](pair[1]), jobs)
        for target, (values, status) in zip(plan.targets, done, strict=False):
            self.completed[target], self.completed[status_of(target)] = values, status
        self._cells = dict(zip(plan.targets, done[len(plan.targets) :], strict=True))
        self.imputations = self._by_id(pa.concat_tables(self._cells.values()))
        self.fits = pa.concat_tables(map(fits_table, filled.fits.values())).to_pandas()

    def _complete(self, target: str) -> tuple[pd.Series, pd.Series]:
        imputations, column = self._filled.imputed[target].imputations, self.completed[target]
        rows = self._census.rows[imputations.positions]
        status = column.isna().to_numpy() * np.int8(3)
        status[rows] = 1 + np.isnan(imputations.value)
        for edit in self._edits:
            if edit.column == target and edit.operation == "correction":
                own = self._census.rows[edit.positions]
                status[own[status[own] == STATUSES.index("imputed")]] = STATUSES.index("corrected")
        text = pa.array(STATUSES, pa.large_string()).take(status)
        return _with_values(column, rows, imputations.value), pd.Series(text, column.index, "str")

    def _account(self, target: str) -> pa.Table:
        predictors, imputations = (
            self._plan.targets[target].predictors,
            self._filled.imputed[target].imputations,
        )
        return tables.decoded(
            tables.imputations_table(self._census, predictors, imputations, self._edits)
        )

    def _by_id(self, table: pa.Table) -> pd.DataFrame:
        frame = tables.decoded(table).drop_columns("row").to_pandas(split_blocks=True)
        frame.insert(0, "id", self._ids.array.take(table["row"].to_numpy()))
        return frame

    @property
    def _placed_cells(self) -> Cells:
        imputed = self._filled.imputed
        return {t: (imputed[t].imputations.positions, cells) for t, cells in self._cells.items()}

    def estimate(self, by: str | Sequence[str] = ()) -> pd.DataFrame:
        """Each target's totals by any columns, with their sampling and imputation errors."""
        amounts = self._census.amounts
        targets = (TargetValues(t, amounts[t], *cells) for t, cells in self._placed_cells.items())
        return estimates_frame(self.completed, by, self._census, targets)

    @cached_property
    def _stakes(self) -> dict[str, ColumnStakes]:
        known = self._census, self._plan, self._doubts().cells
        return {t: stakes_of(*known, t, cells) for t, cells in self._placed_cells.items()}

    @cached_property
    def _call_tables(self) -> tuple[pa.Table, pa.Table]:
        known = self._census, self._plan, self._doubts().cells
        return call_tables(*known, self._placed_cells, self._stakes)

    @cached_property
    def calls(self) -> pd.DataFrame:
        return self._by_id(self._call_tables[0])

    @cached_property
    def call_cells(self) -> pd.DataFrame:
        return self._by_id(self._call_tables[1])

    @cached_property
    def domains(self) -> pd.DataFrame:
        parts = []
        for target, fitted in self._filled.fits.items():
            census, imputations = fitted.census, self._filled.imputed[target].imputations
            by_level = totals_by_level(fitted, imputations.positions)
            cells = self._cells[target]
            parts.append(
                domains_table(
                    census, target, imputations.positions, cells, imputations.failures, by_level
                )
            )
        parts = [
            with_expected_errors(table, self._census, stakes)
            for table, stakes in zip(parts, self._stakes.values(), strict=True)
        ]
        return pa.concat_tables(parts).to_pandas(maps_as_pydicts="strict")

    @cached_property
    def later_steps(self) -> pd.DataFrame:
        imputed = [each.imputations for each in self._filled.imputed.values()]
        parts = [tables.decoded(tables.later_steps_table(self._census, each)) for each in imputed]
        return self._by_id(pa.concat_tables(parts))

    @cached_property
    def edits(self) -> pd.DataFrame:
        return self._by_id(tables.edits_table(self._census, self._edits))

    @cached_property
    def inconsistencies(self) -> pd.DataFrame:
        found = []
        for group, conflicts in zip(self._plan.groups, self._filled.conflicts, strict=True):
            imputed = {name: self._filled.imputed[name].imputations for name in group}
            found += find_inconsistencies(self._census, self._plan, imputed, conflicts)
        return self._by_id(inconsistencies_table(self._census, found))

    @cached_property
    def doubts(self) -> pd.DataFrame:
        return self._by_id(doubts_table(self._census, self._plan, self._doubts().cells))

    @cached_property
    def readings(self) -> pd.DataFrame:
        return self._by_id(readings_table(self._census, self._doubts()))

    @cached_property
    def unit_errors(self) -> pd.DataFrame:
        return self._by_id(unit_errors_table(self._census, self._plan, self._doubts().cells))

    @cached_property
    def models(self) -> dict[str, pd.DataFrame]:
        """The tables of the methods that learn a model, by name."""
        parts: dict[str, list[pd.DataFrame]] = {}
        for target, imputed in self._filled.imputed.items():
            for name, table in imputed.model_tables.items():
                parts.setdefault(name, []).append(table.to_pandas().assign(target=target))
        return {name: pd.concat(frames, ignore_index=True) for name, frames in parts.items()}
