"""The median of each record's finest domain that has enough values."""

import numpy as np

from ratiocore.arrays import Floats, Ints
from ratiocore.classification import Classification, DomainWalk
from ratiocore.compiled import kernel
from ratiocore.estimators.quantiles import median, weighted_median

VALUES_FOR_ALL = 3
"""The level `all` has no parent to fall back on, so it makes do with this many."""


@kernel
def _medians(walk: DomainWalk, values: Floats, weights: Floats | None, medians: Floats) -> None:
    """The median of each domain's values, NaN aside."""
    space = np.empty((3, walk.largest))
    for domain in walk.places:
        n = 0
        for block in walk.blocks[walk.starts[domain] : walk.starts[domain + 1]]:
            for i in range(walk.bounds[block], walk.bounds[block + 1]):
                space[0, n] = values[i]
                if weights is not None:
                    space[1, n] = weights[i]
                n += not np.isnan(values[i])
        if weights is None:
            medians[domain] = median(space[0, :n])
        else:
            medians[domain] = weighted_median(space[0, :n], space[1, :n], space[2])


def nearest_median(
    census: Classification, values: Floats, least: int | Floats, weights: Floats | None = None
) -> tuple[Ints, Floats]:
    """For each block, its finest domain with `least` values (or -1), and that domain's median."""
    counts = census.domain_sums(~np.isnan(values))
    usable = counts >= least
    usable[0] |= counts[0] >= VALUES_FOR_ALL
    chosen = census.finest_where(usable)
    medians = np.full(len(usable) + 1, np.nan)
    for level in census.levels:
        domains = np.unique(chosen[(chosen >= level.first) & (chosen < level.domains.stop)])
        _medians(census.walk(level, domains - level.first), values, weights, medians[level.domains])
    return chosen, medians[chosen]
