"""The stage `impute`: one target's fits, and the values that they give.

This is the one place that knows about falling back, from predictor to predictor and level to level.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ratiocore.arrays import Floats, Ints, Rows
from ratiocore.census.records import Census, Level
from ratiocore.compiled import kernel
from ratiocore.estimators.domain_loops import BEYOND_DONORS
from ratiocore.estimators.zeros import LARGER_DONORS
from ratiocore.fitting import Status, exclude, fit
from ratiocore.results.ledger import Failure, Ledger, Reason, Suspicion
from ratiocore.settings import Rule
from ratiocore.tunings import Tunings, tunings_of

DISAGREEMENT = 30.0
ONE_DONOR = 2.0
ZERO_REPORTERS = 10
ZERO_SHARE = 0.9
ZERO_WITNESSES = 3
ZERO_MARGIN = 3.0


@kernel
def _choose(
    x: Floats,
    leaves: Ints,
    orders: Ints,
    fit_of: Ints,
    larger_fit_of: Ints,
    zero_of: Ints,
    zero_reach: Floats,
    fits: Rows,
    predictor: Ints,
    predictor_value: Floats,
    ratio: Floats,
    domain: Ints,
    reason: Ints,
    suspicion: Ints,
) -> None:
    """Take each gap's first usable predictor, and let its other predictors witness the value."""
    for gap in range(len(leaves)):
        leaf = leaves[gap]
        for p in orders[leaf]:
            if p < 0:
                break
            size = x[p, gap]
            chosen = predictor[gap] >= 0
            if size == 0 and zero_of[p, leaf] >= 0 and not chosen:
                denied = False
                for q in orders[leaf]:
                    denied |= q >= 0 and x[q, gap] > zero_reach[p, q] and fit_of[q, leaf] >= 0
                if denied:
                    continue
                predictor[gap], predictor_value[gap], ratio[gap] = p, 0.0, 0.0
                domain[gap], reason[gap] = zero_of[p, leaf], Reason.FILLED.value
                break
            if not size > 0:
                continue
            if fit_of[p, leaf] < 0:
                reason[gap] = reason[gap] if chosen else Reason.TOO_FEW_DONORS.value
                continue
            cited = fit_of[p, leaf]
            if size > fits[p, cited]["small_x"] and larger_fit_of[p, leaf] >= 0:
                cited = larger_fit_of[p, leaf]
            found = fits[p, cited]
            large = size > found["fence_x"] and not np.isnan(found["large_ratio"])
            slope = found["large_ratio"] if large else found["ratio"]
            if size <= found["small_x"]:
                slope = found["small_ratio"]
            if found["status"] >= Status.FAILED.value:
                slope = np.nan
            if chosen:
                a, b = abs(slope * size), abs(ratio[gap] * predictor_value[gap])
                if a > 0 and b > 0 and max(a, b) > DISAGREEMENT * min(a, b):
                    suspicion[gap] = Suspicion.DISAGREEMENT.value
                continue
            predictor[gap], predictor_value[gap], ratio[gap] = p, size, slope
            domain[gap] = cited
            reason[gap] = Reason.FILLED.value if np.isfinite(slope) else Reason.FIT_FAILED.value
            if large and abs(slope) > ONE_DONOR * max(
                abs(found["large_ratio_but_one"]), abs(found["ratio"])
            ):
                suspicion[gap] = Suspicion.ONE_DONOR.value
            if size > BEYOND_DONORS * found["largest_x"] > 0:
                suspicion[gap] = Suspicion.BEYOND_DONORS.value


def _zero_reach(census: Census, rule: Rule) -> Floats:
    """[p, q]: how large predictor q may be while predictor p = 0 still means y = 0.

    Take the reporters with p = 0, from the largest q down, until three have y = 0 and these are
    at least half of those taken. The reach is three times the q at which that happens, or else 0.
    """
    reach = np.zeros((len(rule.predictors),) * 2)
    if len(reach) == 1:
        return reach
    y = census.donated(rule.target)
    for p, predictor in enumerate(rule.predictors):
        reporters = np.flatnonzero(census.donated(predictor) == 0)
        reporters = reporters[~np.isnan(y[reporters])]
        for q, other in enumerate(rule.predictors if len(reporters) else ()):
            sizes = census.amounts[other][reporters]
            order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes > 0)]
            zeros = np.cumsum(y[reporters[order]] == 0)
            shown = (zeros >= ZERO_WITNESSES) & (2 * zeros > np.arange(len(zeros)))
            if shown.any():
                reach[p, q] = ZERO_MARGIN * sizes[order[shown.argmax()]]
    return reach


