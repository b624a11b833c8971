"""A domain's ratios need not be fitted again if all that they rest on is as it was.

Each domain's fits are kept under a checksum of its amounts, of who may not donate them, of its
settings, and of the code that fits.
"""

from collections.abc import Sequence
from hashlib import sha256
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ratiocore.census.beliefs import screened
from ratiocore.census.donors import barred_in
from ratiocore.census.records import Census
from ratiocore.compiled import on_all_cores, source_checksum
from ratiocore.estimators.fits import FIT, Status, blank_fits
from ratiocore.methods.fitting import ConfiguredTarget, Recalled, TargetFits
from ratiocore.methods.ratio import has_few_ratios


def _block_checksums(census: Census, column: str) -> list[bytes]:
    """Of one column as both kinds of method see it: those that take doubts, and the others."""
    views = census, screened(census)
    barred = sum(barred_in(view, column).view(np.uint8) for view in views)
    arrays: list[Any] = [census.amounts[column], barred]
    if census.weight is not None and column == census.weight_name:
        arrays += [view.weight for view in views]
    buffers, checksums = [np.ascontiguousarray(array).data for array in arrays], []
    for start, stop in pairwise(census.bounds.tolist()):
        checksum = sha256()
        for buffer in buffers:
            checksum.update(buffer[start:stop])
        checksums.append(checksum.digest())
    return checksums


def _columns(target: ConfiguredTarget) -> list[str]:
    weight = [target.census.weight_name] * (target.census.weight is not None)
    return [target.target.name, *target.target.predictors, *weight]


def fit_checksums(targets: Sequence[ConfiguredTarget]) -> dict[str, pa.Array]:
    """By target of one census, the checksum of each domain."""
    census, code = targets[0].census, source_checksum(Path(__file__))
    columns = list(dict.fromkeys(column for target in targets for column in _columns(target)))
    by_column = on_all_cores(lambda column: _block_checksums(census, column), columns)
    domains = range(len(census.domain_codes))
    blocks, found = [census.blocks_of(domain).tolist() for domain in domains], {}
    for target in targets:
        own = [by_column[columns.index(column)] for column in _columns(target)]
        by_block = [*map(b"".join, zip(*own, strict=True))]
        settings = [
            repr((_columns(target), method.ratio, method.takes_doubts, v.signed, v.ratio, v.by))
            for v, method in zip(target.settings.variants, target.methods, strict=True)
        ]
        checksums = []
        for domain, variant in enumerate(target.settings.of_domain):
            named = f"{settings[variant]} {census.label(domain)}".encode()
            checksums.append(
                sha256(b"".join([code, named, *(by_block[b] for b in blocks[domain])]))
            )
        found[target.target.name] = pa.array([each.digest() for each in checksums], pa.binary())
    return found


def fits_to_keep(fitted: TargetFits, checksums: pa.Array) -> pa.Table:
    """Not those that failed, nor those of so few donors that a coarser domain has a say."""
    fits = fitted.fits
    kept = np.flatnonzero(~(has_few_ratios(fits) | (fits["status"] >= Status.FAILED)).any(axis=0))
    by_domain = np.ascontiguousarray(fits).view(f"V{FIT.itemsize}").T[kept]
    packed = pa.array([own.tobytes() for own in by_domain], pa.binary())
    return pa.table({"checksum": checksums.take(kept), "fits": packed})


def recall(target: ConfiguredTarget, checksums: pa.Array, kept: pa.Table) -> Recalled:
    places = pc.index_in(checksums, kept["checksum"])
    known = places.is_valid().to_numpy(zero_copy_only=False)
    fits = blank_fits(len(target.target.predictors), len(checksums))
    packed = b"".join(kept["fits"].take(places.drop_null()).to_pylist())
    fits[:, known] = np.frombuffer(packed, FIT).reshape(known.sum(), len(fits)).T
    return Recalled(known, fits)
