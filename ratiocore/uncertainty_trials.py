"""Trials: donors imputed as if they were gaps, so that the errors can be seen."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from .arrays import Flags, Floats, Ints
from .census import Census
from .ledger import Ledger
from .study import Study

SAMPLE = 30_000


@dataclass(frozen=True)
class Trials:
    ledger: Ledger  # what the donors were given
    reported: Floats


def sample(census: Census, size: int) -> Ints:
    """About `size` positions, more evenly spread over the leaves than the records are.

    A leaf's records stand in order of a hash, so its first few are a random sample of it.
    """
    counts = np.diff(census.bounds)
    if len(census) <= size:
        return np.arange(len(census))
    shares = np.sqrt(counts)
    taken = np.minimum(counts, np.ceil(shares * size / shares.sum()).astype(int))
    return np.repeat(census.bounds[:-1] - np.cumsum(taken) + taken, taken) + np.arange(taken.sum())


def donors_among(study: Study, positions: Ints) -> Study:
    """The same fits over a census of only those of the sorted positions that donate the target."""
    census, rule = study.census, study.rule

    def donated(column: str, at: Ints) -> Floats:
        barred = np.isin(at, census.barred.get(column, []))
        return np.where(barred, np.nan, census.amounts[column][at])

    at = positions[donated(rule.target, positions) >= (-np.inf if rule.signed else 0)]
    part = Census(
        census.levels,
        np.searchsorted(at, census.bounds),
        census.rows[at],
        census.keys[at],
        {column: donated(column, at) for column in census.amounts},
        None if census.weight is None else census.weight[at],
    )
    return replace(study, census=part)


def without(study: Study, columns: Iterable[str], where: Flags | bool = True) -> Study:
    """The study with these amounts hidden."""
    amounts = dict(study.census.amounts)
    amounts |= {column: np.where(where, np.nan, amounts[column]) for column in columns}
    return replace(study, census=replace(study.census, amounts=amounts))


def by_predictor(donors: Study, predictor: int, gaps: Ledger) -> Trials:
    """The donors' values from one predictor, with the better ones hidden, through any model."""
    donors = without(donors, donors.rule.predictors[:predictor])
    ledger = donors.predict(np.arange(len(donors.census)))
    for model in gaps.models:
        model.predict(donors, ledger)
    ledger.value[ledger.predictor != predictor] = np.nan
    # A donor pulls its own fit toward itself, by about 1/n of its error.
    fits = donors.fits[predictor]
    n = np.maximum(fits["donors"] - fits["excluded"], 2)[ledger.domain]
    reported = donors.census.amounts[donors.rule.target]
    ledger.value -= np.clip(reported - ledger.value, -abs(ledger.value), abs(ledger.value)) / (
        n - 1
    )
    return Trials(ledger, reported)


def by_domain(donors: Study, domains: Ints, values: Floats) -> Trials:
    """The donors, each given the value that gaps with no predictor got from its domain."""
    census = donors.census
    typical = np.full(len(census.domain_codes) + 1, np.nan)
    typical[domains] = values
    positions = np.arange(len(census))
    ledger = Ledger.blank(donors.rule.target, positions, census.leaf_of(positions))
    ledger.value = typical[census.finest_where(~np.isnan(typical[:-1]))][ledger.leaves]
    return Trials(ledger, census.amounts[donors.rule.target])
