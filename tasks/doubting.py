"""The task that finds the wrong values, and corrects them or gives them stand-ins."""

from pathlib import Path

import numpy as np

from ratiocore import pipeline
from ratiocore.census.previous import own_ratios
from ratiocore.doubts.cut_short import blaming_the_cut
from ratiocore.doubts.of_plan import remarks_on
from ratiocore.doubts.tables import doubts_table, readings_table, unit_errors_table
from ratiocore.results.tables import edits_table
from ratioflow.audit.rerun.inheritance import with_kept_doubts
from ratioflow.audit.rerun.scope import SCOPE
from ratioflow.audit.store import slots
from ratioflow.audit.store.runs import Run
from ratioflow.audit.store.staging import Staging
from ratioflow.audit.store.tables import earlier_table, findings_table, stamped, with_ids, write
from ratioflow.audit.store.views import create_inputs
from ratioflow.tasks.arranging import as_finding
from ratioflow.tasks.loading import FINDINGS
from ratioflow.tasks.stage import stage


@stage("doubt")
def doubt(staging: Staging, parent: Path | None = None) -> None:
    """A rerun keeps its parent's doubts outside its scope."""
    decided, ids = staging.get(slots.DECIDED), staging.get(slots.IDS)
    census, settings = decided.census, staging.config.settings
    scope = staging.get(SCOPE)
    doubts = pipeline.doubt(decided, scope.positions if scope and len(scope.positions) else None)
    extract = staging.get(slots.EXTRACT)
    if extract.rows_at_a_cut and (last := extract.columns[-1]) in settings.columns:
        for position in census.positions_of(np.array(extract.rows_at_a_cut)):
            doubts = blaming_the_cut(census, doubts, position, last)
    cells = doubts.cells
    with staging.connect() as connection:
        if parent and scope:
            cells = with_kept_doubts(connection, census, cells, Run.open(parent), scope)
        prepared = pipeline.edit(decided, cells)
        staging.put(slots.PREPARED, prepared)
        staging.put(slots.DOUBTS, cells)
        findings = [*staging.get(FINDINGS), *map(as_finding, remarks_on(census, doubts))]
        tables = {
            "doubts": stamped(doubts_table(census, settings, cells), ids, staging.run_id),
            "readings": with_ids(readings_table(census, doubts), ids),
            "unit_errors": with_ids(unit_errors_table(census, settings, cells), ids),
            "edits": with_ids(edits_table(census, prepared.edits), ids),
            "findings": findings_table(findings),
        }
        if own_ratios(settings):
            tables["earlier"] = earlier_table(prepared.census)
        for name, table in tables.items():
            write(connection, name, [table])
        create_inputs(connection, settings, staging.get(slots.EXTRACT))
