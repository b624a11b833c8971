"""Writes four months of a made-up survey beside this file, as one long table."""

from pathlib import Path

import numpy as np
import pandas as pd

BUSINESSES = 300
MONTHS = ["2025-11", "2025-12", "2026-01", "2026-02"]
SEASONS = {"toys": [1.3, 2.0, 0.7, 0.7], "food": [1.0, 1.2, 0.9, 0.9], "fuel": [1.0, 1.1, 1.2, 1.1]}

rng = np.random.default_rng(0)
trade = rng.choice(list(SEASONS), BUSINESSES)
staff = np.ceil(rng.lognormal(2.5, 1, BUSINESSES))
usual = staff * rng.lognormal(3, 0.6, BUSINESSES)
# Each business is in the sample for eight months, so some join and some leave each month.
joins = rng.integers(-7, len(MONTHS), BUSINESSES)
silent = np.zeros(BUSINESSES, bool)
months = []
for number, month in enumerate(MONTHS):
    season = np.array([SEASONS[own][number] for own in trade])
    sales = np.round(usual * season * rng.lognormal(0, 0.06, BUSINESSES))
    silent = rng.random(BUSINESSES) < np.where(silent, 0.6, 0.1)  # silence tends to last
    records = pd.DataFrame(
        {
            "id": [f"B{business:03}" for business in range(BUSINESSES)],
            "month": month,
            "trade": trade,
            "staff": staff,
            "sales": np.where(silent, np.nan, sales),
        }
    )
    months.append(records[(joins <= number) & (number < joins + 8)])

pd.concat(months).to_csv(Path(__file__).parent / "monthly.csv", index=False, float_format="%.0f")
