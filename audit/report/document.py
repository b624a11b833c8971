"""report.html. All that it shows comes from the run's own folder, so it can be made again."""

from pathlib import Path

from ratioflow.audit.report.listed import gather_lists
from ratioflow.audit.report.page import TEMPLATES, render
from ratioflow.audit.report.sections import SECTIONS
from ratioflow.audit.report.subject import Subject


def whole_report(subject: Subject) -> str:
    run = subject.run
    gathered = [(section, section.gather(subject)) for section in SECTIONS]
    return render(
        TEMPLATES / "report.html",
        title=f"Imputation report, run {run.id}",
        charts=True,
        run=run,
        listed=gather_lists(subject),
        extracts=[Path(file).name for file in run.manifest.extract],
        sections=[(section, values) for section, values in gathered if values],
    )
