"""Steps 2 and 3 of the default method, compiled: each domain's fences and limits of y/x.

reference.py states the same in plain NumPy.
"""

import numpy as np

from ratiocore.arrays import Floats, Rows
from ratiocore.classification import DomainWalk
from ratiocore.compiled import kernel
from ratiocore.estimators.fits import FEW_NONZERO, Pair, gather, is_beyond_fences, is_gross
from ratiocore.estimators.quantiles import count_nonzero, quartiles_of_sizes, sizes_at

GROSS = 30.0
"""A y/x this many times off the median is a gross error."""

BEYOND_DONORS = 10.0
"""An x this many times above the others' stands alone."""


@kernel
def _median_ratio(xs: Floats, ys: Floats, ratios: Floats) -> float:
    """Of the |y/x| other than 0.

    Of few ratios, take the lower median: half way to a thousandfold error is no ratio.
    """
    for i in range(len(xs)):
        ratios[i] = ys[i] / xs[i]
    n = count_nonzero(ratios)
    if n == 0:
        return np.nan
    middle = np.full(1, (n - 1) // 2 if n < FEW_NONZERO else (n - 1) / 2)
    return float(sizes_at(ratios, len(ratios) - n, middle, ratios)[0])


@kernel
def _largest_in_company(xs: Floats, ys: Floats, lowest: float, highest: float) -> float:
    """The largest x, of the largest three that are no gross errors, that does not stand alone."""
    first, second, third = 0.0, 0.0, 0.0
    for i in range(len(xs)):
        if xs[i] > third and not is_gross(xs[i], ys[i], lowest, highest):
            third = min(xs[i], second)
            first, second = max(xs[i], first), max(min(xs[i], first), second)
    if second > BEYOND_DONORS * third > 0:
        return third
    return second if first > BEYOND_DONORS * second > 0 else first


@kernel
def _fences(
    xs: Floats, ys: Floats, multiplier: float, guarded: bool, work: Floats
) -> tuple[float, float, float]:
    """Step 2: Q3 + multiplier · IQR on x and on |y|; and the x that most donors share, or 0."""
    if len(xs) == 0 or (multiplier == np.inf and not guarded):
        return np.inf, np.inf, 0.0
    q1, q3 = quartiles_of_sizes(xs, np.int64(0), work)  # type: ignore[arg-type]
    if guarded and q1 == q3 and xs.max() > q3:
        # Either fence would then be set by the tied businesses, and cut off all larger ones.
        return np.inf, np.inf, q3
    if multiplier == np.inf:
        return np.inf, np.inf, q3 if q1 == q3 else 0.0
    fence_x, tied_x = q3 + multiplier * (q3 - q1), 0.0
    if guarded and q1 == q3:
        fence_x, tied_x = np.inf, q3
    zeros = len(ys) - count_nonzero(ys) if guarded else 0
    if zeros == len(ys):
        return fence_x, np.inf, tied_x
    q1, q3 = quartiles_of_sizes(ys, zeros, work)
    return fence_x, np.inf if guarded and q1 == q3 else q3 + multiplier * (q3 - q1), tied_x


@kernel
def exclude_domains(
    walk: DomainWalk,
    pair: Pair,
    signed: bool,
    multiplier: float,
    guarded: bool,
    fits: Rows,
    space: Floats,
) -> None:
    """Set each domain's limits, and count the donors outside them.

    A `median_ratio` that is already set stands in for the domain's own.
    """
    for domain in walk.places:
        fit = fits[domain]
        n = gather(walk, domain, pair, None, space)
        xs, ys, work = space[0, :n], space[1, :n], space[2, :n]
        fence_x, fence_y, tied_x = _fences(xs, ys, multiplier, guarded, work)

        typical, lowest, highest = np.nan, 0.0, np.inf
        if guarded:
            typical = fit["median_ratio"]
            if np.isnan(typical):
                typical = _median_ratio(xs, ys, work)
            if typical > 0:
                lowest, highest = 0.0 if signed else typical / GROSS, typical * GROSS

        nonzero, excluded, gross_errors = 0, 0, 0
        for i in range(len(xs)):
            gross = is_gross(xs[i], ys[i], lowest, highest)
            nonzero += ys[i] != 0
            gross_errors += gross
            excluded += gross | is_beyond_fences(xs[i], ys[i], fence_x, fence_y)
        fit["donors"], fit["excluded"], fit["gross_errors"] = len(xs), excluded, gross_errors
        fit["nonzero_donors"] = nonzero
        fit["largest_x"] = _largest_in_company(xs, ys, lowest, highest)
        fit["fence_x"], fit["fence_y"], fit["small_x"] = fence_x, fence_y, tied_x
        fit["median_ratio"], fit["lowest_ratio"], fit["highest_ratio"] = typical, lowest, highest
