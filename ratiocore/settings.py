"""What to impute and how. The configuration file and `impute` both parse into these types."""

import re
from collections import Counter
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from ratiocore.errors import InputError, suggestion

ALL = "all"
"""The level above the coarsest, and the code of its one domain."""

PREVIOUS = "previous."
"""Starts the name of a predictor that comes from last period."""

REPLACING = ("set", "impute", "thousands")
"""The edits after which a reported value is gone from the result."""

MOST_NEGATIVES = 0.02
"""Share of negative values above which a target must say whether it is `signed`."""

Positive = Annotated[float, Field(gt=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Weight = Literal["tukey", "huber", "none"]
Scale = Literal["aad", "mad", "mar"]
Start = Literal["least_squares", "median"]

CONDITION = re.compile(
    r"\s*(?P<column>.+?)\s*(?P<test><=|>=|==|!=|<|>)\s*(?P<number>-?\d+\.?\d*)\s*"
)


class Settings(BaseModel):
    """Immutable settings that refuse an unknown key and suggest the nearest known one."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        for key, value in given.items() if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key '{key}'. {suggestion(str(key), cls.model_fields)}")
            if isinstance(value, bool) and cls.model_fields[key].annotation not in (
                bool,
                bool | None,
            ):
                raise ValueError(f"`{key}` cannot be true or false. Give a value, or leave it out.")
        return given


def _ordered(given: Any) -> Any:
    if isinstance(given, set | frozenset):
        raise ValueError("the order of predictors matters, so give a list, not a set.")
    return given


class Tuning(Settings):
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
    ratio: float | None = None
    max_imputed_share: Share | None = None
    max_unfilled_share: Share | None = None


class Override(Tuning):
    """Settings for one domain, LEVEL:CODE, and the domains under it."""

    domain: Annotated[str, Field(pattern=r"^[^:]+:.+$")]


class Rule(Tuning):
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
        if self.applies_if is not None and not CONDITION.fullmatch(self.applies_if):
            raise ValueError('`applies_if` compares a column with a number, as in "employees > 0".')
        if isinstance(self.min, float) and isinstance(self.max, float) and self.min > self.max:
            raise ValueError("`min` is above `max`.")
        if not self.signed and isinstance(self.max, float) and self.max < 0:
            raise ValueError("a negative `max` needs `signed = true`.")
        if not self.signed and any((t.ratio or 0) < 0 for t in self.tunings):
            raise ValueError("a negative `ratio` needs `signed = true`.")
        _refuse_repeats("override of", [override.domain for override in self.override])
        for tuning in self.tunings:
            _refuse_repeats("predictor", list(tuning.by))
        return self

    def overridden(self, override: Override) -> Self:
        """A fixed ratio belongs to its predictor and method, and is not handed on to others."""
        changes = {key: getattr(override, key) for key in override.model_fields_set - {"domain"}}
        basis = changes.get("by", self.by)[:1], changes.get("method", self.method)
        stale = {} if basis == (self.by[:1], self.method) else {"ratio": None}
        return self.model_copy(update=stale | changes)

    @property
    def tunings(self) -> list[Tuning]:
        return [self, *self.override]

    @property
    def predictors(self) -> list[str]:
        """The predictors of the rule and of its overrides."""
        return list(dict.fromkeys(x for tuning in self.tunings for x in tuning.by))

    @property
    def bounding(self) -> list[str]:
        """The columns that bound the target."""
        return [bound for bound in (self.min, self.max) if isinstance(bound, str)]

    @property
    def tested(self) -> list[str]:
        """The column of `applies_if`, if there is one."""
        return [self.condition[0]] if self.condition else []

    @property
    def confined(self) -> bool:
        return any(
            setting is not None for setting in (self.min, self.max, self.round, self.applies_if)
        )

    @property
    def condition(self) -> tuple[str, str, float] | None:
        """`applies_if` as column, comparison and number."""
        found = CONDITION.fullmatch(self.applies_if or "")
        return (found["column"], found["test"], float(found["number"])) if found else None

    @property
    def amounts(self) -> list[str]:
        """Every amount that the rule reads, last period's included."""
        return list(dict.fromkeys([self.target, *self.predictors, *self.bounding, *self.tested]))


class Balance(Settings):
    """The parts add up to the total."""

    parts: Annotated[tuple[str, ...], Field(min_length=1)]
    total: str

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        _refuse_repeats("column", self.columns)
        return self

    @property
    def columns(self) -> list[str]:
        return [*self.parts, self.total]

    def __str__(self) -> str:
        return f"{' + '.join(self.parts)} = {self.total}"


class Thousands(Settings):
    """What to do about amounts that were keyed a thousand times too large."""

    correct: bool = False
    witnesses: tuple[str, ...] = ()


class Plan(Settings):
    """The rules for all targets."""

    impute: Annotated[tuple[Rule, ...], Field(min_length=1)]
    balance: tuple[Balance, ...] = ()
    thousands: Thousands = Thousands()

    @model_validator(mode="after")
    def _one_rule_each(self) -> Self:
        _refuse_repeats("target", [rule.target for rule in self.impute])
        balanced = {column for balance in self.balance for column in balance.columns}
        for rule in self.impute:
            if not (rule.by or rule.last_resort or rule.target in balanced):
                raise ValueError(f"'{rule.target}' has no predictor. List some in `by`.")
        return self

    @property
    def rules(self) -> dict[str, Rule]:
        """A rule for each target. A column of a balance is a target too: it can be deduced."""
        rules = {rule.target: rule for rule in self.impute}
        for balance in self.balance:
            rules |= {name: Rule(target=name) for name in balance.columns if name not in rules}
        return rules

    @property
    def amounts(self) -> list[str]:
        """Every amount that the plan reads, last period's included."""
        named = [name for rule in self.rules.values() for name in rule.amounts]
        return list(dict.fromkeys([*named, *self.thousands.witnesses]))

    @property
    def columns(self) -> list[str]:
        """The columns of this period's extract that hold amounts."""
        return columns_behind(self.amounts)

    @property
    def groups(self) -> list[list[str]]:
        """The targets, in groups that a balance, a bound or a condition ties together."""
        targets = list(self.rules)
        groups = [{target} for target in targets]
        bounds = [[rule.target, *rule.bounding, *rule.tested] for rule in self.impute]
        for tie in [*(balance.columns for balance in self.balance), *bounds]:
            tied = [group for group in groups if not group.isdisjoint(tie)]
            groups = [group for group in groups if group not in tied] + [set().union(*tied)]
        ordered = [sorted(group, key=targets.index) for group in groups]
        return sorted(ordered, key=lambda group: targets.index(group[0]))

    def columns_used_by(self, target: str) -> list[str]:
        """The columns of this period's extract on which a target's values depend."""
        group = next(group for group in self.groups if target in group)
        return columns_behind([*self.rules[target].amounts, *group, *self.thousands.witnesses])


def status_of(target: str) -> str:
    """The column of `completed` that says how each of the target's values came about."""
    return f"{target}_status"


def earlier_terms(name: str) -> list[str]:
    """[y] for `previous.y`, [y, x] for `previous.y/x`, and nothing for this period's amounts."""
    return name.removeprefix(PREVIOUS).split("/", 1) if name.startswith(PREVIOUS) else []


def columns_behind(amounts: list[str]) -> list[str]:
    """This period's columns among `amounts`, with the x of each `previous.y/x`."""
    groups = [earlier_terms(name)[1:] if earlier_terms(name) else [name] for name in amounts]
    return list(dict.fromkeys(name for group in groups for name in group))


def _refuse_repeats(what: str, names: list[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"the {what} '{name}' stands twice. Keep one.")


SettingsT = TypeVar("SettingsT", bound=Settings)


def parse(kind: type[SettingsT], given: dict[str, Any], source: str) -> SettingsT:
    """Validate settings, and word the first fault for a person."""
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        fault = error.errors()[0]
        where: list[str] = []
        for part in fault["loc"]:
            if isinstance(part, int):
                where[-1] += f" #{part + 1}"
            elif "[" not in part and part not in {"float", "constrained-float", "str"}:
                where.append(part)  # the others name the member of a union that was tried
        problem = {
            "missing": "this key is required.",
            "tuple_type": "a list is expected, in square brackets; or a [[table]], in double ones.",
        }.get(fault["type"], fault["msg"].removeprefix("Value error, "))
        raise InputError(f"{', '.join([source, *where])}: {problem}") from None
