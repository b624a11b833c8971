"""What `impute` returns."""

from collections.abc import Sequence
from functools import cached_property, partial, reduce
from operator import or_
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ratiocore.arrays import Floats, Ints
from ratiocore.compiled import on_all_cores, side_by_side
from ratiocore.errors import InputError
from ratiocore.explaining.domain import explain_domain
from ratiocore.explaining.record import explain_record
from ratiocore.gate import held_up
from ratiocore.library.account import LibraryAccount
from ratiocore.library.deciding import id_text
from ratiocore.library.estimating import estimates_frame
from ratiocore.library.given import Given, Table
from ratiocore.library.tables import AuditTables
from ratiocore.names import CHANGING, status_of
from ratiocore.results.estimates import TargetValues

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


def _completed(given: Given, tables: AuditTables, column: str) -> dict[str, pd.Series]:
    """A column as it is delivered, with its status if it is a target."""
    rows_of, values = tables.census.rows, given[column]
    edits = [edit for edit in tables.prepared.edits if edit.column == column]
    if changes := [edit for edit in edits if edit.operation in CHANGING]:
        rows = rows_of[np.concatenate([edit.positions for edit in changes])]
        values = _with_values(values, rows, np.concatenate([edit.value for edit in changes]))
    if column not in tables.plan.targets:
        return {column: values}
    imputations = tables.filled.imputed[column].imputations
    rows = rows_of[imputations.positions]
    status = values.isna().to_numpy() * np.int8(STATUSES.index("not_applicable"))
    status[rows] = np.where(
        np.isnan(imputations.value), *map(STATUSES.index, ("missing", "imputed"))
    )
    for edit in edits:
        if edit.operation == "correction":
            status[rows_of[edit.positions[~np.isnan(edit.value)]]] = STATUSES.index("corrected")
    text = pd.Series(pa.array(STATUSES, pa.large_string()).take(status), values.index, "str")
    return {column: _with_values(values, rows, imputations.value), status_of(column): text}


def _table(name: str) -> Any:
    return cached_property(lambda self: self._for_caller(getattr(self._tables, name)))


class Result:
    """Tables of the caller's kind, with the columns of the audit tables of the same names.

    `completed`, `imputations` and `fits` are ready at once; the others are made when first used.
    """

    completed: Table
    imputations: Table
    fits: Table
    domains = _table("domains")
    later_steps = _table("later_steps")
    edits = _table("edits")
    decisions = _table("decisions")
    inconsistencies = _table("inconsistencies")
    doubts = _table("doubts")
    readings = _table("readings")
    unit_errors = _table("unit_errors")
    calls = _table("calls")
    call_cells = _table("call_cells")

    def __init__(self, given: Given, id: Sequence[str], tables: AuditTables) -> None:
        self._given, self._id, self._tables = given, id, tables
        self._ids = given[id[0]] if len(id) == 1 else given.ids(id).to_pandas()
        edited = [edit.column for edit in tables.prepared.edits if edit.operation in CHANGING]
        columns = dict.fromkeys([*tables.plan.targets, *edited])
        done, self.imputations = side_by_side(
            lambda: on_all_cores(partial(_completed, given, tables), columns),
            lambda: self._for_caller(tables.imputations),
        )
        dropped = tables.census.rows[tables.census.dropped]
        self.completed = given.with_columns(reduce(or_, done), dropped)
        self.fits = self._for_caller(tables.fits)

    def _for_caller(self, table: pa.Table) -> Table:
        """With each record's id in place of its row."""
        if "row" not in table.column_names:
            return self._given.like(table.to_pandas(maps_as_pydicts="strict"))
        frame = table.drop_columns("row").to_pandas(split_blocks=True)
        frame.insert(0, "id", self._ids.array.take(table["row"].to_numpy()))
        if "donor" in frame:  # whole numbers need a type that has blanks
            ids = self._ids.convert_dtypes() if self._ids.dtype.kind in "iu" else self._ids
            frame["donor"] = ids.array.take(table["donor"].fill_null(-1), allow_fill=True)
        return self._given.like(frame)

    @cached_property
    def models(self) -> dict[str, Table]:
        """The tables of the methods that learn a model, by name."""
        return {name: self._for_caller(table) for name, table in self._tables.model_tables.items()}

    @property
    def held_up(self) -> dict[str, float]:
        """The targets whose totals a run would refuse to sign off, with their `expected_share`."""
        wholes = self._tables.domains.filter(pc.field("level") == "all").to_pylist()
        shares = {whole["target"]: whole["expected_share"] for whole in wholes}
        return held_up(shares, self._tables.plan.errors.max_effect)

    def estimate(self, by: str | Sequence[str] = ()) -> Table:
        """Each target's totals by any columns, with their sampling and imputation errors."""
        census = self._tables.census
        targets = (
            TargetValues(t, census.amounts[t], *own) for t, own in self._tables.cells.items()
        )
        completed = Given(self.completed, "The completed frame")
        return self._given.like(estimates_frame(completed, by, census, targets))

    def explain(self, id: Any = None, *, domain: str | None = None) -> str:
        """How a record's values came about; or the fits of a domain, given as LEVEL:CODE."""
        if (id is None) == (domain is None):
            raise InputError("Give a record's id, or `domain`, but not both.")
        account = LibraryAccount(self._tables, self._given.ids(self._id))
        lines = explain_domain(account, domain) if domain else explain_record(account, id_text(id))
        return "\n".join(lines)
