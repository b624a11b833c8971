"""Stage-wise boosting of one sample (Pannekoek, 2018, section III), compiled.

Each stage fits every base learner to the residuals of the stages before it, and keeps the one that
leaves the least sum of squared residuals. Earlier stages are never refitted.
"""

from typing import NamedTuple

import numpy as np

from ratiocore.arrays import Flags, Floats, Ints
from ratiocore.compiled import kernel
from ratiocore.estimators.irls import Loop, solve

RATIO, TWO_MEANS, TWO_RATIOS = range(3)
"""Equations 12, 13 and 14; the last with a ratio times x on each side."""

LEAST_SIDE = 10
"""The fewest donors on either side of a split."""

FOLDS = 5
NEGLIGIBLE = 1e-12
"""A stage that explains less than this share of Σy² fits rounding noise."""


class Sample(NamedTuple):
    x: Floats  # a row for each predictor, all positive
    order: Ints  # each row's donors, from the least x to the greatest
    y: Floats
    weight: Floats  # of each donor's squared residual
    fold: Ints
    usual_ratio: Floats  # the median |y|/x of each predictor


class Stage(NamedTuple):
    """Adds `below` where x ≤ split and `above` elsewhere; times x, unless they are means."""

    learner: int  # -1: there is no stage
    predictor: int
    split: float
    below: float
    above: float


@kernel
def _term(stage: Stage, x: float) -> float:
    coefficient = stage.below if x <= stage.split else stage.above
    return coefficient if stage.learner == TWO_MEANS else coefficient * x


@kernel
def _robust_ratio(
    x: Floats, r: Floats, design: Floats | None, donors: Ints, usual: float, loop: Loop
) -> tuple[float, float, float]:
    """The ratio of the residuals to x; and the scale and γ of their spread, scale × x^γ."""
    n = len(donors)
    z, sizes, scratch = np.empty(n), np.empty(n), np.empty(n)
    for j in range(n):
        # The loop stops on a relative change, so a ratio near 0 is fitted around the usual one.
        z[j], sizes[j] = r[donors[j]] / x[donors[j]] + usual, x[donors[j]]
    if design is None:
        solution = solve(z, sizes, None, loop, scratch)
    else:
        solution = solve(z, sizes, design[donors], loop, scratch)
    return solution.ratio - usual, solution.scale, solution.gamma


@kernel
def _best_cut(x: Floats, donors: Ints, top: Floats, bottom: Floats) -> tuple[int, float, float]:
    """How many donors lie below the least-squares split of Σtop / Σbottom, and both quotients.

    The count is 0 where no split leaves enough donors on both sides.
    """
    all_top, all_bottom = top.sum(), bottom.sum()
    low_top, low_bottom, most = 0.0, 0.0, -1.0
    cut, below, above = 0, 0.0, 0.0
    for j in range(len(donors) - LEAST_SIDE):
        low_top, low_bottom = low_top + top[j], low_bottom + bottom[j]
        if j + 1 >= LEAST_SIDE and x[donors[j]] < x[donors[j + 1]]:
            low, high = low_top / low_bottom, (all_top - low_top) / (all_bottom - low_bottom)
            explained = low * low_top + high * (all_top - low_top)
            if explained > most:
                most, cut, below, above = explained, j + 1, low, high
    return cut, below, above


@kernel
def _two_means(sample: Sample, r: Floats, p: int, donors: Ints) -> Stage:
    x, top, bottom = sample.x[p], np.empty(len(donors)), np.empty(len(donors))
    for j, i in enumerate(donors):
        top[j], bottom[j] = sample.weight[i] * r[i], sample.weight[i]
    cut, below, above = _best_cut(x, donors, top, bottom)
    if cut == 0:
        return Stage(-1, p, np.inf, 0.0, 0.0)
    return Stage(TWO_MEANS, p, (x[donors[cut - 1]] + x[donors[cut]]) / 2, below, above)


