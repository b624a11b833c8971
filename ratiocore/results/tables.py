"""Results as Arrow tables, the same for the library and for a run's audit database.

Tables about records have the extract's `row`; the caller puts the id beside it.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from ratiocore.arrays import Floats, Ints
from ratiocore.census.edits import Edit
from ratiocore.census.records import Census
from ratiocore.doubts.thousands import UnitErrors
from ratiocore.fitting import Status, donors_needed
from ratiocore.results.ledger import REASONS, SUSPICIONS, Ledger
from ratiocore.rules.inconsistencies import Inconsistency
from ratiocore.study import Study

STATUSES = {
    Status.OK: "ok",
    Status.TOO_FEW_DONORS: "too few donors",
    Status.FIXED: "fixed",
    Status.FAILED: "failed",
    Status.RAISED: "failed",
}


def _by_number(texts: Mapping[Any, str | None]) -> list[str | None]:
    return [texts[number] for number in range(len(texts))]


def coded(places: Ints, texts: Sequence[str | None]) -> pa.DictionaryArray:
    """The text at each place, stored once: for tables of millions of rows. -1 gives null."""
    absent = np.array([text is None for text in (*texts, None)])[places]
    known = pa.array([text or "" for text in texts], pa.large_string())
    indices = pa.array(places.astype(np.int8 if len(texts) < 128 else np.int32), mask=absent)
    return pa.DictionaryArray.from_arrays(indices, known, safe=False)


def labels(places: Ints, texts: Sequence[str | None]) -> pa.Array:
    return coded(places, texts).dictionary_decode().cast(pa.string())


def repeated(text: str | None, n: int) -> pa.Array:
    return pa.repeat(pa.scalar(text, pa.string()), n)


def decoded(table: pa.Table) -> pa.Table:
    """With plain text in place of `coded` columns."""
    return table.cast(
        pa.schema((f.name, getattr(f.type, "value_type", f.type)) for f in table.schema)
    )


def numbers(values: Floats) -> pa.Array:
    """NaN, and the infinity that stands for no limit, are null."""
    return pa.array(values, pa.float64(), mask=~np.isfinite(values))


def domain_columns(
    census: Census, domains: Ints, text: Callable[..., pa.Array] = labels
) -> dict[str, pa.Array]:
    """The columns `level` and `domain`."""
    levels = np.append(census.domain_levels, -1)[domains]
    return {
        "level": text(levels, [level.name for level in census.levels]),
        "domain": text(domains, census.domain_codes),
    }


def fits_table(study: Study) -> pa.Table:
    census, tunings = study.census, study.tunings
    fits = study.fits.ravel()
    predictor, domain = np.indices(study.fits.shape).reshape(2, -1)
    variant = tunings.of_domain[domain]
    estimators = [method.estimator for method in tunings.methods]
    needed = [[donors_needed(lv, m.min_donors) for m in tunings.methods] for lv in census.levels]
    columns = {
        name: numbers(fits[name]) if fits[name].dtype == float else fits[name]
        for name in fits.dtype.names or ()
    }
    return pa.table(
        {
            "target": repeated(study.rule.target, len(fits)),
            "predictor": labels(predictor, study.rule.predictors),
            **domain_columns(census, domain),
            "method": labels(variant, [tuning.method for tuning in tunings.variants]),
            **columns,
            **{flag: fits[flag].astype(bool) for flag in ("converged", "median_borrowed")},
            "small_x": numbers(np.where(fits["small_x"] > 0, fits["small_x"], np.nan)),
            "status": labels(fits["status"], _by_number(STATUSES)),
            "min_donors": np.array(needed)[census.domain_levels[domain], variant],
            "weight": labels(variant, [estimator.weight for estimator in estimators]),
            "c": numbers(np.array([estimator.constant for estimator in estimators])[variant]),
        }
    )


def imputations_table(
    census: Census, predictors: list[str], ledger: Ledger, edits: list[Edit]
) -> pa.Table:
    original = np.full(len(ledger.positions), np.nan)
    for edit in edits:
        if edit.column == ledger.target and edit.replaces:
            original[np.searchsorted(ledger.positions, edit.positions)] = edit.original
    assessed = ~np.isnan(ledger.lower)
    finest = census.finest[ledger.leaves]
    return pa.table(
        {
            "row": census.rows[ledger.positions].astype(np.int64),
            "target": coded(np.zeros(len(original), np.int8), [ledger.target]),
            "value": numbers(ledger.value),
            "reason": coded(ledger.reason, _by_number(REASONS)),
            "method": coded(ledger.method, ledger.methods),
            "predictor": coded(ledger.predictor, predictors),
            "predictor_value": numbers(ledger.predictor_value),
            "ratio": numbers(ledger.ratio),
            **domain_columns(census, ledger.domain, coded),
            "borrowed": (ledger.domain >= 0) & (ledger.domain != finest),
            "suspect": ledger.suspicion > 0,
            "suspicion": coded(ledger.suspicion, _by_number(SUSPICIONS)),
            "original": numbers(original),
            "lower": numbers(ledger.lower),
            "upper": numbers(ledger.upper),
            "own_error": pa.array(ledger.own_error, mask=~assessed),
            "shared_error": pa.array(ledger.shared_error, mask=~assessed),
        }
    )


def _stacked(
    census: Census, schema: dict[str, pa.DataType], parts: list[tuple[Any, ...]]
) -> pa.Table:
    """Parts of (positions, then an array or one text for each column of the schema), joined."""
    sizes = [len(part[0]) for part in parts]
    columns = {
        "row": census.rows[np.concatenate([[], *(p[0] for p in parts)]).astype(int)].astype(
            np.int64
        )
    }
    for place, (name, kind) in enumerate(schema.items(), 1):
        given = [part[place] for part in parts]
        if kind == pa.string():
            columns[name] = coded(np.repeat(np.arange(len(parts)), sizes), given)
        else:
            columns[name] = pa.array(np.concatenate([[], *given]), from_pandas=True).cast(kind)
    return pa.table(columns)


def later_steps_table(census: Census, ledger: Ledger) -> pa.Table:
    """Every step but the first of a value that starts as ratio × predictor_value."""
    taken = (~np.isnan(ledger.ratio)).astype(np.int32)
    parts = []
    for step in ledger.steps:
        taken[step.cells] += 1
        where = ledger.positions[step.cells], ledger.target, taken[step.cells]
        what = step.operation, str(step.action), step.operand, step.factor, step.result
        parts.append((*where, *what, step.note))
    text, number = pa.string(), pa.float64()
    schema = {"target": text, "step": pa.int32(), "operation": text, "action": text}
    schema |= {"operand": number, "factor": number, "result": number, "note": text}
    return _stacked(census, schema, parts)


def edits_table(census: Census, edits: list[Edit]) -> pa.Table:
    text, number = pa.string(), pa.float64()
    schema = {"column": text, "operation": text, "original": number, "value": number}
    parts = [(e.positions, e.column, e.operation, e.original, e.value, e.reason) for e in edits]
    return _stacked(census, schema | {"reason": text}, parts)


def inconsistencies_table(census: Census, found: list[Inconsistency]) -> pa.Table:
    parts = [(each.positions, each.rule, each.difference) for each in found]
    return _stacked(census, {"rule": pa.string(), "difference": pa.float64()}, parts)


def unit_errors_table(census: Census, found: list[UnitErrors]) -> pa.Table:
    flags = dict.fromkeys(["by_items", "by_previous", "correctable"], pa.bool_())
    parts = [(e.positions, e.column, e.values, *(getattr(e, f) for f in flags)) for e in found]
    return _stacked(census, {"column": pa.string(), "value": pa.float64(), **flags}, parts)
