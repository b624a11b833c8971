"""Chooses the amounts to impute, and the predictors and settings of each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ratiocore.arrays import Floats, Ints
from ratiocore.names import PREVIOUS
from ratiocore.settings.target import MOST_NEGATIVES
from ratioflow.intake.propose import hints
from ratioflow.intake.propose.balances import Sum
from ratioflow.intake.propose.columns import Sampled

MOST_WITHOUT_GAPS = 12
MOST_PREDICTORS = 3
MOST_FALLBACKS = 2
RANKED_ROWS = 3_000


@dataclass(frozen=True)
class Target:
    column: Sampled
    by: dict[str, Floats]
    """The predictors, best first, with their values."""
    stranded: int
    """Gaps in records that have none of the predictors."""
    signed: bool | None
    decimals: int | None

    @property
    def settings(self) -> dict[str, Any]:
        """Its [[impute]] table."""
        settings = {
            "target": self.column.name,
            "by": list(self.by) or None,
            "signed": self.signed,
            "round": self.decimals,
            "last_resort": "median" if self.stranded or not self.by else None,
        }
        return {key: value for key, value in settings.items() if value is not None}

    @property
    def ratios(self) -> list[Floats]:
        """To the first and the last of this period's predictors."""
        own = [x for name, x in self.by.items() if not name.startswith(PREVIOUS)]
        return [self.column.values / np.where(x > 0, x, np.nan) for x in own[:1] + own[1:][-1:]]


def choose_targets(amounts: Sequence[Sampled], sums: Sequence[Sum]) -> list[Sampled]:
    """Amounts with gaps or in sums; and those in which a later extract may have gaps."""
    summed = {name for one in sums for name in one.columns}
    chosen = [column for column in amounts if column.gaps or column.name in summed]
    # Where most items have gaps, those with none come from a register, not from the form.
    from_register = sum(column.gaps > 0 for column in amounts) > len(amounts) / 2
    gapless = not any(column.gaps for column in amounts)
    if gapless or not (from_register or len(amounts) > MOST_WITHOUT_GAPS):
        rest = [c for c in amounts if c not in chosen and not c.called(hints.HEADCOUNT)]
        chosen += rest[:MOST_WITHOUT_GAPS]
    return [column for column in amounts if column in chosen or not chosen]


def mostly_blank(column: Sampled, amounts: Sequence[Sampled]) -> bool:
    """Blank on most forms that are otherwise filled in, and never 0: a blank may mean none."""
    others = [np.isfinite(other.values) for other in amounts if other is not column]
    if not others or (column.reported == 0).any():
        return False
    answered = np.mean(others, axis=0) >= 0.5
    return bool(np.isnan(column.values[answered]).sum() > max(answered.sum() / 2, 10))


def plan_target(
    column: Sampled, amounts: Sequence[Sampled], sums: Sequence[Sum], before: Ints | None
) -> Target:
    """`before` has each record's own in the period before, if the extract holds several."""
    y = column.values
    predictors = {x.name: x.values for x in amounts if x is not column and not _often_negative(x)}
    errors = {name: _error(y, x) for name, x in predictors.items()}
    ranked = sorted((name for name in errors if np.isfinite(errors[name])), key=errors.__getitem__)
    by = ranked[:MOST_PREDICTORS]
    # The closest predictors are often missing together with the target, as on a silent form.
    left = np.isnan(y) & ~np.any([predictors[name] > 0 for name in by], axis=0)
    for _ in range(MOST_FALLBACKS):
        covered = {name: (predictors[name][left] > 0).sum() for name in ranked if name not in by}
        if enough := [name for name in covered if covered[name] > 0.8 * max(covered.values())]:
            by.append(enough[0])
            left &= ~(predictors[enough[0]] > 0)
    if before is not None and not _often_negative(column) and "/" not in column.name:
        earlier = _earlier(column, {name: predictors[name] for name in by[:1]}, before)
        predictors |= earlier
        errors |= {name: _error(y, x) for name, x in earlier.items()}
        by = sorted([*by, *earlier], key=errors.__getitem__)
    stranded = np.isnan(y) & ~np.any([predictors[name] >= 0 for name in by], axis=0)
    summed = any(column.name in one.columns for one in sums)
    # Rounding small counts would move their total.
    coarse = not summed and np.median(np.abs(column.reported)) < 10
    decimals = None if coarse else column.decimals
    chosen = {name: predictors[name] for name in by}
    return Target(column, chosen, int(stranded.sum()), _signed(column, sums), decimals)


def _earlier(target: Sampled, best: Mapping[str, Floats], before: Ints) -> dict[str, Floats]:
    """The target's earlier value, and that value grown as the best predictor grew."""
    earlier = np.append(target.values, np.nan)[before]
    found = {PREVIOUS + target.name: earlier}
    for name, x in best.items():
        earlier_x = np.append(np.where(x > 0, x, np.nan), np.nan)[before]
        found[f"{PREVIOUS}{target.name}/{name}"] = earlier * x / earlier_x
    return found


def _error(target: Floats, predictor: Floats) -> float:
    """The mean distance of log |y/x| from its median. A predictor of 0 is as bad as a far one."""
    step = np.isfinite(target).sum() // RANKED_ROWS + 1
    y, x = np.abs(target[::step]), predictor[::step]
    both = (x > 0) & (y > 0)
    if both.sum() < max(min(10, (y > 0).sum() / 2), 1):
        return np.inf
    logs = np.log(y[both] / x[both])
    zeros = ((x <= 0) & (y > 0)).sum()
    return float(
        (np.abs(logs - np.median(logs)).clip(max=3).sum() + 3 * zeros) / (len(logs) + zeros)
    )


def _often_negative(column: Sampled) -> bool:
    negatives = (column.reported < 0).sum()
    return bool(negatives > MOST_NEGATIVES * len(column.reported) and negatives > 1)


def _signed(column: Sampled, sums: Sequence[Sum]) -> bool | None:
    """Negatives are real if their sums hold; outside any sum, if they are common."""
    if not (column.reported < 0).any():
        return None
    if any(column.name in one.true_negatives for one in sums):
        return True
    return _often_negative(column) and not any(column.name in s.false_negatives for s in sums)
