"""report.html. All that it shows comes from the run's own folder, so it can be made again."""

from dataclasses import replace
from pathlib import Path

from ratiocore.compiled import side_by_side
from ratioflow.audit.report.listed import gather_lists
from ratioflow.audit.report.page import TEMPLATES, render
from ratioflow.audit.report.sections import SECTIONS
from ratioflow.audit.report.subject import Subject
from ratioflow.audit.store.migration import migrate


def whole_report(subject: Subject) -> str:
    run = subject.run
    with subject.connection.cursor() as cursor:
        migrate(cursor, run.manifest.format_version)
        gathered, listed = side_by_side(
            lambda: [(section, section.gather(subject)) for section in SECTIONS],
            lambda: gather_lists(replace(subject, connection=cursor)),
        )
    return render(
        TEMPLATES / "report.html",
        title=f"Imputation report, run {run.id}",
        charts=True,
        run=run,
        listed=listed,
        extracts=[Path(file).name for file in run.manifest.extract],
        sections=[(section, values) for section, values in gathered if values],
    )
