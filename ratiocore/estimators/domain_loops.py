"""The compiled loops over a level's domains: which donors to exclude, and the fit on the rest."""

from typing import NamedTuple

import numpy as np

from ratiocore.arrays import Floats, Ints, Rows
from ratiocore.compiled import kernel
from ratiocore.estimators.irls import Loop, solve
from ratiocore.estimators.quantiles import fence, median, select, weighted_median

GROSS = 30.0
"""A y/x this many times off the median is a gross error."""

LARGE_CAP = 5.0
"""No donor weighs more in the large businesses' ratio than this many fences."""

LARGE_DONORS = 10

FEW_NONZERO = 10
"""The median of fewer ratios is soon taken over by errors."""

BEYOND_DONORS = 10.0
"""An x this many times above the others' stands alone."""

FIT = np.dtype(
    [
        (name, np.int64)
        for name in (
            *(
                "donors",
                "nonzero_donors",
                "excluded",
                "gross_errors",
                "zero_x_reporters",
                "zero_x_zeros",
            ),
            *("large_donors", "iterations", "converged", "status", "median_borrowed"),
        )
    ]
    + [
        (name, np.float64)
        for name in (
            *("fence_x", "fence_y", "median_ratio", "lowest_ratio", "highest_ratio", "largest_x"),
            *("ratio", "large_ratio", "large_ratio_but_one", "nonzero_share", "scale", "gamma"),
        )
    ]
)
"""One fit. docs/audit-tables.md describes the fields."""


class Walk(NamedTuple):
    """The domains to visit, and where their records stand."""

    domains: Ints
    leaves: Ints
    starts: Ints
    bounds: Ints
    largest: int  # records in the largest of the domains

    def space(self) -> Floats:
        """Rows for x, y, scratch and design weights. NumPy's large pages are quicker to touch."""
        return np.empty((4, self.largest))


@kernel
def _gather(
    walk: Walk, domain: int, x: Floats, y: Floats, design: Floats | None, signed: bool, out: Floats
) -> int:
    """Put x, y and any design weight of the domain's donors in the rows of `out`; count them.

    Donors have x > 0 and a reported y, which is ≥ 0 unless signed.
    """
    least = -np.inf if signed else 0.0
    n, xs, ys, ds = np.uint64(0), out[0], out[1], out[-1]
    for leaf in walk.leaves[walk.starts[domain] : walk.starts[domain + 1]]:
        for i in range(np.uint64(walk.bounds[leaf]), np.uint64(walk.bounds[leaf + 1])):
            xs[n], ys[n] = x[i], y[i]
            if design is not None:
                ds[n] = design[i]
            n += np.uint64((x[i] > 0) & (y[i] >= least))
    return np.int64(n)  # type: ignore[return-value]


@kernel
def _nonzero_sizes(values: Floats, out: Floats) -> Floats:
    n = np.uint64(0)
    for value in values:
        out[n] = abs(value)
        n += np.uint64(value != 0)
    return out[:n]


@kernel
def _is_gross(x: float, y: float, lowest: float, highest: float) -> bool:
    return (y != 0) & ((abs(y) > highest * x) | (abs(y) < lowest * x))


