"""The stages `exclude` and `fit`, for one target at one level.

Both give an array of FIT with a row for each of the rule's predictors and a column for each domain.
"""

from collections.abc import Callable
from dataclasses import replace
from enum import IntEnum
from functools import partial

import numpy as np

from ratiocore.arrays import Flags, Floats, Ints, Rows
from ratiocore.census.records import Census, Level
from ratiocore.errors import MACHINE_FAULTS
from ratiocore.estimators.domain_loops import (
    FEW_NONZERO,
    FIT,
    Walk,
    exclude_domains,
    fit_domains,
    median_domains,
)
from ratiocore.settings import ALL, Rule
from ratiocore.tunings import tunings_of

DONORS_FOR_ALL = 3
TAKEN_OVER = 100.0
"""A median of few ratios that is this many times off a coarser one is itself a unit error."""


class Status(IntEnum):
    OK = 0
    TOO_FEW_DONORS = 1
    FIXED = 2
    FAILED = 3  # the arithmetic gave no finite ratio
    RAISED = 4  # an exception


def walk(census: Census, level: Level, domains: Ints) -> Walk:
    sizes = np.bincount(level.of_leaf + 1, np.diff(census.bounds), len(level.codes) + 1)[1:]
    return Walk(domains, *level.members, census.bounds, int(sizes[domains].max(initial=0)))


def _guarding(visit: Callable[..., None], route: Walk, fits: Rows) -> None:
    """Visit the domains. If that raises, find the domains at fault, and let the others finish."""
    try:
        visit(route, space=route.space())
    except MACHINE_FAULTS:
        raise
    except Exception:
        if len(route.domains) == 1:
            fits["status"][route.domains] = Status.RAISED
            return
        for half in np.array_split(route.domains, 2):
            _guarding(visit, route._replace(domains=half), fits)


def _count(census: Census, level: Level, positions: Ints) -> Ints:
    domains = level.of_leaf[census.leaf_of(positions)]
    return np.bincount(domains + 1, minlength=len(level.codes) + 1)[1:]


def _barred_donors(census: Census, rule: Rule, predictor: str) -> Ints:
    """The records that would donate, had they not been edited or barred."""
    none = np.empty(0, np.int64)
    barred = np.union1d(*(census.barred.get(name, none) for name in (rule.target, predictor)))
    x, y = census.amounts[predictor][barred], census.amounts[rule.target][barred]
    return np.compress((x > 0) & (y >= (-np.inf if rule.signed else 0)), barred)


def _coarser_median(census: Census, rule: Rule, level: Level, x: Floats, y: Floats) -> Floats:
    """For each domain, the median non-zero |y/x| at the nearest coarser level that has enough."""
    coarser = replace(census, levels=[lv for lv in census.levels if lv.first < level.first])
    usable = (x > 0) & ((y != 0) if rule.signed else (y > 0))
    ratios = np.divide(np.abs(y), x, out=np.full(len(x), np.nan), where=usable)
    leaves, starts = level.members
    return nearest_median(coarser, ratios, FEW_NONZERO)[1][leaves[starts[:-1]]]


