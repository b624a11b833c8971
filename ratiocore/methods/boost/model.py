"""`boost`: Pannekoek's stage-wise boosting over all of a target's predictors.

A domain has a model for each set of predictors that its gaps have, fitted on the donors that have
them too. So no stage ever needs a predictor that the record lacks.
"""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from ratiocore.arrays import Flags, Floats, Ints
from ratiocore.census.ids import uniform
from ratiocore.compiled import on_all_cores
from ratiocore.errors import MACHINE_FAULTS
from ratiocore.estimators.estimator import Estimator
from ratiocore.methods.boost.fit import LEARNERS, Boosted, allowed_learners, boost, sequence_of
from ratiocore.methods.boost.loops import RATIO, TWO_MEANS
from ratiocore.methods.method import Method
from ratiocore.results.ledger import Failure, Ledger, Reason
from ratiocore.results.steps import Action
from ratiocore.settings import Tuning

if TYPE_CHECKING:
    from ratiocore.study import Study

NAME = "boost"
MOST_DONORS = 50_000
"""A domain with more is fitted on a sample of about this many, drawn by id."""

FOLD_SEED = 2018

STAGES_TABLE = pa.schema(
    dict.fromkeys(["level", "domain", "predictors"], pa.string())
    | dict.fromkeys(["model", "donors", "stage"], pa.int64())
    | dict.fromkeys(["learner", "predictor"], pa.string())
    | dict.fromkeys(["split", "below", "above", "nonzero_share"], pa.float64())
    | dict.fromkeys(["small_x", "small_nonzero_share"], pa.float64())
)


class Kind(NamedTuple):
    """Gaps of one kind share their settings and the predictors that they have."""

    variant: int
    predictors: tuple[str, ...]


class Donors:
    """The records that can donate to gaps of one kind."""

    def __init__(self, study: "Study", kind: Kind) -> None:
        census, rule = study.census, study.rule
        self.study, self.kind = study, kind
        self.tuning = study.tunings.variants[kind.variant]
        self.method = study.tunings.methods[kind.variant]
        self.allowed = allowed_learners(self.tuning, list(kind.predictors))
        self.y, self.x = census.donated(rule.target), [census.donated(p) for p in kind.predictors]
        self.able = self.y >= (-np.inf if rule.signed else 0)
        for x in self.x:
            self.able &= x > 0

    def _positions(self, domain: int) -> Ints:
        census = self.study.census
        level = census.levels[census.domain_levels[domain]]
        leaves, starts = level.members
        own = leaves[starts[domain - level.first] : starts[domain - level.first + 1]]
        stretches = zip(census.bounds[own], census.bounds[own + 1], strict=True)
        return np.concatenate([a + np.flatnonzero(self.able[a:b]) for a, b in stretches])

    def _inside(self, domain: int, x: Floats, y: Floats) -> Flags:
        """Not excluded from the domain's ratio on any of the predictors."""
        inside, size = np.ones(len(y), bool), np.abs(y)
        for name, row in zip(self.kind.predictors, x, strict=True):
            fit = self.study.fits[self.study.rule.predictors.index(name), domain]
            sound = (size >= fit["lowest_ratio"] * row) & (size <= fit["highest_ratio"] * row)
            inside &= (sound | (y == 0)) & (row <= fit["fence_x"]) & (size <= fit["fence_y"])
        return inside

    def model(self, domain: int) -> Boosted | None:
        """None where the domain has too few donors."""
        from ratiocore.fitting import donors_needed  # which imports the methods

        census = self.study.census
        positions = self._positions(domain)
        draws = uniform(census.keys[positions], FOLD_SEED)
        drawn = draws * len(positions) < max(MOST_DONORS, 2 * self.method.min_donors)
        positions, draws = positions[drawn], draws[drawn]
        x, y = np.array([column[positions] for column in self.x]), self.y[positions]
        inside = self._inside(domain, x, y)
        level = census.levels[census.domain_levels[domain]]
        if np.count_nonzero(inside) < donors_needed(level, self.method.min_donors):
            return None
        design = None if census.weight is None else census.weight[positions[inside]]
        stop = self.tuning.stop or ("none" if self.tuning.sequence else "cv")
        sample = x.compress(inside, axis=1), y[inside], design
        first = self.study.rule.predictors.index(self.kind.predictors[0])
        small_x = self.study.fits["small_x"][first, domain]
        return boost(*sample, self.allowed, stop, self.method.estimator, draws[inside], small_x)


