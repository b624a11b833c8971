"""Finds the sums that hold among the amounts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ratiocore.arrays import Flags, Floats
from ratioflow.intake.propose.columns import Sampled

SEARCHED_ROWS = 200
CHECKED_ROWS = 5_000
BEAM = 10
"""The partial sums that are followed up for each total."""
MOST_PARTS = 20
WRONG, MOST_PASSING = 0.02, 0.15
"""The shares of records in which true parts exceed their total by error: usually, and at most."""
FEWEST_RECORDS = 5
ROUNDED_OFTEN = 0.05


@dataclass(frozen=True)
class Sum:
    parts: list[str]
    total: str
    complete: int
    """Records in which it could be checked,"""
    share: float
    """and the share of them in which it holds, but for rounding."""
    tolerance: float | None
    """Set where rounding often puts the parts off their total."""
    short: bool
    """Whether it often fails, and nearly always as if a part were lacking."""
    true_negatives: set[str]
    false_negatives: set[str]
    """The columns whose negative values mostly do, and mostly do not, add up."""

    @property
    def columns(self) -> list[str]:
        return [*self.parts, self.total]

    def __str__(self) -> str:
        return f"{' + '.join(self.parts)} = {self.total}"


@dataclass(frozen=True)
class _Amounts:
    """Columns by records, and the unit to which each column is rounded."""

    x: Floats
    units: Floats

    def left(self, parts: Sequence[int], total: int) -> Floats:
        """What the parts leave of the total."""
        return np.asarray(self.x[total] - self.x[list(parts)].sum(axis=0))

    def slack(self, parts: int, total: int) -> Floats:
        """What rounding may leave. Small counts must add up exactly, or chance would do it."""
        size = np.abs(self.x[total])
        rounding = np.minimum(self.units[total] * ((parts + 1) // 2), size / 20)
        return np.asarray(rounding + size * 1e-7)

    def holds(self, parts: Sequence[int], total: int) -> Flags:
        return np.abs(self.left(parts, total)) <= self.slack(len(parts), total)

    def telling(self, parts: Sequence[int], total: int) -> Flags:
        """Complete records that are not all zeros."""
        own = self.x[[*parts, total]]
        return np.asarray(np.isfinite(own).all(axis=0) & own.any(axis=0))


def find_sums(columns: Sequence[Sampled]) -> list[Sum]:
    """The shortest sums from which all the others that hold follow."""
    if len(columns) < 3:
        return []
    step = len(columns[0].values) // CHECKED_ROWS + 1
    x = np.array([column.values[::step] for column in columns])
    units = np.array([0 if c.decimals is None else 10.0**-c.decimals for c in columns])
    readings = [_Amounts(x, units)]
    # On some forms an item is left blank where it is 0.
    if (blanked := ~(x == 0).any(axis=1) & (np.isnan(x).mean(axis=1) > 0.3)).any():
        readings.append(_Amounts(np.where(blanked[:, None] & np.isnan(x), 0, x), units))
    found: dict[tuple[tuple[int, ...], int], Sum] = {}
    for amounts in readings:
        for total in range(len(columns)):
            for parts in {_completed(amounts, parts, total) for parts in _search(amounts, total)}:
                if (parts, total) not in found and _is_sound(amounts, parts, total):
                    found[parts, total] = _described(amounts, parts, total, columns)
    chosen: list[Sum] = []
    equations = np.zeros((0, len(columns)))
    for (parts, total), one in sorted(
        found.items(), key=lambda item: (item[1].short, len(item[1].parts), -item[1].share, item[0])
    ):
        equation = np.zeros(len(columns))
        equation[list(parts)], equation[total] = 1, -1
        if np.linalg.matrix_rank(more := np.vstack([equations, equation])) > len(equations):
            equations = more
            chosen.append(one)
    return chosen


def _search(amounts: _Amounts, total: int) -> Iterator[tuple[int, ...]]:
    """Add one part at a time, following the sums that come nearest the total without passing it."""
    rows = np.flatnonzero(np.nan_to_num(amounts.x[total]))
    rows = rows[np.argsort(np.isnan(amounts.x[:, rows]).sum(axis=0), kind="stable")][:SEARCHED_ROWS]
    if len(rows) < FEWEST_RECORDS:
        return
    few = _Amounts(amounts.x[:, rows], amounts.units)
    signed, size = np.mean(few.x[total] < 0) > 0.05, np.abs(few.x[total])
    shares = (few.x / size).astype(np.float32)
    adds = np.nan_to_num(shares).any(axis=1)
    beam: list[tuple[int, ...]] = [()]
    for count in range(1, MOST_PARTS + 1):
        longer: dict[tuple[int, ...], float] = {}
        slack = (few.slack(count, total) / size + 1e-6).astype(np.float32)
        for parts in beam:
            left = (few.left(parts, total) / size).astype(np.float32) - shares
            known = np.maximum(np.isfinite(left).sum(axis=1), 1)
            usable = adds & (known >= FEWEST_RECORDS)
            usable[[*parts, total]] = False
            equal = usable & ((np.abs(left) <= slack).sum(axis=1) > known / 2)
            yield from (tuple(sorted([*parts, n])) for n in np.flatnonzero(equal).tolist())
            if signed and parts:
                continue
            passing = (left < -slack).sum(axis=1) / known
            taken = np.fmax(np.minimum(1 - left, 1), 0).sum(axis=1) / known
            risk = (passing + WRONG) / (taken + 1e-9)
            # A total that can be negative bounds nothing, so every pair is tried for it.
            followed = np.flatnonzero(usable & ~equal & (signed | (passing <= MOST_PASSING)))
            longer |= {tuple(sorted([*parts, n])): risk[n] for n in followed.tolist()}
        if not (beam := sorted(longer, key=longer.__getitem__)[: None if signed else BEAM]):
            return


def _completed(amounts: _Amounts, parts: tuple[int, ...], total: int) -> tuple[int, ...]:
    """Add or drop parts while that mends more records than it breaks: some are seldom above 0."""
    for _ in range(MOST_PARTS):
        left, slack = amounts.left(parts, total), amounts.slack(len(parts) + 1, total)
        signs = np.where(np.isin(np.arange(len(amounts.x)), parts), -1, 1)
        changed = np.abs(left - signs[:, None] * amounts.x)
        mended = ((changed <= slack) & (np.abs(left) > slack)).sum(axis=1)
        broken = ((changed > slack) & (np.abs(left) <= slack)).sum(axis=1)
        gain = np.where(signs > 0, mended - 2 * broken - 1, mended - broken + 0.5)
        gain[total] = 0
        if gain.max() <= 0:
            break
        parts = tuple(sorted({*parts} ^ {int(gain.argmax())}))
    return parts


def _is_sound(amounts: _Amounts, parts: Sequence[int], total: int) -> bool:
    """It holds in most records, also where it takes an addition; and no column is left out."""
    telling, holds = amounts.telling(parts, total), amounts.holds(parts, total)
    added = telling & ((amounts.x[list(parts)] != 0).sum(axis=0) > 1)
    if (holds & added).sum() < FEWEST_RECORDS or min(
        holds[r].mean() for r in (telling, added)
    ) <= 0.5:
        return False
    # costs + profit = revenue holds wherever there is no other income, but it is no rule.
    others = np.abs(np.delete(amounts.x, [*parts, total], axis=0))
    left, slack = np.abs(amounts.left(parts, total)), amounts.slack(len(parts) + 1, total)
    explained = (~holds & (np.abs(left - others) <= slack)).sum(axis=1)
    return not (explained > np.maximum((holds & (others > slack)).sum(axis=1), 1)).any()


def _described(
    amounts: _Amounts, parts: Sequence[int], total: int, columns: Sequence[Sampled]
) -> Sum:
    telling = amounts.telling(parts, total)
    holds, left = amounts.holds(parts, total)[telling], amounts.left(parts, total)[telling]
    unit = amounts.units[total]
    rounded = np.abs(left[holds & (np.abs(left) > unit / 2)]) if unit else left[:0]
    often = len(rounded) > max(ROUNDED_OFTEN * len(left), 2)
    lacking = (left[~holds] > 0).sum()
    negatives = {columns[n].name: holds[amounts.x[n, telling] < 0] for n in (*parts, total)}
    return Sum(
        parts=[columns[n].name for n in parts],
        total=columns[total].name,
        complete=len(left),
        share=float(holds.mean()),
        tolerance=round(float(rounded.max()), 3) if often else None,
        short=bool(lacking >= max(0.1 * len(left), 0.9 * (~holds).sum(), 10)),
        true_negatives={c for c, ok in negatives.items() if ok.sum() > max(len(ok) / 2, 2)},
        false_negatives={c for c, ok in negatives.items() if ok.sum() < len(ok) / 2},
    )
