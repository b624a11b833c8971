"""The plan: every target, and the rules that tie them together."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from ratiocore.names import columns_behind
from ratiocore.settings.parsing import Settings, refuse_repeats
from ratiocore.settings.target import Target


class Balance(Settings):
    """The parts add up to the total."""

    parts: Annotated[tuple[str, ...], Field(min_length=1)]
    total: str

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        refuse_repeats("column", self.columns)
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
    """The targets with their settings, and the rules for the completed records."""

    impute: Annotated[tuple[Target, ...], Field(min_length=1)]
    balance: tuple[Balance, ...] = ()
    thousands: Thousands = Thousands()

    @model_validator(mode="after")
    def _each_target_once(self) -> Self:
        refuse_repeats("target", [target.name for target in self.impute])
        balanced = {column for balance in self.balance for column in balance.columns}
        for target in self.impute:
            if not (target.by or target.last_resort or target.name in balanced):
                raise ValueError(f"'{target.name}' has no predictor. List some in `by`.")
        return self

    @property
    def targets(self) -> dict[str, Target]:
        """By name. A column of a balance is a target too: it can be deduced."""
        targets = {target.name: target for target in self.impute}
        for balance in self.balance:
            targets |= {c: Target(target=c) for c in balance.columns if c not in targets}
        return targets

    @property
    def amounts(self) -> list[str]:
        """Every amount that the plan reads, last period's included."""
        named = [name for target in self.targets.values() for name in target.amounts]
        return list(dict.fromkeys([*named, *self.thousands.witnesses]))

    @property
    def columns(self) -> list[str]:
        """The columns of this period's extract that hold amounts."""
        return columns_behind(self.amounts)

    @property
    def groups(self) -> list[list[str]]:
        """The targets, in groups that a balance, a bound or a condition ties together."""
        targets = list(self.targets)
        groups = [{target} for target in targets]
        bounds = [[each.name, *each.bounding, *each.tested] for each in self.impute]
        for tie in [*(balance.columns for balance in self.balance), *bounds]:
            tied = [group for group in groups if not group.isdisjoint(tie)]
            groups = [group for group in groups if group not in tied] + [set().union(*tied)]
        ordered = [sorted(group, key=targets.index) for group in groups]
        return sorted(ordered, key=lambda group: targets.index(group[0]))

    def columns_used_by(self, target: str) -> list[str]:
        """The columns of this period's extract on which a target's values depend."""
        group = next(group for group in self.groups if target in group)
        return columns_behind([*self.targets[target].amounts, *group, *self.thousands.witnesses])
