"""Find amounts that were keyed a thousand times too large.

On a log scale, each of a record's items should stand about equally far from its domain's median:
that distance is the business's size. Each reading of a record, "the k items that stand highest are
thousandfold", is given a cost (minus a log-likelihood) by three witnesses: the other items, last
period, and the sizes found in the domain. The cheapest reading wins, but a balance that holds
only with or only without the correction has the last word on whether it is made.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ratiocore.arrays import Flags, Floats, Ints
from ratiocore.census.edits import Edit
from ratiocore.census.medians import nearest_median
from ratiocore.census.records import Census
from ratiocore.compiled import on_all_cores
from ratiocore.names import PREVIOUS
from ratiocore.results.tables import stacked
from ratiocore.settings.plan import Balance

THOUSAND = float(np.log(1000))
ERROR_COST = 6.0  # a unit error is taken to strike about one record in e⁶ ≈ 400
DOUBT = 1.5  # a reading that loses by less is still worth a look: flagged, and never corrected
LOW_ITEM_COST = 6.0  # an item far too low is as common: a sleeping business, a token amount
EARLIER_COST = 9.0  # last period may be wrong too
TREND_SPREAD = 0.3
LEAST_SPREAD = 0.25
CANDIDATES = 5  # of sizes, and of places to split a record's items, however many items it has
REPORTERS = 20
PER_BLOCK = 300
SAMPLE = 20_000
CHUNK = 100_000


@dataclass(frozen=True)
class UnitErrors:
    """One column's suspects."""

    column: str
    positions: Ints
    values: Floats
    by_items: Flags  # the record's other items are nearer to the corrected size
    by_previous: Flags
    correctable: Flags  # the likeliest reading, with a witness beyond the domain; alike in a record


@dataclass(frozen=True)
class _Usual:
    """What is usual on the log scale, for each item (row) in each block or record (column)."""

    medians: Floats
    spreads: Floats  # of an item about the business's size
    above: float  # of sizes: the mean excess in the upper tail
    below: float

    def at(self, blocks: Ints) -> "_Usual":
        return _Usual(self.medians[:, blocks], self.spreads[:, blocks], self.above, self.below)


def _logs(values: Floats) -> Floats:
    return np.log(np.abs(values), out=np.full(values.shape, np.nan), where=values != 0)


def _deviations(z: Floats) -> Floats:
    """How far each item stands from the mean of the record's others."""
    others = (~np.isnan(z)).sum(axis=0) - 1.0
    return np.asarray(abs(z - (np.nansum(z, axis=0) - z) / np.where(others > 0, others, np.nan)))


def _tails(z: Floats) -> list[float]:
    """Every item varies at least as much as size does, so the narrowest shows size best."""
    known = [item[~np.isnan(item)] for item in z]
    quantiles = [np.quantile(k, [0.1, 0.25, 0.75, 0.9]) for k in known if len(k) >= REPORTERS]
    if not quantiles:
        return [np.inf, np.inf]
    q10, q25, q75, q90 = np.array(quantiles).T
    return [max(gaps.min() / np.log(2.5), 2 * LEAST_SPREAD) for gaps in (q90 - q75, q25 - q10)]


