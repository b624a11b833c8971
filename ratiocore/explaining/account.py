"""What an explanation is made from: the audit tables, wherever they are kept."""

from typing import Any, Protocol

from ratiocore.settings.plan import Plan

Row = dict[str, Any]


class Account(Protocol):
    @property
    def plan(self) -> Plan: ...

    @property
    def levels(self) -> list[str]:
        """Coarsest first, from `all`."""

    @property
    def run_id(self) -> str | None:
        """None in the library, whose tables have no such column either."""

    def rows(self, table: str, **equal: str | int) -> list[Row]:
        """Those whose columns have these values. A missing value is None."""

    def uses(self, fit: Row) -> int:
        """How many gaps a row of `fits` filled."""


def label(row: Row) -> str:
    return f"{row['level']}:{row['domain']}"
