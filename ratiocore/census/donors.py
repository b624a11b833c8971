"""Who may donate. Every fit, model, trial and plot asks here.

A record donates to a fit of y on x if neither value is barred (by a decision, a correction or a
condition), y is reported and not negative unless the target is signed, and x is positive.
"""

from collections.abc import Iterable

import numpy as np

from ratiocore.arrays import Flags, Floats, Ints
from ratiocore.census.records import Census
from ratiocore.settings.target import Target


def unbarred(census: Census, column: str) -> Floats:
    """A column with NaN for the values that are barred from donating."""
    values = census.amounts[column]
    if column in census.barred:
        values = values.copy()
        values[census.barred[column]] = np.nan
    return values


def is_donor_value(y: Floats, target: Target) -> Flags:
    return y >= (-np.inf if target.signed else 0)


def donated(census: Census, target: Target) -> Floats:
    """The target with NaN wherever its value may not donate."""
    y = unbarred(census, target.name)
    if target.signed or not np.fmin.reduce(y, initial=0) < 0:
        return y
    return np.where(is_donor_value(y, target), y, np.nan)


def may_donate(census: Census, target: Target, predictors: Iterable[str] = ()) -> Flags:
    """Which records may donate to a fit on all of the predictors."""
    donors = is_donor_value(unbarred(census, target.name), target)
    for predictor in predictors:
        donors &= unbarred(census, predictor) > 0
    return donors


def barred_donors(census: Census, target: Target, predictor: str) -> Ints:
    """The positions of the records that would donate, were they not barred."""
    none = np.empty(0, np.int64)
    barred = np.union1d(*(census.barred.get(name, none) for name in (target.name, predictor)))
    x, y = census.amounts[predictor][barred], census.amounts[target.name][barred]
    return np.compress((x > 0) & is_donor_value(y, target), barred)


def _sample(starts: Ints, size: int, blocks: Flags | bool) -> Ints:
    """About `size` of the places 0 to starts[-1], spread over the blocks more evenly than all are.

    A block's records stand in order of a hash, so its first few are a random sample of it.
    """
    taken = np.diff(starts) * blocks
    if taken.sum() > size:
        shares = np.sqrt(taken)
        taken = np.minimum(taken, np.ceil(shares * size / shares.sum()).astype(int))
    shifts: Ints = np.repeat(starts[:-1] - np.cumsum(taken) + taken, taken)
    return shifts + np.arange(len(shifts))


def sample_of_donors(
    census: Census, target: Target, size: int, blocks: Flags | bool = True
) -> Census:
    """A census of about `size` of the records that may donate the target. Barred values are NaN."""
    at = np.flatnonzero(may_donate(census, target))
    at = at[_sample(np.searchsorted(at, census.bounds), size, blocks)]
    amounts = {
        column: np.where(np.isin(at, census.barred.get(column, [])), np.nan, values[at])
        for column, values in census.amounts.items()
    }
    weight = None if census.weight is None else census.weight[at]
    bounds = np.searchsorted(at, census.bounds)
    return Census(census.levels, bounds, census.rows[at], census.keys[at], amounts, weight)
