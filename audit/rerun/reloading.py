"""A rerun on an unchanged extract starts from a copy of its parent's database."""

import json
import shutil
from dataclasses import asdict, replace
from importlib.metadata import version
from pathlib import Path

from ratiocore.compiled import side_by_side
from ratioflow.audit.rerun.inheritance import CELLS
from ratioflow.audit.store.runs import DATABASE, LOADING, Run
from ratioflow.intake.checksum import checksum_of, sha256
from ratioflow.intake.config.document import Config
from ratioflow.intake.database import Connection, name
from ratioflow.intake.load.loader import STORED
from ratioflow.intake.sources.extract import Extract, File
from ratioflow.intake.sources.table import Numbered

LOADED = {STORED, "originals", "domain_names"}
"""The tables that ingest makes."""

AS_READ = ["records_before_recoding", "records_as_coded", "records"]
"""The first of these views that a run has is `records` as ingest made it."""


def _way_of_reading(config: Config) -> str:
    """A checksum of all that decides what ingest makes of a file."""
    settings = config.settings
    lookups = [config.beside(level.lookup.path) for level in settings.level if level.lookup]
    return checksum_of(
        version("ratioflow"),
        settings.extract.model_dump_json(exclude={"previous", "max_age", "max_shrink", "settle"}),
        [level.model_dump_json() for level in settings.level],
        [sha256(lookup) for lookup in lookups if lookup.is_file()],
        *map(sorted, (settings.amount_columns, settings.texts, settings.targets)),
    )


def note_loading(config: Config, extract: Extract, folder: Path) -> None:
    """Only for files whose records' lines are known without reading them again."""
    if not config.settings.extract.url and all(
        isinstance(f.places, Numbered) for f in extract.files
    ):
        text = json.dumps({"way": _way_of_reading(config), **asdict(extract)}, default=str)
        (folder / LOADING).write_text(text + "\n", encoding="utf-8")


def copy_if_unchanged(
    config: Config, files: list[Path], parent: Run, draft: Path
) -> Extract | None:
    """Put the parent's database in `draft`, if ingest would make the same records."""
    if not (noted := parent.loading):
        return None
    sizes = [file["size"] for file in noted["files"]]
    if noted.pop("way") != _way_of_reading(config) or sizes != [f.stat().st_size for f in files]:
        return None
    checksums, copy = side_by_side(
        lambda: [*map(sha256, files)], lambda: shutil.copyfile(parent.database, draft / "parent")
    )
    if checksums != [file["sha256"] for file in noted["files"]]:
        copy.unlink()
        return None
    copy.replace(draft / DATABASE)
    loaded = []
    for path, file in zip(files, noted.pop("files"), strict=True):
        places = Numbered(file["places"]["unit"], tuple(map(tuple, file["places"]["starts"])))
        loaded.append(replace(File(**file), path=path, places=places))
    return Extract(loaded, **noted)


def strip_copy(connection: Connection) -> None:
    """Leave what ingest made, and the cells, of which a rerun replaces only its own."""
    views = [
        v
        for (v,) in connection.execute(
            "SELECT view_name FROM duckdb_views WHERE NOT internal"
        ).fetchall()
    ]
    as_read = next(view for view in AS_READ if view in views)
    for view in set(views) - {as_read}:
        connection.execute(f"DROP VIEW {name(view)}")
    if as_read != "records":
        connection.execute(f"ALTER VIEW {as_read} RENAME TO records")
    for (table,) in connection.execute("SHOW TABLES").fetchall():
        if table not in {*LOADED, *CELLS, "records"}:
            connection.execute(f"DROP TABLE {name(table)}")
