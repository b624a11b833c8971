"""Handing a census's records to the compiled search, a chunk at a time."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ratiocore.arrays import Flags, Floats, Ints
from ratiocore.census.records import Census
from ratiocore.compiled import on_all_cores
from ratiocore.doubts.layout import Model, new_workspace
from ratiocore.doubts.screening import allowed_misfit
from ratiocore.doubts.search import judge_records
from ratiocore.doubts.verdict import CHANGE, DOUBT, SHOWN, SHOWN_READING, Verdicts

CELLS_PER_CHUNK = 150_000
ROOM = 10_000


@dataclass(frozen=True)
class Records:
    census: Census
    amounts: list[Floats]  # by column; the constant has none
    trusted: Mapping[int, Ints]  # by column, sorted positions
    applies: Flags | None
    rules: int

    def judge(self, model: Model, positions: Ints | None = None) -> Verdicts:
        """Judge every record; or those at the sorted `positions`, which are then numbered anew."""
        count = len(self.census) if positions is None else len(positions)
        size = max(CELLS_PER_CHUNK // len(model.columns), 1)

        def chunk(start: int) -> list[Verdicts]:
            some = slice(start, min(start + size, count))
            if positions is None:
                return self._judge_chunk(model, np.arange(some.start, some.stop), some, start)
            return self._judge_chunk(model, positions[some], positions[some], start)

        parts = [part for parts in on_all_cores(chunk, range(0, count, size)) for part in parts]
        by_field = list(zip(*parts, strict=True))
        return Verdicts(*map(np.concatenate, by_field[:3]), *map(sum, by_field[3:]))

    def _judge_chunk(
        self, model: Model, positions: Ints, index: Ints | slice, first: int
    ) -> list[Verdicts]:
        values = np.ones((len(positions), len(model.columns)))
        for column, amounts in enumerate(self.amounts, 1):
            values[:, column] = amounts[index]
        trusted = np.zeros(values.shape, bool)
        for column, confirmed in self.trusted.items():
            trusted[_among(positions, confirmed), column] = True
        applies = np.ones((len(positions), self.rules), bool)
        if self.applies is not None:
            applies[:] = self.applies[:, index].T
        blocks, work = self.census.block_of(positions), new_workspace(model)
        allowed = allowed_misfit(model)
        room, done, parts = ROOM + (SHOWN + 1) * len(model.columns), 0, []
        while done < len(positions):
            tables = [np.empty(room, dtype) for dtype in (DOUBT, SHOWN_READING, CHANGE)]
            tallies = (
                np.zeros(model.rates.shape),
                np.zeros(len(model.columns)),
                np.zeros(model.rates.shape),
            )
            out = Verdicts(tables[0], tables[1], tables[2], np.zeros(3, np.int64), *tallies)
            done = judge_records(model, work, values, trusted, applies, blocks, allowed, done, out)
            tables = [
                table[:filled].copy() for table, filled in zip(tables, out.filled, strict=True)
            ]
            for table in tables:
                table["position"] += first
            parts.append(out._replace(doubts=tables[0], readings=tables[1], changes=tables[2]))
        return parts


def _among(positions: Ints, wanted: Ints) -> Ints:
    """Where in the sorted `positions` those of the sorted `wanted` stand that are there."""
    wanted = wanted[
        np.searchsorted(wanted, positions[0]) : np.searchsorted(wanted, positions[-1], "right")
    ]
    places = np.searchsorted(positions, wanted)
    return np.compress(positions[places] == wanted, places)
