"""For one pattern: learn from the donors, cross-validate against the ratio, and choose."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ratiocore.arrays import Flags, Floats, Ints
from ratiocore.census.ids import uniform
from ratiocore.census.pooling import FOLDS, folds_of
from ratiocore.census.records import Census
from ratiocore.methods.auto.inputs import UNIT_ERROR, Businesses, Inputs, MissingPattern, Pools
from ratiocore.methods.auto.learner import BLEND_POWER, Learned, total
from ratiocore.methods.contract import Trials

MOST_LEARNERS = 80_000  # the donors that a model learns from
ENOUGH_TRIALS = 2_000  # no further fold is held out once there are this many
ALIKE_TRIALS = 100  # with this many donors that lack what the gaps lack, only they are trials
MOST_TRIALS = 30_000
LARGEST_SIZE = 0.995  # the quantile of size at which a donor's weight stops growing
TRUST = (1.0, 0.75, 0.5)  # the shares of its distance from the ratio that a model may be given
ROUNDING = 1e-9
THINNING_SEED = 104_729

RatiosWithout = Callable[[int], Callable[[str, Ints], Floats]]
"""The plain ratios as fitted without one fold: their values on a predictor, at some donors."""


@dataclass(frozen=True)
class Choice:
    pattern: MissingPattern
    donors: int
    error: float  # cross-validated: a weighted Σ |error| / Σ |y|
    ratio_error: float | None  # None where only last period is known, which no ratio uses
    trust: float  # value = the ratio's + trust × (the model's − the ratio's)
    pools: Pools
    learned: Learned | None  # None where the ratio stands
    trials: Trials


def able_to_donate(donors: Census, pattern: MissingPattern) -> Flags:
    amounts = donors.amounts
    known = [~np.isnan(amounts[name]) for name in pattern.amounts]
    return np.asarray(np.logical_and.reduce([amounts[pattern.lead] > 0, *known]))


class TrainingSet:
    """A pattern's donors, with the weight of each."""

    def __init__(self, donors: Census, pattern: MissingPattern, lacking: list[str]) -> None:
        self.census = census = donors
        self.pattern, self.at = pattern, np.flatnonzero(able_to_donate(donors, pattern))
        at, keys = self.at, census.keys[self.at]
        amounts = {name: census.amounts[name][at] for name in (pattern.target, *pattern.amounts)}
        alike = np.ones(len(at), bool)
        for name in lacking:
            alike &= np.isnan(census.amounts[name][at])
        for name in pattern.idle:
            alike &= census.amounts[name][at] <= 0
        self.records = Businesses(amounts, census.block_of(at), folds_of(keys), alike)
        self.y, self.draws = amounts[pattern.target], uniform(keys, THINNING_SEED)
        self.design = np.ones(len(at)) if census.weight is None else census.weight[at]
        self.pools = Pools.of(census, pattern, self.records, self.design)

        inputs = self.inputs(np.arange(len(at)))
        share = np.abs(self.y) / inputs.scale
        self.sound = (share < UNIT_ERROR) & (
            (share > 1 / UNIT_ERROR) | (share == 0) | pattern.signed
        )
        self.size = np.minimum(inputs.size, np.quantile(inputs.size, LARGEST_SIZE))
        self.weights = self.design * self.sound * self.size**BLEND_POWER
        self.scale = inputs.scale

    def inputs(self, places: Ints) -> Inputs:
        return Inputs(self.pattern, self.pools, self.records.at(places))

    def learn(self, among: Flags) -> Learned:
        weights = self.weights * among
        # Of too many donors, each is kept with a chance in proportion to its weight.
        least = weights.sum() / MOST_LEARNERS if np.count_nonzero(weights) > MOST_LEARNERS else 0.0
        places = np.flatnonzero(weights > self.draws * least)
        design = self.design[places] * np.maximum(least / weights[places], 1.0)
        inputs = self.inputs(places)
        return Learned.fit(self.census, inputs, self.y[places], design, self.size[places])

    def error(self, places: Ints, values: Floats) -> float:
        """Σ |error| / Σ |y|, weighted as in the blend, so that a few large donors do not decide."""
        weights = self.weights[places] / self.scale[places]
        weights, y = np.where(np.isnan(values), 0.0, weights), self.y[places]
        return float(np.nansum(weights * np.abs(values - y)) / ((weights * np.abs(y)).sum() or 1))


def _cross_validate(training: TrainingSet) -> tuple[Ints, Floats]:
    """Some of the donors, and the value that each gets from a model learned without its fold."""
    folds, tried, values = training.records.folds, [], []
    drawn = training.draws < FOLDS * MOST_TRIALS / len(folds)
    for fold in np.unique(folds):
        tried.append(np.flatnonzero(drawn & (folds == fold)))
        values.append(total(training.learn(folds != fold).parts(training.inputs(tried[-1]))))
        if sum(map(len, tried)) >= ENOUGH_TRIALS:
            break
    places, value = np.concatenate(tried), np.concatenate(values)
    if (alike := training.records.alike[places]).sum() >= ALIKE_TRIALS:
        places, value = places[alike], value[alike]
    return places, value if training.pattern.signed else np.maximum(value, 0.0)


def _plain(training: TrainingSet, places: Ints, ratios: RatiosWithout) -> Floats:
    """What the plain ratio on the pattern's lead gives the same donors."""
    values, folds = np.empty(len(places)), training.records.folds[places]
    for fold in np.unique(folds):
        held_out = training.at[places[folds == fold]]
        values[folds == fold] = ratios(fold)(training.pattern.lead, held_out)
    return values


def choose(
    donors: Census, pattern: MissingPattern, lacking: list[str], ratios: RatiosWithout | None
) -> Choice:
    """`lacking` are the amounts that the pattern's gaps do not have.

    There are no `ratios` to compare with where only last period is known.
    """
    training = TrainingSet(donors, pattern, lacking)
    places, given = _cross_validate(training)
    error, ratio_error, trust = training.error(places, given), None, 1.0
    if ratios is not None:
        plain = _plain(training, places, ratios)
        ratio_error = training.error(places, plain)
        move = np.nan_to_num(given - plain)
        error, trust = min((training.error(places, given - (1 - t) * move), t) for t in TRUST)
        trust = trust if error < ratio_error - ROUNDING else 0.0
        given = given - (1 - trust) * move if trust else plain
    held = training.records.at(places)
    x, y = held.amounts[pattern.lead], held.amounts[pattern.target]
    trials = Trials(held.blocks, x, given, y, training.design[places])
    learned = training.learn(training.sound) if trust else None
    return Choice(
        pattern, len(training.y), error, ratio_error, trust, training.pools, learned, trials
    )
