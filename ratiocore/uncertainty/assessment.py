"""How far off an imputed value may be, judged by the errors that its method makes on donors.

Errors are taken relative to the value, and compared among values from the same predictor and of
about the same size. Each domain then gets its own spread and bias, as far as its donors show.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ratiocore.arrays import Flags, Floats, Ints
from ratiocore.census.donors import may_inform, sample_of_donors
from ratiocore.census.pooling import FOLDS, pooled_means
from ratiocore.census.records import Census
from ratiocore.methods.contract import Trials
from ratiocore.methods.fitting import TargetFits
from ratiocore.methods.modelling import Modelled
from ratiocore.names import carried_for
from ratiocore.results.imputations import Imputations
from ratiocore.uncertainty.trials import by_domain, by_predictor

COVERAGE = 0.9
SAMPLE = 30_000
UNIT_ERROR = 100.0  # a donor this many times off is taken to be keyed wrongly
BAND_TRIALS = 100  # the fewest trials in a band of sizes
BAND_EDGES = (0.1, 0.25, 0.5, 0.75, 0.9, 0.97)
LEAST_TRIALS = 2
BY_ZERO_RULE = 2  # the kind of value that is 0 because its predictor is
PARENT_TRIALS = 20.0  # a parent domain's figure counts as this many of a domain's own trials
LARGEST_ERROR = 10.0  # in a variance or a bias, no error counts for more than this × the 90 % point


@dataclass(frozen=True)
class _Errors:
    """The distribution of (truth − value) / (size × the block's spread)."""

    edges: Floats  # of the bands of size
    low: Floats  # by band
    high: Floats
    mean: Floats
    deviation: Floats
    spread: Floats  # by block
    lean: Floats  # by block: its mean less the band's, in deviations


def _sizes(by_x: bool, value: Floats, x: Floats) -> Floats:
    """What errors are relative to: the value, or x where the value may be 0 and no surer for it."""
    sizes = x if by_x else value
    return np.where(sizes > 0, sizes, 1.0)


def _band_edges(sizes: Floats) -> Floats:
    kept = [0.0]
    for edge in BAND_EDGES:
        if min(edge - kept[-1], 1 - edge) * len(sizes) >= BAND_TRIALS:
            kept.append(edge)
    edges = np.unique(np.quantile(sizes, kept[1:], method="lower"))
    return np.asarray(edges[edges < sizes.max()])


def _interval(errors: Floats) -> tuple[float, float]:
    """Ranks of n + 1, as a new error is as likely to fall in any of the n + 1 spaces.

    Where many errors tie at the lower end (true zeros), the upper tail gets what that one spares.
    """
    errors, spaces = np.sort(errors), len(errors) + 1
    low = errors[max(round((1 - COVERAGE) / 2 * spaces), 1) - 1]
    below = np.searchsorted(errors, low)
    high = errors[min(below + round(COVERAGE * spaces), len(errors) - 1)]
    return min(low, 0.0), max(high, 0.0)


def _usual(errors: Floats) -> float:
    """The 90 % point of the errors that are not 0."""
    return float(np.quantile(np.abs(errors[errors != 0]), COVERAGE)) if errors.any() else 1.0


def _sound(trials: Trials, signed: bool) -> Flags:
    """The trials that got a value, and in which neither side was keyed in the wrong unit."""
    given, reported = np.abs(trials.given), np.abs(trials.reported)
    tried = ~np.isnan(given)
    if signed and (known := tried & (reported > 0) & (trials.x > 0)).any():
        given = trials.x * np.median(reported[known] / trials.x[known])
    off = (reported > UNIT_ERROR * given) | (given > UNIT_ERROR * reported)
    return np.asarray(tried & (~off | (given == 0) | (reported == 0)))


def _errors_of(census: Census, trials: Trials, by_x: bool) -> _Errors:
    sizes = _sizes(by_x, trials.given, trials.x)
    errors = (trials.reported - trials.given) / sizes
    edges = _band_edges(sizes)
    bands = np.searchsorted(edges, sizes)
    members = [np.flatnonzero(bands == band) for band in range(len(edges) + 1)]

    folds = np.arange(len(errors)) % FOLDS  # not a model's own: its trials may all be of one

    def pooled(values: Floats, weights: Floats) -> Floats:
        return pooled_means(census, trials.blocks, folds, values, weights, PARENT_TRIALS)

    usual = np.array([_usual(errors[own]) for own in members])[bands]
    spread = pooled(np.clip(np.abs(errors) / usual, 0.01, 2.0), np.ones(len(errors)))
    errors /= spread[folds, trials.blocks]
    low, high = np.array([_interval(errors[own]) for own in members]).T

    cap = LARGEST_ERROR * np.array([_usual(errors[own]) for own in members])[bands]
    errors = np.clip(errors, -cap, cap)
    # A donor's error stands for as many as its design weight says. In a variance that is squared.
    design = trials.design / trials.design.mean()
    mean = np.bincount(bands, design * errors) / np.bincount(bands, design)
    square = np.bincount(bands, (design * errors) ** 2) / np.bincount(bands, design**2)
    lean = (errors - mean[bands]) / np.sqrt(np.where(square > 0, square, 1.0))[bands]
    lean = pooled(lean, design * np.minimum(sizes / np.quantile(sizes, 0.9), 1.0))
    return _Errors(edges, low, high, mean, np.sqrt(square), spread[FOLDS], lean[FOLDS])


def _enter(imputations: Imputations, cells: Ints, x: Floats, errors: _Errors, by_x: bool) -> None:
    value, blocks = imputations.value[cells], imputations.blocks[cells]
    sizes = _sizes(by_x, value, x)
    bands = np.searchsorted(errors.edges, sizes)
    sizes *= errors.spread[blocks]
    imputations.lower[cells] = value + sizes * errors.low[bands]
    imputations.upper[cells] = value + sizes * errors.high[bands]
    imputations.own_error[cells] = own = sizes * errors.deviation[bands]
    imputations.shared_error[cells] = sizes * errors.mean[bands] + own * errors.lean[blocks]


def _effective(sums: NDArray[Any], squares: NDArray[Any]) -> Floats:
    """Kish's effective number, (Σw)² / Σw²: the count itself where the weights are equal."""
    return np.asarray(sums**2 / np.where(squares > 0, squares, 1.0))


def _add_fits_error(fitted: TargetFits, imputations: Imputations) -> None:
    """m gaps filled from n reporters share their mean's error: σ²m + σ²m²/n = m · σ²(1 + m/n)."""
    census, cells = (
        fitted.census,
        np.flatnonzero((imputations.domain >= 0) & ~np.isnan(imputations.value)),
    )
    reports = may_inform(census, fitted.target.name)
    if census.weight is None:
        sums = squares = census.domain_sums(reports)
    else:
        reporting = np.where(reports, census.weight, 0.0)
        sums, squares = census.domain_sums(reporting), census.domain_sums(reporting**2)
    domains, weights = (
        imputations.domain[cells],
        census.weights_at(imputations.positions[cells]),
    )
    m = _effective(*(np.bincount(domains, w, len(sums)) for w in (weights, weights**2)))
    imputations.own_error[cells] *= np.sqrt(1 + m / np.maximum(_effective(sums, squares), 1))[
        domains
    ]


def _groups(
    fitted: TargetFits, imputations: Imputations, modelled: Modelled
) -> Iterator[tuple[Ints, Floats, Trials]]:
    """Cells whose values came about in one way, with their predictor and the trials like them."""
    left = ~np.isnan(imputations.value) & ~imputations.settled
    for cells, x, trials in modelled.own_trials:
        yield cells[left[cells]], x[left[cells]], trials
        left[cells] = False
    if not left.any():
        return
    others = [each for each in modelled.models if not each.method.pooled]
    donors = replace(fitted, census=sample_of_donors(fitted.census, fitted.target, SAMPLE))
    for predictor in range(len(fitted.target.predictors)):
        if len(cells := np.flatnonzero(left & (imputations.predictor == predictor))):
            yield cells, imputations.predictor_value[cells], by_predictor(donors, predictor, others)
    if len(cells := np.flatnonzero(left & (imputations.predictor < 0))):
        trials = by_domain(donors, imputations.domain[cells], imputations.value[cells])
        yield cells, np.ones(len(cells)), trials


def _assess_group(
    fitted: TargetFits, imputations: Imputations, cells: Ints, x: Floats, trials: Trials
) -> None:
    """Values of 0 err in another way than the rest, and those from a predictor of 0 in a third."""
    signed = bool(fitted.target.signed)
    trials = trials.where(_sound(trials, signed))
    kinds, tried = (
        (given == 0).astype(np.int8) + (sizes == 0)
        for given, sizes in ((imputations.value[cells], x), (trials.given, trials.x))
    )
    for kind in np.flatnonzero(np.bincount(kinds)):
        own, like, by_x = kinds == kind, tried == kind, signed or bool(kind)
        if like.sum() < LEAST_TRIALS and kind != BY_ZERO_RULE:
            like, by_x = tried != BY_ZERO_RULE, True
        if like.sum() >= LEAST_TRIALS:
            errors = _errors_of(fitted.census, trials.where(like), by_x)
            _enter(imputations, cells[own], x[own], errors, by_x)
        elif kind == BY_ZERO_RULE:  # the rule holds only where 90 % of such reporters have 0
            imputations.lower[cells[own]] = imputations.upper[cells[own]] = 0


def _widen_carried(fitted: TargetFits, imputations: Imputations) -> None:
    """Donors show the error of one period's growth. A carried value adds up several such errors."""
    for place, predictor in enumerate(fitted.target.predictors):
        if (ages := carried_for(predictor.partition("/")[0])) not in fitted.census.amounts:
            continue
        cells = np.flatnonzero(imputations.predictor == place)
        links = 1 + np.nan_to_num(fitted.census.amounts[ages][imputations.positions[cells]])
        value = imputations.value[cells]
        for bound in (imputations.lower, imputations.upper):
            bound[cells] += (bound[cells] - value) * (np.sqrt(links) - 1)
        imputations.own_error[cells] *= np.sqrt(links)
        imputations.shared_error[cells] *= np.sqrt(links)


def assess(fitted: TargetFits, imputations: Imputations, modelled: Modelled) -> None:
    """Give each value of a method its 90 % interval and its share of a total's error."""
    for group in _groups(fitted, imputations, modelled):
        _assess_group(fitted, imputations, *group)
    _widen_carried(fitted, imputations)
    if not fitted.target.signed:
        np.maximum(imputations.lower, 0.0, out=imputations.lower)
    _add_fits_error(fitted, imputations)
