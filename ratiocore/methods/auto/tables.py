"""The audit tables of `auto`. A model's number joins them."""

import pyarrow as pa

from ratiocore.census.pooling import FOLDS
from ratiocore.census.records import Census
from ratiocore.methods.auto.choice import Choice

_TEXT, _NUMBER, _COUNT = pa.string(), pa.float64(), pa.int64()
_COLUMNS = {
    "choices": {
        **dict.fromkeys(("predictor", "also_uses", "not_positive", "chosen"), _TEXT),
        **dict.fromkeys(("gaps", "donors", "trials"), _COUNT),
        **dict.fromkeys(("error", "ratio_error", "trust"), _NUMBER),
    },
    "auto_terms": {"step": _TEXT, "term": _TEXT, "coefficient": _NUMBER},
    "auto_domains": {"codes": pa.list_(_TEXT), "figure": _TEXT, "value": _NUMBER},
    "auto_trees": {"features": pa.list_(_TEXT), "trees": _TEXT, "spread_trees": _TEXT},
}


def _rows(
    choice: Choice, gaps: int, codes: list[list[str | None]]
) -> dict[str, list[tuple[object, ...]]]:
    pattern, pools, learned = choice.pattern, choice.pools, choice.learned
    chosen = "ratio" if not learned else "blend and trees" if learned.trees else "blend"
    what = pattern.lead, ", ".join(pattern.amounts[1:]), ", ".join(pattern.idle), chosen
    counts = gaps, choice.donors, len(choice.trials.given)
    errors = choice.error, choice.ratio_error, choice.trust
    rows: dict[str, list[tuple[object, ...]]] = {"choices": [(*what, *counts, *errors)]}
    if learned:
        scales = {"unit": pools.unit, "least size": pools.sizes[0], "greatest size": pools.sizes[1]}
        scales["greatest calibrated scale"] = learned.giant
        scales |= {f"overall ratio to {name}": ratio for name, ratio in pools.overall.items()}
        rows["auto_terms"] = [(*key, value) for key, value in learned.blend.coefficients.items()]
        rows["auto_terms"] += [(None, *item) for item in scales.items()]
        figures = {f"ratio to {name}": table for name, table in pools.ratios.items()}
        figures = {name: table[FOLDS] for name, table in (figures | pools.traits).items()}
        figures["shift"] = learned.shifts
        rows["auto_domains"] = [
            (block, name, value)
            for name, table in figures.items()
            for block, value in zip(codes, table.tolist(), strict=True)
        ]
    if learned and (trees := learned.trees):
        texts = trees.correction.model_to_string(), trees.spread.model_to_string()
        rows["auto_trees"] = [(trees.features, *texts)]
    return rows


def audit_tables(census: Census, choices: list[tuple[Choice, int]]) -> dict[str, pa.Table]:
    """`choices` has each model with its count of gaps."""
    by_level = [([*level.codes, None], level.of_block.tolist()) for level in census.levels[1:]]
    codes = [[names[of[block]] for names, of in by_level] for block in range(census.block_count)]
    found = [_rows(choice, gaps, codes) for choice, gaps in choices]
    tables = {}
    for name, columns in _COLUMNS.items():
        schema = pa.schema({"model": _COUNT, **columns})
        rows = [(n, *row) for n, own in enumerate(found, 1) for row in own.get(name, [])]
        tables[name] = pa.table(
            [[row[i] for row in rows] for i in range(len(schema))], schema=schema
        )
    return tables
