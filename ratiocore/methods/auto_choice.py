"""For one route: learn from the donors, cross-validate against the ratio, and choose."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..arrays import Flags, Floats, Ints
from ..ids import uniform
from ..pooling import FOLDS, folds_of
from ..study import Study
from ..uncertainty_trials import Trials, without
from .auto_inputs import UNIT_ERROR, Inputs, Pools, Records, Route
from .auto_learner import Blend, Trees

RATIO, BLEND, BLEND_AND_TREES = "ratio", "blend", "blend and trees"
TREE_DONORS = 200
MOST_LEARNERS = 40_000  # the donors that the blend and the trees learn from
ENOUGH_TRIALS = 4_000  # no further fold is held out once there are this many
MOST_TRIALS = 30_000
SIZE_POWER = 0.75
CAP = 0.995
THINNING_SEED = 104_729

RatiosWithout = Callable[[int], Study]
"""The plain ratios as fitted without one fold, over all the donors."""


@dataclass(frozen=True)
class Learned:
    blend: Blend
    trees: Trees | None

    def parts(self, inputs: Inputs) -> dict[str, Floats]:
        parts = self.blend.parts(inputs)
        if self.trees:
            parts["trees"] = self.trees.correction(inputs, np.asarray(sum(parts.values())))
        return parts


@dataclass(frozen=True)
class Choice:
    route: Route
    donors: int
    errors: dict[str, float]  # cross-validated Σ |error| / Σ |y| of each candidate
    chosen: str
    pools: Pools
    learned: Learned | None
    trials: Trials


def able_to_donate(donors: Study, route: Route) -> Flags:
    amounts = donors.census.amounts
    known = [~np.isnan(amounts[name]) for name in route.amounts]
    return np.asarray(np.logical_and.reduce([amounts[route.lead] > 0, *known]))


class _Lessons:
    """A route's donors, with the weight of each."""

    def __init__(self, donors: Study, route: Route, lacking: list[str]) -> None:
        census = donors.census
        self.route, self.at = route, np.flatnonzero(able_to_donate(donors, route))
        at, keys = self.at, census.keys[self.at]
        amounts = {name: census.amounts[name][at] for name in (route.target, *route.amounts)}
        alike = np.isnan([census.amounts[name][at] for name in lacking]).reshape(-1, len(at))
        self.records = Records(amounts, census.leaf_of(at), folds_of(keys), alike.all(axis=0))
        self.y, self.draws = amounts[route.target], uniform(keys, THINNING_SEED)
        self.design = np.ones(len(at)) if census.weight is None else census.weight[at]
        self.pools = Pools.of(census, route, self.records, self.design)

        inputs = self.inputs(np.arange(len(at)))
        share = np.abs(self.y) / inputs.scale
        self.sound = (share < UNIT_ERROR) & ((share > 1 / UNIT_ERROR) | (share == 0) | route.signed)
        self.size = np.minimum(inputs.size, np.quantile(inputs.size, CAP))
        self.scale = inputs.scale

    def inputs(self, places: Ints) -> Inputs:
        return Inputs(self.route, self.pools, self.records.at(places))

    def learn(self, among: Flags, with_trees: bool) -> Learned:
        weights = self.design * self.size**SIZE_POWER * (among & self.sound)
        # Of too many donors, each is kept with a chance in proportion to its weight.
        least = weights.sum() / MOST_LEARNERS if np.count_nonzero(weights) > MOST_LEARNERS else 0.0
        places = np.flatnonzero(weights > self.draws * least)
        weights = np.maximum(weights[places], least)
        weights /= weights.mean()
        inputs, y = self.inputs(places), self.y[places]
        blend = Blend.fit(inputs, y, weights)
        trees = Trees.fit(inputs, blend.value(inputs), y, weights) if with_trees else None
        return Learned(blend, trees)

    def error(self, places: Ints, values: Floats) -> float:
        """Σ |error| / Σ |y|, in which no donor counts for more than its capped size."""
        weights = (self.design * self.sound * self.size / self.scale)[places]
        weights, y = np.where(np.isnan(values), 0.0, weights), self.y[places]
        return float(np.nansum(weights * np.abs(values - y)) / ((weights * np.abs(y)).sum() or 1))


def _held_out(lessons: _Lessons, fold: int, places: Ints, with_trees: bool) -> dict[str, Floats]:
    learned = lessons.learn(lessons.records.folds != fold, with_trees)
    inputs = lessons.inputs(places)
    values = {BLEND: (blended := learned.blend.value(inputs))}
    if learned.trees:
        values[BLEND_AND_TREES] = blended + learned.trees.correction(inputs, blended)
    floor = -np.inf if lessons.route.signed else 0.0
    return {name: np.maximum(value, floor) for name, value in values.items()}


def choose(donors: Study, route: Route, lacking: list[str], ratios: RatiosWithout) -> Choice:
    """`lacking` are the amounts that the route's gaps do not have."""
    lessons = _Lessons(donors, route, lacking)
    folds, predictors = lessons.records.folds, donors.rule.predictors
    with_trees = lessons.sound.sum() >= TREE_DONORS
    tried, found = [], []
    for fold in np.unique(folds):
        places = np.flatnonzero(
            (folds == fold) & (lessons.draws < FOLDS * MOST_TRIALS / len(folds))
        )
        values = _held_out(lessons, fold, places, with_trees)
        if route.lead in predictors:
            plain = without(ratios(fold), set(predictors) - {route.lead})
            values = {RATIO: plain.predict(lessons.at[places]).value} | values
        tried.append(places)
        found.append(values)
        if sum(map(len, tried)) >= ENOUGH_TRIALS:
            break
    places = np.concatenate(tried)
    values = {name: np.concatenate([part[name] for part in found]) for name in found[0]}
    errors = {name: lessons.error(places, value) for name, value in values.items()}
    chosen = min(errors, key=lambda name: round(errors[name], 9))  # a tie goes to the simpler
    learned = None if chosen == RATIO else lessons.learn(lessons.sound, chosen == BLEND_AND_TREES)
    held = lessons.records.at(places)
    x, y = held.amounts[route.lead], held.amounts[route.target]
    trials = Trials(held.leaves, held.folds, x, values[chosen], y)
    return Choice(route, len(folds), errors, chosen, lessons.pools, learned, trials)
