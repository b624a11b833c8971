"""An estimator's settings, and `fit_ratio`, which applies them to one sample."""

from dataclasses import dataclass
from numbers import Real
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from ratiocore.arrays import Floats
from ratiocore.errors import InputError, suggestion
from ratiocore.estimators import irls
from ratiocore.settings.target import Scale, Start, Weight

WEIGHTS = {"none": irls.NONE, "tukey": irls.TUKEY, "huber": irls.HUBER}
SCALES = {"aad": irls.AAD, "mad": irls.MAD, "mar": irls.MAR}

USUAL_C = {
    ("tukey", "aad"): 8.0,
    ("tukey", "mad"): 10.03,
    ("tukey", "mar"): 4.685,
    ("huber", "aad"): 2.30,
    ("huber", "mad"): 2.88,
    ("huber", "mar"): 1.345,
}
"""For `aad` and `mad`, the least severe constants of Wada's R package; for `mar`, Pannekoek's."""


@dataclass(frozen=True)
class Estimator:
    """The default is Wada's estimator B, run to convergence."""

    gamma: float | Literal["estimate"] = 0.5
    weight: Weight = "tukey"
    scale: Scale = "aad"
    c: float | None = None
    start: Start = "least_squares"
    tolerance: float | None = None

    def __post_init__(self) -> None:
        for key, known in {"weight": WEIGHTS, "scale": SCALES, "start": get_args(Start)}.items():
            if (given := getattr(self, key)) not in known:
                raise InputError(f"Unknown {key} '{given}'. {suggestion(str(given), known)}")
        for key in ("c", "tolerance"):
            if (given := getattr(self, key)) is not None and not (
                isinstance(given, Real) and float(given) > 0
            ):
                raise InputError(f"`{key}` must be a number above 0.")
        if self.gamma != "estimate" and not np.issubdtype(type(self.gamma), np.number):
            raise InputError('`gamma` must be a number, or "estimate".')

    @property
    def constant(self) -> float:
        return self.c or USUAL_C.get((self.weight, self.scale), np.inf)

    def loop(self, precision: float = 1e-9) -> irls.Loop:
        """Without a `tolerance`, the loop ends when the ratio moves by less than `precision`."""
        return irls.Loop(
            gamma=np.nan if self.gamma == "estimate" else float(self.gamma),
            weight=WEIGHTS[self.weight],
            scale=SCALES[self.scale],
            c=float(self.constant),
            from_median=self.start == "median",
            tolerance=float(self.tolerance or precision),
            stop_on_scale=self.tolerance is not None,
            most_iterations=1000,
        )

    def weights(self, x: Floats, y: Floats, ratio: float, scale: float, gamma: float) -> Floats:
        """Each donor's robust weight under a fitted ratio."""
        residuals = (y / x - ratio) * x ** (1 - gamma)
        if scale == 0:
            return np.where(np.isclose(y / x, ratio, rtol=1e-12, atol=0), 1.0, 0.0)
        per_limit = 1 / (self.constant * scale)
        return irls.robust_weights(residuals, WEIGHTS[self.weight], per_limit)


@dataclass(frozen=True)
class Fit:
    """One fitted ratio. `iterations` counts the reweightings."""

    ratio: float
    weights: Floats
    iterations: int
    scale: float
    gamma: float
    converged: bool


def _numbers(values: ArrayLike) -> Floats:
    try:
        return np.asarray(np.ma.asarray(values, float).filled(np.nan))
    except (TypeError, ValueError):
        raise InputError("x, y and the design weights must be numbers.") from None


def fit_ratio(
    x: ArrayLike,
    y: ArrayLike,
    gamma: float | Literal["estimate"] = 0.5,
    weight: Weight = "tukey",
    scale: Scale = "aad",
    c: float | None = None,
    start: Start = "least_squares",
    tolerance: float | None = None,
    design_weights: ArrayLike | None = None,
) -> Fit:
    """Fit y = ratio·x + e·x^gamma robustly, with no fence.

    With a `tolerance`, the loop stops when the scale changes by less than that share, as in Wada's
    REGRM. Without one it runs to convergence.
    """
    estimator = Estimator(gamma, weight, scale, c, start, tolerance)
    xs, ys = _numbers(x), _numbers(y)
    design = np.ones_like(xs) if design_weights is None else _numbers(design_weights)
    if xs.ndim != 1 or not len(xs) or not xs.shape == ys.shape == design.shape:
        raise InputError("x and y must be one-dimensional, equally long and not empty.")
    if not (np.isfinite([xs, ys, design]).all() and (xs > 0).all() and (design > 0).all()):
        raise InputError("x must be positive and y reported. Leave the other records out.")
    order = np.lexsort((design, ys, xs))  # the same bits whatever the order given
    solution = irls.solve(
        (ys / xs)[order],
        xs[order],
        None if design_weights is None else design[order],
        estimator.loop(precision=1e-13),
        np.empty(len(xs)),
    )
    if not np.isfinite(solution.ratio):
        raise InputError("No ratio can be fitted: every weight is 0. Raise `c`.")
    weights = estimator.weights(xs, ys, solution.ratio, solution.scale, solution.gamma)
    return Fit(weights=weights, **solution._asdict())
