"""Domain means that lean on their parents', each also without one fold of the donors."""

import numpy as np

from ratiocore.arrays import Floats, Ints
from ratiocore.census.ids import Keys, uniform
from ratiocore.census.records import Census

FOLDS = 5
FOLD_SEED = 7_919


def folds_of(keys: Keys) -> Ints:
    return (uniform(keys, FOLD_SEED) * FOLDS).astype(np.int64)


def pooled_means(
    census: Census, blocks: Ints, folds: Ints, values: Floats, weights: Floats, prior: float
) -> Floats:
    """By fold and block, the mean without that fold. A last row, `FOLDS`, has every fold in it.

    Level by level, mean = (Σ w·value + prior · the parent's mean) / (Σ w + prior).
    """
    shape, cells = (FOLDS + 1, census.block_count), folds * census.block_count + blocks
    sums, counts = (
        (part := np.bincount(cells, a, shape[0] * shape[1]).reshape(shape)).sum(axis=0) - part
        for a in (values * weights, weights)
    )
    overall = sums[FOLDS].sum() / counts[FOLDS].sum()
    means = (sums.sum(axis=1) + overall) / (counts.sum(axis=1) + 1)  # a fold may hold every donor
    means = np.repeat(means[:, None], census.block_count, axis=1)
    for level in census.levels[1:]:
        domains = np.arange(FOLDS + 1)[:, None] * (len(level.codes) + 1) + level.of_block + 1
        total, count = (np.bincount(domains.ravel(), a.ravel())[domains] for a in (sums, counts))
        means = np.where(level.of_block >= 0, (total + prior * means) / (count + prior), means)
    return means
