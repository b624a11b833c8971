"""The plan: every target, and the rules that tie them together."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from ratiocore.names import columns_behind
from ratiocore.settings.conditions import Condition
from ratiocore.settings.linear import LinearRule, balance_rule, bound_rules, parse_rule
from ratiocore.settings.parsing import Positive, Settings, refuse_repeats
from ratiocore.settings.target import Target

Tolerance = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Balance(Settings):
    """The parts add up to the total."""

    parts: Annotated[tuple[str, ...], Field(min_length=1)]
    total: str
    tolerance: Tolerance = 0.0

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        refuse_repeats("column", self.columns)
        return self

    @property
    def columns(self) -> list[str]:
        return [*self.parts, self.total]

    def __str__(self) -> str:
        return f"{' + '.join(self.parts)} = {self.total}"


class Rule(Settings):
    """A linear equality or inequality, for the records that meet `when`."""

    holds: str
    tolerance: Tolerance = 0.0
    when: str | None = None

    @model_validator(mode="after")
    def _readable(self) -> Self:
        _ = self.linear  # it raises if it cannot be read
        return self

    @property
    def linear(self) -> LinearRule:
        return parse_rule(self.holds, self.tolerance, self.when)


class Errors(Settings):
    """What to do about reported values that are wrong."""

    correct: bool = False
    max_effect: Positive = 0.01


class Thousands(Settings):
    """The same for unit errors alone."""

    correct: bool = False
    witnesses: tuple[str, ...] = ()


class Plan(Settings):
    """The targets with their settings, and the rules for the completed records."""

    impute: Annotated[tuple[Target, ...], Field(min_length=1)]
    balance: tuple[Balance, ...] = ()
    rule: tuple[Rule, ...] = ()
    errors: Errors = Errors()
    thousands: Thousands = Thousands()

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        refuse_repeats("target", [target.name for target in self.impute])
        deducible = {c for rule in self.rules if rule.lower == rule.upper for c in rule.factors}
        for target in self.impute:
            if not (target.by or target.last_resort or target.name in deducible):
                raise ValueError(f"'{target.name}' has no predictor. List some in `by`.")
        if both := set(self.texts) & set(self.columns):
            raise ValueError(f"'{min(both)}' is an amount, so compare it with a number, not text.")
        return self

    @property
    def targets(self) -> dict[str, Target]:
        """By name. A column of a balance is a target too: it can be deduced."""
        targets = {target.name: target for target in self.impute}
        for balance in self.balance:
            targets |= {c: Target(target=c) for c in balance.columns if c not in targets}
        return targets

    @property
    def rules(self) -> list[LinearRule]:
        """Balances, stated rules, and each target's sign and bounds."""
        rules = [balance_rule(each.parts, each.total, each.tolerance) for each in self.balance]
        rules += [each.linear for each in self.rule]
        for each in self.targets.values():
            rules += bound_rules(each.name, each.signed, each.min, each.max, each.applies_if)
        return rules

    @property
    def amounts(self) -> list[str]:
        """Every amount that the plan reads, last period's included."""
        named = [name for target in self.targets.values() for name in target.amounts]
        named += [name for rule in self.rule for name in rule.linear.amounts]
        return list(dict.fromkeys([*named, *self.thousands.witnesses]))

    @property
    def columns(self) -> list[str]:
        """The columns of this period's extract that hold amounts."""
        return columns_behind(self.amounts)

    @property
    def conditions(self) -> list[Condition]:
        stated = [t.condition for t in self.impute] + [rule.linear.when for rule in self.rule]
        return [condition for condition in stated if condition]

    @property
    def texts(self) -> list[str]:
        """The columns that a condition compares with text."""
        return list(dict.fromkeys(name for each in self.conditions for name in each.texts))

    @property
    def groups(self) -> list[list[str]]:
        """The targets, in groups that a rule or a condition ties together."""
        targets = list(self.targets)
        groups = [{target} for target in targets]
        conditions = [[each.name, *each.tested] for each in self.impute]
        for tie in [*(rule.amounts for rule in self.rules), *conditions]:
            if tied := [group for group in groups if not group.isdisjoint(tie)]:
                groups = [group for group in groups if group not in tied] + [set().union(*tied)]
        ordered = [sorted(group, key=targets.index) for group in groups]
        return sorted(ordered, key=lambda group: targets.index(group[0]))

    def rules_of(self, group: list[str]) -> list[LinearRule]:
        """The rules on a group's targets. The first group also has those on no target."""
        others = set(self.targets) - set(group)
        is_first = self.impute[0].name in group
        return [
            rule
            for rule in self.rules
            if others.isdisjoint(rule.amounts) and (is_first or set(group) & set(rule.amounts))
        ]

    def columns_used_by(self, target: str) -> list[str]:
        """The columns of this period's extract on which a target's values depend."""
        group = next(group for group in self.groups if target in group)
        ruled = [name for rule in self.rules if target in rule.factors for name in rule.amounts]
        own = self.targets[target].amounts
        return columns_behind([*own, *group, *ruled, *self.thousands.witnesses])
