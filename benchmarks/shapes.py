"""Extracts for timing: the usual census, and shapes that are awkward in one way each."""

from collections.abc import Callable
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import questionnaire
from make_census import CONFIG, census

LEVELS = ["level_1_5", "level_2", "level_3", "level_3_5"]
AMOUNTS = ["sales", "expenditure", "salary"]


def tiny_domains(table: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    homes = table["level_3_5"].astype(str).sample(50_000, replace=True, random_state=0)
    drawn = rng.integers(0, 50_000, len(table))
    placed = table.loc[homes.index[drawn], LEVELS].reset_index(drop=True)
    placed["level_3_5"] = placed["level_3"].astype(str) + "-" + drawn.astype(str)
    return table.assign(**placed)


def one_giant(table: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    table.loc[rng.random(len(table)) < 0.9, LEVELS] = table.loc[0, LEVELS].to_numpy()
    return table


def many_targets(table: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    for n in range(17):
        item = (table["expenditure"] * rng.lognormal(-3, 0.5, len(table))).round()
        table[f"item_{n}"] = item.astype("Int64").mask(rng.random(len(table)) < 0.05)
    return table


def passengers(table: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    extra = rng.integers(0, 1000, (len(table), 200), np.int16)
    return table.join(pd.DataFrame(extra).add_prefix("other_"))


def long_ids(table: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    tail = pd.Series(rng.integers(0, 2**62, len(table))).astype(str)
    return table.assign(id="register/establishment/" + table["id"].astype(str) + "/" + tail * 2)


def half_missing(table: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    return table.assign(**{a: table[a].mask(rng.random(len(table)) < 0.44) for a in AMOUNTS})


def survey(table: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """With the columns that the optional features need. Each id is there in three months."""
    stratum, rows = rng.integers(0, 40, len(table)), np.arange(len(table))
    status = np.where(rng.random(len(table)) < 0.03, "dormant", "live")
    return table.assign(
        stratum=stratum, weight=1.0 + stratum, status=status, month=1 + rows % 3, unit=rows // 3
    )


SHAPES: dict[str, Callable[[pd.DataFrame, np.random.Generator], pd.DataFrame]] = {
    "census": lambda table, _: table,
    "tiny-domains": tiny_domains,
    "one-giant": one_giant,
    "20-targets": many_targets,
    "200-passengers": passengers,
    "long-ids": long_ids,
    "half-missing": half_missing,
    "survey": survey,
}


def write(shape: str, rows: int, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if shape == "forms":
        duckdb.from_df(questionnaire.forms(rows)).write_csv(str(folder / "census.csv"))
        (folder / "census.toml").write_text(questionnaire.configuration())
        return
    table = SHAPES[shape](census(rows), np.random.default_rng(1))
    duckdb.from_df(table).write_csv(str(folder / "census.csv"))
    rule = '\n[[impute]]\ntarget = "{}"\nby = ["expenditure", "employees"]\n'
    items = [rule.format(column) for column in table if column.startswith("item_")]
    (folder / "census.toml").write_text(CONFIG + "".join(items))