def _groups(keys: Ints, cells: Ints) -> list[tuple[int, Ints]]:
    """Each key with its cells, in order."""
    order = np.argsort(keys, kind="stable")
    distinct, starts = np.unique(keys[order], return_index=True)
    return list(zip(distinct.tolist(), np.split(cells[order], starts[1:]), strict=False))


def _apply(model: Boosted, predictors: tuple[str, ...], x: Floats, cells: Ints, to: Ledger) -> None:
    """`x` has a row for each predictor, and a column for each of the cells."""
    for number, stage in enumerate(model.stages, 1):
        action, operation = Action.ADD if number > 1 else Action.SET, f"boosting stage {number}"
        name, size = predictors[stage.predictor], x[stage.predictor]
        donors = f"; fitted on {model.donors:,} donors with {', '.join(predictors)}" * (number == 1)
        if stage.learner == RATIO:
            to.step(cells, operation, action, size, stage.below, name + donors)
            continue
        for side, words, coefficient in (
            (size <= stage.split, "at most", stage.below),
            (size > stage.split, "above", stage.above),
        ):
            where = f"is {words} the split at {stage.split:,.12g}{donors}"
            if stage.learner == TWO_MEANS:
                note = f"the mean residual where {name} {where}"
                to.step(
                    cells[side], operation, action, abs(coefficient), np.sign(coefficient), note
                )
            else:
                note = f"{name}, which {where}"
                to.step(cells[side], operation, action, size[side], coefficient, note)
    small = x[0] <= model.small_x
    for side, share, words in (
        (small, model.small_nonzero_share, "at most"),
        (~small, model.nonzero_share, "above"),
    ):
        whose = f" with {predictors[0]} {words} {model.small_x:,.12g}" if model.small_x else ""
        note = f"the share of the donors{whose}, by size, whose value is not 0"
        if share != 1:
            to.step(cells[side], "true zeros", Action.MULTIPLY, factor=share, note=note)


