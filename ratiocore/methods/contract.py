"""What a method is: `fit(donors)` gives a model, and `model.predict(records)` gives steps.

A method changes nothing that it is given. Which predictors and which domain serve a gap is not its
concern: fallback.py decides that for all methods alike. Most are simplest to write as a
`DomainMethod` (per_domain.py), which sees one domain at a time.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Protocol, Self

import pyarrow as pa

from ratiocore.arrays import Flags, Floats, Ints, Rows
from ratiocore.census.medians import VALUES_FOR_ALL
from ratiocore.census.records import Census
from ratiocore.classification import Level
from ratiocore.estimators.estimator import Estimator
from ratiocore.names import ALL
from ratiocore.results.imputations import Imputations
from ratiocore.results.steps import Step
from ratiocore.settings.by_domain import SettingsByDomain
from ratiocore.settings.target import MethodSettings, Target

ESTIMATOR_KEYS = ("gamma", "weight", "scale", "c", "start", "tolerance")
METHODS_OWN_KEYS = ("stages", "stop", "sequence", "max_uses")


@dataclass(frozen=True)
class RatioSettings:
    """How a domain's plain ratio is fitted, and which donors are left out."""

    estimator: Estimator = field(default_factory=Estimator)
    min_donors: int = 10
    fence: float = 3.0  # the multiplier of the IQR; infinity for no fence
    guarded: bool = True  # gross errors, true zeros and large businesses get their own handling

    def donors_needed(self, level: Level) -> int:
        return min(self.min_donors, VALUES_FOR_ALL) if level.name == ALL else self.min_donors


class Pool(Protocol):
    """What a pooled method needs in order to set itself beside the plain ratios."""

    @property
    def blocks(self) -> Flags:
        """Those whose settings ask for the method."""

    @property
    def settings(self) -> SettingsByDomain: ...

    def plain_ratios(self, census: Census) -> Callable[[str, Ints], Floats]:
        """Fit the ratios anew on a census. Gives their values, on one predictor, at positions."""


@dataclass(frozen=True)
class Donors:
    """One target's donors, to be fitted in each of some domains."""

    census: Census  # census/donors.py tells which of its records may donate
    target: Target  # with the settings that hold in these domains
    predictors: list[str]
    domains: Ints
    limits: Rows  # a row for each predictor and a column for each of `domains`: see `FIT`
    pool: "Pool | None" = None  # for a pooled method


@dataclass(frozen=True)
class Records:
    """The records to predict, which are at some sorted positions of a census."""

    census: Census
    positions: Ints
    predictors: tuple[str, ...]  # those to use, best first
    domain: Ints  # whose fit to use for each record
    by_ratio: Imputations | None = None  # for a pooled method: what the plain ratios gave them

    def amounts(self, column: str) -> Floats:
        return self.census.amounts_at(column, self.positions)


@dataclass(frozen=True)
class Trials:
    """Donors that were predicted as if they were gaps, so that the errors can be seen."""

    blocks: Ints
    x: Floats  # the predictor
    given: Floats
    reported: Floats
    design: Floats  # the design weight, or 1

    def where(self, kept: Flags) -> "Trials":
        return Trials(*(column[kept] for column in vars(self).values()))


@dataclass(frozen=True)
class Prediction:
    """Values for some of the records, as the steps that make them."""

    among: Ints  # places among the records
    steps: Sequence[Step] = ()
    ratio: Floats | None = None  # for a value that is this × the predictor, which needs no step
    suspicion: Ints | None = None
    failure: str | None = None  # why there are no values; it must quote no record
    # A model that follows its donors too closely to be tried on them brings its own trials,
    # with each record's x to match.
    trials: tuple[Floats, Trials] | None = None


class Model(ABC):
    @abstractmethod
    def reach(self, predictors: tuple[str, ...], domains: Ints) -> Floats:
        """For each domain, the largest first predictor that its fit speaks for, or -inf."""

    @abstractmethod
    def predict(self, records: Records) -> Iterator[Prediction]:
        """Each record lies within the reach of its domain."""

    def tables(self) -> dict[str, pa.Table]:
        """Audit tables by name. A run adds the columns `target` and `run_id`."""
        return {}


@dataclass(frozen=True)
class Method(ABC):
    """`ratio` screens a method's donors, and fills the gaps that the method leaves."""

    summary: str  # one line, for the report
    ratio: RatioSettings = field(default_factory=RatioSettings)

    # A pooled method learns from all domains together, with their codes among its inputs. It is
    # fitted once, and is asked for all its gaps at once, whichever predictors they have.
    pooled: ClassVar[bool] = False
    own_keys: ClassVar[tuple[str, ...]] = ()  # the settings that no other method reads

    @abstractmethod
    def fit(self, donors: Donors) -> Model: ...

    @property
    def takes_doubts(self) -> bool:
        """Whether it leaves out probably wrong values, as all but the papers' plain ratios do."""
        return self.ratio.guarded

    def predictors_used(self, settings: MethodSettings) -> tuple[str, ...]:
        return settings.by

    def configured(self, settings: MethodSettings) -> Self:
        """The method with the user's settings in place of its own. Raises InputError at a fault."""

        def given(*keys: str) -> dict[str, Any]:
            return {key: value for key in keys if (value := getattr(settings, key)) is not None}

        estimator = replace(self.ratio.estimator, **given(*ESTIMATOR_KEYS))
        ratio = replace(self.ratio, estimator=estimator, **given("min_donors", "fence"))
        return replace(self, ratio=ratio)

    def reads(self, key: str) -> bool:
        """Whether a setting makes any difference to the method, as it is configured."""
        if key in METHODS_OWN_KEYS:
            return key in self.own_keys
        if self.ratio.estimator.weight != "none":
            return True
        if key == "gamma":
            return self.ratio.estimator.start != "median"
        return key not in ("c", "scale", "tolerance")
