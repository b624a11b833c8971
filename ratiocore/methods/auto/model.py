"""`auto`: start from the ratio, and use all else that is known where cross-validation says so."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import numpy as np
import pyarrow as pa

from ratiocore.arrays import Flags, Floats, Ints
from ratiocore.errors import InputError
from ratiocore.methods.auto.choice import Choice, choose
from ratiocore.methods.auto.inputs import Inputs, Records
from ratiocore.methods.auto.routes import routes_of, usable_amounts
from ratiocore.methods.auto.tables import audit_tables
from ratiocore.methods.ratios import METHODS as RATIOS
from ratiocore.pooling import FOLDS, folds_of
from ratiocore.results.ledger import Ledger, Suspicion
from ratiocore.results.steps import Action
from ratiocore.study import DISAGREEMENT, Study
from ratiocore.uncertainty.trials import Trials, sampled_donors

NAME = "auto"
SAMPLE = 1_000_000
CHUNK = 100_000


def _notes(choice: Choice, number: int) -> dict[str, str]:
    route = choice.route
    notes = {
        "pooling": f"{route.lead} times the domain's ratio, drawn toward its parents' and "
        "adjusted for the size of the business",
        "other predictors": f"toward the value suggested by {' and '.join(route.others)}",
        "last period": f"toward the business's own {route.target} last period",
        "trees": "what the steps above miss in similar businesses",
        "calibration": "from the typical value toward the mean, so that the errors of the "
        "domain's donors cancel",
        "caution": "part of the way back to the plain ratio, as cross-validation advises",
    }
    return {step: f"{note}; model {number}" for step, note in notes.items()}


def _parts(study: Study, ledger: Ledger, choice: Choice, cells: Ints) -> dict[str, Floats]:
    """The amounts that add up to the cells' values, by step."""
    assert choice.learned
    found = []
    for some in np.array_split(cells, len(cells) // CHUNK + 1):
        at, n = ledger.positions[some], len(some)
        amounts = {name: study.census.amounts[name][at] for name in choice.route.amounts}
        records = Records(amounts, ledger.leaves[some], np.full(n, FOLDS), np.ones(n, bool))
        found.append(choice.learned.parts(Inputs(choice.route, choice.pools, records)))
    return {step: np.concatenate([parts[step] for parts in found]) for step in found[0]}


def _move(study: Study, ledger: Ledger, choice: Choice, cells: Ints, number: int) -> None:
    parts, notes = _parts(study, ledger, choice, cells), _notes(choice, number)
    x = study.census.amounts[choice.route.lead][ledger.positions[cells]]
    plain = ledger.value[cells]
    ledger.restart(cells[np.isnan(plain)], NAME)
    ledger.step(cells, "pooling", Action.SET, x, parts.pop("pooling") / x, notes["pooling"])
    for step, amount in parts.items():
        ledger.step(cells, step, Action.ADD, amount, note=notes[step])
    if not study.rule.signed:
        negative = cells[ledger.value[cells] < 0]
        ledger.step(negative, "bound", Action.AT_LEAST, 0.0, note="the target is not signed")
    if choice.trust < 1:
        back = np.nan_to_num(plain - ledger.value[cells])
        ledger.step(cells, "caution", Action.ADD, back, 1 - choice.trust, notes["caution"])
    far = (np.abs(ledger.value[cells]) > DISAGREEMENT * np.abs(plain)) & (np.abs(plain) > 0)
    ledger.suspicion[cells[far]] = Suspicion.DISAGREEMENT


class Auto:
    """The models are learned in `predict`, as the gaps decide which are needed."""

    def __init__(self, study: Study, leaves: Flags) -> None:
        try:
            import lightgbm  # noqa: F401
        except OSError as error:
            raise InputError(
                f"The method 'auto' needs LightGBM, which cannot be loaded: {error}. Install the "
                "OpenMP library: libgomp1 on Debian and Ubuntu, libomp on macOS."
            ) from None
        self.leaves = leaves
        self.choices: list[tuple[Choice, Ints]] = []

    def predict(self, study: Study, ledger: Ledger) -> None:
        donors = sampled_donors(study, SAMPLE, self.leaves)
        folds, names = folds_of(donors.census.keys), usable_amounts(study)

        @cache
        def ratios_without(fold: int) -> Study:
            barred: dict[str, Ints] = {study.rule.target: np.flatnonzero(folds == fold)}
            return Study.of(replace(donors.census, barred=barred), study.rule)

        self.choices = []
        for route, cells in routes_of(study, donors, ledger, self.leaves).items():
            at = ledger.positions[cells]
            lacking = [name for name in names if np.isnan(study.census.amounts[name][at]).all()]
            choice = choose(donors, route, lacking, ratios_without)
            self.choices.append((choice, cells))
            if choice.learned:
                _move(study, ledger, choice, cells, len(self.choices))

    def tables(self, study: Study) -> dict[str, pa.Table]:
        return audit_tables(study.census, [(choice, len(cells)) for choice, cells in self.choices])

    def trials(self, study: Study, ledger: Ledger) -> Iterator[tuple[Ints, Floats, Trials]]:
        for choice, cells in self.choices:
            x = study.census.amounts[choice.route.lead][ledger.positions[cells]]
            yield cells, x, choice.trials


METHODS = {
    NAME: replace(
        RATIOS["ratio"],
        summary="the ratio, improved by every predictor, level and last period as far as "
        "cross-validation shows a gain",
        learn=Auto,
    )
}
