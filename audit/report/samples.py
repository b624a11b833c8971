"""The points of the plots: a sample of each domain's records, and the part that each played.

A domain's plots share one sample, so a record's amounts are stored once. An amount is stored as the
upper half of a 32-bit float, which is right to 0.4 %: about a pixel.
"""

import base64
from enum import IntEnum
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ratiocore.arrays import Floats, Ints
from ratiocore.census.donors import is_donor_value
from ratiocore.estimators.estimator import Estimator
from ratiocore.estimators.fits import is_beyond_fences, is_gross
from ratiocore.names import VOUCHING, earlier_terms
from ratiocore.settings.target import Target
from ratioflow.audit.report.drawing import Points, draw
from ratioflow.audit.report.subject import Subject
from ratioflow.intake.database import literal

LOW_WEIGHT = 0.8


class Role(IntEnum):
    """plot.js lists these in the same order."""

    ABSENT = 0
    DONOR = 1
    DOWN_WEIGHTED = 2
    ABOVE_FENCE = 3
    GROSS_ERROR = 4
    BARRED = 5
    IMPUTED = 6
    REPORTED = 7  # in a plot without a fit
    DOUBTED = 8
    CORRECTED = 9


BY_OPERATION = {"doubt": Role.DOUBTED, "correction": Role.CORRECTED, "thousands": Role.CORRECTED}


@cache
def _estimator(weight: Any, c: float | None) -> Estimator:
    return Estimator(weight=weight, c=c)


@np.errstate(over="ignore")  # an infinite limit excludes nobody
def _donor_roles(fits: pa.Table, places: Ints, x: Floats, y: Floats) -> NDArray[np.uint8]:
    """What each of these donors was to the fit of its domain, by the limits that `fits` holds."""

    def limit(column: str) -> Floats:
        return np.asarray(fits[column].to_numpy(), float)[places]  # no limit is NaN

    roles = np.full(len(x), Role.DONOR, np.uint8)
    roles[is_beyond_fences(x, y, limit("fence_x"), limit("fence_y"))] = Role.ABOVE_FENCE
    roles[is_gross(x, y, limit("lowest_ratio"), limit("highest_ratio"))] = Role.GROSS_ERROR
    fitted = np.flatnonzero((roles == Role.DONOR) & (y != 0) & ~(x <= limit("small_x")))
    starts = np.searchsorted(places[fitted], np.arange(len(fits) + 1)).tolist()
    xs, ys, weights = x[fitted], y[fitted], np.ones(len(fitted))
    needed = fits.select(["weight", "c", "ratio", "nonzero_share", "scale", "gamma"]).to_pydict()
    for start, end, weight, c, ratio, share, scale, gamma in zip(
        starts[:-1], starts[1:], *needed.values(), strict=True
    ):
        if start < end and weight != "none" and share and None not in (ratio, scale):
            at = slice(start, end)
            weights[at] = _estimator(weight, c).weights(xs[at], ys[at], ratio / share, scale, gamma)
    roles[fitted[weights < LOW_WEIGHT]] = Role.DOWN_WEIGHTED
    return roles


def _encoded(array: NDArray[Any]) -> str:
    return base64.b64encode(array.tobytes()).decode()


def _halved(amounts: Floats) -> str:
    """All the upper bytes and then all the lower, which compresses better. NaN stays NaN."""
    largest = 1e38
    bits = amounts.clip(-largest, largest).astype(np.float32).view(np.uint32)
    bits += 0x8000  # rounds to the nearest
    return _encoded(np.stack([bits >> 24, bits >> 16]).astype(np.uint8))


