"""How often an estimate, give or take two standard errors, covers the true total.

FOLDER has a NAME.toml for each NAME.csv of complete forms, which are the population. Samples are
stratified by a register's turnover, for which the form's largest amount stands in, blurred by 30 %.
Then some forms go silent, and some cells of the others.
Domains are the whole table, and four regions drawn at random, which cut across the strata.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from deliveries import Forms, read_forms

SIZE_CLASSES = [0, 0.5, 0.8, 0.95, 1]
FRACTIONS = [0.1, 0.25, 0.5, 1.0]
SILENT_FORMS, BLANK_CELLS = 0.1, 0.05
REGIONS = 4


def drawn(population: pd.DataFrame, items: list[str], rng: np.random.Generator) -> pd.DataFrame:
    parts = []
    for (_, stratum), fraction in zip(population.groupby("stratum"), FRACTIONS, strict=True):
        part = stratum.sample(frac=fraction, random_state=rng)
        parts.append(part.assign(weight=len(stratum) / len(part)))
    sample = pd.concat(parts, ignore_index=True)
    blank = rng.random((len(sample), len(items))) < BLANK_CELLS
    blank[rng.random(len(sample)) < SILENT_FORMS] = True
    sample[items] = sample[items].mask(blank)
    return sample


def covered(forms: Forms, options: argparse.Namespace) -> pd.DataFrame:
    rng, items, found = np.random.default_rng(options.seed), forms.items, []
    if options.by_size:
        size = forms.true[forms.targets[items[0]]["by"][-1]]
    else:
        size = forms.true[items].max(axis=1)
        size = size * np.random.default_rng(1).lognormal(0, 0.3, len(size))
    population = forms.true.assign(
        stratum=pd.cut(size.rank(method="first", pct=True), SIZE_CLASSES, labels=False),
        region=rng.integers(REGIONS, size=len(size)),
        whole=0,
    )
    for _ in range(options.repeats):
        sample = drawn(population, items, rng)
        if options.no_gaps:
            sample[items] = population.set_index("id").loc[sample["id"], items].to_numpy()
        design = {"weight": "weight", "strata": ["stratum"]}
        result = forms.impute(sample, method=options.method, **design)
        for by in ("whole", "region"):
            estimates = result.estimate([by]).set_index([by, "target"])
            true = population.groupby(by)[items].sum().rename_axis(columns="target").stack()
            miss = estimates["total"] - true
            hit = miss.abs() <= 2 * estimates["standard_error"].reindex(miss.index)
            found.append(pd.DataFrame({"by": by, "hit": hit.droplevel(0)}))
    return pd.concat(found).pivot_table("hit", pd.Grouper(level=0), "by")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--method", default="ratio")
    parser.add_argument("--by-size", action="store_true", help="stratify by the last predictor")
    parser.add_argument("--no-gaps", action="store_true", help="everyone reports everything")
    parser.add_argument("--repeats", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    paths = sorted(options.folder.glob("*.toml"))
    shares = 100 * pd.concat({path.stem: covered(read_forms(path), options) for path in paths})
    for table in (shares, shares.groupby(level=0).mean(), shares.agg(["mean", "min", "max"])):
        print(table.round(1).to_string(), end="\n\n")


if __name__ == "__main__":
    main()
