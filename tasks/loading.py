"""The tasks that take the extract from its files to validated records."""

import json
from pathlib import Path

from ratioflow.audit.store.runs import VALIDATION
from ratioflow.audit.store.staging import Staging
from ratioflow.intake.load import delivery
from ratioflow.intake.load import ingest as reading
from ratioflow.intake.load.decisions import read_decisions
from ratioflow.tasks.stage import stage


@stage("ingest")
def ingest(staging: Staging, files: list[Path]) -> int:
    """Gives the number of records."""
    for left in staging.draft.iterdir():  # by an earlier attempt
        left.unlink()
    staging.create_database()
    config, before = staging.config, delivery.stamps(files)
    staging.put(delivery.side_inputs(config), "side inputs")
    staging.put(read_decisions(config, staging.scratch), "decisions")
    try:
        with staging.connect() as connection:
            extract = reading.ingest(config, files, connection, staging.scratch)
    finally:
        delivery.check_unchanged(files, before)
    staging.put(extract, "extract")
    return extract.rows


@stage("validate")
def validate(staging: Staging) -> None:
    from ratioflow.expectations.validate import (
        validate,  # slow to import, and no Dask worker needs it
    )

    decisions = staging.get("decisions").values()
    mended = {(d.id, d.column): d.value for d in decisions if d.action != "bar"}
    with staging.connect() as connection:
        validation = validate(staging.config, staging.get("extract"), connection, mended)
    staging.put(validation.findings, "validated")
    text = json.dumps(validation.results, indent=2, default=str)
    (staging.draft / VALIDATION).write_text(text, encoding="utf-8")