@dataclass(frozen=True)
class Study:
    """One target with its fits, from `all` down to some level."""

    census: Census
    rule: Rule
    fits: Rows  # a row for each predictor, a column for each domain
    zero_reach: Floats  # see `_zero_reach`

    @classmethod
    def of(cls, census: Census, rule: Rule, by_level: list[Rows] | None = None) -> "Study":
        """Join the fits of the levels. Without them, fit every level here."""
        if by_level is None:
            by_level = [fit(census, rule, lv, exclude(census, rule, lv)) for lv in census.levels]
        return cls(census, rule, np.concatenate(by_level, axis=1), _zero_reach(census, rule))

    @cached_property
    def tunings(self) -> Tunings:
        return tunings_of(self.census, self.rule)

    def down_to(self, level: Level) -> "Study":
        """The study as it would be, had the classification no finer level."""
        return replace(self, fits=self.fits[:, : level.domains.stop].copy())

    def _fit_of(self) -> Ints:
        """By predictor and leaf, the finest domain with enough donors. A failed fit counts."""
        usable = self.fits["status"] != Status.TOO_FEW_DONORS
        return self._by_predictor([self.census.finest_where(row) for row in usable])

    def _larger_fit_of(self) -> Ints:
        """The same above `small_x`: donors that share one x do not speak for larger businesses."""
        usable = self.fits["status"] != Status.TOO_FEW_DONORS
        usable &= (self.fits["small_x"] == 0) | (self.fits["larger_donors"] >= LARGER_DONORS)
        return self._by_predictor([self.census.finest_where(row) for row in usable])

    def _zero_of(self) -> Ints:
        """By predictor and leaf, the domain whose reporters show that x = 0 means y = 0."""
        found = []
        for fits in self.fits:
            domain = self.census.finest_where(fits["zero_x_reporters"] >= ZERO_REPORTERS)
            zero = fits["zero_x_zeros"] >= ZERO_SHARE * fits["zero_x_reporters"] - 1e-9
            found.append(np.where(zero[domain], domain, -1))
        return self._by_predictor(found)

    def _by_predictor(self, rows: list[Ints]) -> Ints:
        return np.array(rows, np.int64).reshape(len(rows), self.census.leaf_count)

    def _orders(self) -> Ints:
        """Each leaf's predictors, best first, padded with -1."""
        predictors = self.rule.predictors
        orders = np.full((len(self.tunings.variants), len(predictors)), -1)
        for order, variant in zip(orders, self.tunings.variants, strict=True):
            order[: len(variant.by)] = [predictors.index(name) for name in variant.by]
        return orders[self.tunings.of_leaf]

    def predict(self, positions: Ints) -> Ledger:
        """The value that the ratios give at each of the sorted positions, gap or not."""
        census, tunings = self.census, self.tunings
        ledger = Ledger.blank(self.rule.target, positions, census.leaf_of(positions))
        x = np.empty((len(self.rule.predictors), len(positions)))
        for row, name in zip(x, self.rule.predictors, strict=True):
            census.amounts[name].take(positions, out=row, mode="clip")
        _choose(
            *(x, ledger.leaves, self._orders(), self._fit_of(), self._larger_fit_of()),
            *(self._zero_of(), self.zero_reach, self.fits),
            *(ledger.predictor, ledger.predictor_value, ledger.ratio, ledger.domain),
            *(ledger.reason, ledger.suspicion),
        )
        ledger.value = ledger.ratio * ledger.predictor_value
        numbers = np.array([ledger.method_number(v.method) for v in tunings.variants], np.int8)
        ledger.method = np.append(numbers[tunings.of_domain], np.int8(-1))[ledger.domain]
        if any(learns := [method.learn is not None for method in tunings.methods]):
            own = tunings.of_leaf[ledger.leaves]  # a model starts from whichever fit there is
            modelled = np.array(learns)[own] & (ledger.domain >= 0)
            ledger.method[modelled] = numbers[own[modelled]]
        if not self.rule.predictors:
            ledger.reason[:] = Reason.UNDETERMINED
        self._note_failures(ledger)
        return ledger

    def _note_failures(self, ledger: Ledger) -> None:
        """A failed fit fails its own domain's records, and those of any gap that chose it."""
        census = self.census
        for p, domain in np.argwhere(self.fits["status"] >= Status.FAILED):
            raised = self.fits["status"][p, domain] == Status.RAISED
            message = (
                f"The fit of {self.rule.target} on {self.rule.predictors[p]} in "
                f"{census.label(domain)} {'raised an exception' if raised else 'gave no ratio'}."
            )
            choosers = ledger.leaves[(ledger.predictor == p) & (ledger.domain == domain)]
            failed = np.append(census.finest[choosers], census.finest[census.finest == domain])
            ledger.fail(failed, Failure(Reason.FIT_FAILED, message))
