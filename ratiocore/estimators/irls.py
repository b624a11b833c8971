"""The generalised robust ratio, by iteratively reweighted least squares (Wada et al., 2019).

The model is y = r·x + e·x^γ. With z = y/x and v = x^(1−γ), the quasi-residual is e = v·(z − r),
and the weighted estimate Σ w·y·x^(1−2γ) / Σ w·x^(2−2γ) is r = Σ w·v²·z / Σ w·v².
"""

from typing import NamedTuple

import numpy as np

from ratiocore.arrays import Floats
from ratiocore.compiled import kernel
from ratiocore.estimators.quantiles import median, weighted_median

NONE, TUKEY, HUBER = range(3)
AAD, MAD, MAR = range(3)

LANES = 64
"""Sums are kept in this many running parts, so that they vectorise in one fixed order."""

EXACT = 1e-14
"""A scale this small beside the fitted values is rounding noise."""


class Loop(NamedTuple):
    """An estimator's settings, as the compiled loop takes them."""

    gamma: float  # NaN: estimate it
    weight: int
    scale: int
    c: float
    from_median: bool
    tolerance: float
    stop_on_scale: bool  # the authors' rule; otherwise the ratio has to settle
    most_iterations: int


class Solution(NamedTuple):
    ratio: float
    scale: float
    iterations: int
    converged: bool
    gamma: float


@kernel
def robust_weight(residual: float, weight: int, per_limit: float) -> float:
    """w(e), where `per_limit` is 1 / (c · scale)."""
    t = abs(residual) * per_limit
    if weight == TUKEY:
        return max(1.0 - t * t, 0.0) ** 2
    return 1.0 / max(t, 1.0) if weight == HUBER else 1.0


@kernel
def robust_weights(residuals: Floats, weight: int, per_limit: float) -> Floats:
    weights = np.empty(len(residuals))
    for i in range(len(residuals)):
        weights[i] = robust_weight(residuals[i], weight, per_limit)
    return weights


@kernel
def _weighted_ratio(
    z: Floats, v: Floats, design: Floats | None, ratio: float, weight: int, per_limit: float
) -> float:
    numerator, denominator = np.zeros(LANES), np.zeros(LANES)
    for start in range(0, len(z), LANES):
        zs, vs = z[start : start + LANES], v[start : start + LANES]
        for j in range(len(zs)):
            w = robust_weight(vs[j] * (zs[j] - ratio), weight, per_limit) * vs[j] * vs[j]
            if design is not None:
                w *= design[start + j]
            numerator[j] += w * zs[j]
            denominator[j] += w
    return float(numerator.sum() / denominator.sum())


@kernel
def _average_deviation(z: Floats, v: Floats, design: Floats | None, ratio: float) -> float:
    parts = np.zeros(LANES)
    for start in range(0, len(z), LANES):
        zs, vs = z[start : start + LANES], v[start : start + LANES]
        for j in range(len(zs)):
            deviation = abs(vs[j] * (zs[j] - ratio))
            if design is not None:
                deviation *= design[start + j]
            parts[j] += deviation
    if design is not None:
        return float(parts.sum() / design.sum())
    return float(parts.sum() / len(z))


@kernel
def _scale(
    z: Floats, v: Floats, design: Floats | None, ratio: float, kind: int, scratch: Floats
) -> float:
    if kind == AAD:
        return _average_deviation(z, v, design, ratio)
    residuals = scratch[: len(z)]
    for i in range(len(z)):
        residuals[i] = v[i] * (z[i] - ratio)
    centre = median(residuals) if kind == MAD else 0.0
    for i in range(len(z)):
        residuals[i] = abs(residuals[i] - centre)
    return 1.4826 * median(residuals) if kind == MAD else median(residuals) / 0.6745


