"""Files that are written from a run."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ratiocore.errors import InputError
from ratioflow.audit.store.runs import MANIFEST, Run


@contextmanager
def writing(run: Run, destination: Path, mode: int = 0o600) -> Iterator[Path]:
    """A path in a private folder, whose file replaces `destination` once it is whole."""
    manifest, place = run.manifest, destination.resolve()
    inputs = [*manifest.extract, *manifest.side_inputs, str(run.configuration_file)]
    if place in (Path(file).resolve() for file in inputs):
        raise InputError(f"{destination} is an input of the run. Name another file.")
    if (place.parent / MANIFEST).exists():
        raise InputError(f"{destination} is inside a run, which never changes. Name another place.")
    if place.is_dir() or not place.parent.is_dir():
        raise InputError(f"{destination} cannot be written. Name a file in a folder that exists.")
    with tempfile.TemporaryDirectory(prefix=".ratioflow-", dir=place.parent) as private:
        yield (draft := Path(private) / f"draft{place.suffix}")
        draft.chmod(mode)
        draft.replace(place)
