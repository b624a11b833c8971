#!/usr/bin/env python3
"""Score the whole job: from a delivery with gaps and errors to the totals that get published.

Each NAME.csv in FOLDER holds real forms that are complete and add up. They are spoilt, the job gets
them with NAME.toml, and its result is held against the forms as they were. `size` comes from a
register, and is never spoilt. A cell that is left blank counts as 0.

    cell     sum |result - true| over all items, in % of sum |true|
    domain   the same, after summing each item within each finest domain
    total    the same, after summing each item over the whole table
    passing  % of forms that end complete, add up, and have no negative that is not allowed
    mended   % of the wrong cells that end right; a cell within 1 % or 1 unit of the truth is right
    harmed   right cells that end wrong, per 100 wrong cells
    sure     % of the items' doubts above 0.9 that are planted errors

The errors are geometric means over repeats and tables; the rest are plain means.

With --calls 0.01, the first 1 % of `calls` are answered with the true form, and the job runs again.
With --gate, each total's `expected_share` is held against the error that reported values leave.
With --money-only, the job is not given `size`.

    ./run benchmarks/deliveries.py FOLDER --correct --seeds 0 1 2
"""

import argparse
import tomllib
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from spoiling import MIXES, spoil

import ratiocore
from ratiocore.library.result import Result

FIGURES = ["cell", "domain", "total", "passing", "mended", "harmed", "sure"]
BANDS = [0, 0.001, 0.003, 0.01, 0.03, 0.1, np.inf]


@dataclass(frozen=True)
class Forms:
    true: pd.DataFrame
    previous: pd.DataFrame | None
    levels: list[str]
    targets: dict[str, dict[str, Any]]
    balance: list[dict[str, Any]]

    @property
    def items(self) -> list[str]:
        return list(self.targets)

    def without_size(self) -> "Forms":
        targets = {
            item: table | {"by": [column for column in table["by"] if column != "size"]}
            for item, table in self.targets.items()
        }
        return replace(self, targets=targets)

    def impute(self, delivery: pd.DataFrame, **more: Any) -> Result:
        stated = {"targets": self.targets, "balance": self.balance, "previous": self.previous}
        return ratiocore.impute(delivery, "id", self.levels, **stated, **more)


def read_forms(config_path: Path, with_previous: bool = False) -> Forms | None:
    config = tomllib.loads(config_path.read_text())
    levels = [level["column"] for level in config["level"]]
    as_text = dict.fromkeys(levels, str)
    path = config_path.parent / config["extract"]["path"]
    earlier = path.with_stem(path.stem + "_previous")
    if with_previous and not earlier.exists():
        return None
    previous = pd.read_csv(earlier, dtype=as_text) if with_previous else None
    targets = {table.pop("target"): table for table in config["impute"]}
    return Forms(pd.read_csv(path, dtype=as_text), previous, levels, targets, config["balance"])


def job(forms: Forms, given: np.ndarray, options: argparse.Namespace) -> Result:
    delivery = forms.true.assign(**dict(zip(forms.items, given.T, strict=True)))
    return forms.impute(delivery, method=options.method, errors={"correct": options.correct})


def passing(forms: Forms, result: pd.DataFrame) -> float:
    unsigned = [item for item, table in forms.targets.items() if not table.get("signed")]
    passes = result[forms.items].notna().all(axis=1) & (result[unsigned] >= 0).all(axis=1)
    for balance in forms.balance:
        passes &= (result[balance["parts"]].sum(axis=1) - result[balance["total"]]).abs() < 0.5
    return float(passes.mean())


def planted(forms: Forms, result: Result) -> float:
    doubts = result.doubts[result.doubts["column"].isin(forms.items)].query("probability > 0.9")
    true = forms.true.melt("id", forms.items, "column", "true")
    return float(doubts.merge(true).eval("value != true").mean())


