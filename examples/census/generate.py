"""Writes three regions' made-up returns beside this file."""

from pathlib import Path

import numpy as np
import pandas as pd

LABOUR_SHARES = {"10.71": 0.35, "25.62": 0.45, "46.90": 0.10, "47.11": 0.15}
RECORDS = 1000

rng = np.random.default_rng(0)
for region in ("north", "centre", "south"):
    industry = pd.Series(rng.choice(list(LABOUR_SHARES), RECORDS))
    employees = np.floor(rng.lognormal(1.5, 1.1, RECORDS))
    sales = (employees + 1) * rng.lognormal(5, 0.4, RECORDS)
    expenditure = sales * rng.lognormal(-0.1, 0.1, RECORDS)
    salary = expenditure * industry.map(LABOUR_SHARES) * rng.lognormal(0, 0.2, RECORDS)
    expenditure[0] *= 1000  # written in units, not thousands
    returns = pd.DataFrame(
        {
            "id": [f"{region}-{number:04}" for number in range(RECORDS)],
            "industry": industry,
            "size": np.where(employees < 10, "small", "large"),
            "employees": employees,
            "sales": sales.round(),
            "expenditure": pd.Series(expenditure.round()).mask(np.arange(RECORDS) % 12 == 5),
            "salary": salary.round().mask((employees == 0) | (rng.random(RECORDS) < 0.12)),
        }
    )
    returns.to_csv(Path(__file__).with_name(f"region_{region}.csv"), index=False, na_rep="X")
