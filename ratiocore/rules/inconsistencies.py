"""The completed records that still break a rule, each with the reason."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import pyarrow as pa

from ratiocore.arrays import Floats, Ints
from ratiocore.census.records import Census
from ratiocore.compiled import on_all_cores
from ratiocore.results.imputations import Imputations
from ratiocore.results.tables import stacked
from ratiocore.rules.building import system_of
from ratiocore.rules.checking import check
from ratiocore.rules.completing import Conflict
from ratiocore.rules.records import RuledRecords, in_chunks
from ratiocore.settings.plan import Plan

AS_REPORTED = "the reported values break it"
UNCHECKED = "a gap prevents the check"
TURNED_FALSE = "the condition turned out false on imputed values"


@dataclass(frozen=True)
class Inconsistency:
    """Records that break a rule. The difference is NaN where a gap prevents the check."""

    rule: str
    positions: Ints
    difference: Floats
    reason: str

    def without(self, positions: Ints) -> "Inconsistency":
        kept = ~np.isin(self.positions, positions)
        return replace(self, positions=self.positions[kept], difference=self.difference[kept])


def _broken(records: RuledRecords, conflicts: list[Conflict]) -> Iterator[Inconsistency]:
    system = records.system
    checks = check(system, [*map(records.column, system.columns)], records.applies)
    for checked, is_equality in zip(checks, system.equalities, strict=True):
        failed, left = records.positions[checked.failed], np.ones(len(checked.failed), bool)
        for conflict in conflicts:
            if checked.rule in conflict.rules:
                own = left & np.isin(failed, conflict.records)
                yield Inconsistency(
                    checked.rule, failed[own], checked.difference[own], conflict.reason
                )
                left &= ~own
        yield Inconsistency(checked.rule, failed[left], checked.difference[left], AS_REPORTED)
        if is_equality:
            unchecked = records.positions[checked.unchecked]
            yield Inconsistency(checked.rule, unchecked, np.full(len(unchecked), np.nan), UNCHECKED)


def _needless(reported: RuledRecords, completed: RuledRecords) -> Iterator[Inconsistency]:
    """Values that were imputed for a target which then turned out not to apply."""
    for target in completed.targets:
        if target.condition:
            values, was_gap = (
                completed.amounts[target.name],
                np.isnan(reported.amounts[target.name]),
            )
            own = completed.absent[target.name] & was_gap & (np.abs(values) > 0)
            rule = f"{target.name} only if {target.applies_if}"
            yield Inconsistency(rule, completed.positions[own], values[own], TURNED_FALSE)


def find_inconsistencies(
    census: Census,
    plan: Plan,
    imputed: Mapping[str, Imputations],
    conflicts: list[Conflict],
    near: Ints | None = None,
) -> list[Inconsistency]:
    """For one group of targets; if asked, only in the stretches that hold some sorted positions."""
    system = system_of(plan, list(imputed))
    chunks = in_chunks(census, system)
    if near is not None:
        chunks = [c for c in chunks if np.diff(np.searchsorted(near, (c.start, c.stop))).any()]

    def among(chunk: slice) -> list[Inconsistency]:
        reported = RuledRecords.of(census, plan, system, chunk)
        completed = reported.filled(imputed)
        found = chain(_broken(completed, conflicts), _needless(reported, completed))
        standing = (each.without(census.dropped) for each in found)
        return [each for each in standing if len(each.positions)]

    found = chain.from_iterable(on_all_cores(among, chunks))
    return sorted(found, key=lambda each: (each.rule, each.reason))


def inconsistencies_table(census: Census, found: list[Inconsistency]) -> pa.Table:
    parts = [(each.positions, each.rule, each.difference, each.reason) for each in found]
    schema = {"rule": pa.string(), "difference": pa.float64(), "reason": pa.string()}
    return stacked(census, schema, parts)