def _usual(census: Census, columns: list[str]) -> _Usual:
    """From each block's first records, which their order makes a random sample."""
    sample, positions = census.heads(PER_BLOCK)
    blocks = sample.block_of(np.arange(len(sample)))
    z = np.array([_logs(census.amounts[column][positions]) for column in columns])
    medians = np.array([nearest_median(sample, item, REPORTERS)[1] for item in z])
    z -= medians[:, blocks]
    spreads = [1.4826 * nearest_median(sample, item, REPORTERS)[1] for item in _deviations(z)]
    tails = _tails(z[:, :: 1 + len(sample) // SAMPLE])
    return _Usual(medians, np.maximum(np.nan_to_num(spreads, nan=1), LEAST_SPREAD), *tails)


def _misfit(standardised: Floats) -> Floats:
    """Student's t with 4 degrees of freedom."""
    return np.asarray(2.5 * np.log1p(standardised**2 / 4))


def _cost(z: Floats, trend: Floats, usual: _Usual) -> Floats:
    """The cost of each record as it stands, with the size that suits it best."""
    best = np.full(z.shape[1], np.inf)
    ordered, last = np.sort(z, axis=0), np.maximum((~np.isnan(z)).sum(axis=0) - 1, 0)
    ranks = np.linspace(0, last, min(len(z), CANDIDATES)).round().astype(int)
    for size in np.take_along_axis(ordered, ranks, axis=0):
        residual = (z - size) / usual.spreads
        misfit = _misfit(residual)
        items = np.where(residual < 0, np.minimum(misfit, LOW_ITEM_COST), misfit)
        rarity = np.maximum(size / usual.above, -size / usual.below)
        best = np.fmin(best, np.nansum(items, axis=0) + rarity)
    as_keyed, too_small = (
        np.nansum(np.minimum(_misfit(change / TREND_SPREAD), EARLIER_COST), axis=0)
        for change in (trend, trend - THOUSAND * (trend > THOUSAND / 2))
    )  # a thousandfold rise shows that one period is in the wrong unit, not which
    return np.asarray(best + np.minimum(as_keyed, ERROR_COST + too_small))


def _best_reading(z: Floats, trend: Floats, usual: _Usual) -> tuple[Flags, Flags]:
    """Which items of each record may be thousandfold, and whether that is likelier than not."""
    as_it_stands = _cost(z, trend, usual)
    best, wrong = as_it_stands + DOUBT, np.zeros(z.shape, bool)
    ordered = np.sort(z, axis=0)
    widest = np.argsort(-np.diff(ordered, axis=0, prepend=-np.inf), axis=0, kind="stable")
    for cut in np.take_along_axis(ordered, widest[:CANDIDATES], axis=0):
        shifted = z >= cut
        shift = THOUSAND * shifted
        cost = ERROR_COST + _cost(z - shift, trend - shift, usual)
        wrong[:, cost < best] = shifted[:, cost < best]
        best = np.minimum(best, cost)
    return wrong, best < as_it_stands


def _mean(z: Floats, among: Flags) -> Floats:
    among = among & ~np.isnan(z)
    count = among.sum(axis=0)
    return np.asarray(np.sum(z, axis=0, where=among) / np.where(count > 0, count, np.nan))


def _holds(balance: Balance, amounts: dict[str, Floats]) -> Flags:
    """Within what is lost when the parts are each rounded."""
    parts = [amounts[part] for part in balance.parts]
    return np.asarray(abs(sum(parts) - amounts[balance.total]) <= 1e-3 * sum(map(abs, parts)))


def find_unit_errors(
    census: Census, columns: list[str], balances: Sequence[Balance] = ()
) -> list[UnitErrors]:
    usual = _usual(census, columns)

    def search(start: int) -> tuple[Ints, Flags, Flags, Flags, Flags]:
        stretch = slice(start, start + CHUNK)
        positions = np.arange(start, min(start + CHUNK, len(census)))
        blocks = census.block_of(positions)
        z = np.array([_logs(census.amounts[column][stretch]) for column in columns])
        odd = np.zeros(len(positions), bool)
        trend = np.full(z.shape, np.nan, np.float32)
        for item, column in enumerate(columns):
            if PREVIOUS + column in census.amounts:
                trend[item] = z[item] - _logs(census.amounts[PREVIOUS + column][stretch])
                odd |= trend[item] > THOUSAND / 2
            z[item] -= usual.medians[item][blocks]
        odd |= np.fmax.reduce(z) - np.fmin(np.fmin.reduce(z), 0) > THOUSAND / 2
        z, trend = z[:, odd], trend[:, odd]
        wrong, likely = _best_reading(z, trend.astype(float), usual.at(blocks[odd]))
        apart = _mean(z, wrong) - _mean(z, ~wrong)  # NaN where no other item can witness
        by_items, by_previous = apart > THOUSAND / 2, trend > THOUSAND / 2
        witnessed = np.where(np.isnan(apart), (wrong & by_previous).any(axis=0), by_items)
        correctable = likely & witnessed
        given = {column: census.amounts[column][positions[odd]] for column in columns}
        mended = {c: given[c] / np.where(w, 1000, 1) for c, w in zip(columns, wrong, strict=True)}
        verdicts = [(_holds(balance, given), _holds(balance, mended)) for balance in balances]
        correctable |= np.any([after & ~before for before, after in verdicts], axis=0)
        correctable &= ~np.any([before & ~after for before, after in verdicts], axis=0)
        decided = [np.isin(positions[odd], census.barred.get(column, [])) for column in columns]
        correctable &= ~(wrong & decided).any(axis=0)
        by_items, correctable = (np.broadcast_to(flag, z.shape) for flag in (by_items, correctable))
        return positions[odd], wrong, by_items, by_previous, correctable

    found = zip(*on_all_cores(search, range(0, len(census), CHUNK)), strict=True)
    positions, wrong, *evidence = (np.concatenate(parts, axis=-1) for parts in found)
    errors = []
    for column, has, *flags in zip(columns, wrong, *evidence, strict=True):
        values = census.amounts[column][positions[has]]
        errors.append(UnitErrors(column, positions[has], values, *(flag[has] for flag in flags)))
    return errors


def unit_errors_table(census: Census, found: list[UnitErrors]) -> pa.Table:
    flags = dict.fromkeys(["by_items", "by_previous", "correctable"], pa.bool_())
    parts = [(e.positions, e.column, e.values, *(getattr(e, f) for f in flags)) for e in found]
    return stacked(census, {"column": pa.string(), "value": pa.float64(), **flags}, parts)


def corrections_of(census: Census, errors: list[UnitErrors]) -> list[Edit]:
    edits = []
    for found in errors:
        positions = found.positions[found.correctable]
        original = census.amounts[found.column][positions]
        reason = "keyed a thousand times too large"
        edits.append(Edit(found.column, "thousands", positions, original, original / 1000, reason))
    return edits
