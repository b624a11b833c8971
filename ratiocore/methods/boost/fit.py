"""One boosted model: its settings, the weights of its donors, and when it stops."""

import re
from dataclasses import dataclass

import numpy as np

from ratiocore.arrays import Flags, Floats
from ratiocore.errors import InputError, suggestion
from ratiocore.estimators.estimator import Estimator
from ratiocore.methods.boost.loops import (
    FOLDS,
    LEAST_SIDE,
    NEGLIGIBLE,
    RATIO,
    Sample,
    Stage,
    add_stage,
    validated_stages,
)
from ratiocore.settings.target import MethodSettings

LEARNERS = ["ratio", "two_means", "two_ratios"]
PARAMETERS = [1, 3, 3]  # of each learner, for the AIC
STAGES = 4
LARGEST = 5
"""No donor weighs more in a sum of squares than it would at the size of the fifth largest."""

FAR = 3.0
"""Nor more than it would with a y this many times what the median ratios give."""


@dataclass(frozen=True)
class Boosted:
    """y = nonzero_share × the sum of the stages."""

    stages: list[Stage]
    nonzero_share: float
    donors: int
    small_x: float = 0.0  # up to this value of the first predictor, the next share holds instead
    small_nonzero_share: float = np.nan


def sequence_of(settings: MethodSettings) -> list[tuple[int, str]]:
    """The learner and the predictor of each stage that `sequence` fixes."""
    stages = []
    for text in settings.sequence or ():
        if not (found := re.fullmatch(r"\s*(\w+)\((.+)\)\s*", text)):
            raise InputError(
                f"`sequence`: write '{text}' as LEARNER(PREDICTOR), like ratio(sales)."
            )
        learner, predictor = found.groups()
        if learner not in LEARNERS:
            raise InputError(f"`sequence`: no learner '{learner}'. {suggestion(learner, LEARNERS)}")
        if predictor not in settings.by:
            hint = suggestion(predictor, settings.by)
            raise InputError(f"`sequence`: '{predictor}' is not listed in `by`. {hint}")
        stages.append((LEARNERS.index(learner), predictor))
    return stages


def allowed_learners(settings: MethodSettings, predictors: list[str]) -> Flags:
    """What may be chosen, by stage, predictor and learner."""
    if not settings.sequence:
        allowed = np.ones((settings.stages or STAGES, len(predictors), len(LEARNERS)), bool)
        allowed[0, :, RATIO + 1 :] = False  # the stages extend a ratio model
        return allowed
    fixed = [(learner, name) for learner, name in sequence_of(settings) if name in predictors]
    allowed = np.zeros((len(fixed), len(predictors), len(LEARNERS)), bool)
    for stage, (learner, name) in zip(allowed, fixed, strict=True):
        stage[predictors.index(name), learner] = True
    return allowed[: settings.stages]


def _restraint(x: Floats) -> Floats:
    """1 for all but the very largest, so that one record in the wrong unit decides nothing."""
    rank = max(x.shape[1] - LARGEST, 0)
    cap = np.partition(x, rank, axis=1)[:, rank, None]
    return np.asarray(np.minimum(cap / x, 1).min(axis=0))


def _stages(
    sample: Sample, design: Floats | None, allowed: Flags, stop: str, estimator: Estimator
) -> list[Stage]:
    n = len(sample.y)
    if stop != "none" and n < 2 * LEAST_SIDE:
        allowed = allowed[:1]
    elif stop == "cv" and len(allowed) > 1:
        allowed = allowed[: validated_stages(sample, design, allowed, estimator.loop(1e-3))]
    stages: list[Stage] = []
    residuals, loop = sample.y.copy(), estimator.loop()
    before = total = float((sample.weight * sample.y**2).sum())
    for choices in allowed:
        stage, squares = add_stage(sample, residuals, design, choices, loop, -1)
        if stage.learner < 0:  # too few donors for a split
            continue
        # AIC = n·log(squares) + 2·parameters
        penalty = np.exp(2 * PARAMETERS[stage.learner] / n) if stop == "aic" else 1.0
        if stages and stop != "none" and not before - squares * penalty > NEGLIGIBLE * total:
            break
        stages.append(stage)
        before = squares
    return stages


def boost(
    x: Floats,
    y: Floats,
    design: Floats | None,
    allowed: Flags,
    stop: str,
    estimator: Estimator,
    draws: Floats,
    small_x: float,
) -> Boosted:
    """Fit y on the rows of x. `draws` deals the donors into folds.

    A true zero is no outlier: the stages are fitted to the other donors, and scaled by their share.
    Businesses whose first predictor is at most `small_x` have a share of their own.
    """
    donors, nonzero = len(y), y != 0
    if not nonzero.any():
        return Boosted([], 0.0, donors)
    small = x[0] <= small_x
    if not small.any() or small.all():
        small, small_x = np.zeros(donors, bool), 0.0
    share, small_share = 1.0, 1.0
    if not nonzero.all():
        sizes = x[0] * _restraint(x) * (1.0 if design is None else design)
        share = float(sizes[nonzero & ~small].sum() / sizes[~small].sum())
        if small_x:
            small_share = float(sizes[nonzero & small].sum() / sizes[small].sum())
        x, y, draws = x.compress(nonzero, axis=1), y[nonzero], draws[nonzero]
        design = None if design is None else design[nonzero]
    usual = np.median(np.abs(y) / x, axis=1)
    plausible = np.minimum(FAR * (usual[:, None] * x).max(axis=0) / np.abs(y), 1)
    weight = (_restraint(x) * plausible) ** 2 * (1.0 if design is None else design)
    fold = np.empty(len(y), np.int8)
    fold[np.argsort(draws)] = np.arange(len(y)) % FOLDS
    sample = Sample(x, np.argsort(x, axis=1, kind="stable"), y, weight, fold, usual)
    stages = _stages(sample, design, allowed, stop, estimator)
    return Boosted(stages, share, donors, small_x, small_share)
