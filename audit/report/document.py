"""report.html, which every run writes."""

from pathlib import Path

from ratioflow.audit.read.review import write_review
from ratioflow.audit.report.page import TEMPLATES, render
from ratioflow.audit.report.sections import SECTIONS
from ratioflow.audit.report.subject import Subject


def write_report(subject: Subject, to: Path) -> None:
    """Write the table `review`, and then the page that shows it."""
    run = subject.run
    write_review(subject.connection, list(run.settings.rules), run.settings.extract.weight)
    gathered = [(section, section.gather(subject)) for section in SECTIONS]
    page = render(
        TEMPLATES / "report.html",
        title=f"Imputation report, run {run.id}",
        charts=True,
        run=run,
        extracts=[Path(file).name for file in run.manifest.extract],
        sections=[(section, values) for section, values in gathered if values],
    )
    to.write_text(page, encoding="utf-8")
