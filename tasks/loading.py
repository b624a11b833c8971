"""The tasks that take the extract from its files to validated records."""

import json
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import cast

from prefect.blocks.system import Secret

from ratiocore.census.arranging import sort_ids
from ratiocore.census.decisions import Judged, decisions_table, judge, remarks_on_stale, standing
from ratiocore.census.edits import Decision
from ratiocore.compiled import side_by_side
from ratiocore.errors import InputError
from ratiocore.names import CHANGING
from ratioflow.audit.rerun.decided import with_known_values
from ratioflow.audit.rerun.reloading import copy_if_unchanged, note_loading, strip_copy
from ratioflow.audit.rerun.scope import SCOPE
from ratioflow.audit.store import slots
from ratioflow.audit.store.runs import VALIDATION, Run, runs_in
from ratioflow.audit.store.staging import Slot, Staging
from ratioflow.audit.store.tables import write
from ratioflow.expectations.findings import Finding
from ratioflow.intake.config.document import Config
from ratioflow.intake.database import Connection, column_types
from ratioflow.intake.load import delivery
from ratioflow.intake.load import ingest as reading
from ratioflow.intake.load.census import read_ids
from ratioflow.intake.load.deciding import cells_found, recode
from ratioflow.intake.load.decisions import read_decisions
from ratioflow.intake.load.nesting import nest_levels
from ratioflow.intake.load.periods import in_period
from ratioflow.intake.sources.extract import Extract
from ratioflow.tasks.stage import stage

VALIDATED = Slot[list[Finding]]("validated")
FINDINGS = Slot[list[Finding]]("findings")  # with those that arranging adds


def _secret(config: Config) -> str | None:
    if (block := config.settings.extract.password_secret) is None:
        return None
    try:
        return str(cast(Secret[str], Secret.load(block)).get())
    except ValueError:
        raise InputError(
            f"Prefect has no Secret block of the name that `password_secret` gives in "
            f"{config.path}. Make it on the server that runs the flow."
        ) from None


def start_draft(staging: Staging) -> None:
    """An empty folder, and what the run takes from other files than the extract."""
    for left in staging.draft.iterdir():  # by an earlier attempt
        left.unlink()
    staging.put(slots.IS_COPY, False)
    staging.put(SCOPE, None)
    staging.put(slots.SIDE_INPUTS, delivery.side_inputs(staging.config))
    staging.put(slots.DECISIONS, read_decisions(staging.config, staging.scratch))


def load_extract(staging: Staging, files: list[Path], connection: Connection) -> Extract:
    config, before = staging.config, delivery.stamps(files)
    try:
        return reading.ingest(config, files, connection, staging.scratch, secret=_secret(config))
    finally:
        delivery.check_unchanged(files, before)


def judged_decisions(
    config: Config, out: Path, connection: Connection, decisions: Mapping[str, Decision]
) -> dict[str, Judged]:
    """Against the records and the earlier runs, of `config.period` if there is one."""
    settings = config.settings
    named = {
        *settings.extract.id_columns,
        *settings.code_columns,
        *settings.own_amounts,
        *settings.texts,
    }
    if not (decisions and named <= set(column_types(connection, "records"))):
        return {}  # or validation refuses it
    runs = [run for run in runs_in(out, config.path) if run.manifest.period == config.period]
    among = in_period(config, config.period) if config.period else "true"
    found = cells_found(connection, settings.extract.id, decisions, among)
    return judge(with_known_values(decisions, runs), found)


def decide_on(staging: Staging, connection: Connection, extract: Extract) -> Extract:
    """Set the stale decisions aside, and give the records their final codes."""
    config = staging.config
    judged = judged_decisions(config, staging.out, connection, staging.get(slots.DECISIONS))
    staging.put(slots.DECISIONS, standing(judged))
    staging.put(slots.STALE, remarks_on_stale(judged))
    write(connection, "decisions", [decisions_table(judged)])
    recode(connection, config, extract, [*standing(judged).values()], staging.scratch)
    return nest_levels(connection, extract)


@stage("ingest")
def ingest(staging: Staging, files: list[Path], parent: Path | None = None) -> int:
    """Gives the number of records. `parent` is that of a rerun."""
    start_draft(staging)
    config = staging.config
    copied = parent and copy_if_unchanged(config, files, Run.open(parent), staging.draft)
    staging.put(slots.IS_COPY, bool(copied))
    with staging.connect() as connection:
        if copied:
            strip_copy(connection)
        extract = copied or load_extract(staging, files, connection)
        note_loading(config, extract, staging.draft)
        extract = decide_on(staging, connection, extract)
    staging.put(slots.EXTRACT, extract)
    return extract.rows


def _order_ids(staging: Staging, connection: Connection) -> bool:
    """Stage the ids, and their order for arranging. False if one is missing or repeated."""
    ids = read_ids(connection, staging.config.settings.extract.id)
    try:
        side_by_side(
            lambda: staging.put(slots.ID_ORDER, sort_ids(ids)), lambda: staging.put(slots.IDS, ids)
        )
    except InputError:
        return False
    return True


@stage("validate")
def validate(staging: Staging) -> None:
    from ratioflow.expectations.validate import (
        validate,  # slow to import, and no Dask worker needs it
    )

    decisions = staging.get(slots.DECISIONS).values()
    mended = {
        (d.id, d.column): None if d.value is None else float(d.value)
        for d in decisions
        if d.action in CHANGING
    }
    amounts = staging.config.settings.columns
    mended |= {(d.id, column): None for d in decisions if d.action == "drop" for column in amounts}
    with staging.connect() as connection, ThreadPoolExecutor(1) as pool:
        ordered, extract = pool.submit(_order_ids, staging, connection), staging.get(slots.EXTRACT)
        validation = validate(staging.config, extract, connection, mended, ordered.result)
    staging.put(VALIDATED, validation.findings)
    text = json.dumps(validation.results, indent=2, default=str)
    (staging.draft / VALIDATION).write_text(text, encoding="utf-8")
