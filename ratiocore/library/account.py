"""The library's tables, as `explain` reads them. A run's views are made for one record."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ratiocore.census.decisions import rows_with
from ratiocore.census.donors import is_donor_value
from ratiocore.estimators.fits import is_beyond_fences, is_gross
from ratiocore.explaining.account import Row
from ratiocore.library.tables import AuditTables
from ratiocore.names import VOUCHING, code_column, earlier_terms
from ratiocore.results.tables import with_donor_ids
from ratiocore.settings.plan import Plan

BARRED_AS = {
    "bar": "barred by a decision",
    "not applicable": "not applicable",
    "doubt": "probably wrong",
}


def _where(table: pa.Table, equal: Row) -> pa.Table:
    for column, value in equal.items():
        table = table.filter(pc.equal(table[column], value))
    return table


@dataclass(frozen=True)
class LibraryAccount:
    tables: AuditTables
    ids: pa.ChunkedArray
    run_id: None = None

    @property
    def plan(self) -> Plan:
        return self.tables.plan

    @property
    def levels(self) -> list[str]:
        return [level.name for level in self.tables.census.levels]

    def uses(self, fit: Row) -> int:
        own = {key: fit[key] for key in ("target", "predictor", "level", "domain")}
        return int(pc.count(_where(self.tables.imputations, own)["ratio"]).as_py())

    def rows(self, table: str, **equal: str | int) -> list[Row]:
        models = self.tables.model_tables
        match table:
            case "originals":
                return []
            case "models":
                return [{"name": name} for name in models if name == equal["name"]]
            case "inputs":
                return [
                    self._inputs(row) for row in rows_with(self.ids, [equal["__id"]]) if row >= 0
                ]
            case "steps":
                return [*self._first_steps(int(equal["row"])), *self.rows("later_steps", **equal)]
            case "exclusions":
                return [*self._exclusions(int(equal["row"]))]
        found = models[table] if table in models else getattr(self.tables, table)
        return list(with_donor_ids(_where(found, equal), self.ids).to_pylist())

    def _inputs(self, row: int) -> Row:
        census = self.tables.census
        position = census.positions_of(np.array([row]))
        [block] = census.block_of(position)
        inputs: Row = {"__row": int(row)}
        for place, level in enumerate(census.levels):
            inputs[code_column(place)] = [*level.codes, None][level.of_block[block]]
        amounts = {name: float(values[position[0]]) for name, values in census.amounts.items()}
        return inputs | {name: None if np.isnan(v) else v for name, v in amounts.items()}

    def _first_steps(self, row: int) -> Iterator[Row]:
        for cell in self.rows("imputations", row=row):
            if (ratio := cell["ratio"]) is not None:
                x = cell["predictor_value"]
                step = {"target": cell["target"], "step": 1, "operation": "ratio", "action": "set"}
                yield step | {
                    "operand": x,
                    "factor": ratio,
                    "result": ratio * x,
                    "note": cell["predictor"],
                }

    def _exclusions(self, row: int) -> Iterator[Row]:
        inputs, edits = self._inputs(row), self.rows("edits", row=row)
        codes = ((level, inputs[code_column(place)]) for place, level in enumerate(self.levels))
        fits = [
            f for level, code in codes if code for f in self.rows("fits", level=level, domain=code)
        ]
        for fit in fits:
            x, y = inputs[fit["predictor"]], inputs[fit["target"]]
            if (
                x
                and x > 0
                and y is not None
                and is_donor_value(y, self.plan.targets[fit["target"]])
            ):
                used = fit["target"], fit["predictor"], *earlier_terms(fit["predictor"])[1:]
                operations = [edit["operation"] for edit in edits if edit["column"] in used]
                if reason := _why_excluded(fit, x, y, operations):
                    yield fit | {"reason": reason}


def _why_excluded(fit: Row, x: float, y: float, operations: list[str]) -> str | None:
    ignored = VOUCHING if fit["guarded"] else (*VOUCHING, "doubt")
    if barring := [operation for operation in operations if operation not in ignored]:
        return BARRED_AS.get(min(barring, key=lambda each: (each == "doubt", each)), "edited")
    limits = (fit[key] for key in ("lowest_ratio", "highest_ratio", "fence_x", "fence_y"))
    lowest, highest, fence_x, fence_y = (np.nan if limit is None else limit for limit in limits)
    if is_gross(x, y, lowest, highest):
        return "gross error"
    if is_beyond_fences(x, y, fence_x, fence_y):
        return f"above the fence on {'x' if x > fence_x else 'y'}"
    return None
