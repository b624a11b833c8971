"""Results as Arrow tables, the same for the library and for a run's audit database.

Tables about records have the extract's `row`; the caller puts the id beside it. A `donor` is a row
too, and the caller puts the id in its place.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from ratiocore.arrays import Floats, Ints
from ratiocore.census.edits import Edit
from ratiocore.census.records import Census
from ratiocore.results.imputations import Imputations
from ratiocore.results.reasons import REASONS, SUSPICIONS


def by_number(texts: Mapping[Any, str | None]) -> list[str | None]:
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


def imputations_table(
    census: Census, predictors: list[str], imputations: Imputations, edits: list[Edit]
) -> pa.Table:
    original = np.full(len(imputations.positions), np.nan)
    corrected = np.zeros(len(original), bool)
    for edit in edits:
        if edit.column == imputations.target and edit.replaces:
            cells = np.searchsorted(imputations.positions, edit.positions)
            original[cells], corrected[cells] = edit.original, edit.operation == "correction"
    assessed = ~np.isnan(imputations.lower)
    finest = census.finest[imputations.blocks]
    return pa.table(
        {
            "row": census.rows[imputations.positions].astype(np.int64),
            "target": coded(np.zeros(len(original), np.int8), [imputations.target]),
            "value": numbers(imputations.value),
            "reason": coded(imputations.reason, by_number(REASONS)),
            "method": coded(imputations.method, imputations.methods),
            "predictor": coded(imputations.predictor, predictors),
            "predictor_value": numbers(imputations.predictor_value),
            "ratio": numbers(imputations.ratio),
            **domain_columns(census, imputations.domain, coded),
            "donor": pa.array(census.rows[imputations.donor], mask=imputations.donor < 0),
            "borrowed": (imputations.domain >= 0) & (imputations.domain != finest),
            "suspect": imputations.suspicion > 0,
            "suspicion": coded(imputations.suspicion, by_number(SUSPICIONS)),
            "original": numbers(original),
            "corrected": corrected,
            "lower": numbers(imputations.lower),
            "upper": numbers(imputations.upper),
            "own_error": pa.array(imputations.own_error, mask=~assessed),
            "shared_error": pa.array(imputations.shared_error, mask=~assessed),
        }
    )


def with_donor_ids(table: pa.Table, ids: pa.ChunkedArray) -> pa.Table:
    """With ids in place of rows in the column `donor`, if there is one."""
    if "donor" not in table.column_names:
        return table
    return table.set_column(table.column_names.index("donor"), "donor", ids.take(table["donor"]))


def stacked(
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


def later_steps_table(census: Census, imputations: Imputations) -> pa.Table:
    """Every step but the first of a value that starts as ratio × predictor_value."""
    taken = (~np.isnan(imputations.ratio)).astype(np.int32)
    parts = []
    for step in imputations.steps:
        taken[step.cells] += 1
        where = imputations.positions[step.cells], imputations.target, taken[step.cells]
        what = step.operation, str(step.action), step.operand, step.factor, step.result
        parts.append((*where, *what, step.note))
    text, number = pa.string(), pa.float64()
    schema = {"target": text, "step": pa.int32(), "operation": text, "action": text}
    schema |= {"operand": number, "factor": number, "result": number, "note": text}
    return stacked(census, schema, parts)


def edits_table(census: Census, edits: list[Edit]) -> pa.Table:
    text, number = pa.string(), pa.float64()
    schema = {"column": text, "operation": text, "original": number, "value": number}
    parts = [(e.positions, e.column, e.operation, e.original, e.value, e.reason) for e in edits]
    return stacked(census, schema | {"reason": text}, parts)
