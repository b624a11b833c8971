"""The error of imputing a monthly panel, by the length of the silence: periods.py PANEL.csv

The panel has the columns id, period, state and revenue. In each of many copies, some businesses'
revenue is hidden for one to three months. The copies are a level, so one run imputes them all.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

CONFIG = """
[extract]
path = "panel.csv"
id = ["copy", "id"]
period = "period"
{extract}

[[level]]
name = "copy"
column = "copy"
cross = ["state"]

[[impute]]
target = "revenue"
{impute}
"""
FORWARD = 'by = ["previous.revenue", "register"]'
VARIANTS = {
    "default": ("", FORWARD),
    "means": ("", f'{FORWARD}\nmethod = "means"'),
    "default, carry = 0": ("carry = 0", FORWARD),
}
KEYS = ["copy", "id", "period"]


def hide(panel: pd.DataFrame, copies: int, share: float, seed: int) -> pd.DataFrame:
    """`length` is that of the silence that a record is in, or 0. The first month is kept."""
    rng = np.random.default_rng(seed)
    month, months = pd.factorize(panel["period"], sort=True)
    business, ids = pd.factorize(panel["id"])
    stacked = []
    for copy in range(copies):
        length = rng.integers(1, 4, len(ids)) * (rng.random(len(ids)) < share)
        start = rng.integers(1, len(months) - length + 1)[business]
        hidden = (start <= month) & (month < start + length[business])
        own = panel.assign(copy=copy, length=length[business] * hidden, truth=panel["revenue"])
        stacked.append(own.assign(revenue=own["revenue"].mask(hidden)))
    return pd.concat(stacked, ignore_index=True)


def ratio_of_means(panel: pd.DataFrame) -> pd.Series:
    """Each state's link from its matched pairs, or with none the country's, chained forward."""
    wide = panel.pivot(index=["copy", "state", "id"], columns="period", values="revenue")
    filled = wide.copy()
    for before, now in zip(wide.columns, wide.columns[1:], strict=False):
        pairs = wide[[before, now]].where(wide[[before, now]].gt(0).all(axis=1))
        state, country = (
            pairs.groupby(level=level).transform("sum") for level in (["copy", "state"], "copy")
        )
        link = (state[now] / state[before]).fillna(country[now] / country[before])
        filled[now] = wide[now].fillna(filled[before] * link)
    return filled.stack().droplevel("state")


def ratioflow(panel: pd.DataFrame, extract: str, impute: str) -> pd.Series:
    with tempfile.TemporaryDirectory() as folder:
        panel.drop(columns=["truth", "length"]).to_csv(Path(folder) / "panel.csv", index=False)
        config = Path(folder) / "panel.toml"
        config.write_text(CONFIG.format(extract=extract, impute=impute))
        command = [sys.executable, "-m", "ratioflow", "run", str(config), "--json"]
        if (process := subprocess.run(command, capture_output=True, text=True)).returncode:
            sys.exit(process.stderr)
        ran = json.loads(process.stdout)
        months = []
        for period in ran["periods"]:
            with duckdb.connect(Path(period["folder"]) / "audit.duckdb", read_only=True) as run:
                months.append(run.sql("SELECT * REPLACE (copy::INT AS copy) FROM completed").df())
    return pd.concat(months).set_index(KEYS)["revenue"]


def errors(panel: pd.DataFrame, values: pd.Series) -> pd.Series:
    """Σ|error| / Σ truth over the hidden values, in per cent."""
    hidden = panel[panel["length"] > 0].set_index(KEYS)
    hidden["error"] = (values.reindex(hidden.index).fillna(0) - hidden["truth"]).abs()
    sums = hidden.groupby("length")[["error", "truth"]].sum()
    sums.loc["all"] = sums.sum()
    return 100 * sums["error"] / sums["truth"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("panel", type=Path)
    parser.add_argument("--copies", type=int, default=40)
    parser.add_argument("--share", type=float, default=0.5, help="of businesses with a silence")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    panel = pd.read_csv(options.panel, usecols=["id", "period", "state", "revenue"])
    # The panel has no register. A business's first month stands in for its size there.
    panel["register"] = panel.sort_values("period").groupby("id")["revenue"].transform("first")
    panel = hide(panel, options.copies, options.share, options.seed)
    table = {"plain ratio of means": errors(panel, ratio_of_means(panel))}
    for name, settings in VARIANTS.items():
        table[name] = errors(panel, ratioflow(panel, *settings))
    print(pd.DataFrame(table).T.round(2).to_string())


if __name__ == "__main__":
    main()
