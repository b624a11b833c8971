"""The protocols: which values may be hidden, how often, and who competes to fill them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ratiocore.arrays import Flags, Floats
from ratiocore.census.edits import open_cells
from ratiocore.census.records import Census, Level
from ratiocore.doubts.thousands import find_unit_errors
from ratiocore.errors import InputError
from ratiocore.fitting import exclude, leaf_sums
from ratiocore.settings import ALL, Plan, Rule
from ratiocore.simulation.design import (
    USUAL_RATE,
    Contender,
    Design,
    changed,
    contenders,
    with_method,
)
from ratiocore.tunings import tunings_of

PANNEKOEK_MODELS = [
    ["ratio({0})"],
    ["ratio({0})", "ratio({1})"],
    ["ratio({0})", "two_ratios({0})", "ratio({1})"],
    ["ratio({0})", "two_ratios({0})", "ratio({1})", "two_ratios({1})"],
]
"""The rows of the paper's table 4."""


@dataclass(frozen=True)
class Scenario:
    """One way to hide one target's values. In each repeat, all contenders meet the same gaps."""

    target: str
    level: int  # the place of the finest level that is fitted
    contenders: list[Contender]
    eligible: Flags  # by position: may be hidden
    rates: Floats  # by leaf: the chance that an eligible value is hidden
    sizes: Floats  # by domain: Σ|y| of the eligible
    totals: Floats  # by domain: Σy of the eligible
    remarks: list[str]


def _reported(census: Census, rule: Rule, predictors: list[str], all_needed: bool) -> Flags:
    """The records whose value could donate, and which have all, or any, of the predictors."""
    present = [census.donated(name) > 0 for name in predictors]
    usable = np.all(present, axis=0) if all_needed else np.any(present, axis=0)
    return np.asarray(usable & (census.donated(rule.target) >= (-np.inf if rule.signed else 0)))


def _rates(census: Census, rule: Rule, design: Design, level: Level) -> tuple[Floats, list[str]]:
    """By leaf, the stated rate or its domain's share of gaps; and a remark if there are none."""
    if (rate := design.hiding_rate) != "actual":
        return np.full(census.leaf_count, rate), []
    if not len(cells := open_cells(census, rule, [])):
        remark = f"{rule.target} has no gaps, so {USUAL_RATE:.0%} of it is hidden."
        return np.full(census.leaf_count, USUAL_RATE), [remark]
    gaps = census.roll_up(np.diff(np.searchsorted(cells, census.bounds)))
    reported = census.roll_up(leaf_sums(census, ~np.isnan(census.amounts[rule.target])))
    domain = census.finest_where(np.ones(level.domains.stop, bool))
    return (gaps / np.maximum(gaps + reported, 1))[domain], []


def _scenario(census: Census, rule: Rule, design: Design, level: int, eligible: Flags) -> Scenario:
    y = np.where(eligible, census.amounts[rule.target], 0)
    y *= 1.0 if census.weight is None else census.weight
    sizes, totals = (census.roll_up(leaf_sums(census, values)) for values in (np.abs(y), y))
    rates, remarks = _rates(census, rule, design, census.levels[level])
    rivals = contenders(design, rule)
    return Scenario(rule.target, level, rivals, eligible, rates, sizes, totals, remarks)


def _production(
    census: Census, plan: Plan, rules: list[Rule], design: Design
) -> Iterator[Scenario]:
    """Any reported value with a predictor, save those that are no truth to compare with."""
    doubtful = {found.column: found.positions for found in find_unit_errors(census, plan.columns)}
    for rule in rules:
        eligible = _reported(census, rule, rule.predictors, all_needed=False)
        before = np.count_nonzero(eligible)
        for column in doubtful.keys() & {rule.target, *rule.predictors}:
            eligible[doubtful[column]] = False
        scenario = _scenario(census, rule, design, len(census.levels) - 1, eligible)
        if left_out := before - np.count_nonzero(eligible):
            scenario.remarks.append(
                f"Records of {rule.target} that donate but are never hidden, as an amount looks a "
                f"thousand times too large: {left_out:,}."
            )
        yield scenario


