"""Who may donate. Every fit, model, trial and plot asks here.

A record donates to a fit of y on x if neither value is barred (by a decision, a correction or a
condition), y is reported and not negative unless the target is signed, and x is positive.
"""

from collections.abc import Collection

import numpy as np

from ratiocore.arrays import Flags, Floats, Ints
from ratiocore.census.records import Census
from ratiocore.compiled import kernel
from ratiocore.estimators.fits import Pair
from ratiocore.settings.target import Target


def barred_in(census: Census, *columns: str) -> Flags:
    """Which records are barred from donating any of the columns."""
    barred = np.zeros(len(census), bool)
    for column in columns:
        barred[census.barred.get(column, [])] = True
    return barred


def _least_y(target: Target) -> float:
    return -np.inf if target.signed else 0.0


def is_donor_value(y: Floats, target: Target) -> Flags:
    return y >= _least_y(target)


def may_donate(census: Census, target: Target, predictors: Collection[str] = ()) -> Flags:
    """Which records may donate to a fit on all of the predictors."""
    donors = is_donor_value(census.amounts[target.name], target)
    donors &= ~barred_in(census, target.name, *predictors)
    for predictor in predictors:
        donors &= census.amounts[predictor] > 0
    return donors


def may_inform(census: Census, column: str) -> Flags:
    """Which records have a value that is not barred, whatever its sign."""
    return ~(np.isnan(census.amounts[column]) | barred_in(census, column))


def pair_of(census: Census, target: Target, predictor: str) -> Pair:
    """All that a compiled loop needs to find the donors of one fit."""
    x, y = census.amounts[predictor], census.amounts[target.name]
    return Pair(x, y, barred_in(census, target.name, predictor), _least_y(target))


@kernel
def _first_of_each_block(flags: Flags, bounds: Ints, taken: Ints) -> Ints:
    positions, n = np.empty(taken.sum(), np.int64), 0
    for block in range(len(taken)):
        position, enough = bounds[block], n + taken[block]
        while n < enough:
            positions[n] = position
            n, position = n + flags[position], position + 1
    return positions


def _sample(census: Census, donors: Flags, size: int, blocks: Flags | bool) -> Ints:
    """The positions of about `size` donors, spread over the blocks more evenly than all are.

    A block's records stand in order of a hash, so its first few are a random sample of it.
    """
    taken = census.block_sums(donors).astype(int) * blocks
    if taken.sum() > size:
        shares = np.sqrt(taken)
        taken = np.minimum(taken, np.ceil(shares * size / shares.sum()).astype(int))
    return _first_of_each_block(donors, census.bounds, taken)


def sample_of_donors(
    census: Census, target: Target, size: int, blocks: Flags | bool = True
) -> Census:
    """A census of about `size` of the records that may donate the target. Barred values are NaN."""
    at = _sample(census, may_donate(census, target), size, blocks)
    sample = census.part(at, census.amounts)
    for column in census.barred.keys() & sample.amounts.keys():
        sample.amounts[column][barred_in(census, column)[at]] = np.nan
    return sample