@dataclass
class Boosting:
    """A target's models. Each is fitted when a record first needs it."""

    source: "Study"  # has the donors; `predict` may be given a study of other records
    leaves: Flags
    models: dict[tuple[Kind, int], Boosted | Failure | None] = field(default_factory=dict)

    def _kinds(self, study: "Study", ledger: Ledger) -> list[tuple[Kind, Ints]]:
        """The cells to boost. A gap that is 0 because its predictor is 0 stays so."""
        filled = (ledger.reason == Reason.FILLED) & (ledger.predictor_value > 0)
        cells = np.flatnonzero(filled & self.leaves[ledger.leaves])
        variant, names = study.tunings.of_leaf[ledger.leaves[cells]], study.rule.predictors
        has = {name: study.census.amounts[name][ledger.positions] > 0 for name in names}
        keys = variant
        for flags in has.values():
            keys = pd.factorize(2 * keys + flags[cells], sort=True)[0]
        kinds = []
        for _, own in _groups(keys, cells):
            number = int(study.tunings.of_leaf[ledger.leaves[own[0]]])
            tuning = study.tunings.variants[number]
            used = [name for _, name in sequence_of(tuning)] or tuning.by
            if predictors := tuple(p for p in tuning.by if p in used and has[p][own[0]]):
                kinds.append((Kind(number, predictors), own))
        return kinds

    def _choose(self, kind: Kind, leaves: Ints, of_ratio: Ints) -> Ints:
        """For each gap, the finest domain with enough donors, or -1. Fits their models.

        It is never finer than the domain of the gap's ratio, which passed those over with reason.
        """
        study, donors = self.source, Donors(self.source, kind)

        def fitted(domain: int) -> Boosted | Failure | None:
            try:
                return donors.model(domain)
            except MACHINE_FAULTS:
                raise
            except Exception as error:
                where = f"{study.rule.target} in {study.census.label(domain)}"
                return Failure(
                    Reason.FIT_FAILED, f"Boosting {where} raised {type(error).__name__}."
                )

        usable = np.ones(study.fits.shape[1], bool)
        depths = study.census.domain_levels[of_ratio]
        while True:
            chosen = np.full(len(leaves), -1)
            for depth, level in enumerate(study.census.levels):
                at = np.flatnonzero(depths == depth)
                chosen[at] = study.census.finest_where(usable[: level.domains.stop])[leaves[at]]
            wanted = np.unique(chosen[chosen >= 0]).tolist()
            new = [domain for domain in wanted if (kind, domain) not in self.models]
            self.models.update(
                zip([(kind, d) for d in new], on_all_cores(fitted, new), strict=True)
            )
            if not (few := [domain for domain in wanted if self.models[kind, domain] is None]):
                return chosen
            usable[few] = False

    def predict(self, study: "Study", ledger: Ledger) -> None:
        """Where no model has a stage, the ratio's value stands."""
        census, work = study.census, []
        for kind, cells in self._kinds(study, ledger):
            chosen = self._choose(kind, ledger.leaves[cells], ledger.domain[cells])
            for domain, own in _groups(chosen, cells):
                model = self.models.get((kind, domain))
                if isinstance(model, Failure):
                    ledger.fail(census.finest[ledger.leaves[own]], model)
                elif model and model.stages:
                    work.append((kind, domain, model, own))
        if not work:
            return
        boosted = np.concatenate([own for *_, own in work])
        ledger.ratio[boosted] = np.nan  # the first stage takes the place of ratio × predictor
        x = {name: census.amounts[name][ledger.positions] for name in study.rule.predictors}
        for kind, domain, model, own in work:
            ledger.domain[own] = domain
            sizes = np.array([x[name][own] for name in kind.predictors])
            _apply(model, kind.predictors, sizes, own, ledger)
        if not study.rule.signed:
            negative = boosted[ledger.value[boosted] < 0]
            ledger.step(negative, "bound", Action.AT_LEAST, 0.0, note="the target is not signed")

    def tables(self, study: "Study") -> dict[str, pa.Table]:
        census = study.census
        found = [(*key, model) for key, model in self.models.items() if isinstance(model, Boosted)]
        rows = [
            {
                "level": census.levels[census.domain_levels[domain]].name,
                "domain": census.domain_codes[domain],
                "predictors": ", ".join(kind.predictors),
                "model": number,
                "donors": model.donors,
                "stage": place,
                "learner": LEARNERS[stage.learner],
                "predictor": kind.predictors[stage.predictor],
                "split": None if stage.learner == RATIO else stage.split,
                "below": stage.below,
                "above": stage.above,
                "nonzero_share": model.nonzero_share,
                "small_x": model.small_x or None,
                "small_nonzero_share": model.small_nonzero_share if model.small_x else None,
            }
            for number, (kind, domain, model) in enumerate(found, 1)
            for place, stage in enumerate(model.stages, 1)
        ]
        return {"boost_stages": pa.Table.from_pylist(rows, STAGES_TABLE)}


class BoostingMethod(Method):
    def tuned(self, tuning: Tuning) -> Method:
        sequence_of(tuning)  # a faulty one is the user's to mend, not a domain's failure
        return super().tuned(tuning)


METHODS = {
    NAME: BoostingMethod(
        "Pannekoek's boosting of Huber ratios and stumps over all predictors",
        Estimator(weight="huber", scale="mar"),
        guarded=True,
        learn=Boosting,
        own_keys=("stages", "stop", "sequence"),
    )
}
