"""Are the rules themselves sound? They are held against each other, and against the records."""

from collections.abc import Iterator

import numpy as np

from ratiocore.arrays import Ints
from ratiocore.census.records import Census
from ratiocore.compiled import on_all_cores
from ratiocore.errors import InputError, Remark
from ratiocore.rules.building import system_of
from ratiocore.rules.checking import check
from ratiocore.rules.records import RuledRecords, in_chunks
from ratiocore.rules.system import RuleSystem
from ratiocore.settings.conditions import plain
from ratiocore.settings.plan import Plan

FEWEST_FAILING = 10
"""Fewer records than this do not outvote a rule."""


def _refuse_contradictions(system: RuleSystem) -> None:
    if not system.only_signs:
        from ratiocore.rules.contradictions import find_contradiction  # SciPy is slow to import

        if contradiction := find_contradiction(system):
            raise InputError(f"{contradiction} Mend or remove one of them.")


def _counts(census: Census, plan: Plan, system: RuleSystem) -> Ints:
    """By rule, the reported records that pass it and those that fail it."""

    def among(chunk: slice) -> list[tuple[int, int]]:
        records = RuledRecords.of(census, plan, system, chunk)
        checks = check(system, [*map(records.column, system.columns)], records.applies)
        return [(each.passed, len(each.failed)) for each in checks]

    return np.asarray(np.sum(on_all_cores(among, in_chunks(census, system)), axis=0))


def _unseen_texts(census: Census, plan: Plan) -> Iterator[Remark]:
    for each in dict.fromkeys(c for condition in plan.conditions for c in condition.comparisons):
        if (
            isinstance(each.value, str)
            and plain(each.value) not in census.texts[each.column].categories
        ):
            message = (
                f"A condition compares '{each.column}' with '{each.value}', which no record has."
            )
            yield Remark("a condition's text occurs", message, each.column)


def vet_rules(census: Census, plan: Plan) -> list[Remark]:
    """How often each rule fails. Raises InputError for one that is probably wrong."""
    remarks = list(_unseen_texts(census, plan))
    for group in plan.groups:
        system = system_of(plan, group)
        _refuse_contradictions(system)
        if system.only_signs:  # validation judges negative values
            continue
        for rule, (passed, failed) in zip(system.names, _counts(census, plan, system), strict=True):
            message = f"{rule} fails in {failed:,} of {passed + failed:,} checkable records."
            if failed > passed and failed >= FEWEST_FAILING:
                raise InputError(
                    f"{message} The rule is likelier wrong than they are. Look for a term that is "
                    "missing or in another unit, or give it a `tolerance`."
                )
            if failed or "≥ 0" not in rule:
                remarks.append(Remark("rules hold", message, None, int(failed), is_warning=False))
    return remarks
