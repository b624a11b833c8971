"""The tables `doubts`, `readings` and `unit_errors`."""

import numpy as np
import pandas as pd
import pyarrow as pa

from ratiocore.census.records import Census
from ratiocore.doubts.correcting import TOO_LARGE, operations
from ratiocore.doubts.found import Doubts
from ratiocore.names import PREVIOUS, REPLACING
from ratiocore.settings.plan import Plan

SQUARE_ROOT_OF_THOUSAND = 1000**0.5


def by_row(census: Census, frame: pd.DataFrame) -> pa.Table:
    """With the extract's row in place of the position, and plain text."""
    texts = dict.fromkeys(frame.columns.intersection(["column", "kind"]), "str")
    table = pa.Table.from_pandas(frame.drop(columns="position").astype(texts), preserve_index=False)
    rows = census.rows[frame["position"].to_numpy(int)].astype(np.int64)
    return table.replace_schema_metadata().add_column(0, "row", pa.array(rows))


def doubts_table(census: Census, plan: Plan, cells: pd.DataFrame) -> pa.Table:
    table = by_row(census, cells)
    corrected = pa.array(np.isin(operations(plan, cells), REPLACING))
    return table.add_column(table.column_names.index("kind") + 1, "corrected", corrected)


def readings_table(census: Census, doubts: Doubts) -> pa.Table:
    """A row for each cell that a reading changes; and one for the record as it stands."""
    joined = doubts.readings.merge(doubts.changes, "left", on=["position", "reading"])
    return by_row(census, joined)


def unit_errors_table(census: Census, plan: Plan, cells: pd.DataFrame) -> pa.Table:
    """The doubts that an amount of this period is in too small a unit, with their witnesses."""
    likely = (cells["probability"] > 0.5) | cells["correctable"]
    cells = cells[(cells["kind"] == TOO_LARGE) & cells["column"].isin(plan.columns) & likely]
    at, values = cells["position"].to_numpy(int), cells["value"].to_numpy()
    given = sum(np.abs(census.amounts[column][at]) > 0 for column in plan.columns)
    earlier = np.full(len(at), np.nan)
    for column in plan.columns:
        if PREVIOUS + column in census.amounts:
            own = (cells["column"] == column).to_numpy()
            earlier[own] = census.amounts[PREVIOUS + column][at[own]]
    witnesses = {
        "by_items": given > cells.groupby("position")["value"].transform("size").to_numpy(),
        "by_previous": (np.abs(values) > SQUARE_ROOT_OF_THOUSAND * np.abs(earlier))
        & (earlier != 0),
        "correctable": cells["correctable"],
    }
    return by_row(census, cells[["position", "column", "value"]].assign(**witnesses))
