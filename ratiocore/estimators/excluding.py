"""Steps 2 and 3 of the default method, compiled: each domain's fences and limits of y/x.

reference.py states the same in plain NumPy.
"""

import numpy as np

from ratiocore.arrays import Floats, Rows
from ratiocore.classification import DomainWalk
from ratiocore.compiled import kernel
from ratiocore.estimators.fits import FEW_NONZERO, gather, is_beyond_fences, is_gross
from ratiocore.estimators.quantiles import median, quartiles, select

GROSS = 30.0
"""A y/x this many times off the median is a gross error."""

BEYOND_DONORS = 10.0
"""An x this many times above the others' stands alone."""


@kernel
def _nonzero_sizes(values: Floats, out: Floats) -> Floats:
    n = np.uint64(0)
    for value in values:
        out[n] = abs(value)
        n += np.uint64(value != 0)
    return out[:n]


@kernel
def _median_ratio(ratios: Floats) -> float:
    """Of few ratios, take the lower median: half way to a thousandfold error is no ratio."""
    if 0 < len(ratios) < FEW_NONZERO:
        return select(ratios, (len(ratios) - 1) // 2)
    return median(ratios)


@kernel
def _largest_in_company(first: float, second: float, third: float) -> float:
    """The largest x, of the largest three, that does not stand alone."""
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
    for i in range(len(xs)):
        work[i] = xs[i]
    q1, q3 = quartiles(work)
    if guarded and q1 == q3 and xs.max() > q3:
        # Either fence would then be set by the tied businesses, and cut off all larger ones.
        return np.inf, np.inf, q3
    if multiplier == np.inf:
        return np.inf, np.inf, q3 if q1 == q3 else 0.0
    fence_x, tied_x = q3 + multiplier * (q3 - q1), 0.0
    if guarded and q1 == q3:
        fence_x, tied_x = np.inf, q3
    for i in range(len(xs)):
        work[i] = abs(ys[i])
    sizes = _nonzero_sizes(work, work) if guarded else work
    if len(sizes) == 0:
        return fence_x, np.inf, tied_x
    q1, q3 = quartiles(sizes)
    return fence_x, np.inf if guarded and q1 == q3 else q3 + multiplier * (q3 - q1), tied_x


@kernel
def exclude_domains(
    walk: DomainWalk,
    x: Floats,
    y: Floats,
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
        n = gather(walk, domain, x, y, None, space)
        xs, ys, work = space[0, :n], space[1, :n], space[2, :n]
        fence_x, fence_y, tied_x = _fences(xs, ys, multiplier, guarded, work)

        typical, lowest, highest = np.nan, 0.0, np.inf
        if guarded:
            typical = fit["median_ratio"]
            if np.isnan(typical):
                for i in range(len(xs)):
                    work[i] = ys[i] / xs[i]
                typical = _median_ratio(_nonzero_sizes(work, work))
            if typical > 0:
                lowest, highest = 0.0 if signed else typical / GROSS, typical * GROSS

        nonzero, excluded, gross_errors, first, second, third = 0, 0, 0, 0.0, 0.0, 0.0
        for i in range(len(xs)):
            gross = is_gross(xs[i], ys[i], lowest, highest)
            nonzero += ys[i] != 0
            gross_errors += gross
            excluded += gross | is_beyond_fences(xs[i], ys[i], fence_x, fence_y)
            if xs[i] > third and not gross:
                third = min(xs[i], second)
                first, second = max(xs[i], first), max(min(xs[i], first), second)
        fit["donors"], fit["excluded"], fit["gross_errors"] = len(xs), excluded, gross_errors
        fit["nonzero_donors"], fit["largest_x"] = nonzero, _largest_in_company(first, second, third)
        fit["fence_x"], fit["fence_y"], fit["small_x"] = fence_x, fence_y, tied_x
        fit["median_ratio"], fit["lowest_ratio"], fit["highest_ratio"] = typical, lowest, highest
