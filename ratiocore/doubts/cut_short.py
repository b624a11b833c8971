"""A file that ends inside a number may have lost that number's last digits."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ratiocore.census.records import Census
from ratiocore.doubts.found import Doubts

CUT_SHORT = "cut short"


def blaming_the_cut(census: Census, doubts: Doubts, position: int, column: str) -> Doubts:
    """Where a record's other amounts seem far too large, its cut one is too small instead."""
    cells, value = doubts.cells, census.amounts[column][position]
    own = cells[(cells["position"] == position) & (cells["probability"] > 0.5)]
    too_large = (own["value"] / own["likely"]).median()
    is_decided = any(position in cells.get(column, ()) for cells in (census.barred, census.trusted))
    if (
        is_decided
        or column in set(own["column"])
        or not 5 < too_large < np.inf
        or not abs(value) > 0
    ):
        return doubts
    probability, step = own["probability"].max(), 10.0 ** np.round(np.log10(too_large))
    likely = value * step + np.sign(value) * step / 2
    doubt = {
        **{"position": position, "column": column, "value": value, "likely": likely},
        **{
            "probability": probability,
            "kind": CUT_SHORT,
            "correctable": False,
            "determined": False,
        },
        "error_if_left": probability * abs(likely - value),
        "error_if_corrected": (1 - probability) * abs(likely - value) + step / 4,
    }

    def others(frame: pd.DataFrame) -> pd.DataFrame:
        return frame[frame["position"] != position]

    cells = pd.concat([others(cells), pd.DataFrame([doubt])]).sort_values("position", kind="stable")
    return replace(
        doubts, cells=cells, readings=others(doubts.readings), changes=others(doubts.changes)
    )
