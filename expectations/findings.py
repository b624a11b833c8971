"""What validation found."""

from dataclasses import dataclass
from typing import Any, Literal

from ratiocore.names import ALL

Severity = Literal["info", "warn", "fail_domain", "fail_run"]

MOST_LINES = 10
"""A finding names this many lines of the file at most."""

UNREADABLE = "readable amounts"


@dataclass(frozen=True)
class Finding:
    expectation: str
    severity: Severity
    column: str | None
    count: int
    message: str
    level: str = ALL
    domain: str = ALL
    rows: tuple[int, ...] = ()  # the first records at fault
    lines: str | None = None  # and where those stand in the file

    def __str__(self) -> str:
        where = [self.lines, self.column and f"column '{self.column}'"]
        return ": ".join(filter(None, [", ".join(filter(None, where)), self.message]))


@dataclass(frozen=True)
class Validation:
    findings: list[Finding]
    results: list[dict[str, Any]]  # Great Expectations' verdicts, without sample values
