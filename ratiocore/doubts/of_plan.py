"""The search for wrong values, as a plan sets it up."""

import numpy as np

from ratiocore.arrays import Ints
from ratiocore.census.records import Census
from ratiocore.doubts.find import find_doubts
from ratiocore.doubts.found import Doubts
from ratiocore.errors import Remark
from ratiocore.rules.building import build_system
from ratiocore.rules.records import RuledRecords
from ratiocore.settings.plan import Plan


def doubts_under(census: Census, plan: Plan, only: Ints | None = None) -> Doubts:
    """No cell is doubted that a person has decided on, or that is blank as it does not apply."""
    system = build_system(list(plan.targets), plan.rules)
    records = RuledRecords.of(census, plan, system, slice(None))
    trusted, zeros = dict(census.barred), {}
    for name, vouched in census.trusted.items():
        trusted[name] = np.union1d(trusted.get(name, vouched), vouched)
    for name, absent in records.absent.items():
        if any(name in rule.factors and len(rule.factors) > 1 for rule in plan.rules):
            blank = np.flatnonzero(absent & np.isnan(census.amounts[name]))
            trusted[name], zeros[name] = (
                np.union1d(trusted.get(name, blank), blank),
                records.column(name),
            )
    signed = [name for name, target in plan.targets.items() if target.signed]
    return find_doubts(
        census.with_amounts(zeros),
        system,
        records.applies,
        plan.columns,
        plan.targets,
        signed,
        trusted,
        only,
    )


def remarks_on(census: Census, doubts: Doubts) -> list[Remark]:
    """What is wrong with a whole file or domain."""
    remarks = []
    for each in doubts.units_differ:
        message = (
            f"'{each.column}' is about {each.factor:g} times last period's, so the two files seem "
            "to differ in unit. No value is doubted for that."
        )
        remarks.append(Remark("the same unit as last period", message, each.column))
    for split in doubts.two_groups:
        message = (
            f"{census.label(split.domain)} holds two groups: {split.column} / {split.predictor} is "
            f"about {split.low:.2g} in {split.share_low:.0%} of its records, and "
            f"{split.high:.2g} in the rest. One ratio suits neither. Mend the wrong group, or "
            "split the domain."
        )
        remarks.append(Remark("one group in each domain", message, split.column))
    return remarks
