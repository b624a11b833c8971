"""A run's tables, as `explain` reads them."""

from dataclasses import dataclass

from ratiocore.explaining.account import Row
from ratiocore.names import ALL
from ratiocore.settings.plan import Plan
from ratioflow.audit.store.runs import Run, rows
from ratioflow.intake.database import Connection, literal, name


def _where(equal: Row) -> str:
    values = (literal(v) if isinstance(v, str) else int(v) for v in equal.values())
    return " AND ".join(f"{name(c)} = {value}" for c, value in zip(equal, values, strict=True))


@dataclass(frozen=True)
class RunAccount:
    run: Run
    connection: Connection

    @property
    def plan(self) -> Plan:
        return self.run.settings

    @property
    def levels(self) -> list[str]:
        return [ALL, *self.run.settings.level_names]

    @property
    def run_id(self) -> str:
        return self.run.id

    def rows(self, table: str, **equal: str | int) -> list[Row]:
        return rows(self.connection, f"FROM {name(table)} WHERE {_where(equal)}")

    def uses(self, fit: Row) -> int:
        own = _where(
            {key: fit[key] for key in ("run_id", "target", "predictor", "level", "domain")}
        )
        return int(
            rows(self.connection, f"SELECT count(ratio) n FROM imputations WHERE {own}")[0]["n"]
        )
