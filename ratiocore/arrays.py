"""Names for the arrays that ratiocore passes around, and a way to group their entries."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]
Rows = NDArray[np.void]
"""A structured array."""


def groups_by(keys: Ints) -> list[tuple[int, Ints]]:
    """Each distinct key, in order, with the places where it stands."""
    order = np.argsort(keys, kind="stable")
    distinct, starts = np.unique(keys[order], return_index=True)
    return list(zip(distinct.tolist(), np.split(order, starts[1:]), strict=False))


def sums_by(groups: Ints, figures: Floats | Ints | None, count: int = 0) -> Floats:
    """The sum of each group's figures, added in their order, for at least `count` groups."""
    return np.bincount(groups, figures, count).astype(float, copy=False)
