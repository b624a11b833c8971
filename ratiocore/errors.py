"""Errors that the user can mend."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches

MACHINE_FAULTS = (MemoryError, OSError)
"""These stop the run, where any other exception in a fit fails only its domain."""


class InputError(ValueError):
    """Settings or data that cannot be used. The text says what is wrong, where, and what to do."""


def suggestion(unknown: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or lists the known ones."""
    names = {name.casefold(): name for name in known}
    if nearest := get_close_matches(unknown.casefold(), names, n=1):
        return f"Did you mean '{names[nearest[0]]}'?"
    return f"Known: {some(names.values(), 30)}." if names else ""


def some(items: Iterable[object], most: int = 5) -> str:
    """The first few items as text, with a count of the rest."""
    texts = [str(item) for item in items]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


@dataclass(frozen=True)
class Remark:
    """Something to know about the data: a finding in a run, and a warning in the library."""

    expectation: str
    message: str  # it quotes no record
    column: str | None = None
    count: int = 0
    is_warning: bool = True
