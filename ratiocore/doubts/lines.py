"""Lines that are no business, but the total or the mean of a domain's other lines."""

import numpy as np

from ratiocore.arrays import Floats, Ints, Rows
from ratiocore.census.records import Census
from ratiocore.compiled import kernel, on_all_cores
from ratiocore.doubts.layout import fields

LINE = fields(floats="probability", ints="position domain", flags="mean")
FILES_WITH_LINES = 0.003
"""The prior chance that a table has such lines at a given level."""
FEWEST_PARTS = 3
NEAR, ROUGHLY = 1e-3, 0.05
"""A total of unrounded figures is off by less than the first share. Up to the second, as where a
part is suppressed, an amount is no evidence either way."""


@kernel
def _by_block(values: Floats, bounds: Ints, out: Floats) -> None:
    """Each block's sum, count, count of values other than 0, and largest value."""
    for block in range(len(bounds) - 1):
        total, count, nonzero, largest = 0.0, 0.0, 0.0, 0.0
        for position in range(bounds[block], bounds[block + 1]):
            value = values[position]
            known = not np.isnan(value)
            total, count = total + (value if known else 0.0), count + known
            nonzero += abs(value) > 0
            largest = value if value > largest else largest
        out[0, block], out[1, block] = total, count
        out[2, block], out[3, block] = nonzero, largest


def _sums(census: Census, values: Floats) -> Floats:
    out = np.zeros((4, census.block_count))
    _by_block(values, census.bounds, out)
    return out


def _last_place(amounts: Floats) -> Floats:
    """1,000 for 25,000, and 0 for 25.5. Round amounts, such as grants, often add up by chance."""
    places = 10.0 ** np.arange(16)
    return np.asarray(((amounts[..., None] % places == 0) * places).max(axis=-1))


def _evidence(own: Floats, expected: Floats, slack: Floats, room: Floats) -> Floats:
    """The log odds, for lines (columns) from their amounts (rows), of a copy against chance.

    By chance, an amount falls within ±d of a given one with a probability of about d / amount,
    or d / `room` if the amounts lie closer together than that.
    """
    off = np.maximum(abs(own - expected), slack)
    usable = abs(own) > 0
    size = np.where(usable, abs(own), np.nan)
    agrees = off <= np.maximum(NEAR * size, slack)
    off_by_chance = np.maximum(off, _last_place(size) / 2)
    against = np.where(off > ROUGHLY * np.minimum(size, room), -4.0, 0.0)
    odds = np.where(agrees, np.log(np.maximum(np.minimum(size, room) / off_by_chance, 1)), against)
    # Amounts go together: where one agrees by chance, the next is within a tenth anyway.
    odds = np.where(agrees, np.maximum(odds - np.log(10), 0), odds)
    return np.asarray(odds.sum(axis=0) + np.log(10) * agrees.any(axis=0))


@kernel
def _candidates(bounds: Ints, key: Floats, largest: Floats, wanted: Floats, slack: Floats) -> Ints:
    """The positions whose key amount is within `slack` of what is wanted in their block."""
    found = []
    for block in np.flatnonzero((largest >= wanted - slack) & (wanted > 0)):
        low, high = wanted[block] - slack[block], wanted[block] + slack[block]
        for position in range(bounds[block], bounds[block + 1]):
            if (key[position] >= low) & (key[position] <= high):
                found.append(position)
    return np.array(found, np.int64)


def find_lines(census: Census, amounts: list[Floats], units: Floats) -> Rows:
    """From the finest level up, so that a grand total is held against the businesses alone."""
    by_block = np.array(on_all_cores(lambda values: _sums(census, values), amounts))
    sums, counts, nonzeros, largest = by_block.transpose(1, 0, 2)
    key = int(np.argmax(np.log1p(abs(sums.sum(axis=1)) / units) * counts.sum(axis=1)))
    lines = np.zeros(0, LINE)
    for level in reversed(census.levels):
        tops = np.zeros((len(amounts), len(level.codes) + 1))
        np.maximum.at(tops.T, level.of_block, largest.T)
        # A domain's sum holds its total twice, and its mean once more if that is there too.
        for mean, beside_mean in ((False, 0), (False, 1), (True, 0)):
            total, count, nonzero = (
                np.array(
                    [np.bincount(level.of_block + 1, row)[level.of_block + 1] for row in table]
                )
                for table in (sums, counts, nonzeros[key : key + 1])
            )
            parts = np.maximum(count - 1 - beside_mean, 1)
            wanted = total / np.maximum(count, 1) if mean else total / (2 + beside_mean / parts)
            slack = units[:, None] * np.ones_like(total) / 2
            reach = np.maximum(slack[key], 0 if mean else ROUGHLY * wanted[key])
            enough = nonzero[0] - 1 - beside_mean >= FEWEST_PARTS
            sought = np.where(enough & (level.of_block >= 0), wanted[key], 0)
            positions = _candidates(census.bounds, amounts[key], largest[key], sought, reach)
            positions = np.setdiff1d(positions, lines["position"])
            blocks = census.block_of(positions)
            own = np.array([values[positions] for values in amounts])
            room = tops[:, level.of_block[blocks]] - total[:, blocks] / np.maximum(
                count[:, blocks], 1
            )
            odds = _evidence(own, wanted[:, blocks], slack[:, blocks], room)
            # Any of a domain's records may chance on its mean; only the largest on its total.
            odds -= np.log(count[key, blocks]) if mean else 0.0
            # If a level has such lines, most of its domains have; one alone is a rarity.
            domains = len(np.unique(level.of_block[sought > 0]))
            shown = len(np.unique(level.of_block[blocks[odds > 3]]))
            common = shown >= 2 and shown > domains / 2
            odds += 0.0 if common else np.log(FILES_WITH_LINES / max(domains, 1))
            found = np.zeros(np.count_nonzero(odds > 0), LINE)
            found["position"], found["mean"] = positions[odds > 0], mean
            found["domain"] = level.first + level.of_block[blocks[odds > 0]]
            found["probability"] = 1 / (1 + np.exp(-odds[odds > 0]))
            lines = np.concatenate([lines, found])
            for row, values in enumerate(own[:, odds > 0]):
                np.subtract.at(sums[row], blocks[odds > 0], np.nan_to_num(values))
                np.subtract.at(counts[row], blocks[odds > 0], ~np.isnan(values))
                np.subtract.at(nonzeros[row], blocks[odds > 0], abs(values) > 0)
    return np.sort(lines, order="position")