@kernel
def _typical(ratios: Floats) -> float:
    """Of few, the lower median: the mean of a right ratio and a thousandfold one is neither."""
    if 0 < len(ratios) < FEW_NONZERO:
        return select(ratios, (len(ratios) - 1) // 2)
    return median(ratios)


@kernel
def _reach(first: float, second: float, third: float) -> float:
    """The largest x, of the largest three, that does not stand alone."""
    if second > BEYOND_DONORS * third > 0:
        return third
    return second if first > BEYOND_DONORS * second > 0 else first


@kernel
def exclude_domains(
    walk: Walk,
    x: Floats,
    y: Floats,
    signed: bool,
    multiplier: float,
    guarded: bool,
    fits: Rows,
    space: Floats,
) -> None:
    """Steps 1 to 3: set each domain's limits, and count the donors outside them.

    A `median_ratio` that is already set stands in for the domain's own.
    """
    for domain in walk.domains:
        fit = fits[domain]
        n = _gather(walk, domain, x, y, None, signed, space)
        xs, ys, work = space[0, :n], space[1, :n], space[2, :n]
        for i in range(len(xs)):
            work[i] = xs[i]
        fence_x = fence(work, multiplier, guarded)
        for i in range(len(xs)):
            work[i] = abs(ys[i])
        fence_y = fence(_nonzero_sizes(work, work) if guarded else work, multiplier, guarded)

        typical, lowest, highest = np.nan, 0.0, np.inf
        if guarded:
            typical = fit["median_ratio"]
            if np.isnan(typical):
                for i in range(len(xs)):
                    work[i] = ys[i] / xs[i]
                typical = _typical(_nonzero_sizes(work, work))
            if typical > 0:
                lowest, highest = 0.0 if signed else typical / GROSS, typical * GROSS

        nonzero, excluded, gross_errors, first, second, third = 0, 0, 0, 0.0, 0.0, 0.0
        for i in range(len(xs)):
            gross = _is_gross(xs[i], ys[i], lowest, highest)
            nonzero += ys[i] != 0
            gross_errors += gross
            excluded += gross | (xs[i] > fence_x) | (abs(ys[i]) > fence_y)
            if xs[i] > third and not gross:
                third = min(xs[i], second)
                first, second = max(xs[i], first), max(min(xs[i], first), second)
        fit["donors"], fit["excluded"], fit["gross_errors"] = len(xs), excluded, gross_errors
        fit["nonzero_donors"], fit["largest_x"] = nonzero, _reach(first, second, third)
        fit["fence_x"], fit["fence_y"] = fence_x, fence_y
        fit["median_ratio"], fit["lowest_ratio"], fit["highest_ratio"] = typical, lowest, highest


@kernel
def _fit_large(xs: Floats, ys: Floats, design: Floats | None, fit: np.void) -> None:
    """Step 5: the mean y/x above the fence, weighted by x up to a cap."""
    fence_x, lowest, highest = fit["fence_x"], fit["lowest_ratio"], fit["highest_ratio"]
    for least in (fence_x, 0.0):
        donors, weighted, weights, most, its_weight = 0, 0.0, 0.0, 0.0, 0.0
        for i in range(len(xs)):
            if xs[i] > least and not _is_gross(xs[i], ys[i], lowest, highest):
                w = min(xs[i], LARGE_CAP * fence_x)
                if design is not None:
                    w *= design[i]
                term = w * ys[i] / xs[i]
                donors, weighted, weights = donors + 1, weighted + term, weights + w
                if abs(term) > abs(most):
                    most, its_weight = term, w
        if least > 0:
            fit["large_donors"] = donors
        if donors >= LARGE_DONORS:
            break
    fit["large_ratio"] = weighted / weights
    fit["large_ratio_but_one"] = (weighted - most) / (weights - its_weight)


@kernel
def _most_for_a_zero(xs: Floats, ys: Floats, lowest: float, highest: float) -> float:
    """No ratio shows a zero's x to be wrong, so where there is no fence, the others' x cap it."""
    largest = 0.0
    for i in range(len(xs)):
        if xs[i] > largest and ys[i] != 0 and not _is_gross(xs[i], ys[i], lowest, highest):
            largest = xs[i]
    return LARGE_CAP * largest if largest else np.inf


@kernel
def _fit_inside(
    xs: Floats,
    ys: Floats,
    design: Floats | None,
    guarded: bool,
    loop: Loop,
    scratch: Floats,
    fit: np.void,
) -> None:
    """Step 4: the robust ratio of the donors that were not excluded."""
    fence_x, fence_y = fit["fence_x"], fit["fence_y"]
    lowest, highest = fit["lowest_ratio"], fit["highest_ratio"]
    cap = _most_for_a_zero(xs, ys, lowest, highest) if guarded and fence_x == np.inf else np.inf
    n, x_inside, x_fitted = np.uint64(0), 0.0, 0.0
    for i in range(len(xs)):
        x, y = xs[i], ys[i]
        inside = (x <= fence_x) & (abs(y) <= fence_y) & (not _is_gross(x, y, lowest, highest))
        fitted = inside & ((y != 0) | (not guarded))
        xs[n], ys[n] = x, y / x
        x = min(x, cap)
        if design is not None:
            x *= design[i]
            design[n] = design[i]
        x_inside, x_fitted = x_inside + x * inside, x_fitted + x * fitted
        n += np.uint64(fitted)
    fit["nonzero_share"] = x_fitted / x_inside
    if n == 0:
        fit["ratio"], fit["converged"] = fit["nonzero_share"], True  # 0, or NaN with no donor
        return
    if design is None:
        solution = solve(ys[:n], xs[:n], None, loop, scratch)
    else:
        solution = solve(ys[:n], xs[:n], design[:n], loop, scratch)
    fit["ratio"] = solution.ratio * fit["nonzero_share"]
    fit["scale"], fit["gamma"] = solution.scale, solution.gamma
    fit["iterations"], fit["converged"] = solution.iterations, solution.converged


@kernel
def fit_domains(
    walk: Walk,
    x: Floats,
    y: Floats,
    design: Floats | None,
    signed: bool,
    guarded: bool,
    loop: Loop,
    fits: Rows,
    space: Floats,
) -> None:
    """Steps 4 and 5, within the limits that `exclude_domains` set."""
    for domain in walk.domains:
        fit = fits[domain]
        n = _gather(walk, domain, x, y, design, signed, space)
        xs, ys, ds = space[0, :n], space[1, :n], None if design is None else space[3, :n]
        if guarded and fit["fence_x"] < np.inf:
            _fit_large(xs, ys, ds, fit)
        _fit_inside(xs, ys, ds, guarded, loop, space[2], fit)


@kernel
def median_domains(walk: Walk, values: Floats, weights: Floats | None, medians: Floats) -> None:
    """The median of each domain's values, NaN aside."""
    space = np.empty((3, walk.largest))
    for domain in walk.domains:
        n = 0
        for leaf in walk.leaves[walk.starts[domain] : walk.starts[domain + 1]]:
            for i in range(walk.bounds[leaf], walk.bounds[leaf + 1]):
                space[0, n] = values[i]
                if weights is not None:
                    space[1, n] = weights[i]
                n += not np.isnan(values[i])
        if weights is None:
            medians[domain] = median(space[0, :n])
        else:
            medians[domain] = weighted_median(space[0, :n], space[1, :n], space[2])
