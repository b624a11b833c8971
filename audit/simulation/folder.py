"""A simulation's files: the sums that let it resume, and the folder of its results."""

import json
from collections.abc import Mapping
from dataclasses import fields
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pyarrow as pa

from ratiocore.simulation.design import Design
from ratiocore.simulation.tally import Tally
from ratioflow.audit.read.export import WRITERS, Export
from ratioflow.audit.simulation.report import DATABASE, REPORT, report
from ratioflow.audit.store import slots
from ratioflow.audit.store.folder import flush
from ratioflow.audit.store.runs import CONFIGURATION
from ratioflow.audit.store.staging import Staging
from ratioflow.audit.store.tables import write
from ratioflow.intake.database import connect, name

PARTS = [part.name for part in fields(Tally)]


def checkpoint(staging: Staging) -> Path:
    """Named for all that the sums depend on, so that no other study takes them up."""
    inputs = [file.sha256 for file in staging.get(slots.EXTRACT).files]
    inputs += staging.get(slots.SIDE_INPUTS).values()
    design = staging.get(slots.DESIGN).model_dump_json(exclude={"repeats"})
    key = json.dumps([inputs, staging.config.text, design, version("ratioflow")])
    return staging.out / f".resume-{sha256(key.encode()).hexdigest()[:20]}.npz"


def save_tallies(staging: Staging, tallies: list[Tally]) -> None:
    """Whole or not at all. They hold counts and shares, and no amount."""
    arrays = {f"{p} {n}": getattr(tally, p) for n, tally in enumerate(tallies) for p in PARTS}
    np.savez(draft := staging.root / "tallies.npz", **arrays)
    draft.chmod(0o600)
    flush(draft)
    draft.replace(checkpoint(staging))


def load_tallies(staging: Staging) -> list[Tally]:
    with np.load(checkpoint(staging)) as arrays:
        count = len(arrays) // len(PARTS)
        return [Tally(*(arrays[f"{part} {n}"] for part in PARTS)) for n in range(count)]


def simulation_table(staging: Staging, repeats: int, remarks: list[str]) -> pa.Table:
    design: Design = staging.get(slots.DESIGN)
    extract = staging.get(slots.EXTRACT)
    row = {
        "run_id": staging.run_id,
        "protocol": design.protocol,
        "repeats": repeats,
        "rate": str(design.hiding_rate),
        "seed": design.seed,
        "records": extract.rows,
        "configuration": str(staging.config.path),
        "extract_sha256": " ".join(file.sha256 for file in extract.files),
        "version": version("ratioflow"),
        "remarks": "\n".join(dict.fromkeys(remarks)),
    }
    return pa.Table.from_pylist([row])


def publish(staging: Staging, tables: Mapping[str, pa.Table]) -> Path:
    """The folder appears in one rename. It holds none of the staged records."""
    (draft := staging.root / "simulation").mkdir(mode=0o700, exist_ok=True)
    with connect(draft / DATABASE) as connection:
        for table, rows in tables.items():
            write(connection, table, [rows])
            export = Export(connection, table, f"FROM {name(table)}", verbatim=False)
            WRITERS[".csv"](export, draft / f"{table}.csv")
        connection.execute("CHECKPOINT")
    (draft / CONFIGURATION).write_text(staging.config.text, encoding="utf-8")
    (draft / REPORT).write_text(report(draft), encoding="utf-8")
    for file in draft.iterdir():
        flush(file)
        file.chmod(0o400)
    folder = draft.rename(staging.out / staging.run_id)
    flush(staging.out)
    checkpoint(staging).unlink()
    return folder