def _wada(census: Census, rule: Rule, design: Design) -> Iterator[Scenario]:
    """At each level, the complete records below their domain's Q3 + 3·IQR on x and on y."""
    fenced = Rule(target=rule.target, by=rule.by[:1], signed=rule.signed, method="wada")
    complete = _reported(census, rule, list(fenced.by), all_needed=True)
    x, y = census.amounts[rule.by[0]], np.abs(census.amounts[rule.target])
    for place in range(1, len(census.levels)) or [0]:
        level, eligible = census.levels[place], complete.copy()
        limits = exclude(census, fenced, level)[0]
        for values, fence in ((x, "fence_x"), (y, "fence_y")):
            by_leaf = np.append(limits[fence], -np.inf)[level.of_leaf]
            eligible &= values <= np.repeat(by_leaf, np.diff(census.bounds))
        yield _scenario(census, rule, design, place, eligible)


def _boosted_models(rule: Rule) -> Iterator[Contender]:
    """Table 4: the paper's sequences on the first two predictors, and boosting's own choice."""
    plain = changed(with_method(rule, "boost"), "boost", stages=None, stop=None, sequence=None)
    pair = rule.by[:2]
    for first, other in dict.fromkeys([(pair[0], pair[-1]), (pair[-1], pair[0])]):
        models = [[stage.format(first, other) for stage in row] for row in PANNEKOEK_MODELS]
        for model in dict.fromkeys(tuple(dict.fromkeys(row)) for row in models):
            yield Contender(" + ".join(model), changed(plain, "boost", sequence=model), first)
    yield Contender("boost", plain)


def _led_by(census: Census, rule: Rule, predictor: str) -> Rule:
    """The rule with that predictor first. A fixed ratio stays with the predictor that it is for."""
    if predictor == rule.by[0]:
        return rule
    tunings, overrides = tunings_of(census, rule), []
    for override in rule.override:
        overrides.append(override.model_dump(exclude_unset=True))
        if override.ratio is not None:
            variant = tunings.of_domain[census.domains_named(override.domain)[0]]
            overrides[-1]["by"] = tunings.variants[variant].by
    by = [*dict.fromkeys([predictor, *rule.by])]
    return changed(rule, "by", by=by, ratio=None, override=overrides)


def _pannekoek(census: Census, rule: Rule, design: Design) -> Scenario:
    """The records that have every predictor. Each method competes with each predictor."""
    level = [level.name for level in census.levels].index(design.level or ALL)
    complete = _reported(census, rule, list(rule.by), all_needed=True)
    scenario = _scenario(census, rule, design, level, complete)
    rivals = [
        Contender(each.method, _led_by(census, each.rule, x), x)
        for x in rule.by
        for each in scenario.contenders
    ]
    return replace(scenario, contenders=[*rivals, *_boosted_models(rule)])


def scenarios_of(census: Census, plan: Plan, design: Design) -> Iterator[Scenario]:
    """The scenarios of every target that has a predictor, a target's side by side."""
    rules = [rule for rule in plan.impute if rule.by]
    found: Iterator[Scenario]
    if design.protocol == "production":
        found = _production(census, plan, rules, design)
    elif design.protocol == "wada":
        found = (scenario for rule in rules for scenario in _wada(census, rule, design))
    else:
        found = (_pannekoek(census, rule, design) for rule in rules)
    any_hidden = False
    for scenario in found:
        any_hidden |= bool(scenario.rates @ leaf_sums(census, scenario.eligible) > 0)
        yield scenario
    if not any_hidden:
        raise InputError(
            "No value can be hidden: that needs a reported value with positive predictors, in a "
            "domain whose rate is above 0. Check `by`, or state a rate."
        )
