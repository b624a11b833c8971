"""The caller's table, which may be of pandas, Polars or Arrow. Results are of the same kind."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ratiocore.arrays import Ints
from ratiocore.census.ids import as_text, join_ids
from ratiocore.errors import InputError, suggestion

Table = Any
"""A pandas or Polars DataFrame, or an Arrow Table."""


def _exact(kind: pa.DataType) -> pd.ArrowDtype | None:
    """pandas would make floats of whole numbers with gaps, and so lose digits of long codes."""
    return pd.ArrowDtype(kind) if pa.types.is_integer(kind) else None


@dataclass(frozen=True)
class Given:
    table: Table
    what: str  # how messages name it

    def __post_init__(self) -> None:
        is_pandas = isinstance(self.table, pd.DataFrame) and self.table.columns.nlevels == 1
        if not (is_pandas or self._is_polars or isinstance(self.table, pa.Table)):
            raise InputError(
                f"{self.what} must be a pandas DataFrame with one row of column names, a Polars "
                "DataFrame or an Arrow Table."
            )

    @property
    def _is_polars(self) -> bool:
        return "polars" in sys.modules and isinstance(self.table, sys.modules["polars"].DataFrame)

    @cached_property
    def names(self) -> list[str]:
        return list(
            self.table.column_names if isinstance(self.table, pa.Table) else self.table.columns
        )

    def __len__(self) -> int:
        return len(self.table)

    def require(self, columns: Iterable[str]) -> None:
        for column in columns:
            if not isinstance(column, str | int):
                raise InputError(
                    f"A column is given by its name, not as a {type(column).__name__}."
                )
            if column not in self.names:
                hint = suggestion(str(column), map(str, self.names))
                raise InputError(f"{self.what} has no column '{column}'. {hint}")
            if self.names.count(column) > 1:
                raise InputError(f"{self.what} has two columns named '{column}'. Rename one.")

    def __getitem__(self, name: str) -> pd.Series:
        """One column, as pandas has it."""
        column = self.table[name]
        if isinstance(column, pd.Series):
            return column
        return (column.to_arrow() if self._is_polars else column).to_pandas(types_mapper=_exact)

    def ids(self, columns: Sequence[str]) -> pa.ChunkedArray:
        return join_ids([as_text(self[column]) for column in columns])

    def with_columns(self, columns: Mapping[str, pd.Series], dropped: Ints | None = None) -> Table:
        """A new table with these columns replaced or added, and without the dropped rows."""
        if isinstance(self.table, pd.DataFrame):
            table = self.table.copy(deep=False)
            for name, column in columns.items():
                table[name] = column.array
        elif self._is_polars:
            table = self.table.with_columns(self.like(pd.DataFrame(dict(columns))).get_columns())
        else:
            table = self.table.replace_schema_metadata()
            for name, column in columns.items():
                values = pa.array(column, from_pandas=True)
                is_new = name not in self.names
                place = table.num_columns if is_new else self.names.index(name)
                table = (table.add_column if is_new else table.set_column)(place, name, values)
        if dropped is None or not len(dropped):
            return table
        kept = np.delete(np.arange(len(self)), dropped)
        return table[kept] if self._is_polars else table.take(kept)

    def like(self, frame: pd.DataFrame) -> Table:
        """A result, in the caller's kind of table."""
        if isinstance(self.table, pd.DataFrame):
            return frame
        table = pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata()
        return sys.modules["polars"].from_arrow(table) if self._is_polars else table
