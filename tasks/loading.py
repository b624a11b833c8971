"""The tasks that take the extract from its files to validated records."""

import json
from pathlib import Path
from typing import cast

from prefect.blocks.system import Secret

from ratiocore.errors import InputError
from ratioflow.audit.store import slots
from ratioflow.audit.store.runs import VALIDATION
from ratioflow.audit.store.staging import Slot, Staging
from ratioflow.expectations.findings import Finding
from ratioflow.intake.config.document import Config
from ratioflow.intake.load import delivery
from ratioflow.intake.load import ingest as reading
from ratioflow.intake.load.decisions import read_decisions
from ratioflow.intake.load.nesting import nest_levels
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
            extract = reading.ingest(
                config, files, connection, staging.scratch, secret=_secret(config)
            )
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
