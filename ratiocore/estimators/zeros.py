"""True zeros, which are commoner among small businesses: one who works alone pays no salary."""

import numpy as np

from ratiocore.arrays import Floats
from ratiocore.compiled import kernel
from ratiocore.estimators.quantiles import select

CANDIDATES = (0.25, 0.5, 0.75, 0.9, 1.0)
"""The quantiles of the zeros' x at which the donors may be split."""

SIGNIFICANT = 10.83
"""The 0.1 % point of χ² with one degree of freedom."""

LARGER_DONORS = 3
"""The fewest donors that can speak for the businesses above a split."""


@kernel
def _log_likelihood(zeros: int, donors: int) -> float:
    """Of a binomial count, at its own share."""
    if zeros == 0 or zeros == donors:
        return 0.0
    share = zeros / donors
    return float(zeros * np.log(share) + (donors - zeros) * np.log(1 - share))


@kernel
def split_by_zeros(x: Floats, y: Floats, scratch: Floats) -> float:
    """The x up to which the share of zeros clearly differs from that above it, or 0 if none does.

    Of the candidates, the one with the greatest likelihood ratio wins.
    """
    zeros = 0
    for i in range(len(x)):
        scratch[zeros] = x[i]
        zeros += y[i] == 0
    if zeros == 0 or zeros == len(x):
        return 0.0
    best, most = 0.0, SIGNIFICANT / 2 + _log_likelihood(zeros, len(x))
    for quantile in CANDIDATES:
        split = select(scratch[:zeros], int(quantile * (zeros - 1)))
        small, small_zeros = 0, 0
        for i in range(len(x)):
            small += x[i] <= split
            small_zeros += (x[i] <= split) & (y[i] == 0)
        likelihood = _log_likelihood(small_zeros, small)
        likelihood += _log_likelihood(zeros - small_zeros, len(x) - small)
        if likelihood > most and len(x) - small >= LARGER_DONORS:
            best, most = split, likelihood
    return best
