"""How a page writes figures. page.js does the same for what is drawn in the browser."""

from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Any

from ratiocore.wording import count

NOTHING = "–"
SEVERITIES = {"fail_domain": "fails the domain", "warn": "warning", "info": "note"}


def number(value: float | None) -> str:
    """Whole units from 1,000 on; four significant digits below."""
    if value is None:
        return NOTHING
    return (f"{value:,.0f}" if abs(value) >= 1000 else f"{value:z,.4g}").replace("-", "−")


def percent(share: float | None) -> str:
    """A share that is not quite none or all is never written as if it were."""
    if share is None:
        return NOTHING
    if 0 < share < 0.0005:
        return "<0.1%"
    if 0.9995 <= share < 1:
        return ">99.9%"
    return f"{share:,.1%}".replace("-", "−")


def change(share: float | None) -> str:
    return NOTHING if share is None else f"{share:+z,.1%}".replace("-", "−")


def moment(iso: str) -> str:
    time = datetime.fromisoformat(iso)
    return f"{time.day} {time:%B %Y, %H:%M} UTC"


def listed(names: Iterable[str]) -> str:
    *most, last = names
    return f"{', '.join(most)} and {last}" if most else last


def share_of(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def cell(value: Any) -> str:
    """Any value of a table."""
    if value is None or isinstance(value, float):
        return number(value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return ", ".join(map(cell, value))
    return f"{value:,}" if isinstance(value, int) else str(value)


def figure_columns(rows: list[dict[str, Any]]) -> set[str]:
    return {key for row in rows for key, value in row.items() if type(value) in (int, float)}


FILTERS: dict[str, Callable[..., Any]] = {
    "number": number,
    "percent": percent,
    "change": change,
    "listed": listed,
    "moment": moment,
    "share_of": share_of,
    "counted": count,
    "cell": cell,
    "severity": SEVERITIES.get,
    "figure_columns": figure_columns,
}
