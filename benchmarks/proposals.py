"""Score what `init` proposes against a configuration that was written for the table.

Each NAME.toml in FORMS describes NAME.csv, whose forms are complete and add up. SCORER is a Python
file with `spoil`, which gives such forms gaps and errors, and `figures`, which holds a result
against them. `init` sees only the spoilt file. Both configurations then run on it, both with
`[errors] correct = true`. The errors are in % of the true amounts, as geometric means of repeats.

    ./run python benchmarks/proposals.py FORMS SCORER [--repeats 10] [--commands]
"""

import argparse
import runpy
import subprocess
import sys
import tomllib
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

import ratiocore
from ratioflow.intake.propose.proposal import propose

Document = dict[str, Any]


def by_library(delivery: pd.DataFrame, document: Document) -> pd.DataFrame:
    levels = {}
    for level in document["level"]:
        codes = delivery[level["column"]].str[: level.get("prefix")]
        levels[f"level {level['name']}"] = codes
        for column in level.get("cross", []):
            codes = levels[f"level {level['name']} {column}"] = codes + "×" + delivery[column]
    return ratiocore.impute(
        delivery.assign(**levels),
        id=document["extract"]["id"],
        levels=list(levels),
        targets={
            rule["target"]: {key: value for key, value in rule.items() if key != "target"}
            for rule in document["impute"]
        },
        balance=document["balance"],
        errors={"correct": True},
    ).completed


def by_commands(path: Path) -> pd.DataFrame:
    """`init` and then `run`, with nothing edited."""

    def ratioflow(*arguments: object) -> None:
        command = [Path(sys.executable).with_name("ratioflow"), *map(str, arguments)]
        subprocess.run(command, check=True)

    ratioflow("init", path)
    ratioflow("run", path.with_suffix(".toml"))
    ratioflow("export", path.parent / "runs" / "latest", "--to", path.with_suffix(".parquet"))
    return pd.read_parquet(path.with_suffix(".parquet"))


def errors(config: Path, scorer: dict[str, Any], seed: list[int], commands: bool) -> np.ndarray:
    """The cell, domain and total errors: of the written configuration, then of the proposed."""
    written = tomllib.loads(config.read_text())
    items = [rule["target"] for rule in written["impute"]]
    as_text = {level["column"]: str for level in written["level"]}
    forms = pd.read_csv(config.parent / written["extract"]["path"], dtype=as_text)
    given = scorer["spoil"](
        forms[items].to_numpy(float), forms["size"].to_numpy(), np.random.default_rng(seed)
    )
    delivery = forms.assign(**dict(zip(items, given.T, strict=True)))
    with TemporaryDirectory() as folder:
        delivery.to_csv(path := Path(folder) / "delivery.csv", index=False)
        proposed = (
            by_commands(path)
            if commands
            else by_library(delivery, propose([path], path.with_suffix(".toml"), {}).document)
        )
    results = by_library(delivery, written), proposed
    return np.array([scorer["figures"](result, given, forms, written)[:3] for result in results])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("forms", type=Path)
    parser.add_argument("scorer")
    parser.add_argument("--repeats", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--commands", action="store_true", help="use the commands, not the library")
    options = parser.parse_args()
    scorer = runpy.run_path(options.scorer)
    for config in sorted(options.forms.glob("*.toml")):
        seeds = ([options.seed, repeat] for repeat in range(options.repeats))
        found = [errors(config, scorer, seed, options.commands) for seed in seeds]
        written, proposed = np.exp(np.log(found).mean(axis=0))
        cells = (
            f"{name} {ours:6.2f} for {theirs:6.2f} (× {ours / theirs:.2f})"
            for name, ours, theirs in zip(
                ("cell", "domain", "total"), proposed, written, strict=True
            )
        )
        print(f"{config.stem:12}", *cells, sep="  ", flush=True)


if __name__ == "__main__":
    main()
