"""Tells amounts from other numbers: an amount is skewed, and grows with the other amounts."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from ratiocore.arrays import Flags, Floats
from ratioflow.intake.propose import hints
from ratioflow.intake.propose.columns import Sampled, ranks

TOO_FEW = 20
"""With fewer records, correlations show nothing, and any number may be an amount."""
GROWS, GROWS_CLOSELY = 0.25, 0.5
"""Rank correlations: enough for a skewed column, and for any other."""
MOST_CLASSES = 10


@dataclass(frozen=True)
class Judged:
    amounts: list[Sampled]
    unsure: list[Sampled]
    """Columns that are spread like amounts, but do not grow with them."""
    size: Floats
    """Each record's mean rank in the amounts."""


def may_be_amount(column: Sampled, first: bool) -> bool:
    """Its own values do not show it to be a date, a share, a serial number or answers."""
    if not column.numeric:
        return False
    if len(column.which) < TOO_FEW:
        named = column.called(hints.ID) or column.called(hints.INDUSTRY)
        return not (column.is_time or _answers(column) or ((named or first) and column.whole))
    constant = column.distinct == 1 and column.reported[0] != 0
    share = column.reported.min() > 0 and column.reported.max() <= 1
    return not (constant or share or column.is_time or _answers(column) or _serial(column))


def _answers(column: Sampled) -> bool:
    return bool(np.isin(column.numbers, [*column.labels]).mean() > 0.5)


def _serial(column: Sampled) -> bool:
    """Numbers that count up, or that fill their range with hardly a repeat."""
    if not column.whole or column.repeats > 1.1 or len(column.reported) < TOO_FEW:
        return False
    steps = np.diff(np.sort(column.reported))
    return bool(np.mean(steps == 1) > 0.7)


def _quantiles(column: Sampled) -> Floats:
    """The low, middle and high sizes of its values other than 0."""
    sizes = np.abs(column.reported[column.reported != 0])
    return np.quantile(sizes, [0.05, 0.5, 0.95]) if len(sizes) else np.ones(3)


def _spread(column: Sampled) -> float:
    """Businesses differ manyfold in an amount, and little in an index or a logarithm."""
    low, _, high = _quantiles(column)
    return float(high / low)


def _skewed(column: Sampled) -> bool:
    """Many small businesses and a few large ones. Codes and telephone numbers lie evenly."""
    low, middle, high = _quantiles(column)
    fixed_width = column.one_width and len(column.texts[0]) >= 3
    return bool(high > 2.5 * middle and high - middle > 2 * (middle - low)) and not fixed_width


def _classes(column: Sampled) -> bool:
    """Codes of one width, or a few small numbers such as size classes, that many records share."""
    if not column.whole or column.called(hints.HEADCOUNT):
        return False
    small = column.distinct <= MOST_CLASSES and column.reported.max() < 100
    return (small and column.repeats >= 3) or (column.one_width and column.repeats >= 10)


def correlations(x: Floats, y: Floats) -> Floats:
    """Of each row of x with each of y, where both have values; 0 if chance would give as much."""
    has_x, has_y = np.isfinite(x).astype(float), np.isfinite(y).T.astype(float)
    x, y, pairs = np.nan_to_num(x), np.nan_to_num(y).T, has_x @ has_y
    with np.errstate(all="ignore"):
        mean_x, mean_y = x @ has_y / pairs, has_x @ y / pairs
        variances = (x**2 @ has_y / pairs - mean_x**2) * (has_x @ y**2 / pairs - mean_y**2)
        found = (x @ y / pairs - mean_x * mean_y) / np.sqrt(variances)
        return np.where(np.isfinite(found) & (np.abs(found) * np.sqrt(pairs) >= 3), found, 0)


def judge(candidates: Sequence[Sampled]) -> Judged:
    """Start at the plainest amount, and take in what grows with those already found."""
    records = len(candidates[0].which)
    if records < TOO_FEW:
        return Judged(list(candidates), [], np.zeros(records))
    varied = [column for column in candidates if not _classes(column)]
    if not (varied := [column for column in varied if _spread(column) >= 2] or varied):
        return Judged([], [], np.zeros(records))
    sizes = np.array([ranks(np.where(c.values == 0, np.nan, np.abs(c.values))) for c in varied])
    skewed = np.array([_skewed(column) for column in varied])
    found = np.arange(len(varied)) == _plainest(varied, sizes, skewed)
    while True:
        with np.errstate(invalid="ignore"):
            size = np.nansum(sizes[found], axis=0) / np.isfinite(sizes[found]).sum(axis=0)
        growth = correlations(sizes, size[None])[:, 0]
        if not (new := ~found & (growth >= np.where(skewed, GROWS, GROWS_CLOSELY))).any():
            break
        found |= new
    unsure = ~found & (skewed | (growth >= GROWS))
    return Judged(
        list(compress(varied, found)), [c for c in compress(varied, unsure) if not _coded(c)], size
    )


def _plainest(columns: Sequence[Sampled], sizes: Floats, skewed: Flags) -> int:
    """The skewed, widely spread and well filled column that grows closely with another."""
    related = correlations(sizes, sizes)
    related[related > 0.9999] = 0  # a column itself, or its square or logarithm
    spreads = [np.log1p(_spread(column)) * np.log1p(column.distinct) for column in columns]
    merit = (related.max(axis=1) + 0.1) * spreads * np.isfinite(sizes).mean(axis=1)
    # Replicate weights grow with each other too.
    unnamed = [not column.called(hints.WEIGHT) for column in columns]
    return max(range(len(columns)), key=lambda n: (unnamed[n], skewed[n], merit[n]))


def _coded(column: Sampled) -> bool:
    """Whole numbers above 0 that are nearly all repeats, as codes are, or have none, as ids."""
    if not column.whole or column.reported.min() <= 0:
        return False
    return column.repeats >= 5 or (column.repeats < 1.01 and not column.gaps)
