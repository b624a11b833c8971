"""What `auto` learns: a blend of the estimates, trees on what it leaves, and a calibration.

Blend and trees minimise Huber's loss of the relative error. The loss bends early, so they give a
typical value, near the median, which skewed errors hardly disturb. Totals need the mean, and the
calibration supplies the difference with one figure for each domain.
Sums go through einsum: BLAS would let the number of threads decide their order.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ratiocore.arrays import Floats
from ratiocore.census.pooling import FOLDS, pooled_means
from ratiocore.census.records import Census
from ratiocore.methods.auto.inputs import Inputs

if TYPE_CHECKING:
    import lightgbm

BEND = 0.7  # in mean absolute errors
# A donor weighs as its size to these powers. Even weights leave more donors to learn a shape from.
TREE_POWER, BLEND_POWER, SHIFT_POWER = 0.25, 0.5, 0.75
SHIFT_DONORS = 400.0  # a parent domain's shift counts as this many of a domain's own donors
RIDGE = 5.0  # in donors
FLAG_RIDGE, TERM_RIDGE = 2.0, 0.1  # added to a term's mean square
BLEND_ROUNDS = 8
TREE_DONORS = 100
TREES, SPREAD_TREES = 60, 12
LEAST_SPREAD = 0.1  # as a share of the mean error
SPREAD_SETTINGS = {"objective": "l2", "learning_rate": 0.3, "lambda_l2": 20.0}
TREE_SETTINGS = {
    "learning_rate": 0.12,
    "num_leaves": 16,
    "min_data_in_leaf": 10,
    "lambda_l2": 50.0,
    "extra_trees": True,
    "max_bin": 63,
    "bin_construct_sample_cnt": 20_000,
    "feature_pre_filter": False,
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "seed": 0,
    "verbose": -1,
}


def total(parts: dict[str, Floats]) -> Floats:
    return np.asarray(sum(parts.values()))


def _huber(errors: Floats, weights: Floats, yardstick: Floats) -> Floats:
    """The weights of one round."""
    sizes = np.abs(errors)
    bend = np.einsum("i,i", np.minimum(sizes, 1.0), yardstick) + 1e-9
    return np.asarray(weights * bend / np.maximum(sizes, bend))


def _yardstick(y: Floats, weights: Floats) -> Floats:
    """What each error adds to the bend. Only y ≠ 0 counts: among zeros, all else is an outlier."""
    shares = weights * (y != 0)
    return np.asarray(BEND * shares / (shares.sum() or 1.0))


@dataclass(frozen=True)
class Blend:
    """value = scale × (1 + Σ coefficient × term)"""

    coefficients: dict[tuple[str, str], float]

    @classmethod
    def fit(cls, inputs: Inputs, y: Floats, weights: Floats) -> "Blend":
        terms, wanted = np.array(list(inputs.terms.values())), y / inputs.scale - 1
        yardstick, found = _yardstick(y, weights), np.zeros(len(terms))
        # A flag that few donors raise has a small mean square, and must not be theirs to set.
        floors = np.where(((terms == 0) | (terms == 1)).all(axis=1), FLAG_RIDGE, TERM_RIDGE)
        for _ in range(BLEND_ROUNDS):
            errors = wanted - np.einsum("k,ki", found, terms)
            weighted = terms * _huber(errors, weights, yardstick)
            products = np.einsum("ki,li", weighted, terms)
            ridge = RIDGE * (products.diagonal() / len(y) + floors)
            ridge[0] = 0  # the constant is free
            found = np.linalg.solve(products + np.diag(ridge), np.einsum("ki,i", weighted, wanted))
        return cls(dict(zip(inputs.terms, found.tolist(), strict=True)))

    def parts(self, inputs: Inputs) -> dict[str, Floats]:
        """The amounts that add up to the value, by step."""
        shares: dict[str, Any] = {"pooling": 1.0}
        for key, coefficient in self.coefficients.items():
            shares[key[0]] = shares.get(key[0], 0.0) + coefficient * inputs.terms[key]
        parts = {step: share * inputs.scale for step, share in shares.items()}
        if inputs.earlier:  # it is last period that moves the scale off the lead's estimate
            moved = shares["pooling"] * (inputs.scale - inputs.first)
            parts["pooling"] -= moved
            parts["last period"] += moved
        return parts


def _unit(inputs: Inputs, value: Floats) -> Floats:
    """What a move away from the value is measured in."""
    kept = np.abs(value) if inputs.pattern.signed else np.maximum(value, 0.0)
    return (inputs.scale + kept) / 2


def _matrix(features: dict[str, Floats]) -> Any:
    return np.array(list(features.values()), np.float32).T


def _output(booster: "lightgbm.Booster", matrix: Any) -> Floats:
    return np.asarray(booster.predict(matrix, num_threads=1))


@dataclass(frozen=True)
class Trees:
    """Two models on the same features: of the blend's error, and of the spread that remains."""

    correction: "lightgbm.Booster"
    spread: "lightgbm.Booster"  # its logarithm
    features: list[str]

    @classmethod
    def fit(
        cls, inputs: Inputs, blended: Floats, y: Floats, weights: Floats
    ) -> tuple["Trees", Floats, Floats]:
        """The trees, with the value and the spread that they give each donor."""
        import lightgbm

        features, unit = inputs.features(blended), _unit(inputs, blended)
        wanted, matrix, yardstick = (y - blended) / unit, _matrix(features), _yardstick(y, weights)

        def objective(found: Floats, _: object) -> tuple[Floats, Floats]:
            huber = _huber(found - wanted, weights, yardstick)
            return huber * (found - wanted), huber

        data = lightgbm.Dataset(matrix, np.zeros(len(y)), free_raw_data=False)
        correction = lightgbm.train(TREE_SETTINGS | {"objective": objective}, data, TREES)
        moves = _output(correction, matrix)
        left = np.minimum(np.abs(wanted - moves), 1.0)
        data.set_label(np.log(left + LEAST_SPREAD * left.mean() + 1e-9)).set_weight(weights)
        spread = lightgbm.train(TREE_SETTINGS | SPREAD_SETTINGS, data, SPREAD_TREES)
        trees = cls(correction, spread, list(features))
        return trees, blended + unit * moves, unit * np.exp(_output(spread, matrix))

    def predict(self, inputs: Inputs, blended: Floats) -> tuple[Floats, Floats]:
        """The correction and the spread, as amounts."""
        matrix, unit = _matrix(inputs.features(blended)), _unit(inputs, blended)
        return unit * _output(self.correction, matrix), unit * np.exp(_output(self.spread, matrix))


