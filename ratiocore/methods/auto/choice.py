"""For one route: learn from the donors, cross-validate against the ratio, and choose."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ratiocore.arrays import Flags, Floats, Ints
from ratiocore.census.ids import uniform
from ratiocore.methods.auto.inputs import UNIT_ERROR, Inputs, Pools, Records, Route
from ratiocore.methods.auto.learner import BLEND_POWER, Learned, total
from ratiocore.pooling import FOLDS, folds_of
from ratiocore.study import Study
from ratiocore.uncertainty.trials import Trials, without

MOST_LEARNERS = 80_000  # the donors that a model learns from
ENOUGH_TRIALS = 2_000  # no further fold is held out once there are this many
ALIKE_TRIALS = 100  # with this many donors that lack what the gaps lack, only they are trials
MOST_TRIALS = 30_000
LARGEST_SIZE = 0.995  # the quantile of size at which a donor's weight stops growing
TRUST = (1.0, 0.75, 0.5)  # the shares of its distance from the ratio that a model may be given
ROUNDING = 1e-9
THINNING_SEED = 104_729

RatiosWithout = Callable[[int], Study]
"""The plain ratios as fitted without one fold, over all the donors."""


@dataclass(frozen=True)
class Choice:
    route: Route
    donors: int
    error: float  # cross-validated: a weighted Σ |error| / Σ |y|
    ratio_error: float | None  # None where only last period is known, which no ratio uses
    trust: float  # value = the ratio's + trust × (the model's − the ratio's)
    pools: Pools
    learned: Learned | None  # None where the ratio stands
    trials: Trials


def able_to_donate(donors: Study, route: Route) -> Flags:
    amounts = donors.census.amounts
    known = [~np.isnan(amounts[name]) for name in route.amounts]
    return np.asarray(np.logical_and.reduce([amounts[route.lead] > 0, *known]))


class _Lessons:
    """A route's donors, with the weight of each."""

    def __init__(self, donors: Study, route: Route, lacking: list[str]) -> None:
        self.census = census = donors.census
        self.route, self.at = route, np.flatnonzero(able_to_donate(donors, route))
        at, keys = self.at, census.keys[self.at]
        amounts = {name: census.amounts[name][at] for name in (route.target, *route.amounts)}
        alike = np.ones(len(at), bool)
        for name in lacking:
            alike &= np.isnan(census.amounts[name][at])
        for name in route.idle:
            alike &= census.amounts[name][at] <= 0
        self.records = Records(amounts, census.leaf_of(at), folds_of(keys), alike)
        self.y, self.draws = amounts[route.target], uniform(keys, THINNING_SEED)
        self.design = np.ones(len(at)) if census.weight is None else census.weight[at]
        self.pools = Pools.of(census, route, self.records, self.design)

        inputs = self.inputs(np.arange(len(at)))
        share = np.abs(self.y) / inputs.scale
        self.sound = (share < UNIT_ERROR) & ((share > 1 / UNIT_ERROR) | (share == 0) | route.signed)
        self.size = np.minimum(inputs.size, np.quantile(inputs.size, LARGEST_SIZE))
        self.weights = self.design * self.sound * self.size**BLEND_POWER
        self.scale = inputs.scale

    def inputs(self, places: Ints) -> Inputs:
        return Inputs(self.route, self.pools, self.records.at(places))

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


def _cross_validate(lessons: _Lessons) -> tuple[Ints, Floats]:
    """Some of the donors, and the value that each gets from a model learned without its fold."""
    folds, tried, values = lessons.records.folds, [], []
    drawn = lessons.draws < FOLDS * MOST_TRIALS / len(folds)
    for fold in np.unique(folds):
        tried.append(np.flatnonzero(drawn & (folds == fold)))
        values.append(total(lessons.learn(folds != fold).parts(lessons.inputs(tried[-1]))))
        if sum(map(len, tried)) >= ENOUGH_TRIALS:
            break
    places, value = np.concatenate(tried), np.concatenate(values)
    if (alike := lessons.records.alike[places]).sum() >= ALIKE_TRIALS:
        places, value = places[alike], value[alike]
    return places, value if lessons.route.signed else np.maximum(value, 0.0)


def _plain(lessons: _Lessons, places: Ints, ratios: RatiosWithout) -> Floats:
    """What the plain ratio on the route's lead gives the same donors."""
    values, folds = np.empty(len(places)), lessons.records.folds[places]
    for fold in np.unique(folds):
        study = ratios(fold)
        study = without(study, set(study.rule.predictors) - {lessons.route.lead})
        values[folds == fold] = study.predict(lessons.at[places[folds == fold]]).value
    return values


def choose(donors: Study, route: Route, lacking: list[str], ratios: RatiosWithout) -> Choice:
    """`lacking` are the amounts that the route's gaps do not have."""
    lessons = _Lessons(donors, route, lacking)
    places, given = _cross_validate(lessons)
    error, ratio_error, trust = lessons.error(places, given), None, 1.0
    if route.lead in donors.rule.predictors:
        plain = _plain(lessons, places, ratios)
        ratio_error = lessons.error(places, plain)
        move = np.nan_to_num(given - plain)
        error, trust = min((lessons.error(places, given - (1 - t) * move), t) for t in TRUST)
        trust = trust if error < ratio_error - ROUNDING else 0.0
        given = given - (1 - trust) * move if trust else plain
    held = lessons.records.at(places)
    x, y = held.amounts[route.lead], held.amounts[route.target]
    trials = Trials(held.leaves, x, given, y, lessons.design[places])
    learned = lessons.learn(lessons.sound) if trust else None
    return Choice(route, len(lessons.y), error, ratio_error, trust, lessons.pools, learned, trials)
