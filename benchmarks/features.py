"""The optional features, as additions to the configuration of the shape "survey"."""

from pathlib import Path

import pandas as pd

EXTRACT = {  # keys for [extract], which follow its `id`
    "weights and strata": 'weight = "weight"\nstrata = "stratum"',
    "last period": 'previous = "census.csv"',
}
TABLES = {
    "corrections": "[errors]\ncorrect = true",
    "rules": """[[rule]]\nholds = "salary <= expenditure"\nwhen = "status = 'live'\"""",
    "decisions": '[run]\ndecisions = "decisions.csv"',
    "a custom expectation": """[[expect]]\ntype = "ExpectColumnValuesToBeBetween"
        kwargs = { column = "employees", min_value = 0 }""",
}
DECISIONS = 2000


def configurations(folder: Path) -> dict[str, str]:
    """Each feature alone, and then all together. It writes the file of decisions."""
    plain = (folder / "census.toml").read_text()
    some = pd.read_csv(folder / "census.csv", dtype=str, nrows=DECISIONS)
    answers = some[["id"]].assign(column="sales", action="answer", value=1000, reason="a call")
    answers.assign(was=some["sales"].fillna("blank")).to_csv(folder / "decisions.csv", index=False)
    overrides = "\n".join(  # of the last target
        f'[[impute.override]]\ndomain = "3:{code}"\nmethod = "median"'
        for code in some["level_3"].dropna().unique()[:50]
    )

    def adding(keys: list[str], tables: list[str]) -> str:
        return "\n".join([plain.replace('id = "id"', "\n".join(['id = "id"', *keys])), *tables])

    return {
        "none": plain,
        **{feature: adding([keys], []) for feature, keys in EXTRACT.items()},
        **{feature: adding([], [table]) for feature, table in TABLES.items()},
        "overrides": adding([], [overrides]),
        "donors": plain.replace("by = ", 'method = "donor"\nby = '),
        "three periods": plain.replace('id = "id"', 'id = "unit"\nperiod = "month"'),
        "together": adding([*EXTRACT.values()], [overrides, *TABLES.values()]),
    }
