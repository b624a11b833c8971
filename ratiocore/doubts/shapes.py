"""The distribution of each factor's standardised residuals, from the table itself.

A shape is a mixture of narrow bumps, which let the middle be skewed, and of half normals of all
widths on either side. Its tails can be as heavy as the businesses make them, but they only fall: a
cluster of values far out, as a common slip makes, is better explained by that slip.
"""

import numpy as np

from ratiocore.arrays import Flags, Floats, Ints
from ratiocore.doubts.density import STEPS, STEPS_PER_ROOT

PRIOR_RECORDS = 8.0
"""Every shape is fitted as if so many more residuals followed Student's t with 3 degrees."""
BANDS, POOLED_RECORDS = 3, 300.0
"""Small, middling and large businesses each have a shape, which leans on that of all."""
FOR_TAIL = 100
MOST_GIANTS, SLOWEST = 2.0, 0.8
"""The tail of sizes is at most so many times a Pareto tail that falls at this pace. Without that
limit, forms in the wrong unit would vouch for each other as giants."""
ITERATIONS, HASTE = 60, 1.8
"""EM's steps are short, and are taken to this power."""


def _residual(places: Floats) -> Floats:
    return np.asarray(np.sign(places) * (places / STEPS_PER_ROOT) ** 2)


_PLACES = np.arange(-STEPS, STEPS + 1.0)
_AT = _residual(_PLACES)
_WIDTHS = _residual(_PLACES + 0.5) - _residual(_PLACES - 0.5)
_STUDENT = 0.3676 / (1 + _AT**2 / 3) ** 2


def _components() -> Floats:
    bumps = [np.exp(-(((_AT - centre) / 0.35) ** 2) / 2) for centre in np.arange(-1.5, 1.6, 0.5)]
    halves = [
        np.exp(-((_AT / width) ** 2) / 2) * (side * _AT >= 0)
        for width in 2.0 ** np.arange(-2, 7.1, 0.5)
        for side in (-1, 1)
    ]
    densities = np.array(bumps + halves)
    return np.asarray(densities / (densities * _WIDTHS).sum(axis=1, keepdims=True))


_COMPONENTS = _components()


def place_of(standardised: Floats, bands: Ints) -> Ints:
    """Each residual's place in a table of bands × steps."""
    roots = np.sign(standardised) * np.sqrt(abs(standardised)) * STEPS_PER_ROOT
    return np.asarray(np.clip(np.rint(roots), -STEPS, STEPS) + STEPS + len(_AT) * bands, np.int16)


def count(places: Ints, weights: Floats) -> Floats:
    """Histograms by band, less each side's outermost residual, which would vouch for itself."""
    counts = np.bincount(places, weights, BANDS * len(_AT)).astype(float).reshape(BANDS, -1)
    for side in (counts, counts[:, ::-1]):
        whole = side.sum(axis=0)
        kept = np.diff(np.maximum(np.cumsum(whole) - 1, 0), prepend=0)
        side *= kept / np.maximum(whole, 1e-12)
    return counts


def _mixtures(counts: Floats) -> Floats:
    """For each histogram, the density times its records, by EM on the mixture's weights."""
    start = np.einsum("cp,p->c", _COMPONENTS, _STUDENT * _WIDTHS) ** 2
    records = counts.sum(axis=1, keepdims=True)
    weights = records * start / start.sum()
    used = counts.any(axis=0)
    seen, components = np.ascontiguousarray(counts[:, used]), _COMPONENTS[:, used].copy()
    for _ in range(ITERATIONS):  # einsum adds in one order, however many threads BLAS has
        density = np.einsum("fc,cp->fp", weights, components) + 1e-200
        gains = np.einsum("fp,cp->fc", seen / density, components)
        weights *= gains**HASTE
        weights *= records / np.maximum(weights.sum(axis=1, keepdims=True), 1e-200)
        weights[weights < 1e-30] = 0  # denormal numbers are slow
    return np.asarray(np.einsum("fc,cp->fp", weights, _COMPONENTS))


def _pareto_tail(counts: Floats, pace: float = 1.0) -> Floats:
    """The density beyond the 98th percentile, if it falls at `pace` times that from the 90th."""
    if counts.sum() < FOR_TAIL:
        return np.zeros(len(_AT))
    start, end = np.interp([0.9, 0.98], counts.cumsum() / counts.sum(), _AT + _WIDTHS / 2)
    slope = pace * np.log(5) / max(end - start, 0.1)
    return np.asarray(0.02 * slope * np.exp(-slope * abs(_AT - end)) * (end < _AT))


def fit_shapes(counts: Floats, of_size: Flags) -> Floats:
    """Log densities, a row for each factor and band, from counts of factors × bands × places.

    A factor `of_size` has no predictor. Giants are too few to fit, but they follow Pareto's law.
    """
    records = counts.sum(axis=2, keepdims=True)
    fitted = _mixtures(counts.reshape(-1, len(_AT))).reshape(counts.shape)
    for factor in np.flatnonzero(of_size):
        most = MOST_GIANTS * _pareto_tail(counts[factor].sum(axis=0), SLOWEST)
        np.minimum(fitted[factor], records[factor] * most, out=fitted[factor], where=most > 0)
    pooled = fitted.sum(axis=1, keepdims=True) + PRIOR_RECORDS * _STUDENT
    pooled /= records.sum(axis=1, keepdims=True) + PRIOR_RECORDS
    own = (fitted + POOLED_RECORDS * pooled) / (records + POOLED_RECORDS)
    for factor in np.flatnonzero(of_size):
        own[factor] = np.maximum(own[factor], _pareto_tail(counts[factor].sum(axis=0)))
    return np.asarray(np.log(own).reshape(-1, len(_AT)))
