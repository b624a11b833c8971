"""The links `latest` and `approved`.

They must never lead to the wrong survey. So where several configurations share a folder of runs,
each has links of its own, such as `latest-retail`, and there is no plain one.
"""

import re
from collections import Counter
from hashlib import sha256
from pathlib import Path

from ratiocore.errors import InputError
from ratioflow.audit.store.runs import APPROVED, CONFIGURATION, LATEST, RUN_ID, Run, runs_in


def _same_survey(earlier: Run, run: Run) -> bool:
    """Of one configuration file, which may have been moved or renamed in between."""
    if earlier.configuration_file == run.configuration_file:
        return True
    texts = {each.manifest.checksums.get(CONFIGURATION) for each in (earlier, run)}
    follows = run.manifest.parent_run_id == earlier.id or len(texts) == 1
    return follows and not earlier.configuration_file.exists()


def link_endings(runs: list[Run]) -> dict[str, str]:
    """For each run's id, what follows `latest` or `approved` in the name of its survey's link."""
    first: dict[str, Run] = {}  # the first run of each run's survey
    newest: dict[Path, Run] = {}  # by configuration file
    by_id = {run.id: run for run in runs}
    for run in runs:
        parent = by_id.get(run.manifest.parent_run_id or "")
        candidates = [newest.get(run.configuration_file), parent, *newest.values()]
        same = (c for c in candidates if c and c.id in first and _same_survey(c, run))
        first[run.id] = next((first[earlier.id] for earlier in same), run)
        newest[run.configuration_file] = run
    stems = Counter(run.configuration_file.stem for run in runs if first[run.id] is run)

    def ending(run: Run) -> str:
        stem = run.configuration_file.stem
        if stems.total() == 1:
            return ""
        place = sha256(run.manifest.configuration_from_runs.encode()).hexdigest()[:6]
        return f"-{stem}" if stems[stem] == 1 else f"-{stem}-{place}"

    return {id: ending(run) for id, run in first.items()}


def linked_runs(out: Path) -> dict[Path, str]:
    """Each link in the folder that leads to something beside it, with the name of that."""
    targets = {path: path.resolve() for path in out.iterdir() if path.is_symlink()}
    return {link: at.name for link, at in targets.items() if at.parent == out.resolve()}


def check_replaceable(link: Path) -> None:
    ours = link.is_symlink() and RUN_ID.fullmatch(link.readlink().name)
    if (link.exists() or link.is_symlink()) and not ours:
        raise InputError(
            f"{link} is not ratioflow's link to a run, and stands in its place. Copying a folder "
            "of runs can turn its links into folders. Move it away."
        )


def check_latest(out: Path, configuration: Path) -> None:
    """Before any work: the names that this configuration's link can have are free to take."""
    for name in (LATEST, f"{LATEST}-{configuration.stem}"):
        check_replaceable(out / name)


def link_to(kind: str, run: Run) -> Path:
    """Where the link of that kind to the run belongs."""
    out = run.folder.parent
    check_replaceable(link := out / f"{kind}{link_endings(runs_in(out))[run.id]}")
    return link


def rename_links(out: Path) -> None:
    """Give the links the names that they need, now that a survey may have come or gone."""
    runs = runs_in(out)
    endings = link_endings(runs)
    stems = "|".join(re.escape(run.configuration_file.stem) for run in runs)
    ours = re.compile(f"({LATEST}|{APPROVED})(-({stems})(-[0-9a-f]{{6}})?)?")
    for link, target in linked_runs(out).items():
        if (named := ours.fullmatch(link.name)) and target in endings:
            proper = out / f"{named[1]}{endings[target]}"
            check_replaceable(proper)
            link.replace(proper)
