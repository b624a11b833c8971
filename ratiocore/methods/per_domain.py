"""The simplest way to write a method: fit one domain's donors, and predict its records."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

import numpy as np
import pyarrow as pa

from ratiocore.arrays import Flags, Floats, Ints, groups_by
from ratiocore.census.donors import may_donate
from ratiocore.census.ids import uniform
from ratiocore.compiled import on_all_cores
from ratiocore.errors import MACHINE_FAULTS
from ratiocore.estimators.fits import is_excluded
from ratiocore.methods.contract import Donors, Method, Model, Prediction, Records
from ratiocore.methods.ratio import Ratios
from ratiocore.results.steps import Step
from ratiocore.settings.target import Target

DRAW_SEED = 2018


@dataclass(frozen=True)
class Sample:
    """One domain's donors, less those that its ratios exclude."""

    x: dict[str, Floats]  # the predictors, best first, all positive
    y: Floats
    design: Floats | None  # the design weights
    draws: Floats  # uniform on [0, 1), and fixed by the id
    limits: Any  # the domain's row of `fits` for the first predictor


class DomainModel(Protocol):
    def predict(self, x: Mapping[str, Floats]) -> Iterable[Step]:
        """The steps that make the records' values. With none, the plain ratio's values stand."""


@dataclass(frozen=True)
class DomainMethod(Method):
    """A domain gets a model for each set of predictors that its gaps have, when they first ask."""

    most_donors: ClassVar[float] = np.inf  # a domain with more is fitted on about this many

    @abstractmethod
    def fit_domain(self, sample: Sample, settings: Target) -> DomainModel: ...

    def tables(self, models: Sequence[tuple[dict[str, Any], Any]]) -> dict[str, pa.Table]:
        """Audit tables, from each model with its level, domain, predictors and number."""
        return {}

    def fit(self, donors: Donors) -> "DomainModels":
        return DomainModels(self, donors)


@dataclass
class DomainModels(Model):
    method: DomainMethod
    donors: Donors
    # By predictors and domain. None is too few donors, and a text says why the fit failed.
    fitted: dict[tuple[tuple[str, ...], int], DomainModel | str | None] = field(
        default_factory=dict
    )

    def _sample(self, predictors: tuple[str, ...], able: Flags, domain: int) -> Sample:
        census, blocks = self.donors.census, self.donors.census.blocks_of(domain)
        stretches = zip(census.bounds[blocks], census.bounds[blocks + 1], strict=True)
        at = np.concatenate([start + np.flatnonzero(able[start:end]) for start, end in stretches])
        draws = uniform(census.keys[at], DRAW_SEED)
        kept = draws * len(at) < max(self.method.most_donors, 2 * self.method.ratio.min_donors)
        at, draws = at[kept], draws[kept]
        y = census.amounts[self.donors.target.name][at]
        x = {name: census.amounts[name][at] for name in predictors}
        limits = [self.donors.limits[self.donors.predictors.index(name), domain] for name in x]
        excluded = [is_excluded(x[name], y, fit) for name, fit in zip(x, limits, strict=True)]
        kept = ~np.any(excluded, axis=0)
        design = None if census.weight is None else census.weight[at[kept]]
        return Sample({name: x[name][kept] for name in x}, y[kept], design, draws[kept], limits[0])

    def _fit(
        self, predictors: tuple[str, ...], able: Flags, domain: int
    ) -> DomainModel | str | None:
        census, target = self.donors.census, self.donors.target
        try:
            sample = self._sample(predictors, able, domain)
            if len(sample.y) < self.method.ratio.donors_needed(census.level_of(domain)):
                return None
            return self.method.fit_domain(sample, target)
        except MACHINE_FAULTS:
            raise
        except Exception as error:
            where = f"{target.name} in {census.label(domain)}"
            return f"The method '{target.method}' raised {type(error).__name__} for {where}."

    def reach(self, predictors: tuple[str, ...], domains: Ints) -> Floats:
        """It is no greater than that of the domain's plain ratio, unless that has too
        few donors."""
        distinct, places = np.unique(domains, return_inverse=True)
        keys = [(predictors, domain) for domain in distinct.tolist()]
        if new := [key for key in keys if key not in self.fitted]:
            able = may_donate(self.donors.census, self.donors.target, predictors)
            models = on_all_cores(lambda key: self._fit(predictors, able, key[1]), new)
            self.fitted.update(zip(new, models, strict=True))
        of_ratio = Ratios(self.donors.predictors, self.donors.limits).reach(predictors, distinct)
        has_model = [self.fitted[key] is not None for key in keys]
        # A model is limited by tied donors as the ratio is, but needs no ratio beside it.
        reach = np.where(of_ratio == -np.inf, np.inf, of_ratio)
        return np.where(has_model, reach, -np.inf)[places]

    def predict(self, records: Records) -> Iterator[Prediction]:
        x = {name: records.amounts(name) for name in records.predictors}
        for domain, among in groups_by(records.domain):
            model = self.fitted[records.predictors, domain]
            if isinstance(model, str):
                yield Prediction(among, failure=model)
            elif model is not None:
                yield Prediction(among, list(model.predict({name: x[name][among] for name in x})))

    def tables(self) -> dict[str, pa.Table]:
        census = self.donors.census
        models: list[tuple[dict[str, Any], Any]] = []
        for (predictors, domain), model in self.fitted.items():
            if model is not None and not isinstance(model, str):
                about = {
                    "level": census.level_of(domain).name,
                    "domain": census.domain_codes[domain],
                    "predictors": ", ".join(predictors),
                    "model": len(models) + 1,
                }
                models.append((about, model))
        return self.method.tables(models)
