"""How far off an imputed value may be, judged by the errors that its method makes on donors.

Errors are taken relative to the value, and compared among values from the same predictor and of
about the same size. Each domain then gets its own spread and bias, as far as its donors show.
"""

import numpy as np

from .arrays import Flags, Floats, Ints
from .census import Census
from .ledger import Ledger
from .study import Study
from .uncertainty_trials import SAMPLE, Trials, by_domain, by_predictor, donors_among, sample

COVERAGE = 0.9
UNIT_ERROR = 100.0  # a donor this many times off is taken to be keyed wrongly
BAND_TRIALS = 100  # the fewest trials in a band of sizes
BAND_EDGES = np.array([0.1, 0.25, 0.5, 0.75, 0.9, 0.97])
LEAST_TRIALS = 3
PARENT_TRIALS = 20.0  # a parent domain's figure counts as this many of a domain's own trials
LARGEST_ERROR = 10.0  # in a variance or a bias, no error counts for more than this × the 90 % point


def toward_parents(
    census: Census, leaves: Ints, values: Floats, weights: Floats, prior: float
) -> tuple[Floats, Floats]:
    """Each leaf's mean, drawn level by level toward its parent's, which has the weight `prior`.

    Also gives each value the mean that its leaf would have without it.
    """
    sums, counts = (
        census.roll_up(np.bincount(leaves, a, census.leaf_count))
        for a in (values * weights, weights)
    )
    mean = np.full(census.leaf_count, sums[0] / counts[0])
    pull = np.full(census.leaf_count, 1 / (counts[0] + prior))  # of one unit of weight on the mean
    for level in census.levels[1:]:
        coded, domain = level.of_leaf >= 0, level.first + level.of_leaf
        mean = np.where(coded, (sums[domain] + prior * mean) / (counts[domain] + prior), mean)
        pull = np.where(coded, (1 + prior * pull) / (counts[domain] + prior), pull)
    own = pull[leaves] * weights
    return mean, (mean[leaves] - own * values) / (1 - own)


def _sizes(study: Study, ledger: Ledger, cells: Ints) -> Floats:
    """What errors are relative to. A signed value near 0 is no surer for that, so it takes x."""
    sizes = (ledger.predictor_value if study.rule.signed else ledger.value)[cells]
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


def _sound(study: Study, trials: Trials) -> Flags:
    given, reported = np.abs(trials.ledger.value), np.abs(trials.reported)
    if study.rule.signed:
        size = _sizes(study, trials.ledger, np.arange(len(given)))
        shares = (reported / size)[(reported > 0) & ~np.isnan(given)]
        return np.asarray(reported <= UNIT_ERROR * size * np.median(shares if len(shares) else 0))
    off = (reported > UNIT_ERROR * given) | (given > UNIT_ERROR * reported)
    return np.asarray(~off | (given == 0) | (reported == 0))


def _assess_like(study: Study, ledger: Ledger, cells: Ints, trials: Trials, like: Flags) -> None:
    """Give the cells the errors of those trials that are like them."""
    census, tried = study.census, np.flatnonzero(like)
    sizes, leaves = _sizes(study, trials.ledger, tried), trials.ledger.leaves[tried]
    errors = (trials.reported - trials.ledger.value)[tried] / sizes
    edges = _band_edges(sizes)
    bands = np.searchsorted(edges, sizes)
    members = [np.flatnonzero(bands == band) for band in range(len(edges) + 1)]

    usual = np.array([np.quantile(np.abs(errors[m]), COVERAGE) for m in members])[bands]
    relative = np.divide(np.abs(errors), usual, out=np.ones(len(usual)), where=usual > 0)
    relative = np.clip(relative, 0.01, 2.0)
    spread, others = toward_parents(census, leaves, relative, np.ones(len(tried)), PARENT_TRIALS)
    errors /= others
    low, high = np.array([_interval(errors[m]) for m in members]).T

    cap = LARGEST_ERROR * np.array([_usual(errors[m]) for m in members])[bands]
    errors = np.clip(errors, -cap, cap)
    count = np.bincount(bands)
    mean = np.bincount(bands, errors) / count
    deviation = np.sqrt(np.bincount(bands, errors**2) / count)
    unit = np.where(deviation > 0, deviation, 1.0)
    weights = np.minimum(sizes / np.quantile(sizes, 0.9), 1.0)
    lean = (errors - mean[bands]) / unit[bands]
    lean, _ = toward_parents(census, leaves, lean, weights, PARENT_TRIALS)

    sizes, leaves = _sizes(study, ledger, cells), ledger.leaves[cells]
    bands, value = np.searchsorted(edges, sizes), ledger.value[cells]
    sizes *= spread[leaves]
    floor = -np.inf if study.rule.signed else 0.0
    ledger.lower[cells] = np.maximum(value + sizes * low[bands], np.minimum(value, floor))
    ledger.upper[cells] = value + sizes * high[bands]
    ledger.own_error[cells] = sizes * deviation[bands] * _with_fit(study, ledger, cells)
    ledger.shared_error[cells] = sizes * (mean[bands] + deviation[bands] * lean[leaves])


def _usual(errors: Floats) -> float:
    """The 90 % point of the errors that are not 0."""
    return float(np.quantile(np.abs(errors[errors != 0]), COVERAGE)) if errors.any() else 0.0


def _with_fit(study: Study, ledger: Ledger, cells: Ints) -> Floats:
    """m gaps filled from n donors share their mean's error: σ²m + σ²m²/n = m · σ²(1 + m/n)."""
    census, domains = study.census, ledger.domain[cells]
    records = census.roll_up(np.diff(census.bounds))
    donors = records - census.roll_up(np.bincount(ledger.leaves, minlength=census.leaf_count))
    if (predictor := ledger.predictor[cells[0]]) >= 0:
        fits = study.fits[predictor]
        donors = np.where(
            ledger.predictor_value[cells[0]], fits["donors"], fits["zero_x_reporters"]
        )
    users = np.bincount(domains + 1, minlength=len(donors) + 1)[1:]
    return np.append(np.sqrt(1 + users / np.maximum(donors, 1)), 1.0)[domains]


def assess(study: Study, ledger: Ledger) -> None:
    """Give each value that `refine` left its 90 % interval and its share of a total's error."""
    open_ = ~np.isnan(ledger.value) & ~ledger.settled
    if open_.any():
        donors = donors_among(study, sample(study.census, SAMPLE))
    for predictor in range(-1, len(study.rule.predictors)):
        cells = np.flatnonzero(open_ & (ledger.predictor == predictor))
        if not len(cells):
            continue
        if predictor < 0:
            trials = by_domain(donors, ledger.domain[cells], ledger.value[cells])
        else:
            trials = by_predictor(donors, predictor, ledger)
        sound = _sound(study, trials) & ~np.isnan(trials.ledger.value)
        zero = ledger.value[cells] == 0
        for kind in (True, False):
            like = sound & ((trials.ledger.value == 0) == kind)
            if like.sum() >= LEAST_TRIALS and (zero == kind).any():
                _assess_like(study, ledger, cells[zero == kind], trials, like)
    ledger.models = []
