"""The task that writes a run's review list and report."""

from pathlib import Path

from ratioflow.audit.report.document import write_report
from ratioflow.audit.report.subject import Subject
from ratioflow.audit.store.runs import REPORT, Run
from ratioflow.audit.store.staging import Staging
from ratioflow.audit.store.tables import note_times
from ratioflow.tasks.stage import stage


@stage("write the report")
def report(staging: Staging, before: Path | None, stage_seconds: dict[str, float]) -> None:
    run, census = Run.open(staging.draft), staging.get("census")
    with staging.connect() as connection:
        note_times(connection, stage_seconds)
        subject = Subject(connection, run, staging.out / run.id, before, census)
        write_report(subject, staging.draft / REPORT)
        connection.execute("CHECKPOINT")  # closing would swallow the error of a full disk