@kernel
def _two_ratios(
    sample: Sample,
    r: Floats,
    design: Floats | None,
    p: int,
    donors: Ints,
    ratio: float,
    scale: float,
    gamma: float,
    loop: Loop,
) -> Stage:
    """The split is sought in the residuals about one `ratio`, clipped as in Huber's loss."""
    x, top, bottom = sample.x[p], np.empty(len(donors)), np.empty(len(donors))
    for j, i in enumerate(donors):
        spread = np.sqrt(x[i]) if gamma == 0.5 else x[i] ** gamma
        limit = loop.c * scale * spread if scale > 0 else np.inf
        top[j] = sample.weight[i] * min(max(r[i] - ratio * x[i], -limit), limit)
        bottom[j] = sample.weight[i] * x[i]
    cut = _best_cut(x, donors, top, bottom)[0]
    if cut == 0:
        return Stage(-1, p, np.inf, 0.0, 0.0)
    below = _robust_ratio(x, r, design, donors[:cut], sample.usual_ratio[p], loop)[0]
    above = _robust_ratio(x, r, design, donors[cut:], sample.usual_ratio[p], loop)[0]
    return Stage(TWO_RATIOS, p, (x[donors[cut - 1]] + x[donors[cut]]) / 2, below, above)


@kernel
def _squares_after(sample: Sample, r: Floats, stage: Stage, left_out: int) -> float:
    x, squares = sample.x[stage.predictor], 0.0
    for i in range(len(r)):
        counted = sample.weight[i] * (sample.fold[i] != left_out)
        squares += counted * (r[i] - _term(stage, x[i])) ** 2
    return squares if stage.learner >= 0 else np.inf


@kernel
def _outside(order: Ints, fold: Ints, left_out: int) -> Ints:
    donors, n = np.empty(len(order), np.int64), 0
    for i in order:
        donors[n] = i
        n += fold[i] != left_out
    return donors[:n]


@kernel
def add_stage(
    sample: Sample, r: Floats, design: Floats | None, allowed: Flags, loop: Loop, left_out: int
) -> tuple[Stage, float]:
    """Fit the best stage without the fold `left_out`, and take it off every residual in `r`.

    `allowed` is by predictor and learner. Also gives the sum of squares that the stage leaves.
    """
    best, least = Stage(-1, 0, np.inf, 0.0, 0.0), np.inf
    for p in range(len(sample.x)):
        donors = _outside(sample.order[p], sample.fold, left_out)
        ratio, scale = np.nan, np.nan
        if allowed[p, RATIO] or allowed[p, TWO_RATIOS]:
            ratio, scale, gamma = _robust_ratio(
                sample.x[p], r, design, donors, sample.usual_ratio[p], loop
            )
        for learner in range(3):
            if not allowed[p, learner]:
                continue
            stage = Stage(RATIO, p, np.inf, ratio, ratio)
            if learner == TWO_MEANS:
                stage = _two_means(sample, r, p, donors)
            elif learner == TWO_RATIOS:
                stage = _two_ratios(sample, r, design, p, donors, ratio, scale, gamma, loop)
            squares = _squares_after(sample, r, stage, left_out)
            if squares < least * (1 - 1e-9):  # of two that tie, the earlier predictor and learner
                best, least = stage, squares
    for i in range(len(r)):
        r[i] -= _term(best, sample.x[best.predictor, i])
    return best, least


@kernel
def validated_stages(sample: Sample, design: Floats | None, allowed: Flags, loop: Loop) -> int:
    """How many stages to keep: each must lower the squared residuals of the folds left out.

    `allowed` has a table for each stage.
    """
    n = len(sample.y)
    residuals, before = np.empty((FOLDS, n)), np.inf
    for fold in range(FOLDS):
        for i in range(n):
            residuals[fold, i] = sample.y[i]
    for done in range(len(allowed)):
        for fold in range(FOLDS):
            add_stage(sample, residuals[fold], design, allowed[done], loop, fold)
        squares = 0.0
        for i in range(n):
            squares += sample.weight[i] * residuals[sample.fold[i], i] ** 2
        if done and not squares < before:
            return done
        before = squares
    return len(allowed)
