"""A report for someone outside the run's folder."""

import shutil
from pathlib import Path

from ratiocore.errors import InputError
from ratioflow.audit.report.shareable import shareable_report
from ratioflow.audit.store.output import writing
from ratioflow.audit.store.runs import REPORT, Run
from ratioflow.intake.checksum import sha256


def hand_out(run: Run, to: Path, shareable: bool) -> None:
    """The whole report is the stored one, as the run before may be gone by now."""
    stored = run.folder / REPORT
    with writing(run, to, 0o644 if shareable else 0o600) as draft:
        if shareable:
            draft.write_text(shareable_report(run), encoding="utf-8")
        elif stored.is_file() and sha256(stored) == run.manifest.checksums.get(REPORT):
            shutil.copyfile(stored, draft)
        else:
            raise InputError(f"{stored} is missing or altered. Restore it from a backup.")
