"""When a predictor of 0 means a value of 0: where the reporters show it, and nothing denies it."""

import numpy as np

from ratiocore.arrays import Floats, Ints, Rows
from ratiocore.census.donors import unbarred
from ratiocore.census.records import Census
from ratiocore.settings.target import Target

ZERO_REPORTERS = 10
ZERO_SHARE = 0.9
ZERO_WITNESSES = 3
ZERO_MARGIN = 3.0


def count_zero_reporters(census: Census, target: Target, predictor: str) -> tuple[Floats, Floats]:
    """By domain: the reporters whose predictor is 0, and those of them whose target is 0."""
    at_zero = np.flatnonzero(unbarred(census, predictor) == 0)
    y, blocks = unbarred(census, target.name)[at_zero], census.block_of(at_zero)
    return census.roll_up_cells(blocks, ~np.isnan(y)), census.roll_up_cells(blocks, y == 0)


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
    y = unbarred(census, target.name)
    for p, predictor in enumerate(target.predictors):
        reporters = np.flatnonzero(unbarred(census, predictor) == 0)
        reporters = reporters[~np.isnan(y[reporters])]
        for q, other in enumerate(target.predictors if len(reporters) else ()):
            sizes = census.amounts[other][reporters]
            order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes > 0)]
            zeros = np.cumsum(y[reporters[order]] == 0)
            shown = (zeros >= ZERO_WITNESSES) & (2 * zeros > np.arange(len(zeros)))
            if shown.any():
                reach[p, q] = ZERO_MARGIN * sizes[order[shown.argmax()]]
    return reach
