"""What a decision that names no value was about. Earlier runs know it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import nan

from ratiocore.census.decisions import BLANK, Cell, as_written
from ratiocore.census.edits import Decision
from ratioflow.audit.store.runs import Run, rows
from ratioflow.intake.load.deciding import cells_found


def _key(decision: Decision) -> tuple[str, str, str, str | None]:
    """A decision stays the same one when its reason is reworded."""
    return decision.id, decision.column, decision.action, as_written(decision.value)


def _as_cell(text: str, action: str) -> Cell:
    return nan if text == BLANK else text if action == "recode" else float(text)


def with_known_values(
    decisions: Mapping[str, Decision], runs: Sequence[Run]
) -> dict[str, Decision]:
    """`runs` are the job's, oldest first.

    A decision is about the value that it met in its first run. A new one is about the last run's.
    """
    waiting = {place: d for place, d in decisions.items() if d.was is None and d.action != "drop"}
    known: dict[str, Cell] = {}
    for run in reversed(runs):
        if not waiting:
            break
        with run.connect() as connection:
            if run is runs[-1]:
                known = cells_found(connection, run.settings.extract.id, waiting)
            recorded = rows(connection, "FROM decisions")
        was = {(r["id"], r["column"], r["action"], r["value"]): r["was"] for r in recorded}
        waiting = {place: decision for place, decision in waiting.items() if _key(decision) in was}
        known |= {place: _as_cell(was[_key(d)], d.action) for place, d in waiting.items()}
        if run.manifest.format_version > 1:  # it has looked further back itself
            break
    return {place: replace(d, was=known.get(place, d.was)) for place, d in decisions.items()}
