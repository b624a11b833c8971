"""The methods that are one ratio for each domain. estimators/reference.py has their formulas."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ratiocore.arrays import Flags, Floats, Ints, Rows
from ratiocore.census.donors import pair_of
from ratiocore.census.medians import nearest_median
from ratiocore.census.records import Census
from ratiocore.classification import DomainWalk, Level
from ratiocore.compiled import kernel
from ratiocore.errors import MACHINE_FAULTS
from ratiocore.estimators.estimator import Estimator
from ratiocore.estimators.excluding import BEYOND_DONORS, exclude_domains
from ratiocore.estimators.fits import FEW_NONZERO, FIT, Pair, Status, would_donate
from ratiocore.estimators.fitting import fit_domains
from ratiocore.estimators.zeros import LARGER_DONORS
from ratiocore.methods.contract import Donors, Method, Model, Prediction, RatioSettings, Records
from ratiocore.names import ALL
from ratiocore.results.reasons import Suspicion

TAKEN_OVER = 100.0
"""A median of few ratios that is this many times off a coarser one is itself a unit error."""

ONE_DONOR = 2.0
"""A ratio above the fence is suspect if a single donor multiplies it by more than this."""


def _visit(loop: Callable[..., None], walk: DomainWalk, fits: Rows) -> None:
    """Run a compiled loop. If it raises, find the domains at fault, and let the others finish."""
    try:
        loop(walk, fits=fits)
    except MACHINE_FAULTS:
        raise
    except Exception:
        if len(walk.places) == 1:
            fits["status"][walk.places] = Status.RAISED
            return
        for half in np.array_split(walk.places, 2):
            _visit(loop, walk._replace(places=half), fits)


def _space(census: Census, domains: Ints) -> Floats:
    """The predictors share it, as fresh memory takes about as long as a pass over the donors."""
    level = census.level_of(domains[0])
    return census.walk(level, domains - level.first).space()


def _run(loop: Callable[..., None], census: Census, domains: Ints, fits: Rows) -> Rows:
    """The `fits` of some domains of one level, as a compiled loop leaves them."""
    level = census.level_of(domains[0])
    places, of_level = domains - level.first, np.zeros(len(level.codes), FIT)
    of_level[places] = fits
    _visit(loop, census.walk(level, places), of_level)
    return of_level[places]


def has_few_ratios(fits: Rows) -> Flags:
    """Those whose median is held against a coarser domain's, and so rests on other records too."""
    return np.asarray((fits["nonzero_donors"] > 0) & (fits["nonzero_donors"] < FEW_NONZERO))


def _coarser_medians(census: Census, level: Level, pair: Pair) -> Floats:
    """By domain, the median non-zero |y/x| of the nearest coarser one that has enough."""
    coarser = replace(census, levels=[lv for lv in census.levels if lv.first < level.first])
    x, y, barred, least_y = pair
    donors = would_donate(x, y, least_y) & (y != 0) & ~barred
    ratios = np.divide(y, x, out=np.full(len(x), np.nan), where=donors)
    np.abs(ratios, out=ratios)
    blocks, starts = level.members
    return nearest_median(coarser, ratios, FEW_NONZERO)[1][blocks[starts[:-1]]]


@kernel
def ratio_for(fit: np.void, x: float) -> tuple[float, int]:
    """A fit's ratio for a record of this size, and any suspicion of it."""
    ratio, suspicion = fit["small_ratio"] if x <= fit["small_x"] else fit["ratio"], 0
    if x > fit["fence_x"] and not np.isnan(fit["large_ratio"]):
        ratio = fit["large_ratio"]
        if abs(ratio) > ONE_DONOR * max(abs(fit["large_ratio_but_one"]), abs(fit["ratio"])):
            suspicion = Suspicion.ONE_DONOR.value
    if x > BEYOND_DONORS * fit["largest_x"] > 0:
        suspicion = Suspicion.BEYOND_DONORS.value
    return np.nan if fit["status"] >= Status.FAILED.value else ratio, suspicion


@kernel
def _choose_ratios(fits: Rows, domains: Ints, x: Floats, ratios: Floats, suspicions: Ints) -> None:
    for i in range(len(x)):
        ratios[i], suspicions[i] = ratio_for(fits[domains[i]], x[i])