class _Sample:
    def __init__(self, subject: Subject, points: Points) -> None:
        self.subject, self.places, self.amounts = subject, points.places, cache(points.amounts)
        self.record, self.rows = points.records, points.rows
        sampled = pa.table({"row": self.rows, "record": np.arange(len(self.rows))})
        subject.connection.register("sampled", sampled)
        self.edits = subject.connection.sql(f"""SELECT record, "column"::VARCHAR AS "column",
            operation::VARCHAR AS operation FROM edits JOIN sampled USING (row)
            WHERE operation NOT IN {VOUCHING}""").df()

    def imputed(self, target: Target) -> tuple[Floats, Ints, Floats]:
        """Each point's imputed value, its predictor's place in the rule from 1, and its value."""
        predictors = f"[{', '.join(map(literal, target.predictors))}]::VARCHAR[]"
        cells = self.subject.connection.execute(f"""
            SELECT record, value, coalesce(list_position({predictors}, predictor), 0) AS p,
                coalesce(predictor_value, 0) AS x
            FROM imputations JOIN sampled USING (row)
            WHERE target = {literal(target.name)} AND value IS NOT NULL""").fetchnumpy()
        found = np.full((3, len(self.rows)), np.nan)
        record, *figures = cells.values()
        found[:, record] = figures
        value, predictor, predictor_value = found[:, self.record]
        return value, predictor, predictor_value

    def roles(self, target: Target, predictor: str) -> NDArray[np.uint8]:
        """Of the donors, and of the records whose x or y is doubted or corrected."""
        fits = self.subject.connection.sql(f"""FROM shown_fits
            WHERE target = {literal(target.name)} AND predictor = {literal(predictor)}
            ORDER BY place""").to_arrow_table()
        x, y = self.amounts(predictor), self.amounts(target.name)
        donors = np.flatnonzero((x > 0) & is_donor_value(y, target))
        roles = np.zeros(len(x), np.uint8)
        roles[donors] = _donor_roles(fits, self.places[donors], x[donors], y[donors])
        rests_on = [target.name, predictor, *earlier_terms(predictor)[1:]]
        edited = self.edited(rests_on)
        roles[donors] = np.where(edited[donors], edited[donors], roles[donors])
        return np.where(edited > Role.BARRED, edited, roles)  # shown even if they are no donors

    def edited(self, columns: list[str]) -> NDArray[np.uint8]:
        """The role that an edit of one of these columns gives each point, or ABSENT."""
        by_record = np.zeros(len(self.rows), np.uint8)
        own = self.edits[self.edits["column"].isin(columns)]
        roles = own["operation"].map(BY_OPERATION).fillna(Role.BARRED).to_numpy(np.uint8)
        np.maximum.at(by_record, own["record"].to_numpy(), roles)
        return by_record[self.record]


def sample_points(subject: Subject, domains: pa.Table, room: int) -> dict[str, Any]:
    """`room` is in bytes, once compressed: under 2 for an amount, and under ½ for a role."""
    rules, columns = subject.run.settings.targets.values(), subject.columns
    each = 2 * len(columns) + sum(1 + len(target.predictors) for target in rules) / 2
    points = draw(subject, domains, columns, int(room / max(each, 10)))
    sample, places = _Sample(subject, points), points.places
    amounts = {column: sample.amounts(column) for column in columns}
    plots: list[dict[str, Any]] = []
    for target in rules:
        value, used, used_value = sample.imputed(target)
        gap = np.isnan(sample.amounts(target.name))
        amounts[target.name] = np.where(gap, value, amounts[target.name])
        as_given = np.maximum(sample.edited([target.name]), Role.REPORTED)
        unfitted = np.where(gap, Role.IMPUTED, as_given).astype(np.uint8)
        plots.append({"target": target.name, "predictor": None, "roles": _encoded(unfitted)})
        for p, predictor in enumerate(target.predictors, 1):
            roles, x = sample.roles(target, predictor), sample.amounts(predictor)
            roles[gap & (used == p) & (used_value == x) & (x > 0)] = Role.IMPUTED
            plots.append({"target": target.name, "predictor": predictor, "roles": _encoded(roles)})
    return {
        "starts": np.searchsorted(places, np.arange(len(domains) + 1)).tolist(),
        "plotted": int(places.max(initial=-1)) + 1,
        "low_weight": LOW_WEIGHT,
        "ids": points.ids,
        "amounts": [[column, _halved(values)] for column, values in amounts.items()],
        "plots": plots,
    }
