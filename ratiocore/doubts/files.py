"""What is wrong with a whole file or domain, and so with no record in particular."""

from dataclasses import dataclass

import numpy as np

from ratiocore.arrays import Floats, Rows
from ratiocore.census.records import Census
from ratiocore.doubts.layout import NOW, ONE

FEWEST = 30
SMALLEST_GROUP = 0.15
APART, IN_SPREADS = float(np.log(5)), 6.0
"""Two groups lie at least so far apart, and so many of their own standard deviations."""
TIGHT = 0.25
"""They are also a power of ten apart, or each has a standard deviation of logarithms below this."""


@dataclass(frozen=True)
class UnitsDiffer:
    column: str
    factor: float
    """This period's values are about so many times last period's: 1000, 0.001 and so on."""


@dataclass(frozen=True)
class TwoGroups:
    domain: int
    column: str
    predictor: str
    low: float
    """The median of column / predictor in the lower group."""
    high: float
    share_low: float


def _log_ratios(above: Floats, below: Floats) -> Floats:
    usable = (above > 0) & (below > 0)
    return np.log(np.where(usable, above, np.nan) / np.where(usable, below, 1))


def find_units_that_differ(names: list[str], columns: Rows, values: Floats) -> list[UnitsDiffer]:
    found = []
    for column in np.flatnonzero(columns["earlier"]):
        changes = _log_ratios(values[column], values[columns["earlier"][column]])
        if np.isnan(changes).all():
            continue
        thousands = np.nanmedian(changes) / np.log(1000)
        if round(thousands) and abs(thousands - round(thousands)) < 0.2:
            found.append(UnitsDiffer(names[column], 1000.0 ** round(thousands)))
    return found


def _split(ratios: Floats) -> tuple[Floats, Floats] | None:
    """The two groups that differ most (Otsu's threshold), if they are clearly two."""
    ratios, count = np.sort(ratios), len(ratios)
    below = np.arange(1, count)
    between = np.cumsum(ratios - ratios.mean())[:-1] ** 2 / (below * (count - below))
    between[np.minimum(below, count - below) < SMALLEST_GROUP * count] = -1
    low, high = np.split(ratios, [np.argmax(between) + 1])
    apart = high[len(high) // 2] - low[len(low) // 2]
    if apart < APART:
        return None
    spread = max(group[len(group) * 5 // 6] - group[len(group) // 6] for group in (low, high)) / 2
    # Loose groups at any other distance are two kinds of business, which is no error.
    tens = apart / np.log(10)
    like_a_slip = spread < TIGHT or abs(tens - round(tens)) < 0.15
    return (low, high) if apart > IN_SPREADS * spread and like_a_slip else None


def find_two_groups(
    sample: Census, names: list[str], columns: Rows, factors: Rows, values: Floats
) -> list[TwoGroups]:
    """Each amount is held against its best predictor of the same period."""
    found, blocks = [], sample.block_of(np.arange(len(sample)))
    for column in np.flatnonzero(columns["part"] == NOW).tolist():
        parents = factors["parent"][factors["column"] == column]
        parent = next((p for p in parents if columns["part"][p] == NOW), ONE)
        if parent == ONE or not columns["target"][[column, parent]].any():
            continue
        if not columns["target"][column]:
            column, parent = parent, column
        ratios = _log_ratios(values[column], values[parent])
        known = np.flatnonzero(~np.isnan(ratios))
        finest = sample.finest[blocks[known]]
        order = np.argsort(finest, kind="stable")
        domains, starts = np.unique(finest[order], return_index=True)
        for domain, own in zip(domains, np.split(ratios[known[order]], starts)[1:], strict=True):
            if len(own) >= FEWEST and (groups := _split(own)):
                low, high = (float(np.exp(np.median(group))) for group in groups)
                share = len(groups[0]) / len(own)
                found.append(TwoGroups(int(domain), names[column], names[parent], low, high, share))
    return found
