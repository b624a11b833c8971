"""Several targets side by side, at the records where any of them has a gap."""

import numpy as np

from ratiocore.arrays import Flags, Floats, Ints
from ratiocore.census.edits import not_applicable
from ratiocore.census.records import Census
from ratiocore.results.imputations import Imputations
from ratiocore.results.reasons import Suspicion
from ratiocore.results.steps import Action, apply
from ratiocore.settings.plan import Plan


def completed(
    census: Census, imputed: dict[str, Imputations], column: str, positions: Ints
) -> Floats:
    """A column at the sorted positions, which must include all its gaps, with those filled."""
    values = census.amounts[column][positions]
    if column in imputed:
        values[np.searchsorted(positions, imputed[column].positions)] = imputed[column].value
    return values


class Sheet:
    """A cell is *free* while it may still be moved. Reported and settled cells never are."""

    def __init__(
        self, census: Census, plan: Plan, imputed: dict[str, Imputations], positions: Ints
    ) -> None:
        self.census, self.imputed, self.positions = census, imputed, positions
        self.rules = plan.targets
        self.balances = [balance for balance in plan.balance if balance.total in imputed]
        self.implied: dict[str, tuple[Floats, Floats]] = {}  # by the other rules: see `narrow`
        self.values = {name: completed(census, imputed, name, positions) for name in imputed}
        self.free: dict[str, Flags] = {}
        self.cells: dict[str, Ints] = {}
        for name, imputations in imputed.items():
            self.cells[name] = cells = np.full(len(positions), -1)
            cells[np.searchsorted(positions, imputations.positions)] = np.arange(
                len(imputations.positions)
            )
            self.free[name] = np.append(~imputations.settled, False)[cells]
            absent = not_applicable(census, self.rules[name])[positions] & (cells < 0)
            self.values[name][absent & np.isnan(self.values[name])] = 0  # it adds nothing to a sum

    def known(self, column: str) -> Flags:
        return ~np.isnan(self.values[column])

    def bound(self, limit: float | str | None) -> Floats:
        """A constant or a column, at each record; NaN for no bound."""
        if not isinstance(limit, str):
            return np.full(len(self.positions), np.nan if limit is None else limit)
        return self.values.get(limit, self.census.amounts[limit][self.positions])

    def own_limits(self, column: str, firm: bool = False) -> tuple[Floats, Floats]:
        """What its own rule allows. With `firm`, a column that may still move is no bound."""
        target = self.rules[column]
        low, high = (
            np.where(self.free[limit], np.nan, self.bound(limit))
            if firm and isinstance(limit, str) and limit in self.free
            else self.bound(limit)
            for limit in (target.min, target.max)
        )
        return np.fmax(low, -np.inf if target.signed else 0.0), np.fmin(high, np.inf)

    def limits(self, column: str, firm: bool = False) -> tuple[Floats, Floats]:
        """The least and the greatest value allowed."""
        low, high = self.own_limits(column, firm)
        least, most = self.implied.get(column, (low, high))
        return np.fmin(np.fmax(low, least), most), np.fmax(np.fmin(high, most), least)

    def suspect(self, column: str) -> Flags:
        return np.append(self.imputed[column].suspicion > 0, False)[self.cells[column]]

    def pass_suspicion(self, column: str, where: Flags, sources: list[str]) -> None:
        doubted = where & ~self.suspect(column) & np.any([self.suspect(s) for s in sources], axis=0)
        self.imputed[column].suspicion[self.cells[column][doubted]] = Suspicion.INHERITED

    def restart(self, column: str, where: Flags, method: str) -> None:
        self.imputed[column].restart(self.cells[column][where], method)

    def step(
        self,
        column: str,
        where: Flags,
        operation: str,
        action: Action,
        operand: Floats | float,
        factor: Floats | float = 1.0,
        note: str = "",
    ) -> None:
        imputations, cells = self.imputed[column], self.cells[column][where]
        operands, factors = (np.broadcast_to(a, where.shape)[where] for a in (operand, factor))
        imputations.step(cells, operation, action, operands, factors, note)
        self.values[column][where] = imputations.value[cells]

    def rounded(self, column: str, values: Floats) -> Floats:
        decimals = self.rules[column].round
        if decimals is None:
            return values
        return apply(Action.ROUND, values, np.array(float(decimals)), values)

    def round(self, column: str, where: Flags) -> None:
        if (decimals := self.rules[column].round) is not None:
            values = self.values[column]
            moves = where & self.known(column) & (self.rounded(column, values) != values)
            self.step(column, moves, "rounding", Action.ROUND, float(decimals))

    def _rounded_inward(self, column: str, limit: Floats, inward: int) -> Floats:
        inside, unit = self.rounded(column, limit), 10.0 ** -(self.rules[column].round or 0)
        stepped = self.rounded(column, inside + inward * unit)
        return np.where(inward * inside < inward * limit, stepped, inside)

    def confine(self, column: str, where: Flags) -> None:
        """Bring the values within their bounds: to a rounded value, if the bounds hold one."""
        target, (low, high) = self.rules[column], self.limits(column)
        least, most = self._rounded_inward(column, low, 1), self._rounded_inward(column, high, -1)
        narrow = (least > most) & (low <= high)
        self.round(column, where & ~narrow)
        for action, limit, rounded, inward, name in (
            (Action.AT_MOST, high, most, -1, target.max),
            (Action.AT_LEAST, low, least, 1, target.min),
        ):
            beyond = where & (inward * self.values[column] < inward * limit)
            inside, stated = np.where(narrow, limit, rounded), limit == self.bound(name)
            for moves, note in ((stated, name), (~stated, "what the other rules leave")):
                text = note if isinstance(note, str) else ""
                self.step(column, beyond & moves, "bound", action, inside, note=text)
