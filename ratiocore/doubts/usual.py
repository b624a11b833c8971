"""What is usual in a sample: each column's predictors, and each factor's centre and spread."""

from dataclasses import dataclass

import numpy as np

from ratiocore.arrays import Floats, Ints, Rows
from ratiocore.census.medians import nearest_median
from ratiocore.census.records import Census
from ratiocore.doubts.density import SIZES, SIZES_PER_LOG, SMALLEST_LOG
from ratiocore.doubts.layout import CURVE, DOMAIN, EARLIER, NOW, ONE, WEIGHT
from ratiocore.doubts.shapes import BANDS, place_of
from ratiocore.estimators.quantiles import median

Predictor = tuple[int, int, int]
"""Three columns, for log parent + log plus − log minus."""

NONE = (ONE, ONE, ONE)
PREDICTORS = 3
"""Of each sort: another item, and another item with last period's ratio to it."""
PAIRS = 8
"""The fewest records from which a ratio is learnt."""
TO_COMPARE = 2000
PER_CLASS, CLASSES = 150, 8
FOR_CENTRE, FOR_SPREAD = 15, 40
LEAST_SPREAD, LEAST_SPREAD_ALONE, UNKNOWN_SPREAD = 0.03, 0.3, 3.0
MAD = 1.4826

_GRID = SMALLEST_LOG + (np.arange(SIZES) + 0.5) / SIZES_PER_LOG


@dataclass(frozen=True)
class Factor:
    column: int
    predictor: Predictor
    curve: Rows  # CURVE, by size of the predictor
    domains: Rows  # DOMAIN, by block
    records: Ints  # those of the sample that have a residual
    places: Ints  # their residuals' places in a shape


def _median(values: Floats) -> float:
    return median(values.copy())


def _predicted(logs: Floats, predictor: Predictor) -> Floats:
    return np.asarray(logs[predictor[0]] + logs[predictor[1]] - logs[predictor[2]])


def _spread(logs: Floats, column: int, predictor: Predictor) -> tuple[float, int]:
    """The mean distance of the log ratios from their median, capped; and how many there are."""
    ratios = logs[column] - _predicted(logs, predictor)
    ratios = ratios[~np.isnan(ratios)]
    if len(ratios) < PAIRS:
        return np.inf, 0
    distances = abs(ratios - _median(ratios))
    return float(np.minimum(distances, 3).mean() + LEAST_SPREAD) * (1 + 2 / len(ratios)), len(
        ratios
    )


def _as_root(logs: Floats, columns: Rows, column: int, others: list[int]) -> float:
    """How well a column leads: by its ties to the others, and best if it is a register's count."""
    pairs = (_spread(logs, other, (column, ONE, ONE)) for other in others[:20] if other != column)
    ties = sum(count / max(spread, 0.5) for spread, count in pairs)
    return float(ties * (100 if columns["register"][column] else 1))