def figures(forms: Forms, given: np.ndarray, result: Result) -> list[float]:
    true, final = (table[forms.items].to_numpy(float) for table in (forms.true, result.completed))
    miss = pd.DataFrame(np.nan_to_num(final) - true)
    domains = miss.groupby(forms.true[forms.levels[-1]].to_numpy()).sum()
    errors = np.array([np.abs(part.to_numpy()).sum() for part in (miss, domains, miss.sum())])
    was_right, is_right = (abs(v - true) <= np.maximum(0.01 * abs(true), 1) for v in (given, final))
    wrong = np.isfinite(given) & ~was_right
    counts = np.array([(wrong & is_right).sum(), (was_right & ~is_right).sum()])
    shares = [
        *(errors / np.abs(true).sum()),
        passing(forms, result.completed),
        *(counts / max(wrong.sum(), 1)),
        planted(forms, result),
    ]
    return [100 * share for share in shares]


def expected_and_true(forms: Forms, given: np.ndarray, result: Result) -> pd.DataFrame:
    """By item, the expected and the true error of its total, from the cells that were reported."""
    true = forms.true[forms.items]
    miss = (result.completed[forms.items] - true).where(np.isfinite(given)).sum()
    expected = result.domains.query("level == 'all'").set_index("target")["expected_share"]
    return pd.DataFrame({"expected": expected, "true": miss.abs() / true.abs().sum()})


def trial(
    forms: Forms, rng: np.random.Generator, options: argparse.Namespace
) -> tuple[np.ndarray, Result]:
    true = forms.true[forms.items].to_numpy(float)
    given = spoil(true, forms.true["size"].to_numpy(), rng, MIXES[options.mix])
    result = job(forms, given, options)
    if options.calls:
        first = result.calls["id"].iloc[: int(options.calls * len(true))]
        called = forms.true["id"].isin(first).to_numpy()
        given[called] = true[called]
        result = job(forms, given, options)
        result.completed.loc[called, forms.items] = true[called]  # an answer is not edited again
    return given, result


def summed_up(case: str, rows: list[list[float]]) -> list[float]:
    table = np.array(rows)
    row = [*np.exp(np.log(table[:, :3]).mean(axis=0)), *table[:, 3:].mean(axis=0)]
    named = (f"{name} {value:6.2f}" for name, value in zip(FIGURES, row, strict=True))
    print(f"{case:12}", *named, sep="  ", flush=True)
    return row


def describe_gate(totals: pd.DataFrame) -> str:
    bands = totals.groupby(pd.cut(totals["expected"], BANDS, right=False), observed=True)
    return bands.agg(
        totals=("true", "size"),
        median_expected=("expected", "median"),
        median_true=("true", "median"),
        true_over_1_percent=("true", lambda true: (true > 0.01).sum()),
        true_over_3_percent=("true", lambda true: (true > 0.03).sum()),
    ).to_string(float_format="{:.4f}".format)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--method", default="ratio")
    parser.add_argument("--mix", choices=MIXES, default="keying", help="which errors are made")
    parser.add_argument("--correct", action="store_true", help="replace wrong values")
    parser.add_argument("--previous", action="store_true", help="hand over last year's forms")
    parser.add_argument("--money-only", action="store_true", help="withhold the register's size")
    parser.add_argument("--calls", type=float, default=0, help="the share of forms that are called")
    parser.add_argument("--gate", action="store_true", help="check the expected errors too")
    parser.add_argument("--repeats", type=int, default=10)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    options = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    tables, totals = [], []
    for config_path in sorted(options.folder.glob("*.toml")):
        if forms := read_forms(config_path, options.previous):
            forms, rows = forms.without_size() if options.money_only else forms, []
            for seed in options.seeds:
                for repeat in range(options.repeats):
                    given, result = trial(forms, np.random.default_rng([seed, repeat]), options)
                    rows.append(figures(forms, given, result))
                    if options.gate:
                        totals.append(expected_and_true(forms, given, result))
            tables.append(summed_up(config_path.stem, rows))
    summed_up("all", tables)
    if totals:
        print(describe_gate(pd.concat(totals, ignore_index=True)))


if __name__ == "__main__":
    main()
