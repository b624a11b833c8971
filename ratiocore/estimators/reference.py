"""The papers' estimators and the default method, in plain NumPy. This is the specification.

No run calls it: the compiled loops beside it do the same faster, and tests hold them to it.
x and y are one domain's donors, with x > 0; d are their design weights.
"""

import numpy as np

from ratiocore.arrays import Flags, Floats

WEIGHTS = {  # w(u), for u = e / (c·s)
    "tukey": lambda u: np.maximum(1 - u**2, 0) ** 2,  # Wada, "Popular weight functions"
    "huber": lambda u: 1 / np.maximum(abs(u), 1),  # the same; Pannekoek, section II
    "none": np.ones_like,  # Wada's A′, B′ and C′; with γ = ½, the ratio of means
}
SCALES = {  # s(e)
    "aad": lambda e, d: np.average(abs(e), weights=d),  # Wada
    "mad": lambda e, d: 1.4826 * np.median(abs(e - np.median(e))),  # Wada's R package
    "mar": lambda e, d: np.median(abs(e)) / 0.6745,  # as MASS::rlm; Pannekoek names none
}


def robust_ratio(
    x: Floats,
    y: Floats,
    d: Floats,
    gamma: float = 0.5,
    weight: str = "tukey",
    scale: str = "aad",
    c: float = 8.0,
    tolerance: float = 0.0,
) -> float:
    """r in y = r·x + e·x^γ, by reweighting. Wada's A, B and C have γ = 1, ½ and 0.

    Wada stops once the scale changes by less than a `tolerance`; the default runs to convergence.
    """
    w, r, s = np.ones(len(x)), np.nan, np.nan
    for _ in range(1000):
        r_before, s_before = r, s
        r = np.sum(d * w * y * x ** (1 - 2 * gamma)) / np.sum(d * w * x ** (2 - 2 * gamma))
        e = (y - r * x) / x**gamma  # the quasi-residuals
        s = SCALES[scale](e, d)
        if s == 0 or abs(r - r_before) < 1e-13 * abs(r) or abs(1 - s / s_before) < tolerance:
            break
        w = WEIGHTS[weight](e / (c * s))  # type: ignore[operator]
    return float(r)


def median_ratio(x: Floats, y: Floats) -> float:
    """Pannekoek's median of ratios."""
    return float(np.median(y / x))


def fence(values: Floats) -> float:
    """Q3 + 3·IQR, above which donors are left out.

    Where the IQR is 0 the default has no fence, while `wada` keeps its own at Q3.
    """
    q1, q3 = np.quantile(values, [0.25, 0.75]) if len(values) else (0, 0)
    return float(q3 + 3 * (q3 - q1)) if q3 > q1 else np.inf


def split_by_zeros(x: Floats, y: Floats) -> float:
    """The x up to which zeros are clearly more or less common than above it; or 0."""

    def log_likelihood(zero: Flags) -> float:
        return float(sum(k * np.log(k / len(zero)) for k in (zero.sum(), (~zero).sum()) if k))

    zero, best, most = y == 0, 0.0, 10.83  # the 0.1 % point of χ² with one degree of freedom
    if not zero.any():
        return best
    for split in np.quantile(x[zero], [0.25, 0.5, 0.75, 0.9, 1], method="lower"):
        apart = log_likelihood(zero[x <= split]) + log_likelihood(zero[x > split])
        if (gain := 2 * (apart - log_likelihood(zero))) > most and (x > split).sum() >= 3:
            best, most = split, gain
    return float(best)


def default_method(
    x: Floats, y: Floats, d: Floats, gap_x: float, signed: bool = False, coarser: float = np.nan
) -> float:
    """The ratio that a gap with the predictor `gap_x` takes. `coarser` is the median non-zero |y/x|
    of the nearest coarser domain that has ten."""
    # Step 2: the fences. Where most donors share one x, they would cut off all larger businesses.
    q1, q3 = np.quantile(x, [0.25, 0.75])
    fence_x, fence_y = fence(x), np.inf if q1 == q3 < x.max() else fence(abs(y[y != 0]))

    # Step 3: gross errors. A median of few is the lower one, unless that is a unit error itself.
    size, sound = abs(y / x), np.ones(len(x), bool)
    if nonzero := np.count_nonzero(y):
        median = np.quantile(size[y != 0], 0.5, method="lower" if nonzero < 10 else "linear")
        if nonzero < 10 and abs(np.log(median / coarser)) > np.log(100):
            median = coarser
        sound = (y == 0) | ((size <= 30 * median) & (signed | (size >= median / 30)))
    inside = sound & (x <= fence_x) & (abs(y) <= fence_y)

    # Small businesses are fitted apart: those at a shared x, or those whose zeros differ.
    small_x = q3 if q1 == q3 else split_by_zeros(x[inside], y[inside])

    if gap_x > fence_x:  # Step 5: the large businesses' mean y/x, each weighed up to a cap.
        large = sound & (x > fence_x)
        large = large if large.sum() >= 10 else sound & (x > small_x)
        return float(np.average((y / x)[large], weights=(d * np.minimum(x, 5 * fence_x))[large]))

    # Step 4: estimator B on the non-zero donors, times their share of Σx.
    alike = inside & ((x <= small_x) == (gap_x <= small_x))
    alike = alike if gap_x <= small_x or alike.sum() >= 3 else inside
    fitted = alike & (y != 0)
    fitted = fitted if fitted.sum() >= 10 else inside & (y != 0)
    if not fitted.any():
        return 0.0
    # With no fence on x, nothing would catch a zero's wrong x, so cap it.
    sizes = d * np.minimum(x, 5 * x[inside & (y != 0)].max() if fence_x == np.inf else np.inf)
    share = sizes[alike & (y != 0)].sum() / sizes[alike].sum()
    return float(robust_ratio(x[fitted], y[fitted], d[fitted]) * share)
