"""Trials: donors imputed as if they were gaps, so that the errors can be seen."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Protocol, runtime_checkable

import numpy as np

from ratiocore.arrays import Flags, Floats, Ints
from ratiocore.census.records import Census
from ratiocore.methods.method import Model
from ratiocore.results.ledger import Ledger
from ratiocore.study import Study


@dataclass(frozen=True)
class Trials:
    leaves: Ints
    x: Floats  # the predictor
    given: Floats
    reported: Floats
    design: Floats  # the design weight, or 1

    def where(self, kept: Flags) -> "Trials":
        return Trials(*(column[kept] for column in vars(self).values()))


@runtime_checkable
class CrossValidated(Protocol):
    """A model that follows its donors too closely to be tried on them, and has its own trials."""

    def trials(self, study: Study, ledger: Ledger) -> Iterator[tuple[Ints, Floats, Trials]]:
        """Each group of cells that it filled, with their predictor and the trials like them."""


def _sample(starts: Ints, size: int, leaves: Flags | bool) -> Ints:
    """About `size` of the places 0 to starts[-1], more evenly spread over the leaves than all are.

    A leaf's records stand in order of a hash, so its first few are a random sample of it.
    """
    taken = np.diff(starts) * leaves
    if taken.sum() > size:
        shares = np.sqrt(taken)
        taken = np.minimum(taken, np.ceil(shares * size / shares.sum()).astype(int))
    shifts: Ints = np.repeat(starts[:-1] - np.cumsum(taken) + taken, taken)
    return shifts + np.arange(len(shifts))


def sampled_donors(study: Study, size: int, leaves: Flags | bool = True) -> Study:
    """The same fits over a census of about `size` of the records that donate the target."""
    census, rule = study.census, study.rule

    def donated(column: str, at: Ints) -> Floats:
        barred = np.isin(at, census.barred.get(column, []))
        return np.where(barred, np.nan, census.amounts[column][at])

    at = np.flatnonzero(census.donated(rule.target) >= (-np.inf if rule.signed else 0))
    at = at[_sample(np.searchsorted(at, census.bounds), size, leaves)]
    part = Census(
        census.levels,
        np.searchsorted(at, census.bounds),
        census.rows[at],
        census.keys[at],
        {column: donated(column, at) for column in census.amounts},
        None if census.weight is None else census.weight[at],
    )
    return replace(study, census=part)


def without(study: Study, columns: Iterable[str]) -> Study:
    """The study with these amounts hidden."""
    hidden = dict.fromkeys(columns, np.full(len(study.census), np.nan))
    amounts = {**study.census.amounts, **hidden}
    return replace(study, census=replace(study.census, amounts=amounts))


def by_predictor(donors: Study, predictor: int, models: Iterable[Model]) -> Trials:
    """The donors' values from one predictor, with the better ones hidden, through any model."""
    donors = without(donors, donors.rule.predictors[:predictor])
    census, fits = donors.census, donors.fits[predictor]
    ledger = donors.predict(np.arange(len(census)))
    chose, x = ledger.predictor == predictor, ledger.predictor_value.copy()
    n = np.maximum(fits["donors"] - fits["excluded"], 2)[ledger.domain]
    for model in models:
        model.predict(donors, ledger)
    # A donor pulls its own fit toward itself, by about 1/n of its error.
    given, reported = np.where(chose, ledger.value, np.nan), census.amounts[donors.rule.target]
    given -= np.clip(reported - given, -abs(given), abs(given)) / n
    return Trials(
        ledger.leaves, x, given, reported, census.weighted(np.ones(len(census)), slice(None))
    )


def by_domain(donors: Study, domains: Ints, values: Floats) -> Trials:
    """The donors, each given the value that gaps with no predictor got from its domain."""
    census = donors.census
    typical = np.full(len(census.domain_codes) + 1, np.nan)
    typical[domains] = values
    leaves = census.leaf_of(np.arange(len(census)))
    given = typical[census.finest_where(~np.isnan(typical[:-1]))][leaves]
    reported = census.amounts[donors.rule.target]
    return Trials(
        leaves,
        np.ones(len(census)),
        given,
        reported,
        census.weighted(np.ones(len(census)), slice(None)),
    )
