"""Steps 4 and 5 of the default method, compiled: the ratios of the donors within the limits.

reference.py states the same in plain NumPy. Without the guards, only the robust ratio is fitted.

Donors are gathered in arrays of four rows: x, y, room for sorting, and the design weight.
"""

import numpy as np

from ratiocore.arrays import Floats, Ints, Rows
from ratiocore.classification import DomainWalk
from ratiocore.compiled import kernel
from ratiocore.estimators.fits import FEW_NONZERO, Pair, gather, is_beyond_fences, is_gross
from ratiocore.estimators.irls import LANES, Loop, Solution, solve
from ratiocore.estimators.zeros import LARGER_DONORS, split_by_zeros

LARGE_CAP = 5.0
"""No donor weighs more in the large businesses' ratio than this many fences."""

LARGE_DONORS = 10


@kernel
def _places_above(xs: Floats, least: float, places: Ints) -> Ints:
    n = np.uint64(0)
    for i in range(len(xs)):
        places[n] = i
        n += np.uint64(xs[i] > least)  # no branch to mispredict
    return places[:n]


@kernel
def _fit_large(
    xs: Floats, ys: Floats, design: Floats | None, fit: np.void, scratch: Floats
) -> None:
    """Step 5: the mean y/x above the fence, weighted by x up to a cap."""
    fence_x, lowest, highest = fit["fence_x"], fit["lowest_ratio"], fit["highest_ratio"]
    for least in (fence_x, min(fit["small_x"], fence_x)):
        donors, weighted, weights, most, its_weight = 0, 0.0, 0.0, 0.0, 0.0
        for i in _places_above(xs, least, scratch.view(np.uint64)):
            if not is_gross(xs[i], ys[i], lowest, highest):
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
            not (is_beyond_fences(x, y, fence_x, fence_y) | is_gross(x, y, lowest, highest))
        )
    return np.int64(n)  # type: ignore[return-value]


@kernel
def _tally(
    xs: Floats, ys: Floats, design: Floats | None, above: float, up_to: float, cap: float
) -> tuple[int, int, float]:
    """In a range of x: the donors, the non-zero ones, and the latter's share of Σx."""
    donors, nonzero = 0, 0
    for i in range(len(xs)):
        within = (xs[i] > above) & (xs[i] <= up_to)
        donors, nonzero = donors + within, nonzero + (within & (ys[i] != 0))
    if nonzero == donors > 0:
        return donors, nonzero, 1.0
    x_all, x_nonzero = np.zeros(LANES), np.zeros(LANES)
    for start in range(0, len(xs), LANES):
        some_x, some_y = xs[start : start + LANES], ys[start : start + LANES]
        for j in range(len(some_x)):
            x = min(some_x[j], cap) if (some_x[j] > above) & (some_x[j] <= up_to) else 0.0
            if design is not None:
                x *= design[start + j]
            x_all[j] += x
            x_nonzero[j] += x if some_y[j] != 0 else 0.0
    return donors, nonzero, x_nonzero.sum() / x_all.sum()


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
        within = (xs[i] > above) & (xs[i] <= up_to) & ((ys[i] != 0) | with_zeros)
        x[n], z[n] = xs[i], ys[i]
        if design is not None:
            weights[n] = design[i]
        n += np.uint64(within)
    for i in range(n):
        z[i] /= x[i]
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
    walk: DomainWalk,
    pair: Pair,
    design: Floats | None,
    guarded: bool,
    loop: Loop,
    fits: Rows,
    space: Floats,
) -> None:
    """Steps 4 and 5, within the limits that `exclude_domains` set."""
    donors, inside = space[:4], space[4:]
    for domain in walk.places:
        fit = fits[domain]
        n = gather(walk, domain, pair, design, donors)
        xs, ys, ds = donors[0, :n], donors[1, :n], None if design is None else donors[3, :n]
        m = _keep_inside(xs, ys, ds, fit, inside)
        if guarded and fit["small_x"] == 0 and fit["nonzero_donors"] < n:
            fit["small_x"] = split_by_zeros(inside[0, :m], inside[1, :m], donors[2])
        if guarded and fit["fence_x"] < np.inf:
            _fit_large(xs, ys, ds, fit, donors[2])
        weights = None if design is None else inside[3, :m]
        _fit_inside(inside[0, :m], inside[1, :m], weights, guarded, loop, donors, fit)
