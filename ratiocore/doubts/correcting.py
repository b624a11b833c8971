"""What becomes of each doubt: it is corrected, or a stand-in predicts for it, or it is left."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ratiocore.census.edits import Edit
from ratiocore.results.imputations import power_of_thousand
from ratiocore.settings.plan import Plan

TOO_LARGE, TOO_SMALL = "unit too large", "unit too small"


def operations(plan: Plan, cells: pd.DataFrame) -> NDArray[np.str_]:
    """The operation of each doubt's edit, or "" for none."""
    correctable = cells["correctable"].to_numpy(bool)
    in_units = cells["kind"].isin([TOO_LARGE, TOO_SMALL]).to_numpy()
    # To divide one cell and leave the record's other errors could break a sum that held.
    more_is_wrong = correctable & ~in_units & (cells["kind"] != "rounding").to_numpy()
    only_units = ~np.isin(cells["position"], cells["position"][more_is_wrong])
    return np.select(
        [
            correctable & plan.errors.correct & cells["column"].isin(list(plan.targets)).to_numpy(),
            correctable
            & plan.thousands.correct
            & in_units
            & only_units
            & cells["column"].isin(plan.columns).to_numpy(),
            correctable | (cells["probability"] > 0.5).to_numpy(),
        ],
        ["correction", "thousands", "doubt"],
        "",
    )


def edits_of(plan: Plan, cells: pd.DataFrame) -> list[Edit]:
    cells = cells.assign(operation=operations(plan, cells))
    edits = []
    for (operation, column, kind), own in cells.groupby(
        ["operation", "column", "kind"], observed=True
    ):
        given, likely = own["value"].to_numpy(), own["likely"].to_numpy()
        if operation == "thousands":
            likely = given / power_of_thousand(given, likely)
        if operation:
            edits.append(
                Edit(column, operation, own["position"].to_numpy(int), given, likely, kind)
            )
    return edits