def exclude(census: Census, rule: Rule, level: Level) -> Rows:
    """Each domain's fences and limits of y/x, with the counts of its donors."""
    tunings = tunings_of(census, rule)
    variants = tunings.of_domain[level.domains]
    limits = np.zeros((len(rule.predictors), len(level.codes)), FIT)
    for name in (
        "ratio",
        "large_ratio",
        "nonzero_share",
        "scale",
        "gamma",
        "median_ratio",
        "large_ratio_but_one",
        "small_ratio",
        "small_nonzero_share",
    ):
        limits[name] = np.nan
    y = census.donated(rule.target)
    for predictor, fits in zip(rule.predictors, limits, strict=True):
        x = census.donated(predictor)
        for variant in np.unique(variants):
            method = tunings.methods[variant]
            visit = partial(
                exclude_domains,
                x=x,
                y=y,
                signed=bool(rule.signed),
                multiplier=float(method.fence),
                guarded=method.guarded,
                fits=fits,
            )
            here = variants == variant
            _guarding(visit, walk(census, level, np.flatnonzero(here)), fits)
            here &= (fits["nonzero_donors"] > 0) & (fits["nonzero_donors"] < FEW_NONZERO)
            here &= method.guarded & (fits["donors"] >= donors_needed(level, method.min_donors))
            if here.any() and level.first:
                coarser = _coarser_median(census, rule, level, x, y)
                here &= np.abs(np.log(fits["median_ratio"] / coarser)) > np.log(TAKEN_OVER)
                fits["median_ratio"][here], fits["median_borrowed"][here] = coarser[here], True
                _guarding(visit, walk(census, level, np.flatnonzero(here)), fits)
        barred = _count(census, level, _barred_donors(census, rule, predictor))
        fits["donors"] += barred
        fits["excluded"] += barred
        at_zero = np.flatnonzero(x == 0)
        fits["zero_x_reporters"] = _count(census, level, at_zero[~np.isnan(y[at_zero])])
        fits["zero_x_zeros"] = _count(census, level, at_zero[y[at_zero] == 0])
    return limits


def donors_needed(level: Level, min_donors: int) -> int:
    return min(min_donors, DONORS_FOR_ALL) if level.name == ALL else min_donors


def fit(census: Census, rule: Rule, level: Level, limits: Rows) -> Rows:
    """Each domain's ratios and status, within the limits that `exclude` gave."""
    tunings = tunings_of(census, rule)
    variants = tunings.of_domain[level.domains]
    fitted = np.array(limits)
    y = census.donated(rule.target)
    for predictor, fits in zip(rule.predictors, fitted, strict=True):
        x = census.donated(predictor)
        for variant in np.unique(variants):
            method, tuning = tunings.methods[variant], tunings.variants[variant]
            here = variants == variant
            if tuning.ratio is not None and tuning.by[:1] == (predictor,):
                fits["ratio"][here], fits["status"][here] = tuning.ratio, Status.FIXED
                fits["small_x"][here] = 0
                continue
            visit = partial(
                fit_domains,
                x=x,
                y=y,
                design=census.weight,
                signed=bool(rule.signed),
                guarded=method.guarded,
                loop=method.estimator.loop(),
                fits=fits,
            )
            _guarding(visit, walk(census, level, np.flatnonzero(here)), fits)
            here &= fits["status"] == Status.OK
            few = fits["donors"] - fits["excluded"] < donors_needed(level, method.min_donors)
            no_small_ratio = (fits["small_x"] > 0) & ~np.isfinite(fits["small_ratio"])
            fits["small_x"][no_small_ratio] = 0  # every small donor was excluded
            fits["status"][here & ~np.isfinite(fits["ratio"])] = Status.FAILED
            fits["status"][here & few] = Status.TOO_FEW_DONORS
    return fitted


def leaf_sums(census: Census, values: Floats | Flags) -> Floats:
    sums, held = np.zeros(census.leaf_count), np.flatnonzero(np.diff(census.bounds))
    sums[held] = np.add.reduceat(values, census.bounds[held], dtype=float)  # it takes no empty leaf
    return sums


def nearest_median(
    census: Census, values: Floats, least: int | Floats, weights: Floats | None = None
) -> tuple[Ints, Floats]:
    """For each leaf, its finest domain with `least` values (or -1), and that domain's median."""
    counts = census.roll_up(leaf_sums(census, ~np.isnan(values)))
    usable = counts >= least
    usable[0] |= counts[0] >= DONORS_FOR_ALL
    chosen = census.finest_where(usable)
    medians = np.full(len(usable) + 1, np.nan)
    for level in census.levels:
        domains = np.unique(chosen[(chosen >= level.first) & (chosen < level.domains.stop)])
        median_domains(
            walk(census, level, domains - level.first), values, weights, medians[level.domains]
        )
    return chosen, medians[chosen]
