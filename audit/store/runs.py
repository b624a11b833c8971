"""Published runs: finding them, and opening them. Importing this stays quick."""

import json
import os
import re
import tomllib
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb

from ratiocore.errors import InputError, some
from ratioflow.audit.store.migration import migrate
from ratioflow.intake.database import Connection, connect

if TYPE_CHECKING:
    from ratioflow.intake.config.document import Document

FORMAT_VERSION = 2

DATABASE = "audit.duckdb"
MANIFEST = "manifest.json"
CONFIGURATION = "config.toml"
SETTINGS = "settings.json"
CHANGES = "changes.json"
LOADING = "loading.json"
VALIDATION = "validation.json"
REPORT = "report.html"

RUN_ID = re.compile(r"\d{8}T\d{6}-[0-9a-f]{4}")

LATEST = "latest"
APPROVED = "approved"
REJECTION = "rejected-{}.txt"


@dataclass(frozen=True)
class Manifest:
    format_version: int
    run_id: str
    parent_run_id: str | None
    status: str
    started: str  # ISO 8601, in UTC
    configuration: str  # where it was read from
    configuration_from_runs: str  # the same, relative to the folder of runs
    extract: dict[str, str]  # the SHA-256 of each file, by path
    side_inputs: dict[str, str]  # the same for last period, decisions and lookups
    records: int
    failed_domains: int
    shrink_accepted: bool
    checksums: dict[str, str] = field(default_factory=dict)  # of the run's other files
    period: str | None = None  # where the extract holds several
    period_order: list[int] = field(default_factory=list)  # numbers that sort it in time
    period_checksum: str | None = None  # of all that the period's results rest on

    def write(self, folder: Path) -> None:
        text = json.dumps(asdict(self), indent=2, ensure_ascii=False)
        (folder / MANIFEST).write_text(text + "\n", encoding="utf-8")


def _not_a_run(folder: Path) -> InputError:
    if folder.name in (LATEST, APPROVED):
        links = sorted(link for link in folder.parent.glob(f"{folder.name}-*") if link.is_symlink())
        if links:
            return InputError(
                f"Several configurations share {folder.parent}, so each has a link of its own. "
                f"Name the one that you mean: {some(links, 20)}."
            )
    return InputError(
        f"{folder} is not a run. Name a run's folder, such as runs/{LATEST}, the newest "
        "complete one. `ratioflow status runs` lists them."
    )


def enclosing_run(place: Path) -> Path | None:
    """The run that `place` is, or lies in."""
    for folder in (place.resolve(), *place.resolve().parents):
        if (folder / MANIFEST).exists() and (folder / DATABASE).exists():
            return folder
    return None


@dataclass(frozen=True)
class Run:
    folder: Path
    manifest: Manifest

    @classmethod
    def open(cls, folder: Path) -> "Run":
        try:
            stored = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
            if stored["format_version"] <= FORMAT_VERSION:
                return cls(folder.resolve(), Manifest(**stored))
        except (FileNotFoundError, NotADirectoryError):
            raise _not_a_run(folder) from None
        except (ValueError, KeyError, TypeError):
            raise InputError(
                f"{folder / MANIFEST} is damaged. Restore it from a backup, or move the run away."
            ) from None
        raise InputError(f"{folder} was written by a later ratioflow. Upgrade to open it.")

    @property
    def id(self) -> str:
        return self.manifest.run_id

    @property
    def loading(self) -> dict[str, Any] | None:
        """How its extract was read, if it noted that. `way` is a checksum of the settings."""
        file = self.folder / LOADING
        return json.loads(file.read_text(encoding="utf-8")) if file.is_file() else None

    @property
    def database(self) -> Path:
        return self.folder / DATABASE

    @property
    def configuration(self) -> str:
        return (self.folder / CONFIGURATION).read_text(encoding="utf-8")

    @cached_property
    def configuration_file(self) -> Path:
        """Where that text is kept now. A project that was copied or moved has its own."""
        near = Path(os.path.normpath(self.folder.parent / self.manifest.configuration_from_runs))
        return near if near.is_file() else Path(self.manifest.configuration)

    @cached_property
    def settings(self) -> "Document":
        """A run of format 1 has only its configuration, so it takes this version's defaults."""
        from ratioflow.audit.store.settings import restored
        from ratioflow.intake.config.document import Document

        file = self.folder / (SETTINGS if self.manifest.format_version > 1 else CONFIGURATION)
        try:
            text = file.read_text(encoding="utf-8")
            if file.name == SETTINGS:
                return restored(Document, **json.loads(text))
            return restored(Document, given := tomllib.loads(text), given)
        except (FileNotFoundError, ValueError, TypeError):
            raise InputError(f"{file} is missing or damaged. Restore it from a backup.") from None

    def connect(self, spill: Path | None = None) -> Connection:
        try:
            connection = connect(self.database, read_only=True, spill=spill)
        except duckdb.IOException:
            raise InputError(
                f"{self.database} cannot be opened. It is missing or damaged, or another program "
                "has opened it for writing: open runs read-only."
            ) from None
        migrate(connection, self.manifest.format_version)
        return connection


def rows(connection: Connection, query: str) -> list[dict[str, Any]]:
    """A query's result by column name. Quote values with `literal`: parameters import pandas."""
    result = connection.execute(query)
    names = [column[0] for column in result.description]
    return [dict(zip(names, row, strict=True)) for row in result.fetchall()]


def runs_in(out: Path, configuration: Path | None = None) -> list[Run]:
    """Oldest first; all of them, or those of one configuration file.

    A link to a run, or a copy under another name, is the user's own and does not count.
    """
    folders = [found.parent for found in out.glob(f"[0-9]*/{MANIFEST}")]
    opened = [Run.open(f) for f in folders if RUN_ID.fullmatch(f.name) and not f.is_symlink()]
    runs = [run for run in opened if run.id == run.folder.name]
    runs.sort(key=lambda run: run.manifest.started)
    if configuration is None:
        return runs
    return [run for run in runs if run.configuration_file == configuration]


def current_runs(runs: list[Run]) -> dict[str, Run]:
    """The newest run of each period, among those of one configuration."""
    return {run.manifest.period: run for run in runs if run.manifest.period is not None}


def records_to_expect(earlier: list[Run]) -> int:
    """Those of the last run that was complete or whose size was accepted; else of the last."""
    trusted = [r for r in earlier if r.manifest.status == "complete" or r.manifest.shrink_accepted]
    return (trusted or earlier)[-1].manifest.records if earlier else 0


def rejection_note(out: Path, configuration: Path) -> Path:
    """Says why the configuration's last unattended run published nothing."""
    return out / REJECTION.format(configuration.stem)
