"""A run's estimates: its columns are read one at a time, and ratiocore works out the figures."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from ratiocore.arrays import Floats, Ints
from ratiocore.census.arranging import sort_ids
from ratiocore.results.estimates import (
    CELL_COLUMNS,
    MOST_DOMAINS,
    Design,
    Estimates,
    TargetValues,
    check_columns,
    check_domain_count,
    estimates,
)
from ratioflow.audit.read.export import Export, writer_of
from ratioflow.audit.store.output import writing
from ratioflow.audit.store.runs import Run
from ratioflow.audit.store.views import DROPPED
from ratioflow.intake.database import Connection, arrow, column_types, literal, name
from ratioflow.intake.load.codes import BATCH, distinct_codes, places_among


@dataclass(frozen=True)
class _Records:
    """All of the extract's, in the order of their ids' hashes."""

    connection: Connection
    positions: Ints  # by row of the extract
    count: int

    def amounts(self, column: str) -> Floats:
        amounts = np.empty(self.count)
        query = f"SELECT __row, coalesce({name(column)}, 'NaN') FROM inputs"
        for batch in self.connection.sql(query).to_arrow_reader(BATCH):
            amounts[self.positions[batch[0].to_numpy()]] = batch[1].to_numpy()
        return amounts

    def target(self, target: str) -> TargetValues:
        columns, own = ", ".join(CELL_COLUMNS), f"target = {literal(target)}"
        cells = arrow(self.connection, f"SELECT row, {columns} FROM imputations WHERE {own}")
        positions = self.positions[cells["row"].to_numpy()]
        order = np.argsort(positions)
        return TargetValues(target, self.amounts(target), positions[order], cells.take(order))


def _rows_by_key(connection: Connection) -> Ints:
    found = arrow(connection, "SELECT __row, __id FROM inputs")
    return np.asarray(found["__row"].to_numpy().astype(np.int32)[sort_ids(found["__id"])[1]])


def _codes(connection: Connection, by: Sequence[str], rows: Ints) -> tuple[pa.Table | None, Ints]:
    """The domains' codes, and the domain of each of the extract's rows, in the order given."""
    kept = np.ones(len(rows), bool)
    kept[arrow(connection, f"FROM {DROPPED}")[0].to_numpy()] = False
    if not by:
        return None, (~kept[rows]).astype(np.int8)
    codes = distinct_codes(connection, "completed", by, MOST_DOMAINS + 1)
    check_domain_count(len(codes.table))
    by_row = np.full(len(rows), len(codes.table), np.int32)
    by_row[kept] = places_among(connection, codes)
    return codes.table, by_row[rows]


def columns_named(run: Run, texts: Sequence[str]) -> list[str]:
    """Each text is a column of `completed`, or several with commas between them."""
    with run.connect() as connection:
        known = list(column_types(connection, "completed"))
    lists = ([text] if text in known else text.split(",") for text in texts)
    by = [column.strip() for columns in lists for column in columns if column.strip()]
    check_columns(by, known)
    return by


def estimate(run: Run, by: Sequence[str]) -> Estimates:
    """With the columns `by` in front, as `columns_named` gives them."""
    source = run.settings.extract
    with run.connect() as connection:
        connection.execute(f"SET memory_limit = '{run.settings.run.ample_memory}'")
        rows = _rows_by_key(connection)
        codes, domain = _codes(connection, by, rows)
        positions = np.full(rows.max() + 1, len(rows), np.int32)
        positions[rows] = np.arange(len(rows))
        records, design = _Records(connection, positions, len(rows)), Design(None, None)
        if source.weight:
            stratum = None
            if source.strata:  # as sampled, whatever was recoded since
                strata = distinct_codes(connection, "records", source.strata)
                stratum = places_among(connection, strata)[rows]
            design = Design(records.amounts(source.weight), stratum)
        targets = run.settings.targets
        found = estimates(domain, len(codes) if codes else 1, design, map(records.target, targets))
    table = found.table
    if codes:
        front = pa.concat_tables([codes] * len(targets))
        table = pa.table([*front.columns, *table.columns], [*by, *table.column_names])
    return Estimates(table, found.remarks)


def write_estimates(run: Run, table: pa.Table, destination: Path) -> str | None:
    """Gives a remark for the user, if there is one."""
    writer = writer_of(destination)
    with writing(run, destination) as draft, run.connect(spill=draft.parent) as connection:
        connection.register("estimates", table)
        return writer(Export(connection, "estimates", "FROM estimates", verbatim=False), draft)
