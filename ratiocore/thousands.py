"""Find amounts that were keyed a thousand times too large.

On a log scale, each of a record's items should stand about equally far from its domain's median:
that distance is the business's size. Each reading of a record, "the k items that stand highest are
thousandfold", is given a cost (minus a log-likelihood) by three witnesses: the other items, last
period, and the sizes found in the domain. The cheapest reading wins.
"""

from dataclasses import dataclass

import numpy as np

from .arrays import Flags, Floats, Ints
from .census import Census
from .fitting import nearest_median
from .ids import uniform
from .settings import PREVIOUS

THOUSAND = float(np.log(1000))
ERROR_COST = 6.0  # a unit error is taken to strike about one record in e⁶ ≈ 400
LOW_ITEM_COST = 6.0  # an item far too low is as common: a sleeping business, a token amount
EARLIER_COST = 9.0  # last period may be wrong too
TREND_SPREAD = 0.3
LEAST_SPREAD = 0.25
REPORTERS = 20
SAMPLE = 20_000
CHUNK = 250_000


@dataclass(frozen=True)
class UnitErrors:
    """One column's suspects. Only those with a witness beyond the domain are ever corrected."""

    column: str
    positions: Ints
    values: Floats
    by_items: Flags  # some other item of the record is of the right size
    by_previous: Flags

    @property
    def witnessed(self) -> Flags:
        return self.by_items | self.by_previous


@dataclass(frozen=True)
class _Spreads:
    items: Floats  # of each item about the business's size
    above: float  # of sizes: the mean excess in the upper tail
    below: float


def _logs(values: Floats) -> Floats:
    return np.log(np.abs(values), out=np.full(values.shape, np.nan), where=values != 0)


def _spreads(z: Floats) -> _Spreads:
    known = ~np.isnan(z)
    count, total = known.sum(axis=0), np.nansum(z, axis=0)
    items = np.ones(len(z))
    for item, has in enumerate(known & (count > 1)):
        if has.any():
            others = (total - z[item])[has] / (count[has] - 1)
            items[item] = max(1.4826 * np.median(np.abs(z[item, has] - others)), LEAST_SPREAD)
    if not count.any():
        return _Spreads(items, np.inf, np.inf)
    q05, q25, q75, q95 = np.quantile(total[count > 0] / count[count > 0], [0.05, 0.25, 0.75, 0.95])
    above, below = (max(gap / np.log(5), 2 * LEAST_SPREAD) for gap in (q95 - q75, q25 - q05))
    return _Spreads(items, above, below)


def _misfit(standardised: Floats) -> Floats:
    """Student's t with 4 degrees of freedom."""
    return np.asarray(2.5 * np.log1p(standardised**2 / 4))


def _cost(z: Floats, trend: Floats, spreads: _Spreads) -> Floats:
    """The cost of each record as it stands, with the size that suits it best."""
    best = np.full(z.shape[1], np.inf)
    for size in z:
        residual = (z - size) / spreads.items[:, None]
        misfit = _misfit(residual)
        items = np.where(residual < 0, np.minimum(misfit, LOW_ITEM_COST), misfit)
        rarity = np.maximum(size / spreads.above, -size / spreads.below)
        best = np.fmin(best, np.nansum(items, axis=0) + rarity)
    earlier = np.minimum(_misfit(trend / TREND_SPREAD), EARLIER_COST)
    return np.asarray(best + np.nansum(earlier, axis=0))


def _best_reading(z: Floats, trend: Floats, spreads: _Spreads) -> Flags:
    """Which items of each record are thousandfold."""
    best, wrong = _cost(z, trend, spreads), np.zeros(z.shape, bool)
    for cut in z:
        shifted = z >= cut
        shift = THOUSAND * shifted
        cost = ERROR_COST + _cost(z - shift, trend - shift, spreads)
        wrong[:, cost < best] = shifted[:, cost < best]
        best = np.minimum(best, cost)
    return wrong


def find_unit_errors(census: Census, columns: list[str]) -> list[UnitErrors]:
    def typical(column: str) -> Floats:
        sizes = np.abs(census.amounts[column])
        sizes[sizes == 0] = np.nan
        return np.log(nearest_median(census, sizes, REPORTERS)[1])

    def logs(prefix: str, at: Ints | slice, n: int) -> Floats:
        found = [census.amounts.get(prefix + column) for column in columns]
        return np.array([np.full(n, np.nan) if a is None else _logs(a[at]) for a in found])

    medians = np.array([typical(column) for column in columns])
    sample = np.flatnonzero(uniform(census.keys, 0) < SAMPLE / len(census))
    spreads = _spreads(logs("", sample, len(sample)) - medians[:, census.leaf_of(sample)])
    has_earlier = any(PREVIOUS + column in census.amounts for column in columns)

    found = []
    for start in range(0, len(census), CHUNK):
        positions = np.arange(start, min(start + CHUNK, len(census)))
        stretch = slice(start, start + CHUNK)
        now = logs("", stretch, len(positions))
        z = now - medians[:, census.leaf_of(positions)]
        odd = np.fmax.reduce(z) - np.fmin(np.fmin.reduce(z), 0) > THOUSAND / 2
        if has_earlier:
            odd |= np.fmax.reduce(now - logs(PREVIOUS, stretch, len(positions))) > THOUSAND / 2
        z, trend = z[:, odd], now[:, odd] - logs(PREVIOUS, positions[odd], int(odd.sum()))
        wrong = _best_reading(z, trend, spreads)
        by_items = (~wrong & ~np.isnan(z)).any(axis=0)
        found.append((positions[odd], wrong, by_items, trend > THOUSAND / 2))

    positions, wrong, by_items, jumped = (
        np.concatenate(p, axis=-1) for p in zip(*found, strict=True)
    )
    return [
        UnitErrors(
            column,
            at := positions[has],
            census.amounts[column][at],
            by_items[has],
            by_previous[has],
        )
        for column, has, by_previous in zip(columns, wrong, jumped, strict=True)
    ]
