"""When a predictor of 0 means a value of 0: where the reporters show it, and nothing denies it."""

import numpy as np

from ratiocore.arrays import Floats, Ints, Rows
from ratiocore.census.donors import pair_of
from ratiocore.census.records import Census
from ratiocore.estimators.fits import Pair
from ratiocore.settings.target import Target

ZERO_REPORTERS = 10
ZERO_SHARE = 0.9
ZERO_WITNESSES = 3
ZERO_MARGIN = 3.0


def _reporters_at_zero(pair: Pair) -> Ints:
    at = np.flatnonzero(pair.x == 0)
    return np.compress(~(pair.barred[at] | np.isnan(pair.y[at])), at)


def domains_showing_zero(census: Census, fits: Rows) -> Ints:
    """By block, its finest domain with ten reporters at x = 0, if 90 % have y = 0; or -1."""
    domain = census.finest_where(fits["zero_x_reporters"] >= ZERO_REPORTERS)
    shown = fits["zero_x_zeros"] >= ZERO_SHARE * fits["zero_x_reporters"] - 1e-9
    return np.where(shown[domain], domain, -1)


def zero_reach(census: Census, target: Target) -> Floats:
    """[p, q]: how large predictor q may be while predictor p = 0 still means y = 0.

    Take the reporters with p = 0, from the largest q down, until three have y = 0 and these are
    at least half of those taken. The reach is three times the q at which that happens, or else 0.
    """
    reach = np.zeros((len(target.predictors),) * 2)
    if len(reach) == 1:
        return reach
    y = census.amounts[target.name]
    for p, predictor in enumerate(target.predictors):
        reporters = _reporters_at_zero(pair_of(census, target, predictor))
        for q, other in enumerate(target.predictors if len(reporters) else ()):
            sizes = census.amounts[other][reporters]
            order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes > 0)]
            zeros = np.cumsum(y[reporters[order]] == 0)
            shown = (zeros >= ZERO_WITNESSES) & (2 * zeros > np.arange(len(zeros)))
            if shown.any():
                reach[p, q] = ZERO_MARGIN * sizes[order[shown.argmax()]]
    return reach
