"""Complete records under their rules: `deduce` before any fit, and `adjust` after.

Arrays by column have an entry for each of the column's gaps, in the order of the records.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from ratiocore.arrays import Flags, Floats, Ints, Rows
from ratiocore.compiled import on_all_cores
from ratiocore.rules.account import RuleStep, from_predictions, made_by_rules
from ratiocore.rules.layout import GAP, NO_RULE, lay_out
from ratiocore.rules.mending import mend
from ratiocore.rules.record_loop import complete_records
from ratiocore.rules.system import RuleSystem

CHUNK = 500_000
"""Cells and rules, summed over the records that one thread takes at a time."""


@dataclass(frozen=True)
class Completion:
    """The gaps of one column."""

    records: Ints
    value: Floats
    """NaN where there was no prediction and the rules determine nothing."""
    deduced: Flags
    """From reported values alone."""
    balanced: Flags
    """From other imputed values, with no prediction of its own."""
    steps: list[RuleStep]
    """A deduced or balanced cell's first step sets it. The others start from the prediction."""
    low: Floats
    """The least that the rules allow, given the reported values."""
    high: Floats
    moved: Flags
    """A rule made it or moved it, and it is not deduced. Mere rounding does not count."""


@dataclass(frozen=True)
class Conflict:
    """Records whose reported values leave no way to fill the gaps that meets all these rules."""

    rules: tuple[str, ...]
    records: Ints

    @property
    def reason(self) -> str:
        return f"given the reported values, these cannot all hold: {'; '.join(self.rules)}"


