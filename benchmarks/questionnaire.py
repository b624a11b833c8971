"""A made-up questionnaire of 14 items under four sums, with gaps and errors, for timing."""

import numpy as np
import pandas as pd
from spoiling import MIXES, spoil

SUMS = {
    "revenue": ["goods", "services", "grants", "rents"],
    "costs": ["wages", "materials", "energy", "interest", "other_costs"],
    "income": ["revenue", "windfalls"],
}
SHARES = {  # of a business's scale; and the share of businesses that have the item at all
    "goods": (0.6, 0.9),
    "services": (0.4, 0.7),
    "grants": (0.05, 0.2),
    "rents": (0.03, 0.3),
    "wages": (0.3, 1.0),
    "materials": (0.3, 0.9),
    "energy": (0.04, 1.0),
    "interest": (0.02, 0.5),
    "other_costs": (0.1, 1.0),
    "windfalls": (0.05, 0.1),
}
ITEMS = [*SHARES, *SUMS, "profit"]


def forms(rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    industry = rng.zipf(1.3, rows) % 200
    size = np.ceil(rng.lognormal(2, 1.2, rows))
    scale = 900 * size * rng.lognormal(0, 0.5, 200)[industry] * rng.lognormal(0, 0.5, rows)
    table = pd.DataFrame({"division": industry // 10, "industry": industry, "size": size})
    for item, (share, having) in SHARES.items():
        usual = share * rng.lognormal(0, 0.4, 200)[industry] * (rng.random(rows) < having)
        table[item] = np.round(scale * usual * rng.lognormal(0, 0.4, rows))
    for total, parts in SUMS.items():
        table[total] = table[parts].sum(axis=1)
    table["profit"] = table["income"] - table["costs"]
    table[ITEMS] = spoil(table[ITEMS].to_numpy(), size, rng, MIXES["keying"])
    return table.convert_dtypes().assign(id=table.index.map("F{:08}".format))


def configuration() -> str:
    lines = ['[extract]\npath = "census.csv"\nid = "id"']
    lines += [f'[[level]]\nname = "{c}"\ncolumn = "{c}"' for c in ("division", "industry")]
    for item in ITEMS:
        by = [x for x in ("revenue", "costs", "size") if x != item]
        signed = str(item == "profit").lower()
        lines.append(f'[[impute]]\ntarget = "{item}"\nby = {by}\nround = 0\nsigned = {signed}')
    for total, parts in [*SUMS.items(), ("income", ["costs", "profit"])]:
        lines.append(f'[[balance]]\nparts = {parts}\ntotal = "{total}"')
    return "\n\n".join([*lines, "[errors]\ncorrect = true\n"])
