"""The protocols: which values may be hidden, how often, and who competes to fill them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ratiocore.arrays import Flags, Floats
from ratiocore.census.donors import may_donate
from ratiocore.census.edits import open_cells
from ratiocore.census.records import Census
from ratiocore.classification import Level
from ratiocore.errors import InputError
from ratiocore.estimators.fits import is_beyond_fences
from ratiocore.methods.fitting import ConfiguredTarget
from ratiocore.methods.registry import method_of
from ratiocore.names import ALL
from ratiocore.settings.by_domain import settings_by_domain
from ratiocore.settings.plan import Plan
from ratiocore.settings.target import Target
from ratiocore.simulation.design import (
    USUAL_RATE,
    Contender,
    Design,
    changed,
    contenders,
    with_method,
)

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
    rates: Floats  # by block: the chance that an eligible value is hidden
    sizes: Floats  # by domain: Σ|y| of the eligible
    totals: Floats  # by domain: Σy of the eligible
    remarks: list[str]


def _with_any_predictor(census: Census, target: Target) -> Flags:
    return np.asarray(np.any([may_donate(census, target, [x]) for x in target.predictors], axis=0))


def _rates(
    census: Census, target: Target, design: Design, level: Level
) -> tuple[Floats, list[str]]:
    """By block, the stated rate or its domain's share of gaps; and a remark if there are none."""
    if (rate := design.hiding_rate) != "actual":
        return np.full(census.block_count, rate), []
    if not len(cells := open_cells(census, target, [])):
        remark = f"{target.name} has no gaps, so {USUAL_RATE:.0%} of it is hidden."
        return np.full(census.block_count, USUAL_RATE), [remark]
    gaps = census.roll_up(np.diff(np.searchsorted(cells, census.bounds)))
    reported = census.domain_sums(~np.isnan(census.amounts[target.name]))
    domain = census.finest_where(np.ones(level.domains.stop, bool))
    return (gaps / np.maximum(gaps + reported, 1))[domain], []


def _scenario(
    census: Census, target: Target, design: Design, level: int, eligible: Flags
) -> Scenario:
    y = np.where(eligible, census.amounts[target.name], 0)
    y *= 1.0 if census.weight is None else census.weight
    sizes, totals = (census.domain_sums(values) for values in (np.abs(y), y))
    rates, remarks = _rates(census, target, design, census.levels[level])
    rivals = contenders(design, target)
    return Scenario(target.name, level, rivals, eligible, rates, sizes, totals, remarks)


def _production(census: Census, targets: list[Target], design: Design) -> Iterator[Scenario]:
    """Any reported value with a predictor, save those that are no truth to compare with."""
    doubtful = {column: stand_ins.positions for column, stand_ins in census.likely.items()}
    for target in targets:
        eligible = _with_any_predictor(census, target)
        before = np.count_nonzero(eligible)
        for column in doubtful.keys() & {target.name, *target.predictors}:
            eligible[doubtful[column]] = False
        scenario = _scenario(census, target, design, len(census.levels) - 1, eligible)
        if left_out := before - np.count_nonzero(eligible):
            scenario.remarks.append(
                f"Records of {target.name} that are never hidden, as an amount is "
                f"probably wrong: {left_out:,}."
            )
        yield scenario


def _wada(census: Census, target: Target, design: Design) -> Iterator[Scenario]:
    """At each level, the complete records below their domain's Q3 + 3·IQR on x and on y."""
    fenced = Target(target=target.name, by=target.by[:1], signed=target.signed, method="wada")
    complete = may_donate(census, target, fenced.by)
    x, y = census.amounts[target.by[0]], np.abs(census.amounts[target.name])
    settings = settings_by_domain(census, fenced)
    configured = ConfiguredTarget(census, fenced, settings, [method_of(fenced)])
    for place in range(1, len(census.levels)) or [0]:
        level, eligible = census.levels[place], complete.copy()
        limits = configured.exclude(level)[0]
        place_of = np.repeat(level.of_block, np.diff(census.bounds))
        fences = (limits[fence][place_of] for fence in ("fence_x", "fence_y"))
        eligible &= (place_of >= 0) & ~is_beyond_fences(x, y, *fences)
        yield _scenario(census, target, design, place, eligible)


def _boosted_models(target: Target) -> Iterator[Contender]:
    """Table 4: the paper's sequences on the first two predictors, and boosting's own choice."""
    plain = changed(with_method(target, "boost"), "boost", stages=None, stop=None, sequence=None)
    pair = target.by[:2]
    for first, other in dict.fromkeys([(pair[0], pair[-1]), (pair[-1], pair[0])]):
        models = [[stage.format(first, other) for stage in row] for row in PANNEKOEK_MODELS]
        for model in dict.fromkeys(tuple(dict.fromkeys(row)) for row in models):
            yield Contender(" + ".join(model), changed(plain, "boost", sequence=model), first)
    yield Contender("boost", plain)


def _led_by(census: Census, target: Target, predictor: str) -> Target:
    """The rule with that predictor first. A fixed ratio stays with the predictor that it is for."""
    if predictor == target.by[0]:
        return target
    by_domain, overrides = settings_by_domain(census, target), []
    for override in target.override:
        overrides.append(override.model_dump(exclude_unset=True))
        if override.ratio is not None:
            variant = by_domain.of_domain[census.domains_named(override.domain)[0]]
            overrides[-1]["by"] = by_domain.variants[variant].by
    by = [*dict.fromkeys([predictor, *target.by])]
    return changed(target, "by", by=by, ratio=None, override=overrides)


def _pannekoek(census: Census, target: Target, design: Design) -> Scenario:
    """The records that have every predictor. Each method competes with each predictor."""
    level = [level.name for level in census.levels].index(design.level or ALL)
    complete = may_donate(census, target, target.by)
    scenario = _scenario(census, target, design, level, complete)
    rivals = [
        Contender(each.method, _led_by(census, each.target, x), x)
        for x in target.by
        for each in scenario.contenders
    ]
    return replace(scenario, contenders=[*rivals, *_boosted_models(target)])


def scenarios_of(census: Census, plan: Plan, design: Design) -> Iterator[Scenario]:
    """The scenarios of every target that has a predictor, a target's side by side."""
    targets = [target for target in plan.impute if target.by]
    found: Iterator[Scenario]
    if design.protocol == "production":
        found = _production(census, targets, design)
    elif design.protocol == "wada":
        found = (scenario for target in targets for scenario in _wada(census, target, design))
    else:
        found = (_pannekoek(census, target, design) for target in targets)
    any_hidden = False
    for scenario in found:
        any_hidden |= bool(scenario.rates @ census.block_sums(scenario.eligible) > 0)
        yield scenario
    if not any_hidden:
        raise InputError(
            "No value can be hidden: that needs a reported value with positive predictors, in a "
            "domain whose rate is above 0. Check `by`, or state a rate."
        )
