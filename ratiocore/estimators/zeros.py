"""True zeros, which are commoner among small businesses: one who works alone pays no salary."""

import numpy as np

from ratiocore.arrays import Floats, Ints
from ratiocore.compiled import kernel
from ratiocore.estimators.quantiles import count_nonzero, select

CANDIDATES = (0.25, 0.5, 0.75, 0.9, 1.0)
"""The quantiles of the zeros' x at which the donors may be split."""

SIGNIFICANT = 10.83
"""The 0.1 % point of χ² with one degree of freedom."""

STRETCH = 2048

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
def _up_to(values: Floats, limits: Floats) -> Ints:
    """How many values there are up to each limit. A stretch of them stays in the cache."""
    counts = np.zeros(len(limits), np.int64)
    for start in range(0, len(values), STRETCH):
        some = values[start : start + STRETCH]
        for k, limit in enumerate(limits):
            count = 0
            for i in range(len(some)):
                count += some[i] <= limit
            counts[k] += count
    return counts


@kernel
def split_by_zeros(x: Floats, y: Floats, scratch: Floats) -> float:
    """The x up to which the share of zeros clearly differs from that above it, or 0 if none does.

    Of the candidates, the one with the greatest likelihood ratio wins.
    """
    zeros = len(y) - count_nonzero(y)
    if zeros == 0 or zeros == len(x):
        return 0.0
    of_zeros, splits = scratch[:zeros], np.empty(len(CANDIDATES))
    n = 0
    for i in range(len(x)):
        if y[i] == 0:
            of_zeros[n], n = x[i], n + 1
    for k, quantile in enumerate(CANDIDATES):
        splits[k] = select(of_zeros, int(quantile * (zeros - 1)))
    best, most = 0.0, SIGNIFICANT / 2 + _log_likelihood(zeros, len(x))
    for split, small, small_zeros in zip(splits, _up_to(x, splits), _up_to(of_zeros, splits)):  # noqa: B905
        likelihood = _log_likelihood(small_zeros, small)
        likelihood += _log_likelihood(zeros - small_zeros, len(x) - small)
        if likelihood > most and len(x) - small >= LARGER_DONORS:
            best, most = split, likelihood
    return best
