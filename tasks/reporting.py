"""The task that writes a run's review list and report."""

from pathlib import Path

from ratiocore.compiled import side_by_side
from ratioflow.audit.read.review import write_review
from ratioflow.audit.report.comparison import write_changes
from ratioflow.audit.report.document import whole_report
from ratioflow.audit.report.subject import Subject
from ratioflow.audit.store.runs import REPORT, Run
from ratioflow.audit.store.staging import Staging
from ratioflow.audit.store.tables import note_times
from ratioflow.tasks.stage import stage


@stage("write the report")
def report(staging: Staging, before: Path | None, stage_seconds: dict[str, float]) -> None:
    side_by_side(lambda: _write_report(staging, before, stage_seconds), staging.clear)


def _write_report(staging: Staging, before: Path | None, stage_seconds: dict[str, float]) -> None:
    run = Run.open(staging.draft)
    with staging.connect() as connection:
        note_times(connection, stage_seconds)
        write_review(connection, list(run.settings.targets), run.settings.extract.weight)
        write_changes(connection, run, before)
        page = whole_report(Subject(connection, run, staging.out / run.id))
        connection.execute("CHECKPOINT")  # closing would swallow the error of a full disk
    (staging.draft / REPORT).write_text(page, encoding="utf-8")
