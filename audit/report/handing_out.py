"""A report for someone outside the run's folder."""

from pathlib import Path

from ratiocore.errors import InputError
from ratioflow.audit.report.shareable import shareable_report
from ratioflow.audit.store.output import writing
from ratioflow.audit.store.runs import REPORT, Run
from ratioflow.intake.checksum import sha256


def _whole_report(run: Run, spill: Path) -> str:
    from ratioflow.audit.report.document import whole_report  # slow to import
    from ratioflow.audit.report.subject import Subject

    for name, checksum in run.manifest.checksums.items():
        file = run.folder / name
        if name != REPORT and not (file.is_file() and sha256(file) == checksum):
            raise InputError(f"{file} is missing or altered. Restore it from a backup.")
    with run.connect(spill=spill) as connection:
        return whole_report(Subject(connection, run, run.folder))


def hand_out(run: Run, to: Path, shareable: bool) -> None:
    if to.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{to}: the name must end in .html.")
    with writing(run, to, 0o644 if shareable else 0o600) as draft:
        page = shareable_report(run) if shareable else _whole_report(run, draft.parent)
        draft.write_text(page, encoding="utf-8")
