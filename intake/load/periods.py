"""An extract that holds several periods. It is loaded once, and each run takes its own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ratiocore.arrays import Ints
from ratiocore.errors import InputError, suggestion
from ratioflow.intake.checksum import checksum_of, records_checksums
from ratioflow.intake.config.document import Config
from ratioflow.intake.database import Connection, arrow, column_types, literal, name
from ratioflow.intake.load.codes import BLOCK
from ratioflow.intake.load.loader import STORED
from ratioflow.intake.load.period_order import MisreadError, NoOrderError, NoStartError, orders_of
from ratioflow.intake.sources.extract import Extract, Period
from ratioflow.intake.sources.table import Places

MOST_PERIODS = 1_000
ADVICE = (
    "Write each period with its year, as 2024-01, 2024Q1 or 2024-01-31; or list two columns, as in "
    'period = ["year", "month"].'
)


def period_sql(config: Config) -> str:
    """SQL for the name of a record's period."""
    return "(" + " || '-' || ".join(map(name, config.settings.extract.period)) + ")"


def in_period(config: Config, period: str) -> str:
    return f"{period_sql(config)} = {literal(period)}"


def find_periods(
    connection: Connection, config: Config, extract: Extract, published: Mapping[str, Sequence[int]]
) -> list[Period]:
    """Oldest first. `published` has the order of each period that has a run."""
    source, file = config.settings.extract, extract.files[0].path
    for column in (*source.period, *source.id_columns, *config.settings.own_amounts):
        if column not in extract.columns:
            raise InputError(
                f"{file} has no column '{column}', which {config.path.name} names. "
                f"{suggestion(column, extract.columns)}"
            )
    firsts = connection.execute(f"""SELECT {period_sql(config)}, min(__row) FROM records
        GROUP BY ALL ORDER BY 2 LIMIT {MOST_PERIODS + 1}""").fetchall()
    names = [period for period, _ in firsts]
    try:
        if len(names) > MOST_PERIODS:
            raise InputError(f"{file} has over {MOST_PERIODS:,} periods. Check `period`.")
        if None in names:
            raise NoOrderError("the record has no period.", names.index(None))
        listed = _as_listed(connection, config) if len(source.period) == 2 else []
        orders = orders_of(names, source.period, source.year_starts, published, listed)
    except (NoStartError, MisreadError) as fault:
        raise InputError(f"{file}, column '{source.period[-1]}': {fault}") from None
    except NoOrderError as fault:
        [line] = extract.locate([firsts[fault.place][1]])
        where = f"{file} {line}" if len(extract.files) == 1 else line
        raise InputError(f"{where}, column '{source.period[-1]}': {fault} {ADVICE}") from None
    return sorted(map(Period, names, orders), key=lambda period: period.order)


def _as_listed(connection: Connection, config: Config) -> list[list[str]]:
    """The periods of the ten businesses that have most, each in the order of its records."""
    id = name(config.settings.extract.id)
    fullest = f"SELECT {id} FROM records GROUP BY ALL ORDER BY count(*) DESC, 1 LIMIT 10"
    found = connection.execute(f"""SELECT list({period_sql(config)} ORDER BY __row) FROM records
        WHERE {id} IN ({fullest}) GROUP BY {id}""").fetchall()
    return [periods for (periods,) in found]


def with_checksums(
    connection: Connection, config: Config, periods: Sequence[Period]
) -> list[Period]:
    """Each period's checksum covers its own records, wherever they stand in the extract."""
    own = {
        c: name(c) for c in sorted(column_types(connection, "records").keys() - {"__row", BLOCK})
    }
    records = records_checksums(connection, "records", own, period_sql(config))
    cell = {"id": f"r.{name(config.settings.extract.id)}", "column": 'o."column"', "text": "o.text"}
    named = f"SELECT *, {period_sql(config)} AS __period FROM records"
    odd = f"originals o JOIN ({named}) r ON r.__row = o.row"
    texts = records_checksums(connection, odd, cell, "r.__period")
    return [replace(p, checksum=checksum_of(records[p.name], texts.get(p.name))) for p in periods]


@dataclass(frozen=True)
class Picked:
    """The places of some of a file's records."""

    places: Places
    rows: Ints

    def find(self, rows: Sequence[int]) -> list[str]:
        return self.places.find(self.rows[list(rows)].tolist())


def take_period(
    connection: Connection, config: Config, database: Path, whole: Extract, period: Period
) -> Extract:
    """Make what `ingest` would of one period's records. `database` has the `whole` extract."""
    connection.execute(f"ATTACH {literal(str(database))} AS whole (READ_ONLY)")
    own = f"FROM whole.records WHERE {in_period(config, period.name)}"
    renumbered = "row_number() OVER (ORDER BY __row) - 1"
    connection.execute(f"""
        CREATE TABLE {STORED} AS SELECT * REPLACE ({renumbered} AS __row) {own} ORDER BY 1;
        CREATE VIEW records AS FROM {STORED};
        CREATE TABLE originals AS SELECT r.own AS row, o."column", o.text, o.problem
            FROM whole.originals o JOIN (SELECT __row, {renumbered} AS own {own}) r
            ON r.__row = o.row ORDER BY ALL;
        CREATE TABLE domain_names AS FROM whole.domain_names""")
    rows = np.asarray(arrow(connection, f"SELECT __row {own} ORDER BY 1")[0])
    connection.execute("DETACH whole")
    files, start = [], 0
    for file in whole.files:
        if len(picked := rows[(start <= rows) & (rows < start + file.rows)] - start):
            cut = file.may_be_cut and bool(picked[-1] == file.rows - 1)
            places = Picked(file.places, picked)
            files.append(replace(file, rows=len(picked), places=places, may_be_cut=cut))
        start += file.rows
    return replace(whole, files=files, rows=len(rows), period=period)
