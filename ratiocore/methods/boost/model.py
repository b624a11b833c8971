"""`boost`: Pannekoek's stage-wise boosting over all of a gap's predictors."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa

from ratiocore.arrays import Floats
from ratiocore.estimators.estimator import Estimator
from ratiocore.methods.boost.fit import LEARNERS, Boosted, allowed_learners, boost, sequence_of
from ratiocore.methods.boost.loops import RATIO, TWO_MEANS, Stage
from ratiocore.methods.contract import RatioSettings
from ratiocore.methods.per_domain import DomainMethod, Sample
from ratiocore.results.steps import Action, Step
from ratiocore.settings.target import MethodSettings, Target

STAGES_TABLE = pa.schema(
    dict.fromkeys(["level", "domain", "predictors"], pa.string())
    | dict.fromkeys(["model", "donors", "stage"], pa.int64())
    | dict.fromkeys(["learner", "predictor"], pa.string())
    | dict.fromkeys(["split", "below", "above", "nonzero_share"], pa.float64())
    | dict.fromkeys(["small_x", "small_nonzero_share"], pa.float64())
)


@dataclass(frozen=True)
class BoostedModel:
    predictors: tuple[str, ...]
    boosted: Boosted

    def _stage_steps(self, number: int, stage: Stage, x: Floats) -> Iterator[Step]:
        action, operation = Action.ADD if number > 1 else Action.SET, f"boosting stage {number}"
        name, donors = self.predictors[stage.predictor], ""
        if number == 1:
            donors = f"; fitted on {self.boosted.donors:,} donors with {', '.join(self.predictors)}"
        if stage.learner == RATIO:
            yield Step(operation, action, x, stage.below, name + donors)
            return
        for side, words, coefficient in (
            (x <= stage.split, "at most", stage.below),
            (x > stage.split, "above", stage.above),
        ):
            where = f"is {words} the split at {stage.split:,.12g}{donors}"
            if stage.learner == TWO_MEANS:
                note = f"the mean residual where {name} {where}"
                yield Step(operation, action, abs(coefficient), np.sign(coefficient), note, side)
            else:
                yield Step(operation, action, x[side], coefficient, f"{name}, which {where}", side)

    def predict(self, x: Mapping[str, Floats]) -> Iterator[Step]:
        model, first = self.boosted, self.predictors[0]
        if not model.stages:
            return
        for number, stage in enumerate(model.stages, 1):
            yield from self._stage_steps(number, stage, x[self.predictors[stage.predictor]])
        small = x[first] <= model.small_x
        for side, share, words in (
            (small, model.small_nonzero_share, "at most"),
            (~small, model.nonzero_share, "above"),
        ):
            whose = f" with {first} {words} {model.small_x:,.12g}" if model.small_x else ""
            note = f"the share of the donors{whose}, by size, whose value is not 0"
            if share != 1:
                yield Step("true zeros", Action.MULTIPLY, factor=share, note=note, where=side)

    def rows(self) -> Iterator[dict[str, Any]]:
        model = self.boosted
        for number, stage in enumerate(model.stages, 1):
            yield {
                "donors": model.donors,
                "stage": number,
                "learner": LEARNERS[stage.learner],
                "predictor": self.predictors[stage.predictor],
                "split": None if stage.learner == RATIO else stage.split,
                "below": stage.below,
                "above": stage.above,
                "nonzero_share": model.nonzero_share,
                "small_x": model.small_x or None,
                "small_nonzero_share": model.small_nonzero_share if model.small_x else None,
            }


@dataclass(frozen=True)
class Boost(DomainMethod):
    own_keys = ("stages", "stop", "sequence")
    most_donors = 50_000

    def configured(self, settings: MethodSettings) -> Self:
        sequence_of(settings)  # a faulty one is the user's to mend, not a domain's failure
        return super().configured(settings)

    def predictors_used(self, settings: MethodSettings) -> tuple[str, ...]:
        used = [name for _, name in sequence_of(settings)] or settings.by
        return tuple(name for name in settings.by if name in used)

    def fit_domain(self, sample: Sample, settings: Target) -> BoostedModel:
        boosted = boost(
            np.array(list(sample.x.values())),
            sample.y,
            sample.design,
            allowed_learners(settings, list(sample.x)),
            settings.stop or ("none" if settings.sequence else "cv"),
            self.ratio.estimator,
            sample.draws,
            sample.limits["small_x"],
        )
        return BoostedModel(tuple(sample.x), boosted)

    def tables(self, models: Sequence[tuple[dict[str, Any], Any]]) -> dict[str, pa.Table]:
        rows = [about | row for about, model in models for row in model.rows()]
        return {"boost_stages": pa.Table.from_pylist(rows, STAGES_TABLE)}


BOOST = Boost(
    "Pannekoek's boosting of Huber ratios and stumps over all predictors",
    RatioSettings(Estimator(weight="huber", scale="mar"), fence=np.inf),
)