def choose_predictors(logs: Floats, columns: Rows) -> dict[int, list[Predictor]]:
    """The columns in order, each with its predictors, best first.

    A period's columns are ordered as Prim's algorithm grows Chow and Liu's tree: from a register's
    column if there is one, and next always the column of which those before tell most.
    """
    logs = np.ascontiguousarray(logs[:, :: 1 + logs.shape[1] // TO_COMPARE])
    chosen: dict[int, list[Predictor]] = {}
    for part in (EARLIER, NOW, WEIGHT):
        left = [int(column) for column in np.flatnonzero(columns["part"] == part)]
        alone = {column: _spread(logs, column, NONE) for column in left}
        spreads: dict[int, dict[int, float]] = {column: {} for column in left}
        told = {column: _as_root(logs, columns, column, left) for column in left}
        placed: list[int] = []
        while left:
            column = max(left, key=told.__getitem__)
            left.remove(column)
            near = sorted(spreads[column], key=spreads[column].__getitem__)[:PREDICTORS]
            options = [(parent, ONE, ONE) for parent in dict.fromkeys(near + placed[:1])]
            if earlier := columns["earlier"][column]:
                options.append((earlier, ONE, ONE))
                options += [
                    (p, earlier, columns["earlier"][p]) for p in near if columns["earlier"][p]
                ]
            ranked = sorted((_spread(logs, column, option)[0], option) for option in options)
            useful = [
                option
                for spread, option in ranked
                if spread < (np.inf if columns["register"][option[0]] else 1.2 * alone[column][0])
            ]
            chosen[column] = [*useful, NONE]
            if not placed:
                told = dict.fromkeys(left, -np.inf)
            placed.append(column)
            for other in left:
                spread, pairs = _spread(logs, other, (column, ONE, ONE))
                if pairs:
                    spreads[other][column] = spread
                    told[other] = max(told[other], pairs * (np.log(alone[other][0] / spread) + 0.5))
            if placed == [column] and columns["register"][column]:
                # The tie to the register is what shows a form's unit, so it is the closest one.
                common = [c for c in left if spreads[c] and alone[c][1] > alone[column][1] / 4]
                if common:
                    told[min(common, key=lambda other: spreads[other][column])] = np.inf
    return chosen


def _classes(predicted: Floats) -> list[Ints]:
    """The records in classes of the predictor's size. Equal sizes stay together."""
    order = np.argsort(predicted, kind="stable")
    count = int(np.clip(len(order) // PER_CLASS, 1, CLASSES))
    cuts = np.searchsorted(
        predicted[order], predicted[order[len(order) * np.arange(1, count) // count]]
    )
    return np.split(order, [cut for cut in np.unique(cuts) if cut >= PER_CLASS / 2])


def _by_domain(sample: Census, records: Ints, values: Floats, least: int, default: float) -> Floats:
    spread_out = np.full(len(sample), np.nan)
    spread_out[records] = values
    return np.nan_to_num(nearest_median(sample, spread_out, least)[1], nan=default)


def _typical(distances: Floats) -> float:
    """A standard deviation from the distances that are not ties."""
    distances = distances[distances > 1e-9]
    return MAD * _median(distances) * (1 + 2 / len(distances)) if len(distances) > 2 else 0.0


def _fit_signs(curve: Rows, values: Floats, predicted: Floats, signed: bool) -> None:
    prior = np.array([0.2, 1, 0.5 if signed else 0.002])
    sizes, shares = [0.0], [prior / prior.sum()]
    if len(values):
        classes = _classes(predicted)
        sizes = [predicted[rows[len(rows) // 2]] for rows in classes]
        states = np.where(values < 0, 2, values > 0)
        shares = [
            (np.bincount(states[c], minlength=3) + prior) / (len(c) + prior.sum()) for c in classes
        ]
    for name, share in zip(("zero", "positive", "negative"), np.transpose(shares), strict=True):
        curve[name] = np.log(np.interp(_GRID, sizes, share))


def fit_factor(
    sample: Census,
    values: Floats,
    logs: Floats,
    column: int,
    predictor: Predictor,
    unit: float,
    signed: bool,
) -> Factor:
    """Medians throughout, so that the wrong values in the sample do no harm."""
    curve, domains = np.zeros(SIZES, CURVE), np.zeros(sample.block_count, DOMAIN)
    predicted = _predicted(logs, predictor)
    known = ~np.isnan(predicted + values[column])
    _fit_signs(curve, values[column][known], predicted[known], signed)
    records = np.flatnonzero(~np.isnan(predicted + logs[column]))
    predicted, blocks = predicted[records], sample.block_of(records)
    ratios = logs[column][records] - predicted
    size = np.clip((predicted - SMALLEST_LOG) * SIZES_PER_LOG, 0, SIZES - 1).astype(int)
    spread, by_block = np.full(SIZES, UNKNOWN_SPREAD), np.ones(sample.block_count)
    curve["shift"] = _median(ratios) if len(ratios) else 0.0
    if len(records) >= PAIRS:
        classes = _classes(predicted)
        sizes = [predicted[rows[len(rows) // 2]] for rows in classes]
        below = np.cumsum(np.bincount(size, minlength=SIZES))
        curve["shape"] = (below + np.append(0, below[:-1])) * BANDS // (2 * len(size) + 1)
        # Size and domain go together, so the domains' shifts are fitted before and after.
        within = ratios - _by_domain(sample, records, ratios, FOR_CENTRE, 0)[blocks]
        curve["shift"] += np.interp(_GRID, sizes, [_median(within[rows]) for rows in classes])
        shifts = _by_domain(sample, records, ratios - curve["shift"][size], FOR_CENTRE, 0)
        domains["shift"] = shifts
        distances = abs(ratios - curve["shift"][size] - shifts[blocks])
        spread = np.interp(_GRID, sizes, [_typical(distances[rows]) for rows in classes])
        # Rounding alone spreads small whole numbers.
        spread = np.maximum(
            spread, 0.4 * np.exp(np.minimum(np.log(unit) - _GRID - curve["shift"], 0))
        )
        spread = np.maximum(spread, LEAST_SPREAD_ALONE if predictor == NONE else LEAST_SPREAD)
        untied = distances > 1e-9
        relative = MAD * distances[untied] / spread[size[untied]]
        by_block = _by_domain(sample, records[untied], relative, FOR_SPREAD, 1)
        by_block = np.maximum(by_block, np.maximum(by_block, 0.3) ** 0.7)  # narrow may be luck
    curve["sharpness"], curve["log_sharpness"] = 1 / spread, -np.log(spread)
    domains["sharpness"], domains["log_sharpness"] = 1 / by_block, -np.log(by_block)
    residuals = ratios - curve["shift"][size] - domains["shift"][blocks]
    places = place_of(residuals / spread[size] / by_block[blocks], curve["shape"][size])
    return Factor(column, predictor, curve, domains, records.astype(np.int32), places)
