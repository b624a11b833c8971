"""The compiled loops over a level's domains: which donors to exclude, and the fit on the rest."""

from typing import NamedTuple

import numpy as np

from ratiocore.arrays import Floats, Ints, Rows
from ratiocore.compiled import kernel
from ratiocore.estimators.irls import Loop, Solution, solve
from ratiocore.estimators.quantiles import median, quartiles, select, weighted_median
from ratiocore.estimators.zeros import LARGER_DONORS, split_by_zeros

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
            *("larger_donors", "large_donors", "iterations", "converged", "status"),
            "median_borrowed",
        )
    ]
    + [
        (name, np.float64)
        for name in (
            *("fence_x", "fence_y", "median_ratio", "lowest_ratio", "highest_ratio", "largest_x"),
            *("ratio", "large_ratio", "large_ratio_but_one", "nonzero_share", "scale", "gamma"),
            *("small_x", "small_ratio", "small_nonzero_share"),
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
        """Two sets of rows for x, y, scratch and design weights. Only what is used takes memory."""
        return np.empty((8, self.largest))


@kernel
def _gather(
    walk: Walk, domain: int, x: Floats, y: Floats, design: Floats | None, signed: bool, out: Floats
) -> int:
    """Put x, y and any design weight of the domain's donors in the rows of `out`; count them.

    Donors have x > 0 and a reported y, which is ≥ 0 unless signed.
    """
    least = -np.inf if signed else 0.0
    n, xs, ys, ds = np.uint64(0), out[0], out[1], out[3]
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
        fence_x, fence_y, tied_x = _fences(xs, ys, multiplier, guarded, work)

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
        fit["fence_x"], fit["fence_y"], fit["small_x"] = fence_x, fence_y, tied_x
        fit["median_ratio"], fit["lowest_ratio"], fit["highest_ratio"] = typical, lowest, highest


@kernel
def _fit_large(xs: Floats, ys: Floats, design: Floats | None, fit: np.void) -> None:
    """Step 5: the mean y/x above the fence, weighted by x up to a cap."""
    fence_x, lowest, highest = fit["fence_x"], fit["lowest_ratio"], fit["highest_ratio"]
    for least in (fence_x, min(fit["small_x"], fence_x)):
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
        if least == fence_x:
            fit["large_donors"] = donors
        if donors >= LARGE_DONORS:
            break
    fit["large_ratio"] = weighted / weights
    fit["large_ratio_but_one"] = (weighted - most) / (weights - its_weight)


@kernel
def _most_for_a_zero(xs: Floats, ys: Floats) -> float:
    """A donor with y = 0 has no ratio, so no test for gross errors catches a wrong x. Cap it."""
    largest = 0.0
    for i in range(len(xs)):
        if xs[i] > largest and ys[i] != 0:
            largest = xs[i]
    return LARGE_CAP * largest if largest else np.inf


@kernel
def _keep_inside(xs: Floats, ys: Floats, design: Floats | None, fit: np.void, out: Floats) -> int:
    """Put the donors that are not excluded in the rows of `out`, and count them."""
    fence_x, fence_y = fit["fence_x"], fit["fence_y"]
    lowest, highest = fit["lowest_ratio"], fit["highest_ratio"]
    n, kept_x, kept_y, kept_design = np.uint64(0), out[0], out[1], out[3]
    for i in range(len(xs)):
        x, y = xs[i], ys[i]
        kept_x[n], kept_y[n] = x, y
        if design is not None:
            kept_design[n] = design[i]
        n += np.uint64(
            (x <= fence_x) & (abs(y) <= fence_y) & (not _is_gross(x, y, lowest, highest))
        )
    return np.int64(n)  # type: ignore[return-value]


@kernel
def _tally(
    xs: Floats, ys: Floats, design: Floats | None, above: float, up_to: float, cap: float
) -> tuple[int, int, float]:
    """In a range of x: the donors, the non-zero ones, and the latter's share of Σx."""
    donors, nonzero, x_all, x_nonzero = 0, 0, 0.0, 0.0
    for i in range(len(xs)):
        within = (xs[i] > above) & (xs[i] <= up_to)
        x = min(xs[i], cap) * within
        if design is not None:
            x *= design[i]
        donors, nonzero = donors + within, nonzero + (within & (ys[i] != 0))
        x_all, x_nonzero = x_all + x, x_nonzero + x * (ys[i] != 0)
    return donors, nonzero, x_nonzero / x_all


@kernel
def _solve_within(
    xs: Floats,
    ys: Floats,
    design: Floats | None,
    above: float,
    up_to: float,
    with_zeros: bool,
    loop: Loop,
    work: Floats,
) -> Solution:
    """The robust ratio of the donors in a range of x; 0 if there are none."""
    n, x, z, weights = np.uint64(0), work[0], work[1], work[3]
    for i in range(len(xs)):
        x[n], z[n] = xs[i], ys[i] / xs[i]
        if design is not None:
            weights[n] = design[i]
        n += np.uint64((xs[i] > above) & (xs[i] <= up_to) & ((ys[i] != 0) | with_zeros))
    if n == 0:
        return Solution(0.0, np.nan, 0, True, np.nan)
    if design is None:
        return solve(z[:n], x[:n], None, loop, work[2])
    return solve(z[:n], x[:n], weights[:n], loop, work[2])


@kernel
def _fit_inside(
    xs: Floats,
    ys: Floats,
    design: Floats | None,
    guarded: bool,
    loop: Loop,
    work: Floats,
    fit: np.void,
) -> None:
    """Step 4, on the donors that are not excluded. The small businesses are fitted apart."""
    small_x, cap, share, above = fit["small_x"], np.inf, 1.0 if len(xs) else np.nan, 0.0
    if guarded:
        if fit["fence_x"] == np.inf:
            cap = _most_for_a_zero(xs, ys)
        larger, nonzero, share = _tally(xs, ys, design, small_x, np.inf, cap)
        fit["larger_donors"] = larger
        if small_x > 0 and larger < LARGER_DONORS:
            share = _tally(xs, ys, design, 0.0, np.inf, cap)[2]
        elif nonzero >= FEW_NONZERO:
            above = small_x
    solution = _solve_within(xs, ys, design, above, np.inf, not guarded, loop, work)
    fit["ratio"], fit["nonzero_share"] = solution.ratio * share, share
    fit["scale"], fit["gamma"] = solution.scale, solution.gamma
    fit["iterations"], fit["converged"] = solution.iterations, solution.converged
    if small_x > 0:
        _, nonzero, share = _tally(xs, ys, design, 0.0, small_x, cap)
        up_to = small_x if nonzero >= FEW_NONZERO else np.inf
        ratio = _solve_within(xs, ys, design, 0.0, up_to, False, loop, work).ratio
        fit["small_ratio"], fit["small_nonzero_share"] = ratio * share, share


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
    donors, inside = space[:4], space[4:]
    for domain in walk.domains:
        fit = fits[domain]
        n = _gather(walk, domain, x, y, design, signed, donors)
        xs, ys, ds = donors[0, :n], donors[1, :n], None if design is None else donors[3, :n]
        m = _keep_inside(xs, ys, ds, fit, inside)
        if guarded and fit["small_x"] == 0 and fit["nonzero_donors"] < n:
            fit["small_x"] = split_by_zeros(inside[0, :m], inside[1, :m], inside[2])
        if guarded and fit["fence_x"] < np.inf:
            _fit_large(xs, ys, ds, fit)
        weights = None if design is None else inside[3, :m]
        _fit_inside(inside[0, :m], inside[1, :m], weights, guarded, loop, donors, fit)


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
