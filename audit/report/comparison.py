"""A run's differences from the run before. They are stored, as that run may be pruned."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import duckdb

from ratiocore.errors import InputError
from ratioflow.audit.read.diff import compare
from ratioflow.audit.store.runs import CHANGES, Run
from ratioflow.intake.database import Connection

MOST_DOMAINS = 25


def _difference(connection: Connection, run: Run, before: Path) -> dict[str, Any] | None:
    try:
        found = compare(connection, run, Run.open(before))
    except (InputError, FileNotFoundError, duckdb.Error):
        return None  # damage to an earlier run must not stop this one; the page says so
    return {
        "inputs": [asdict(change) for change in found.inputs],
        "settings": [asdict(change) for change in found.settings],
        "targets": found.targets,
        "domains": found.domains[:MOST_DOMAINS],
        "changed_domains": len(found.domains),
    }


def write_changes(connection: Connection, run: Run, before: Path | None) -> None:
    changes = {
        "before": before and before.name,
        "difference": before and _difference(connection, run, before),
    }
    text = json.dumps(changes, indent=2, ensure_ascii=False, default=str)
    (run.folder / CHANGES).write_text(text + "\n", encoding="utf-8")


def read_changes(run: Run) -> dict[str, Any]:
    """A run of format 1 has none."""
    if run.manifest.format_version == 1:
        return {}
    changes: dict[str, Any] = json.loads((run.folder / CHANGES).read_text(encoding="utf-8"))
    return changes
