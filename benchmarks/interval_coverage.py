"""How often the intervals and standard errors cover values hidden in real tables.

FOLDER has a NAME.toml for each NAME.csv, and perhaps a NAME_previous.csv. For each target, a share
of the reported values is hidden and imputed. The columns are the shares of

    interval   hidden values inside their 90 % interval
    finest     finest domains whose true total is within 2 standard errors
    coarser    the same for the domains of all other levels, the whole table included
"""

import argparse
import tomllib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import ratiocore

HIDDEN = 0.15
UNIT_ERRORS = 0.004
SMALLEST_TABLE = 100


def covered(result: ratiocore.Result, truth: pd.DataFrame, levels: list[str]) -> list[pd.Series]:
    """Whether each hidden value, each finest total and each coarser total is covered."""
    cells = result.imputations.merge(truth, on="id").dropna(subset="value")
    cells = cells.assign(all="all", miss=cells["value"] - cells["true"])
    errors = result.domains.set_index(["level", "domain"])["standard_error"]
    totals = []
    for level in ["all", *levels]:
        miss = cells.groupby(level)["miss"].sum()
        totals.append(miss.abs() <= 2 * errors[level][miss.index])
    inside = cells["true"].between(cells["lower"], cells["upper"])
    return [inside, totals[-1], pd.concat(totals[:-1] or totals)]


def cases(path: Path, options: argparse.Namespace) -> Iterator[tuple[str, list[float]]]:
    config = tomllib.loads(path.read_text())
    levels = [level["column"] for level in config.get("level", [])]
    extract = path.parent / config["extract"]["path"]
    earlier = extract.with_stem(f"{extract.stem}_previous")
    table = pd.read_csv(extract, dtype=dict.fromkeys(levels, str))
    if len(table) < SMALLEST_TABLE or (options.previous and not earlier.exists()):
        return
    previous = pd.read_csv(earlier) if options.previous else None
    for rule in config["impute"]:
        target, by = rule["target"], rule["by"]
        reported, found = table[table[target] >= 0], []
        for repeat in range(options.repeats):
            rng = np.random.default_rng([options.seed, repeat])
            given = reported.sample(min(options.records, len(reported)), random_state=rng)
            hidden = rng.random(len(given)) < HIDDEN
            truth = given.loc[hidden, ["id", *levels]].assign(true=given[target])
            given[target] = given[target].mask(hidden)
            for columns in ([target], by[:1], [target, by[0]]) if options.dirty else ():
                slipped = (rng.random(len(given)) < UNIT_ERRORS) & ~hidden
                given[columns] = given[columns].mul(np.where(slipped, 1000.0, 1.0), axis=0)
            result = ratiocore.impute(
                given, "id", levels, targets={target: by}, method=options.method, previous=previous
            )
            found.append(covered(result, truth, levels))
        yield f"{path.stem} {target}", [pd.concat(kind).mean() for kind in zip(*found, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--method", default="ratio")
    parser.add_argument("--previous", action="store_true", help="hand over last period")
    parser.add_argument("--dirty", action="store_true", help="key 1 %% of donors 1000× too large")
    parser.add_argument("--records", type=int, default=10**9, help="sample each table down to this")
    parser.add_argument("--repeats", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    line = "{:34} interval {:.1%}  finest {:.1%}  coarser {:.1%}".format
    shares = []
    for path in sorted(options.folder.glob("*.toml")):
        for case, found in cases(path, options):
            print(line(case, *found), flush=True)
            shares.append(found)
    print(line(f"mean of {len(shares)} cases", *np.mean(shares, axis=0)))


if __name__ == "__main__":
    main()
