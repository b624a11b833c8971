"""A made-up census that behaves like a real one: skewed, uneven, with gaps and slips."""

from pathlib import Path
from string import ascii_uppercase

import numpy as np
import pandas as pd

from ratiocore.errors import InputError

LEVELS = {"1.5": "division", "2": "major_group", "3": "group", "3.5": "class"}
PREDICTORS = {
    "sales": ["expenditure", "employees"],
    "expenditure": ["sales", "employees"],
    "salary": ["expenditure", "employees"],
}
GAP_RATES = {"sales": 0.06, "expenditure": 0.10, "salary": 0.13}
DIVISIONS = {"D": 6, "E1": 9, "E2": 25, "G1": 37, "H": 43, "I1": 53, "I2": 57, "K1": 68, "M1": 75}
"""Each division, and the number of its first major group."""

THOUSANDFOLD = 0.0004
UNCODED = 0.003


def _classes(rng: np.random.Generator) -> pd.DataFrame:
    """The finest classes, each with its parents and the traits that it partly takes from them."""
    classes = []
    for division, first in DIVISIONS.items():
        traits = rng.normal(size=4)
        for major in range(first, first + 3):
            of_major = traits + rng.normal(0, 0.6, 4)
            for digit in range(1, rng.integers(3, 6)):
                of_group = of_major + rng.normal(0, 0.4, 4)
                for letter in ascii_uppercase[: rng.integers(1, 4)]:
                    codes = (
                        division,
                        f"{major:02}",
                        f"{major:02}{digit}",
                        f"{major:02}{digit}{letter}",
                    )
                    classes.append((*codes, *(of_group + rng.normal(0, 0.25, 4))))
    return pd.DataFrame(classes, columns=[*LEVELS.values(), "size", "output", "margin", "labour"])


def make_census(rows: int, seed: int = 0) -> pd.DataFrame:
    """Amounts are in thousands."""
    rng = np.random.default_rng(seed)
    classes = _classes(rng)
    popularity = rng.lognormal(0, 1.5, len(classes))
    drawn = classes.iloc[rng.choice(len(classes), rows, p=popularity / popularity.sum())]
    size, output, margin, labour = drawn[["size", "output", "margin", "labour"]].to_numpy().T

    employees = np.ceil(rng.lognormal(1.5 + 0.3 * size, 1.15))
    sales = employees**1.05 * rng.lognormal(5 + 0.35 * output, 0.55)
    expenditure = sales * rng.lognormal(-0.13 + 0.04 * margin, 0.13)
    salary = expenditure * employees**-0.05 * rng.lognormal(-1.3 + 0.25 * labour, 0.33)
    salary[(employees == 1) & (rng.random(rows) < 0.4)] = 0  # an owner who works alone

    census = drawn[list(LEVELS.values())].reset_index(drop=True)
    census.loc[rng.random(rows) < UNCODED, "class"] = None
    census.insert(0, "id", pd.Series(rng.permutation(rows) + 1).astype(str).str.zfill(8))
    silent = rng.random(rows) < 0.003  # sent back an empty form
    census["employees"] = pd.Series(employees, dtype="Int64").mask(silent)
    reluctance = np.where(employees < 5, 1.3, 0.8)
    for name, amounts in {"sales": sales, "expenditure": expenditure, "salary": salary}.items():
        slipped = (rng.random(rows) < THOUSANDFOLD) & (employees < 5)  # written in units
        keyed = pd.Series(np.round(amounts * np.where(slipped, 1000, 1)), dtype="Int64")
        census[name] = keyed.mask(silent | (rng.random(rows) < GAP_RATES[name] * reluctance))
    return census


def configuration(extract: str) -> str:
    levels = (
        f'[[level]]\nname = "{name}"\ncolumn = "{column}"\n' for name, column in LEVELS.items()
    )
    rules = (
        f'[[impute]]\ntarget = "{target}"\nby = ["{by[0]}", "{by[1]}"]\n'
        for target, by in PREDICTORS.items()
    )
    errors = "[errors]\ncorrect = true  # replace the values that are found to be wrong\n"
    return "\n".join([f'[extract]\npath = "{extract}"\nid = "id"\n', *levels, *rules, errors])


def write_demo(folder: Path, rows: int) -> Path:
    """Write the census and its configuration, and give the latter. No file is overwritten."""
    files = {
        folder / "census.csv": make_census(rows).to_csv(index=False, lineterminator="\n"),
        (config := folder / "census.toml"): configuration("census.csv"),
    }
    for path, text in files.items():
        if path.exists() and path.read_bytes() != text.encode():
            raise InputError(
                f"{path} is not this demo's, and is left as it is. Name another folder, or run "
                f"what is there: ratioflow run {config}"
            )
    folder.mkdir(parents=True, exist_ok=True)
    for path, text in files.items():
        path.write_bytes(text.encode())
    return config
