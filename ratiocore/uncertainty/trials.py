"""Trials: donors imputed as if they were gaps, so that the errors can be seen."""

from collections.abc import Iterable

import numpy as np

from ratiocore.arrays import Floats, Ints
from ratiocore.methods.contract import Trials
from ratiocore.methods.fallback import impute_by_ratios
from ratiocore.methods.fitting import TargetFits
from ratiocore.methods.modelling import FittedModel, apply_model


def _trials(donors: TargetFits, x: Floats, given: Floats) -> Trials:
    census, everyone = donors.census, np.arange(len(donors.census))
    reported = census.amounts[donors.target.name]
    return Trials(census.block_of(everyone), x, given, reported, census.weights_at(everyone))


def by_predictor(donors: TargetFits, predictor: int, models: Iterable[FittedModel]) -> Trials:
    """The donors' values from one predictor, with the better ones hidden, through any model."""
    donors = donors.hiding(donors.target.predictors[:predictor])
    census, fits = donors.census, donors.fits[predictor]
    imputations = impute_by_ratios(donors, np.arange(len(census)))
    chose, x = imputations.predictor == predictor, imputations.predictor_value.copy()
    n = np.maximum(fits["donors"] - fits["excluded"], 2)[imputations.domain]
    for model in models:
        apply_model(model, donors, imputations)
    # A donor pulls its own fit toward itself, by about 1/n of its error.
    given, reported = np.where(chose, imputations.value, np.nan), census.amounts[donors.target.name]
    given -= np.clip(reported - given, -abs(given), abs(given)) / n
    return _trials(donors, x, given)


def by_domain(donors: TargetFits, domains: Ints, values: Floats) -> Trials:
    """The donors, each given the value that gaps with no predictor got from its domain."""
    census = donors.census
    typical = np.full(len(census.domain_codes) + 1, np.nan)
    typical[domains] = values
    by_block = typical[census.finest_where(~np.isnan(typical[:-1]))]
    return _trials(donors, np.ones(len(census)), np.repeat(by_block, np.diff(census.bounds)))
