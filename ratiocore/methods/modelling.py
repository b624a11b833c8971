"""Fits the methods that are more than a ratio, and enters their predictions."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ratiocore.arrays import Flags, Floats, Ints, groups_by
from ratiocore.census.records import Census
from ratiocore.errors import MACHINE_FAULTS, InputError
from ratiocore.methods.contract import Donors, Method, Model, Prediction, Records, Trials
from ratiocore.methods.fallback import finest_with_a_fit, impute_by_ratios
from ratiocore.methods.fitting import TargetFits
from ratiocore.methods.ratio import Ratio
from ratiocore.results.imputations import Imputations
from ratiocore.results.reasons import Failure, Reason
from ratiocore.results.steps import Action
from ratiocore.settings.by_domain import SettingsByDomain
from ratiocore.settings.target import Target

OwnTrials = tuple[Ints, Floats, Trials]
"""Some cells, their x, and the trials that their model brought."""


@dataclass(frozen=True)
class _Pool:
    fitted: TargetFits
    blocks: Flags

    @property
    def settings(self) -> SettingsByDomain:
        return self.fitted.settings

    def plain_ratios(self, census: Census) -> Callable[[str, Ints], Floats]:
        anew = replace(self.fitted, census=census).fit_every_level()
        others = set(anew.target.predictors)
        return lambda name, at: impute_by_ratios(anew.hiding(others - {name}), at).value


@dataclass(frozen=True)
class FittedModel:
    method: Method
    settings: Target
    blocks: Flags  # where it is used
    model: Model


def _fit_models(fitted: TargetFits) -> Iterator[FittedModel]:
    """One for each variant of the settings; but a pooled method's variants share one."""
    settings, sharing = fitted.settings, dict[int | str, list[int]]()
    for number, (variant, method) in enumerate(zip(settings.variants, fitted.methods, strict=True)):
        if not isinstance(method, Ratio) and variant.ratio is None:
            sharing.setdefault(variant.method if method.pooled else number, []).append(number)
    for numbers in sharing.values():
        method, variant = fitted.methods[numbers[0]], settings.variants[numbers[0]]
        if (blocks := np.isin(settings.of_block, numbers)).any():
            domains = np.arange(fitted.fits.shape[1])
            pool = _Pool(fitted, blocks) if method.pooled else None
            predictors = fitted.target.predictors
            donors = Donors(fitted.census, variant, predictors, domains, fitted.fits, pool)
            yield FittedModel(method, variant, blocks, method.fit(donors))


def _offers(
    each: FittedModel, fitted: TargetFits, imputations: Imputations
) -> Iterator[tuple[Ints, Records]]:
    """The model's cells, each with its domain, grouped by their positive predictors."""
    census, names = fitted.census, each.method.predictors_used(each.settings)
    cells = np.flatnonzero(each.blocks[imputations.blocks])
    if each.method.pooled:
        at, everywhere = imputations.positions[cells], np.zeros(len(cells), np.int32)
        yield cells, Records(census, at, names, everywhere, imputations.copy_of(cells))
        return
    # A gap that is 0 because its predictor is 0 stays so.
    cells = cells[(imputations.predictor_value[cells] > 0) & ~np.isnan(imputations.value[cells])]
    x = {name: census.amounts_at(name, imputations.positions[cells]) for name in names}
    pattern = np.zeros(len(cells), np.int64)
    for values in x.values():
        pattern = pd.factorize(2 * pattern + (values > 0), sort=True)[0]
    for _, alike in groups_by(pattern):
        if predictors := tuple(name for name in names if x[name][alike[0]] > 0):
            blocks, first = imputations.blocks[cells[alike]], x[predictors[0]][alike]
            domain = finest_with_a_fit(each.model, predictors, fitted.levels, blocks, first)
            own, domain = cells[alike[domain >= 0]], domain[domain >= 0]
            yield own, Records(census, imputations.positions[own], predictors, domain)


def _enter(each: FittedModel, cells: Ints, prediction: Prediction, to: Imputations) -> None:
    for step in prediction.steps:
        own = cells if step.where is None else cells[step.where]
        to.step(own, step.operation, step.action, step.operand, step.factor, step.note)
    if not each.settings.signed:
        negative = cells[to.value[cells] < 0]
        to.step(negative, "bound", Action.AT_LEAST, 0.0, note="the target is not signed")
    if prediction.suspicion is not None:
        suspect = prediction.suspicion > 0
        to.suspicion[cells[suspect]] = prediction.suspicion[suspect]


def apply_model(each: FittedModel, fitted: TargetFits, imputations: Imputations) -> list[OwnTrials]:
    """Put a model's values in place of the plain ratios'. `fitted` may be over other records."""
    own_trials = []
    for offered, records in list(_offers(each, fitted, imputations)):
        for prediction in each.model.predict(records):
            cells = offered[prediction.among]
            if prediction.failure:
                domains = fitted.census.finest[imputations.blocks[cells]]
                imputations.fail(domains, Failure(Reason.FIT_FAILED, prediction.failure))
            if prediction.trials:
                own_trials.append((cells, *prediction.trials))
            if not prediction.steps:
                continue
            if each.method.pooled:  # its steps follow the plain ratio's, where there is one
                imputations.restart(cells[np.isnan(imputations.value[cells])], each.settings.method)
            else:
                imputations.ratio[cells] = np.nan
                imputations.domain[cells] = records.domain[prediction.among]
            _enter(each, cells, prediction, imputations)
    return own_trials


@dataclass
class Modelled:
    """The models that moved a target's values."""

    models: list[FittedModel] = field(default_factory=list)
    own_trials: list[OwnTrials] = field(default_factory=list)
    tables: dict[str, pa.Table] = field(default_factory=dict)

    def add_tables(self, tables: Mapping[str, pa.Table]) -> None:
        """Where variants share a table, the models are numbered on."""
        for name, table in tables.items():
            earlier = self.tables.get(name)
            if earlier and "model" in table.column_names:
                numbers = pc.add(table["model"], pc.max(earlier["model"]))
                table = table.set_column(table.column_names.index("model"), "model", numbers)
            self.tables[name] = pa.concat_tables([earlier, table]) if earlier else table


def apply_models(fitted: TargetFits, imputations: Imputations) -> Modelled:
    """A model that raises fails the domains that use it, and no others."""
    modelled = Modelled()
    for each in _fit_models(fitted):
        try:
            modelled.own_trials += apply_model(each, fitted, imputations)
            modelled.add_tables(each.model.tables())
            modelled.models.append(each)
        except (*MACHINE_FAULTS, InputError):
            raise
        except Exception as error:
            message = f"The method '{each.settings.method}' raised {type(error).__name__}."
            imputations.fail(fitted.census.finest[each.blocks], Failure(Reason.FIT_FAILED, message))
    return modelled