def _fill(
    system: RuleSystem,
    values: Floats,
    applies: Flags | None,
    records: Mapping[str, Ints],
    gaps: Rows,
    decimals: Mapping[str, int | None],
) -> list[Conflict]:
    """Run the compiled loop on the records that have a gap. `gaps` goes column after column."""
    rules, terms, cells = lay_out(system, decimals)
    by_column = [records.get(name, np.empty(0, int)) for name in system.columns]
    firsts = np.cumsum([0, *map(len, by_column[:-1])])
    length = max(CHUNK // (len(cells) + len(rules)), 1)

    def mend_record(record: int, amounts: Floats, on: Flags) -> Flags:
        """Gives the rules in conflict, which are none if it could be mended."""
        free = np.isnan(amounts) & ~cells["read_only"]
        places = firsts + [np.searchsorted(each, record) for each in by_column]
        amounts[free] = gaps["value"][places[free]]
        free &= ~np.isnan(amounts)
        named = system.coefficients != 0
        on &= named[:, free].any(axis=1) & ~named[:, np.isnan(amounts)].any(axis=1)
        if (mended := mend(system, amounts, free, on)) is None:
            return on
        gaps["value"][places[free]] = mended[free]
        return np.zeros_like(on)

    def fill_chunk(start: int) -> tuple[Ints, Flags]:
        blank = np.isnan(values[:, start : start + length])
        own = np.flatnonzero(blank[~cells["read_only"]].any(axis=0))
        on = np.ones((len(own), len(rules)), bool)
        if applies is not None:
            on &= applies[:, start + own].T
        for column in np.flatnonzero(cells["read_only"]):
            on[np.ix_(blank[column, own], system.coefficients[:, column] != 0)] = False
        block = np.ascontiguousarray(values[:, start + own].T, float)
        places = firsts + [np.searchsorted(each, start) for each in by_column]
        conflicts, missed = np.zeros(on.shape, bool), np.zeros(len(own), bool)
        arrays = block, on, gaps, places, conflicts, missed
        complete_records(rules.copy(), terms, cells.copy(), *arrays)
        for row in np.flatnonzero(missed):
            conflicts[row] = mend_record(start + own[row], block[row], on[row])
        failed = conflicts.any(axis=1)
        return start + own[failed], conflicts[failed]

    chunks = on_all_cores(fill_chunk, range(0, max(values.shape[1], 1), length))
    for field in ("moved_by", "set_by"):
        gaps[field] = np.append(rules["number"], NO_RULE)[gaps[field]]
    failed, conflicts = (np.concatenate(parts) for parts in zip(*chunks, strict=True))
    by_rules: dict[bytes, list[int]] = {}
    for record, flags in zip(failed, conflicts, strict=True):
        by_rules.setdefault(flags.tobytes(), []).append(int(record))
    return [
        Conflict(tuple(n for n, on in zip(system.names, flags, strict=True) if on), np.array(own))
        for flags, own in sorted(by_rules.items(), reverse=True)
    ]


def adjust(
    system: RuleSystem,
    values: Floats,
    applies: Flags | None,
    predictions: Mapping[str, Floats],
    errors: Mapping[str, Floats] | None = None,
    decimals: Mapping[str, int | None] | None = None,
) -> tuple[dict[str, Completion], list[Conflict]]:
    """Deduce what the rules determine, and move the other gaps' predictions until all rules hold.

    `errors` are the predictions' standard deviations. A record in which one is missing shares its
    slack by size. Each record's result depends on that record alone.
    """
    errors, decimals = errors or {}, decimals or {}
    records = {
        name: np.flatnonzero(np.isnan(amounts))
        for name, amounts in zip(system.columns, values, strict=True)
        if name not in system.read_only
    }
    counts = [len(own) for own in records.values()]
    every_gap = np.zeros(sum(counts), GAP)
    gaps = dict(zip(records, np.split(every_gap, np.cumsum(counts)), strict=False))
    for name, own in gaps.items():
        own["prediction"], own["error"] = predictions.get(name, np.nan), errors.get(name, np.nan)
        own["prediction"][np.isinf(own["prediction"])] = np.nan
    conflicts = _fill(system, values, applies, records, every_gap, decimals)

    def final(name: str, column: int, cells: Ints) -> Floats:
        wanted, other = records[name][cells], system.columns[column]
        amounts: Floats = values[column, wanted].astype(float)
        if (blank := np.isnan(amounts)).any():
            amounts[blank] = gaps[other]["value"][np.searchsorted(records[other], wanted[blank])]
        return amounts

    def account(name: str) -> Completion:
        own, column = gaps[name], system.columns.index(name)
        deduced = own["deduced"].copy()
        predicted = ~deduced & ~np.isnan(own["prediction"])
        made = ~predicted & ~np.isnan(own["value"])
        steps = made_by_rules(system, column, own, made, partial(final, name))
        later = from_predictions(system, own, predicted, decimals.get(name))
        moved = made & ~deduced
        for step in later:
            moved[step.cells] |= step.operation != "rounding"
        return Completion(
            records=records[name],
            value=own["value"].copy(),
            deduced=deduced,
            balanced=made & ~deduced,
            steps=[step for step in steps + later if len(step.cells)],
            low=own["low"].copy(),
            high=own["high"].copy(),
            moved=moved,
        )

    return dict(zip(gaps, on_all_cores(account, gaps), strict=True)), conflicts


def deduce(system: RuleSystem, values: Floats, applies: Flags | None) -> dict[str, Completion]:
    """Only what the rules determine from the reported values. The other gaps stay NaN."""
    return adjust(system, values, applies, {})[0]


def resting_on(
    system: RuleSystem, completions: Mapping[str, Completion], marked: Mapping[str, Flags]
) -> dict[str, Flags]:
    """The marked gaps, and each moved value that shares a rule with one of them, and so on.

    A deduced value rests on reported ones alone, so it is marked only if it was given so.
    """
    found = {
        name: np.zeros(len(own.records), bool) | marked.get(name, False)
        for name, own in completions.items()
    }
    named = dict(zip(system.columns, system.coefficients.T != 0, strict=True))
    fresh = {name: own.copy() for name, own in found.items()}
    while sources := [name for name, own in fresh.items() if own.any()]:
        for source in sources:
            records = completions[source].records[fresh[source]]
            fresh[source][:] = False
            for name, own in completions.items():
                if (named[source] & named[name]).any():
                    follows = own.moved & ~found[name] & np.isin(own.records, records)
                    found[name] |= follows
                    fresh[name] |= follows
    return found
