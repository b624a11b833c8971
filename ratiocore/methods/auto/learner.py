"""The two things that `auto` learns: a blend of the estimates, and trees on what it leaves.

Both minimise Huber's loss of the error relative to the record's scale, with more weight on large
businesses. The loss bends late, so the result is near the mean, which totals need.
Sums go through einsum: BLAS would let the number of threads decide their order.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ...arrays import Floats
from .inputs import Inputs

if TYPE_CHECKING:
    import lightgbm

BEND = 3.0  # in mean absolute errors
BEND_WITH_LAST_PERIOD = 1.3  # errors about a business's own past are less skewed
SIZE_POWER = 0.75  # a donor weighs as its size to this power
RIDGE = 5.0  # in donors
FLAG_RIDGE, TERM_RIDGE = 2.0, 0.25  # added to a term's mean square
BLEND_ROUNDS = 8
TREES = 60
TREE_SETTINGS = {
    "learning_rate": 0.12,
    "num_leaves": 16,
    "min_data_in_leaf": 20,
    "lambda_l2": 50.0,
    "extra_trees": True,
    "max_bin": 63,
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


def _yardstick(inputs: Inputs, y: Floats, weights: Floats) -> Floats:
    """What each error adds to the bend. Only y ≠ 0 counts: among zeros, all else is an outlier."""
    shares = weights * (y != 0)
    bend = BEND_WITH_LAST_PERIOD if inputs.earlier else BEND
    return np.asarray(bend * shares / (shares.sum() or 1.0))


@dataclass(frozen=True)
class Blend:
    """value = scale × (1 + Σ coefficient × term)"""

    coefficients: dict[tuple[str, str], float]

    @classmethod
    def fit(cls, inputs: Inputs, y: Floats, weights: Floats) -> "Blend":
        terms, wanted = np.array(list(inputs.terms.values())), y / inputs.scale - 1
        yardstick, found = _yardstick(inputs, y, weights), np.zeros(len(terms))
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

    def value(self, inputs: Inputs) -> Floats:
        return total(self.parts(inputs))


def _tree_inputs(inputs: Inputs, blended: Floats) -> tuple[dict[str, Floats], Floats]:
    """The features, and the unit of the trees' output."""
    kept = np.abs(blended) if inputs.route.signed else np.maximum(blended, 0.0)
    return inputs.features(blended), (inputs.scale + kept) / 2


def _matrix(features: dict[str, Floats]) -> Any:
    return np.array(list(features.values()), np.float32).T


@dataclass(frozen=True)
class Trees:
    booster: "lightgbm.Booster"
    features: list[str]

    @classmethod
    def fit(cls, inputs: Inputs, blended: Floats, y: Floats, weights: Floats) -> "Trees":
        import lightgbm

        features, unit = _tree_inputs(inputs, blended)
        wanted, weights = (y - blended) / unit, weights * (unit / inputs.scale) ** SIZE_POWER
        weights /= weights.mean()
        yardstick = _yardstick(inputs, y, weights)

        def objective(found: Floats, _: object) -> tuple[Floats, Floats]:
            huber = _huber(found - wanted, weights, yardstick)
            return huber * (found - wanted), huber

        data = lightgbm.Dataset(_matrix(features), np.zeros(len(y)))
        booster = lightgbm.train(TREE_SETTINGS | {"objective": objective}, data, TREES)
        return cls(booster, list(features))

    def correction(self, inputs: Inputs, blended: Floats) -> Floats:
        features, unit = _tree_inputs(inputs, blended)
        return np.asarray(unit * self.booster.predict(_matrix(features), num_threads=1))
