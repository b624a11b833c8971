"""`find_doubts`: which reported values may be wrong, and what they are likely to be."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial

import numpy as np

from ratiocore.arrays import Flags, Ints
from ratiocore.census.records import Census
from ratiocore.doubts.elimination import as_rows
from ratiocore.doubts.files import find_two_groups, find_units_that_differ
from ratiocore.doubts.found import Doubts, tabulate
from ratiocore.doubts.giants import with_giants
from ratiocore.doubts.judging import Records
from ratiocore.doubts.layout import CONSTANT, EARLIER, NOW, WEIGHT
from ratiocore.doubts.learning import describe_columns, learn
from ratiocore.doubts.lines import find_lines
from ratiocore.names import PREVIOUS
from ratiocore.rules.system import RuleSystem

SAMPLE = 15_000
PER_BLOCK = 40
"""The model is learnt from about SAMPLE records, but from at least so many of each block."""


def _sample(census: Census) -> tuple[Census, Ints]:
    """Each block's first records, which their order makes a random sample."""
    sizes, most = np.diff(census.bounds), SAMPLE
    while np.minimum(sizes, most).sum() > (SAMPLE if most > PER_BLOCK else 4 * SAMPLE) and most > 1:
        most = int(most * 0.9)
    return census.heads(most)


def find_doubts(
    census: Census,
    system: RuleSystem,
    applies: Flags | None,
    columns: Sequence[str],
    targets: Collection[str],
    signed: Collection[str] = (),
    trusted: Mapping[str, Ints] | None = None,
    only: Ints | None = None,
) -> Doubts:
    """Weigh the readings of every record, or of those at the sorted positions `only`.

    `columns` are this period's amounts; those of `system` are added, and last period's are taken
    from the census where it has them. `trusted` gives, by column, the positions that are never
    doubted.
    """
    now = list(dict.fromkeys([*columns, *system.columns]))
    earlier = [name for column in now if (name := PREVIOUS + column) in census.amounts]
    earlier = [name for name in earlier if name not in now]
    names = ["", *now, *earlier]
    parts = [CONSTANT] + [NOW] * len(now) + [EARLIER] * len(earlier)
    amounts = [census.amounts[name] for name in names[1:]]
    if census.weight is not None and (weight := census.weight_name or "weight") not in names:
        names, parts, amounts = [*names, weight], [*parts, WEIGHT], [*amounts, census.weight]
    confirmed = {names.index(c): np.unique(p) for c, p in (trusted or {}).items() if c in names}
    conditional = (
        np.zeros(len(system.names), bool) if applies is None else np.asarray(~applies.all(1))
    )
    rules = as_rows(system, names, conditional)
    records = Records(census, amounts, confirmed, applies, len(system.names))

    sample, positions = _sample(census)
    values = np.array([np.ones(len(positions)), *(column[positions] for column in amounts)])
    described = describe_columns(names, parts, targets, values, *rules)
    may_be_negative = [name.removeprefix(PREVIOUS) in signed for name in names]
    taken = np.diff(sample.bounds)
    stands_for = np.repeat(np.diff(census.bounds) / np.maximum(taken, 1), taken)
    judge = partial(records.judge, positions=positions)
    model = learn(sample, stands_for, values, described, may_be_negative, rules, judge)
    lines = find_lines(census, amounts[: len(now)], described["unit"][1 : 1 + len(now)])
    verdicts = records.judge(model, only)
    if only is not None:
        for rows in (verdicts.doubts, verdicts.readings, verdicts.changes):
            rows["position"] = only[rows["position"]]
    return tabulate(
        records,
        names[: 1 + len(now)],
        names,
        with_giants(records, model, verdicts, only),
        lines,
        find_units_that_differ(names, described, values),
        find_two_groups(sample, names, described, model.factors, values),
    )
