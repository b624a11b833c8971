"""Totals with their errors, for domains of any columns. The library and the command both call this.

Arrays by record come in an order that the ids fix, so that no sum depends on the order of the rows.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ratiocore.arrays import Floats, Ints, sums_by
from ratiocore.errors import InputError, suggestion
from ratiocore.results.sampling import Sample
from ratiocore.results.tables import numbers, repeated
from ratiocore.settings.parsing import refuse_repeats
from ratiocore.wording import count

COLUMNS = [
    "target",
    "total",
    "sampling_error",
    "imputation_error",
    "standard_error",
    "cv",
    "records",
    "businesses",
    "imputed_share",
    "unfilled",
]
CELL_COLUMNS = ["value", "method", "own_error", "shared_error"]
"""Those of `imputations` that an estimate reads."""

MOST_DOMAINS = 1_000_000
TOO_LIGHT = 0.9
"""A stratum's mean weight below this is no rounding or calibration of weights of 1."""


@dataclass(frozen=True)
class Design:
    """By record. A census has no weights."""

    weight: Floats | None
    stratum: Ints | None


@dataclass(frozen=True)
class TargetValues:
    name: str
    amounts: Floats  # by record, before imputation
    positions: Ints  # sorted
    cells: pa.Table  # its rows of `imputations`, at those positions


@dataclass(frozen=True)
class Estimates:
    table: pa.Table  # target after target, each with every domain
    remarks: list[str]  # on the design


def check_columns(by: Sequence[str], known: Sequence[str]) -> None:
    for column in by:
        if column not in known:
            hint = suggestion(str(column), map(str, known))
            raise InputError(f"The records have no column '{column}' to estimate by. {hint}")
        if str(column).casefold() in COLUMNS:
            raise InputError(
                f"The estimates have a column '{column}' of their own. Give yours another name."
            )
    try:
        refuse_repeats("column", list(by))
    except ValueError as error:
        raise InputError(f"In the columns to estimate by, {error}") from None


def check_domain_count(domains: int) -> None:
    if domains > MOST_DOMAINS:
        raise InputError(
            f"These columns make over {MOST_DOMAINS:,} domains, which is the limit. "
            "Estimate by codes, not by ids or amounts."
        )


def _remarks(sample: Sample, has_strata: bool) -> list[str]:
    remarks = []
    if not has_strata and np.ptp(sample.weight) > 0:
        remarks.append(
            "The weights differ, but no strata are named, so the sample is taken as one stratum. "
            "That usually overstates the sampling error. Name the design's strata in `strata`."
        )
    if lone := int(np.count_nonzero((sample.sampled == 1) & (sample.unsampled > 0))):
        remarks.append(
            f"A single sampled record stands for others in {lone:,} of the strata. Such a stratum "
            "shows no spread, so its weighted value itself counts as its error, which usually "
            "overstates it. Merge it with a similar stratum."
        )
    if (light := sample.population < TOO_LIGHT * sample.sampled).any():
        records = count(int(sample.sampled[light].sum()), "record")
        remarks.append(
            f"Where a stratum's weights average below 1 it gets no sampling error: {records}. "
            "A weight must be the number of businesses that its record stands for."
        )
    return remarks


def _share(part: Floats, whole: Floats, of_nothing: float) -> Floats:
    return np.asarray(np.divide(part, whole, out=np.full(len(part), of_nothing), where=whole > 0))


def _figures(
    target: TargetValues, domain: Ints, domains: int, sample: Sample | None
) -> dict[str, Floats | Ints]:
    positions, cells = target.positions, target.cells
    of_cells, weight = domain[positions], 1.0 if sample is None else sample.weight[positions]

    def weighted(column: str) -> Floats:
        return np.asarray(weight * cells[column].fill_null(0).to_numpy())

    def over_cells(figures: Floats) -> Floats:
        return sums_by(of_cells, figures, domains)

    z = target.amounts * (1.0 if sample is None else sample.weight)
    z[np.isnan(z)] = 0
    z[positions] = weighted("value")
    total, sampling = sums_by(domain, z, domains), np.zeros(domains)
    if sample:
        [sampling] = sample.variances(z, positions, cells, [(np.arange(domains), domains)])
    imputing = over_cells(weighted("own_error") ** 2) + over_cells(weighted("shared_error")) ** 2
    error, size = np.sqrt(sampling + imputing), sums_by(domain, np.abs(z, out=z), domains)
    return {
        "total": total,
        "sampling_error": np.sqrt(sampling),
        "imputation_error": np.sqrt(imputing),
        "standard_error": error,
        "cv": numbers(_share(error, np.abs(total), np.nan)),
        "imputed_share": _share(over_cells(z[positions]), size, 0.0),
        "unfilled": np.bincount(of_cells[cells["value"].is_null().to_numpy()], minlength=domains),
    }


def estimates(
    domain: Ints, domains: int, design: Design, targets: Iterable[TargetValues]
) -> Estimates:
    """`domain` has each record's number, below `domains`. The table has `COLUMNS`.

    A dropped line has the number `domains`: it stays in the sample, but counts in no domain.
    """
    shown, domains = domains, domains + 1
    sample = None if design.weight is None else Sample.of(design.weight, design.stratum, domain)
    counts = {
        "records": np.bincount(domain, minlength=domains),
        "businesses": sums_by(domain, design.weight, domains),
    }
    parts = [
        {"target": repeated(target.name, domains), **counts}
        | _figures(target, domain, domains, sample)
        for target in targets
    ]
    table = pa.concat_tables(pa.table(part).slice(0, shown) for part in parts).select(COLUMNS)
    return Estimates(table, _remarks(sample, design.stratum is not None) if sample else [])
