"""`auto`: start from the ratio, and use all else that is known where cross-validation says so."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pyarrow as pa

from ratiocore.arrays import Floats, Ints
from ratiocore.census.donors import sample_of_donors
from ratiocore.census.pooling import FOLDS, folds_of
from ratiocore.census.records import Census
from ratiocore.errors import InputError
from ratiocore.methods.auto.choice import Choice, choose
from ratiocore.methods.auto.inputs import Businesses, Inputs
from ratiocore.methods.auto.patterns import Gaps, patterns_of
from ratiocore.methods.auto.tables import audit_tables
from ratiocore.methods.contract import Donors, Method, Model, Pool, Prediction, Records
from ratiocore.methods.fallback import DISAGREEMENT
from ratiocore.results.imputations import Imputations
from ratiocore.results.reasons import Suspicion
from ratiocore.results.steps import Action, Step, values_after

SAMPLE = 1_000_000
CHUNK = 100_000


def _notes(choice: Choice, number: int) -> dict[str, str]:
    pattern = choice.pattern
    notes = {
        "pooling": f"{pattern.lead} times the domain's ratio, drawn toward its parents' and "
        "adjusted for the size of the business",
        "other predictors": f"toward the value suggested by {' and '.join(pattern.others)}",
        "last period": f"toward the business's own {pattern.target} last period",
        "trees": "what the steps above miss in similar businesses",
        "calibration": "from the typical value toward the mean, so that the errors of the "
        "domain's donors cancel",
        "caution": "part of the way back to the plain ratio, as cross-validation advises",
    }
    return {step: f"{note}; model {number}" for step, note in notes.items()}


def _parts(census: Census, gaps: Imputations, choice: Choice) -> dict[str, Floats]:
    """The amounts that add up to the gaps' values, by step."""
    assert choice.learned
    found = []
    for some in np.array_split(np.arange(len(gaps.blocks)), len(gaps.blocks) // CHUNK + 1):
        at, n = gaps.positions[some], len(some)
        amounts = {name: census.amounts[name][at] for name in choice.pattern.amounts}
        businesses = Businesses(amounts, gaps.blocks[some], np.full(n, FOLDS), np.ones(n, bool))
        found.append(choice.learned.parts(Inputs(choice.pattern, choice.pools, businesses)))
    return {step: np.concatenate([parts[step] for parts in found]) for step in found[0]}


def _steps(
    parts: dict[str, Floats], x: Floats, plain: Floats, choice: Choice, number: int
) -> list[Step]:
    """From the parts that the model adds up, to a value between theirs and the plain ratio's."""
    notes = _notes(choice, number)
    steps = [Step("pooling", Action.SET, x, parts.pop("pooling") / x, notes["pooling"])]
    steps += [Step(name, Action.ADD, amount, note=notes[name]) for name, amount in parts.items()]
    if not choice.pattern.signed:
        negative = values_after(steps, len(x)) < 0
        note = "the target is not signed"
        steps.append(Step("bound", Action.AT_LEAST, 0.0, note=note, where=negative))
    if choice.trust < 1:
        back = np.nan_to_num(plain - values_after(steps, len(x)))
        steps.append(Step("caution", Action.ADD, back, 1 - choice.trust, notes["caution"]))
    return steps


class AutoModels(Model):
    """A model for each pattern of missing amounts. They are learned when the gaps show which."""

    def __init__(self, donors: Donors, pool: Pool) -> None:
        self.target, self.predictors, self.pool = donors.target, donors.predictors, pool
        self.donors = sample_of_donors(donors.census, donors.target, SAMPLE, pool.blocks)
        self.choices: list[tuple[Choice, int]] = []  # with the number of gaps

    def reach(self, predictors: tuple[str, ...], domains: Ints) -> Floats:
        return np.full(len(domains), np.inf)

    def predict(self, records: Records) -> Iterator[Prediction]:
        assert records.by_ratio is not None
        census, folds = records.census, folds_of(self.donors.keys)
        gaps = Gaps(census, self.target, self.predictors, self.pool.settings, records.by_ratio)

        @cache
        def ratios_without(fold: int) -> Callable[[str, Ints], Floats]:
            barred: dict[str, Ints] = {self.target.name: np.flatnonzero(folds == fold)}
            return self.pool.plain_ratios(replace(self.donors, barred=barred))

        for pattern, among in patterns_of(gaps, self.donors).items():
            own = records.by_ratio.copy_of(among)
            lacking = [n for n in gaps.names if np.isnan(census.amounts[n][own.positions]).all()]
            has_ratio = pattern.lead in self.predictors
            choice = choose(self.donors, pattern, lacking, ratios_without if has_ratio else None)
            self.choices.append((choice, len(among)))
            x = census.amounts[pattern.lead][own.positions]
            if not choice.learned:
                yield Prediction(among, trials=(x, choice.trials))
                continue
            steps = _steps(_parts(census, own, choice), x, own.value, choice, len(self.choices))
            plain = np.abs(own.value)
            far = (np.abs(values_after(steps, len(x))) > DISAGREEMENT * plain) & (plain > 0)
            suspicion = np.where(far, Suspicion.DISAGREEMENT, Suspicion.NONE)
            yield Prediction(among, steps, suspicion=suspicion, trials=(x, choice.trials))

    def tables(self) -> dict[str, pa.Table]:
        return audit_tables(self.donors, self.choices)


@dataclass(frozen=True)
class Auto(Method):
    pooled = True

    def fit(self, donors: Donors) -> AutoModels:
        try:
            import lightgbm  # noqa: F401
        except OSError as error:
            raise InputError(
                f"The method 'auto' needs LightGBM, which cannot be loaded: {error}. Install the "
                "OpenMP library: libgomp1 on Debian and Ubuntu, libomp on macOS."
            ) from None
        assert donors.pool is not None
        return AutoModels(donors, donors.pool)


AUTO = Auto(
    "the ratio, improved by every predictor, level and last period as far as cross-validation "
    "shows a gain"
)
