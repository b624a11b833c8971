"""The table `domains`: counts and totals of one target, for each domain of every level."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ratiocore.arrays import Floats, Ints
from ratiocore.census.records import Census
from ratiocore.compiled import kernel
from ratiocore.results.reasons import Failure
from ratiocore.results.sampling import sampling_errors
from ratiocore.results.tables import domain_columns, labels, numbers, repeated


@kernel
def _add_reported(values: Floats, weights: Floats | None, bounds: Ints, cells: Ints) -> Floats:
    sums, cell = np.zeros((3, len(bounds) - 1)), 0
    for block in range(len(bounds) - 1):
        count, total, size = 0, 0.0, 0.0
        for position in range(bounds[block], bounds[block + 1]):
            is_cell = cells[cell] == position
            cell += is_cell
            counts = not (is_cell | np.isnan(values[position]))
            value = values[position] if counts else 0.0
            if weights is not None:
                value *= weights[position]
            count, total, size = count + counts, total + value, size + abs(value)
        sums[0, block], sums[1, block], sums[2, block] = count, total, size
    return sums


def reported_sums(census: Census, column: str, but: Ints) -> list[Floats]:
    """By domain: the count of values, their weighted total, and that of their sizes.

    The values at the sorted positions `but` are left out.
    """
    by_block = _add_reported(
        census.amounts[column], census.weight, census.bounds, np.append(but, -1)
    )
    return [*map(census.roll_up, by_block)]


def domains_table(
    census: Census,
    target: str,
    positions: Ints,
    cells: pa.Table,
    failures: Mapping[int, Failure],
    by_level: Mapping[str, Floats],
) -> pa.Table:
    """`cells` is the target's `imputations`, at the sorted positions.

    `by_level` has each block's imputed total when the search for a fit starts at that level.
    """
    over_cells = partial(census.roll_up_cells, census.block_of(positions))

    def amounts(column: str) -> Floats:
        return census.weighted(cells[column].fill_null(0).to_numpy(), positions)

    reported, reported_total, reported_size = reported_sums(census, target, but=positions)
    value, filled = amounts("value"), cells["value"].is_valid().to_numpy()
    corrected = pc.equal(cells["method"], "thousands").fill_null(False).to_numpy()
    corrected = corrected | cells["corrected"].to_numpy()
    suspect = cells["suspect"].to_numpy()
    dropped = np.bincount(census.block_of(census.dropped), minlength=census.block_count)
    records = census.roll_up(np.diff(census.bounds) - dropped)
    counts = {
        "records": records,
        "reported": reported,
        "imputed": over_cells(filled & ~corrected),
        "corrected": over_cells(filled & corrected),
        "unfilled": over_cells(~filled),
        "not_applicable": records - reported - over_cells(np.ones(len(positions))),
        "borrowed": over_cells(cells["borrowed"].to_numpy()),
        "suspect": over_cells(suspect),
    }
    imputed_total, imputed_size = over_cells(value), over_cells(np.abs(value))
    size = reported_size + imputed_size
    variance = over_cells(amounts("own_error") ** 2)
    variance += over_cells(amounts("shared_error")) ** 2

    domains = np.arange(len(records))
    failed = np.isin(domains, list(failures))
    status = np.where(failed, 2, census.roll_up(failed[census.finest]) > 0)
    parent = domain_columns(census, census.parents)
    level_totals = np.array([census.roll_up(totals) for totals in by_level.values()])
    return pa.table(
        {
            "target": repeated(target, len(domains)),
            **domain_columns(census, domains),
            "parent_level": parent["level"],
            "parent_domain": parent["domain"],
            **{name: count.astype(np.int64) for name, count in counts.items()},
            "reported_total": reported_total,
            "imputed_total": imputed_total,
            "total": reported_total + imputed_total,
            "imputed_share": np.divide(imputed_size, size, out=np.zeros(len(size)), where=size > 0),
            "suspect_total": over_cells(value * suspect),
            "standard_error": numbers(np.sqrt(variance)),
            "sampling_error": numbers(sampling_errors(census, target, positions, cells)),
            "imputed_total_by_level": pa.MapArray.from_arrays(
                np.arange(len(domains) + 1, dtype=np.int32) * len(by_level),
                labels(np.tile(np.arange(len(by_level)), len(domains)), list(by_level)),
                level_totals.T.ravel(),
            ),
            "status": labels(status, ["complete", "partial", "failed"]),
            "error": pa.array(
                [failures[d].message if d in failures else None for d in range(len(domains))],
                pa.string(),
            ),
        }
    )
