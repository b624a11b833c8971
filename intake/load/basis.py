"""A checksum of all that a period's run rests on. While it stays, the period is not run again."""

import hashlib
from pathlib import Path

import numpy as np

from ratiocore.census.carrying import taken_up, targets_resting_on
from ratiocore.census.previous import match
from ratioflow.intake.checksum import checksum_of, sha256
from ratioflow.intake.config.document import Config
from ratioflow.intake.database import Connection, arrow, name
from ratioflow.intake.load.census import last_period
from ratioflow.intake.load.decisions import read_decisions
from ratioflow.intake.load.periods import in_period
from ratioflow.intake.sources.extract import Period

OF_THE_DELIVERY = {
    *("path", "url", "query", "table", "adbc", "password_env", "password_secret", "previous"),
    *("max_age", "max_shrink", "settle"),
}
"""Settings that reach a result only through the records."""


def _taken_from_last_period(connection: Connection, config: Config, scratch: Path) -> str:
    """Only what these records take counts, so a revision goes no further than it reaches."""
    assert config.period is not None
    digest = hashlib.sha256()
    settings, id = config.settings, name(config.settings.extract.id)
    own = f"FROM records WHERE {in_period(config, config.period)} ORDER BY {id}"
    ids = arrow(connection, f"SELECT {id} {own}")[0]
    with last_period(config, scratch) as earlier:
        assert earlier is not None
        matched = match(ids, earlier.ids)
        for column, values in earlier.amounts:
            digest.update(column.encode() + np.append(values, np.nan)[matched].tobytes())
        for carried in earlier.carried:
            targets = {
                target: np.asarray(arrow(connection, f"SELECT {name(target)} {own}")[0])
                for target in targets_resting_on(settings, carried.column)
            }
            taken = taken_up(carried, matched, targets, settings)
            if (taken.periods > 0).any():
                digest.update(
                    carried.column.encode() + taken.values.tobytes() + taken.periods.tobytes()
                )
    return digest.hexdigest()


def basis_of(connection: Connection, config: Config, period: Period, scratch: Path) -> str:
    """`connection` has the records of all periods."""
    settings = config.settings
    lookups = [config.beside(level.lookup.path) for level in settings.level if level.lookup]
    return checksum_of(
        period.checksum,
        settings.model_dump_json(
            exclude={"extract": OF_THE_DELIVERY, "run": True}, exclude_unset=True
        ),
        [*map(sha256, lookups)],
        sorted(map(repr, read_decisions(config, scratch).values())),
        _taken_from_last_period(connection, config, scratch),
    )