@dataclass(frozen=True)
class Ratios(Model):
    predictors: list[str]
    fits: Rows  # a row for each predictor, and a column for each domain

    def reach(self, predictors: tuple[str, ...], domains: Ints) -> Floats:
        """Donors that share one x do not speak for larger businesses.

        A failed fit reaches its gaps, so that they fail with it and do not fall back.
        """
        fits = self.fits[self.predictors.index(predictors[0])]
        tied = (fits["small_x"] > 0) & (fits["larger_donors"] < LARGER_DONORS)
        tied[:1] = False  # above `all` there is nothing better
        reach = np.where(tied, fits["small_x"], np.inf)
        return np.where(fits["status"] == Status.TOO_FEW_DONORS, -np.inf, reach)[domains]

    def predict(self, records: Records) -> Iterator[Prediction]:
        [predictor] = records.predictors
        fits, x = self.fits[self.predictors.index(predictor)], records.amounts(predictor)
        ratios, suspicions = np.empty(len(x)), np.zeros(len(x), np.int8)
        _choose_ratios(fits, records.domain, x, ratios, suspicions)
        yield Prediction(np.arange(len(ratios)), ratio=ratios, suspicion=suspicions)


@dataclass(frozen=True)
class Ratio(Method):
    """It fits the domains of one level at a time, in one compiled loop."""

    def limits(self, donors: Donors) -> Rows:
        """Steps 2 and 3: each domain's fences and limits of y/x, with the counts of its donors."""
        census, domains, limits = donors.census, donors.domains, donors.limits.copy()
        level = census.level_of(domains[0])
        space = _space(census, domains)
        for predictor, fits in zip(donors.predictors, limits, strict=True):
            pair = pair_of(census, donors.target, predictor)
            loop = partial(
                exclude_domains,
                pair=pair,
                signed=bool(donors.target.signed),
                multiplier=float(self.ratio.fence),
                guarded=self.ratio.guarded,
                space=space,
            )
            fits[:] = _run(loop, census, domains, fits)
            shaky = has_few_ratios(fits)
            shaky &= fits["donors"] >= self.ratio.donors_needed(level)
            if self.ratio.guarded and shaky.any() and level.name != ALL:
                coarser = _coarser_medians(census, level, pair)[domains - level.first]
                wrong = shaky & (
                    np.abs(np.log(fits["median_ratio"] / coarser)) > np.log(TAKEN_OVER)
                )
                if wrong.any():
                    fits["median_ratio"][wrong], fits["median_borrowed"][wrong] = coarser[wrong], 1
                    fits[wrong] = _run(loop, census, domains[wrong], fits[wrong])
        return limits

    def fit(self, donors: Donors) -> Ratios:
        """Steps 4 and 5: each domain's ratios and status, within its limits."""
        census, target, fitted = donors.census, donors.target, donors.limits.copy()
        needed = self.ratio.donors_needed(census.level_of(donors.domains[0]))
        space = _space(census, donors.domains)
        for predictor, fits in zip(donors.predictors, fitted, strict=True):
            if target.ratio is not None and target.by[:1] == (predictor,):
                fits["ratio"], fits["status"], fits["small_x"] = target.ratio, Status.FIXED, 0
                continue
            loop = partial(
                fit_domains,
                pair=pair_of(census, target, predictor),
                design=census.weight,
                guarded=self.ratio.guarded,
                space=space,
                loop=self.ratio.estimator.loop(),
            )
            fits[:] = _run(loop, census, donors.domains, fits)
            fits["small_x"][~np.isfinite(fits["small_ratio"])] = 0  # every small donor was excluded
            ran = fits["status"] == Status.OK
            fits["status"][ran & ~np.isfinite(fits["ratio"])] = Status.FAILED
            fits["status"][ran & (fits["donors"] - fits["excluded"] < needed)] = (
                Status.TOO_FEW_DONORS
            )
        return Ratios(donors.predictors, fitted)


def _wada(name: str, gamma: float) -> dict[str, Method]:
    """One of Wada's estimators and its non-robust form, both inside the Q3 + 3·IQR fence."""
    robust = RatioSettings(Estimator(gamma, tolerance=0.01), min_donors=30, guarded=False)
    plain = replace(robust, estimator=Estimator(gamma, weight="none"))
    return {
        name: Ratio(f"Wada's robust estimator {name} (γ = {gamma:g})", robust),
        f"{name}'": Ratio(f"Wada's non-robust estimator {name}′ (γ = {gamma:g})", plain),
    }


def _pannekoek(summary: str, **estimator: Any) -> Ratio:
    return Ratio(summary, RatioSettings(Estimator(**estimator), fence=np.inf, guarded=False))


RATIOS: dict[str, Method] = {
    "ratio": Ratio(
        "Wada's estimator B, guarded against gross errors, true zeros and large businesses"
    ),
    "wada": _wada("B", 0.5)["B"],
    **_wada("A", 1.0),
    **_wada("B", 0.5),
    **_wada("C", 0.0),
    "means": _pannekoek("the ratio of means", weight="none"),
    # With no reweighting, the start is the answer.
    "median": _pannekoek("the median of y/x", weight="none", start="median"),
    "huber": _pannekoek("Pannekoek's Huber ratio", weight="huber", scale="mar"),
    "tukey": _pannekoek("Pannekoek's Tukey ratio", weight="tukey", scale="mar"),
}
