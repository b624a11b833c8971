"""How one target is imputed, in general and in single domains."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from ratiocore.names import names_domain
from ratiocore.settings.conditions import Condition, parse_condition
from ratiocore.settings.parsing import Positive, Settings, Share, refuse_repeats

MOST_NEGATIVES = 0.02
"""Share of negative values above which a target must say whether it is `signed`."""

Weight = Literal["tukey", "huber", "none"]
Scale = Literal["aad", "mad", "mar"]
Start = Literal["least_squares", "median"]


def _ordered(given: Any) -> Any:
    if isinstance(given, set | frozenset):
        raise ValueError("the order of predictors matters, so give a list, not a set.")
    return given


class MethodSettings(Settings):
    """The settings of a target that a domain may override. None leaves it to the method."""

    method: str = "ratio"
    by: Annotated[tuple[str, ...], BeforeValidator(_ordered)] = ()
    min_donors: Annotated[int, Field(ge=1)] | None = None
    fence: Positive | None = None
    gamma: Annotated[float, Field(ge=-2, le=3)] | Literal["estimate"] | None = None
    weight: Weight | None = None
    scale: Scale | None = None
    c: Positive | None = None
    start: Start | None = None
    tolerance: Positive | None = None
    stages: Annotated[int, Field(ge=1, le=50)] | None = None
    stop: Literal["cv", "aic", "none"] | None = None
    sequence: tuple[str, ...] | None = None
    max_uses: Annotated[int, Field(ge=1, le=10**9)] | None = None
    ratio: float | None = None
    max_imputed_share: Share | None = None
    max_unfilled_share: Share | None = None


class Override(MethodSettings):
    """Settings for one domain, LEVEL:CODE, and the domains under it."""

    domain: Annotated[str, Field(pattern=r"^[^:]+:.+$")]


class Target(MethodSettings):
    """How one target is imputed."""

    target: str
    signed: bool | None = None
    min: float | str | None = None
    max: float | str | None = None
    round: Annotated[int, Field(ge=-12, le=12)] | None = None
    applies_if: str | None = None
    last_resort: Literal["median", "mean"] | None = None
    override: tuple[Override, ...] = ()

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if self.target in self.predictors:
            raise ValueError(f"'{self.target}' cannot predict itself. Take it out of `by`.")
        _ = self.condition  # it raises if it cannot be read
        if isinstance(self.min, float) and isinstance(self.max, float) and self.min > self.max:
            raise ValueError("`min` is above `max`.")
        if not self.signed and isinstance(self.max, float) and self.max < 0:
            raise ValueError("a negative `max` needs `signed = true`.")
        if not self.signed and any((t.ratio or 0) < 0 for t in self.as_written):
            raise ValueError("a negative `ratio` needs `signed = true`.")
        refuse_repeats("override of", [override.domain for override in self.override])
        for settings in self.as_written:
            refuse_repeats("predictor", list(settings.by))
        return self

    def overridden(self, override: Override) -> Self:
        """A fixed ratio belongs to its predictor and method, and is not handed on to others."""
        changes = {key: getattr(override, key) for key in override.model_fields_set - {"domain"}}
        basis = changes.get("by", self.by)[:1], changes.get("method", self.method)
        stale = {} if basis == (self.by[:1], self.method) else {"ratio": None}
        return self.model_copy(update=stale | changes)

    def within(self, domains: Sequence[str]) -> Self:
        """The settings that hold in a record's domains, given as LEVEL:CODE, coarsest first.

        An override holds for its domain and all below it, until a finer one changes the same key.
        """
        settings = self
        for domain in domains:
            for override in self.override:
                if names_domain(override.domain, domain):
                    settings = settings.overridden(override)
        return settings

    @property
    def name(self) -> str:
        return self.target

    @property
    def as_written(self) -> list[MethodSettings]:
        """The target's own settings, and each override's."""
        return [self, *self.override]

    @property
    def predictors(self) -> list[str]:
        """The predictors of the target and of its overrides."""
        return list(dict.fromkeys(x for settings in self.as_written for x in settings.by))

    @property
    def bounding(self) -> list[str]:
        """The columns that bound the target."""
        return [bound for bound in (self.min, self.max) if isinstance(bound, str)]

    @property
    def tested(self) -> list[str]:
        """The amounts that `applies_if` compares."""
        return self.condition.amounts if self.condition else []

    @property
    def condition(self) -> Condition | None:
        """`applies_if`. Where a blank leaves it open, the target applies."""
        return (
            None if self.applies_if is None else parse_condition(self.applies_if, if_unknown=True)
        )

    @property
    def amounts(self) -> list[str]:
        """Every amount that these settings read, last period's included."""
        return list(dict.fromkeys([self.target, *self.predictors, *self.bounding, *self.tested]))