def _shifts(
    census: Census, inputs: Inputs, value: Floats, spread: Floats, y: Floats, weights: Floats
) -> Floats:
    """By block, Σ error / Σ spread: how many spreads to add so that its donors' errors cancel.

    Adding in proportion to the spread moves all values to about the same quantile, which removes
    a bias at the least cost in absolute error.
    """
    value = value if inputs.pattern.signed else np.maximum(value, 0.0)
    unit = _unit(inputs, value)
    errors, spread, weights = (y - value) / unit, spread / unit, weights * unit / inputs.scale
    # The more donors, the less one large error can sway the mean, and the less it need be cut.
    # Zeros set no limit: where they are the rule, every other value would be cut as an outlier.
    nonzero = y != 0 if y.any() else np.ones(len(y), bool)
    usual = np.average(np.minimum(np.abs(errors), 1.0), weights=weights * nonzero)
    limit = len(y) ** 0.25 * usual
    shifts, weights = np.clip(errors, -limit, limit) / spread, weights * spread
    blocks, folds = inputs.records.blocks, inputs.records.folds
    means = pooled_means(census, blocks, folds, shifts, weights / weights.mean(), SHIFT_DONORS)
    return np.asarray(means[FOLDS])


@dataclass(frozen=True)
class Learned:
    blend: Blend
    trees: Trees | None
    shifts: Floats
    giant: float  # past this scale a business outweighs the rest, and its calibration stops growing

    @classmethod
    def fit(
        cls, census: Census, inputs: Inputs, y: Floats, design: Floats, size: Floats
    ) -> "Learned":
        def weights(power: float) -> Floats:
            found = design * size**power
            return np.asarray(found / found.mean())

        blend = Blend.fit(inputs, y, weights(BLEND_POWER))
        value = total(blend.parts(inputs))
        trees, spread = None, _unit(inputs, value)
        if len(y) >= TREE_DONORS:
            trees, value, spread = Trees.fit(inputs, value, y, weights(TREE_POWER))
        shifts = _shifts(census, inputs, value, spread, y, weights(SHIFT_POWER))
        return cls(blend, trees, shifts, float(size.sum() / np.sqrt(len(y))))

    def parts(self, inputs: Inputs) -> dict[str, Floats]:
        """The amounts that add up to the value, by step."""
        parts = self.blend.parts(inputs)
        spread = _unit(inputs, total(parts))
        if self.trees:
            parts["trees"], spread = self.trees.predict(inputs, total(parts))
        spread = spread * np.minimum(self.giant / inputs.scale, 1.0)
        return parts | {"calibration": spread * self.shifts[inputs.records.blocks]}
