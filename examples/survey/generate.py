"""Writes two years of a made-up survey beside this file, with semicolons and decimal commas."""

from pathlib import Path

import numpy as np
import pandas as pd

RECORDS = 300

rng = np.random.default_rng(0)
stratum = rng.choice(3, RECORDS)
staff = np.ceil(4.0**stratum * rng.lognormal(1, 0.4, RECORDS))
earlier = np.round(staff * rng.lognormal(5, 0.4, RECORDS))
turnover = np.round(earlier * rng.lognormal(0.04, 0.08, RECORDS))
other = np.round(turnover * rng.lognormal(-3, 0.6, RECORDS))
survey = pd.DataFrame(
    {
        "id": np.arange(RECORDS),
        "stratum": np.array(["small", "medium", "large"])[stratum],
        "weight": np.array([48.5, 12.5, 1.0])[stratum],
        "staff": staff,
        "turnover": turnover,
        "other": other,
        "total": turnover + other,
    }
)
for column in ("staff", "turnover", "other", "total"):
    survey[column] = survey[column].mask(rng.random(RECORDS) < 0.15)

here, style = Path(__file__).parent, {"index": False, "sep": ";", "decimal": ","}
survey.to_csv(here / "survey.csv", **style)
survey[["id"]].assign(turnover=earlier)[30:].to_csv(here / "survey_previous.csv", **style)