@kernel
def aitken_step(ratio: float, stride: float, stride_before: float) -> tuple[float, float]:
    """Near the solution the strides shrink geometrically, so jump to their sum (Aitken's Δ²)."""
    rate = stride / stride_before
    if abs(rate) < 0.5 and abs(stride) < 0.01 * abs(ratio):
        return ratio + stride * rate / (1 - rate), np.nan
    return ratio, stride


@kernel
def _reweight(
    z: Floats, v: Floats, design: Floats | None, loop: Loop, gamma: float, scratch: Floats
) -> Solution:
    from_median = loop.from_median
    if from_median:
        ratio = weighted_median(z, design, scratch)
    else:
        ratio = _weighted_ratio(z, v, design, 0.0, loop.weight, 0.0)
    scale = _scale(z, v, design, ratio, loop.scale, scratch)
    if loop.weight == NONE:
        return Solution(ratio, scale, 0, True, gamma)
    iterations, stride = 0, np.nan
    while iterations < loop.most_iterations:
        if scale <= EXACT * abs(ratio) * v[0]:  # most donors lie on one line: that is the answer
            return Solution(weighted_median(z, design, scratch), 0.0, iterations, True, gamma)
        before, scale_before = ratio, scale
        ratio = _weighted_ratio(z, v, design, ratio, loop.weight, 1 / (loop.c * scale))
        iterations += 1
        if not np.isfinite(ratio):  # every weight was 0: the start was too far from the donors
            if from_median:
                break
            ratio, from_median, scale_before = weighted_median(z, design, scratch), True, np.nan
        change = 1 - before / ratio
        if not loop.stop_on_scale and loop.scale == AAD:
            ratio, stride = aitken_step(ratio, ratio - before, stride)
        scale = _scale(z, v, design, ratio, loop.scale, scratch)
        if loop.stop_on_scale:
            change = 1 - scale / scale_before
        if abs(change) < loop.tolerance or (ratio == before and not np.isnan(scale_before)):
            return Solution(ratio, scale, iterations, True, gamma)
    return Solution(ratio, scale, iterations, False, gamma)


@kernel
def _spread_exponent(z: Floats, x: Floats, ratio: float) -> float:
    """γ: the slope of log |y − r·x| on log x, kept within [0, 1.5]; ½ where there is none."""
    n, sum_a, sum_b, sum_aa, sum_ab = 0, 0.0, 0.0, 0.0, 0.0
    for i in range(len(z)):
        if abs(z[i] - ratio) > 1e-9 * abs(ratio):
            a = np.log(x[i] / x[0])
            b = a + np.log(abs(z[i] - ratio))
            n, sum_a, sum_b = n + 1, sum_a + a, sum_b + b
            sum_aa, sum_ab = sum_aa + a * a, sum_ab + a * b
    variation = n * sum_aa - sum_a * sum_a
    if n < 3 or variation <= 1e-9 * n * n:
        return 0.5
    return min(max((n * sum_ab - sum_a * sum_b) / variation, 0.0), 1.5)


@kernel
def _raise_to(x: Floats, power: float) -> Floats:
    """In place."""
    if power == 0.5:
        for i in range(len(x)):
            x[i] = np.sqrt(x[i])
    elif power == 0:
        x[:] = 1.0
    elif power != 1:
        for i in range(len(x)):
            x[i] = x[i] ** power
    return x


@kernel
def solve(z: Floats, x: Floats, design: Floats | None, loop: Loop, scratch: Floats) -> Solution:
    """Fit one ratio to z = y/x with x > 0. It overwrites x, and `scratch`, which is as long."""
    if not np.isnan(loop.gamma):
        return _reweight(z, _raise_to(x, 1 - loop.gamma), design, loop, loop.gamma, scratch)
    solution = Solution(np.nan, np.nan, 0, False, 0.5)
    for attempt in range(3):  # each γ gives better residuals for the next
        gamma = _spread_exponent(z, x, solution.ratio) if attempt else 0.5
        solution = _reweight(z, _raise_to(x.copy(), 1 - gamma), design, loop, gamma, scratch)
    return solution
