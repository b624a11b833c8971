"""What is kept of one ratio fit, and the tests that a donor must pass to enter it."""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from ratiocore.arrays import Flags, Floats, Ints, Rows
from ratiocore.classification import DomainWalk
from ratiocore.compiled import kernel

FEW_NONZERO = 10
"""A median or a ratio of fewer non-zero donors is soon taken over by errors."""


class Status(IntEnum):
    OK = 0
    TOO_FEW_DONORS = 1
    FIXED = 2
    FAILED = 3  # the arithmetic gave no finite ratio
    RAISED = 4  # an exception


_COUNTS = """donors nonzero_donors excluded gross_errors zero_x_reporters zero_x_zeros larger_donors
    large_donors iterations converged status median_borrowed""".split()  # noqa: SIM905
_LIMITS = ["fence_x", "fence_y", "median_ratio", "lowest_ratio", "highest_ratio", "largest_x"]
_ESTIMATES = ["ratio", "large_ratio", "large_ratio_but_one", "nonzero_share", "scale", "gamma"]
_OF_THE_SMALL = ["small_x", "small_ratio", "small_nonzero_share"]  # a `small_x` of 0 is none

FIT = np.dtype(
    [(name, np.int64) for name in _COUNTS]
    + [(name, np.float64) for name in _LIMITS + _ESTIMATES + _OF_THE_SMALL]
)
"""One fit. docs/audit-tables.md describes the fields."""


def blank_fits(predictors: int, domains: int) -> Rows:
    fits = np.zeros((predictors, domains), FIT)
    for name in ("median_ratio", *_ESTIMATES, *_OF_THE_SMALL[1:]):
        fits[name] = np.nan
    return fits


# These two take single numbers in a kernel, and arrays outside one. A limit of NaN is none.


@register_jitable  # type: ignore[untyped-decorator]
def is_gross(x: Any, y: Any, lowest_ratio: Any, highest_ratio: Any) -> Any:
    return (y != 0) & ((np.abs(y) > highest_ratio * x) | (np.abs(y) < lowest_ratio * x))


@register_jitable  # type: ignore[untyped-decorator]
def is_beyond_fences(x: Any, y: Any, fence_x: Any, fence_y: Any) -> Any:
    return (x > fence_x) | (np.abs(y) > fence_y)


def is_excluded(x: Floats, y: Floats, fit: Any) -> Flags:
    """`fit` has the limits: one fit's, or an array of each for the donors."""
    beyond = is_beyond_fences(x, y, fit["fence_x"], fit["fence_y"])
    return np.asarray(beyond | is_gross(x, y, fit["lowest_ratio"], fit["highest_ratio"]))


class Pair(NamedTuple):
    """A predictor and a target, by position. census/donors.py says which records donate."""

    x: Floats
    y: Floats
    barred: Flags
    least_y: float


@register_jitable  # type: ignore[untyped-decorator]
def would_donate(x: Any, y: Any, least_y: float) -> Any:
    """Unless it is barred."""
    return (x > 0) & (y >= least_y)


@kernel
def count_left_out(pair: Pair, bounds: Ints) -> Floats:
    """By block: the barred donors, the reporters whose x is 0, and those whose y is 0 too."""
    counts = np.zeros((3, len(bounds) - 1))
    for block in range(len(bounds) - 1):
        own = slice(bounds[block], bounds[block + 1])
        x, y, barred = pair.x[own], pair.y[own], pair.barred[own]
        donors, reporters, zeros = 0, 0, 0
        for i in range(len(x)):
            at_zero = (x[i] == 0) & ~barred[i]
            donors += would_donate(x[i], y[i], pair.least_y) & barred[i]
            reporters, zeros = (
                reporters + (at_zero & ~np.isnan(y[i])),
                zeros + (at_zero & (y[i] == 0)),
            )
        counts[0, block], counts[1, block], counts[2, block] = donors, reporters, zeros
    return counts


@kernel
def gather(walk: DomainWalk, place: int, pair: Pair, design: Floats | None, out: Floats) -> int:
    """Put x, y and any design weight of a domain's donors in the rows of `out`, and count them."""
    x, y, barred, least_y = pair
    n, xs, ys, ds = np.uint64(0), out[0], out[1], out[3]
    for block in walk.blocks[walk.starts[place] : walk.starts[place + 1]]:
        for i in range(np.uint64(walk.bounds[block]), np.uint64(walk.bounds[block + 1])):
            donates = would_donate(x[i], y[i], least_y) & ~barred[i]
            xs[n], ys[n] = x[i], y[i]
            if design is not None:
                ds[n] = design[i]
            n += np.uint64(donates)
    return np.int64(n)  # type: ignore[return-value]
