"""The tasks that take the extract from its files to validated records."""

import json
from pathlib import Path

from ratioflow.audit.store import slots
from ratioflow.audit.store.runs import VALIDATION
from ratioflow.audit.store.staging import Slot, Staging
from ratioflow.expectations.findings import Finding
from ratioflow.intake.load import delivery
from ratioflow.intake.load import ingest as reading
from ratioflow.intake.load.decisions import read_decisions
from ratioflow.intake.load.nesting import nest_levels
from ratioflow.tasks.stage import stage

VALIDATED = Slot[list[Finding]]("validated")
FINDINGS = Slot[list[Finding]]("findings")  # with those that arranging adds


@stage("ingest")
def ingest(staging: Staging, files: list[Path]) -> int:
    """Gives the number of records."""
    for left in staging.draft.iterdir():  # by an earlier attempt
        left.unlink()
    staging.create_database()
    config, before = staging.config, delivery.stamps(files)
    staging.put(slots.SIDE_INPUTS, delivery.side_inputs(config))
    staging.put(slots.DECISIONS, read_decisions(config, staging.scratch))
    try:
        with staging.connect() as connection:
            extract = reading.ingest(config, files, connection, staging.scratch)
            extract = nest_levels(connection, extract)
    finally:
        delivery.check_unchanged(files, before)
    staging.put(slots.EXTRACT, extract)
    return extract.rows


@stage("validate")
def validate(staging: Staging) -> None:
    from ratioflow.expectations.validate import (
        validate,  # slow to import, and no Dask worker needs it
    )

    decisions = staging.get(slots.DECISIONS).values()
    mended = {(d.id, d.column): d.value for d in decisions if d.action != "bar"}
    with staging.connect() as connection:
        validation = validate(staging.config, staging.get(slots.EXTRACT), connection, mended)
    staging.put(VALIDATED, validation.findings)
    text = json.dumps(validation.results, indent=2, default=str)
    (staging.draft / VALIDATION).write_text(text, encoding="utf-8")
