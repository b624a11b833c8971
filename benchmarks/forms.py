"""Reads a table of complete forms, for the benchmarks that hide some of it."""

import tomllib
from pathlib import Path
from typing import Any

import pandas as pd


def read_forms(configuration: Path) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The forms, and the arguments of `ratiocore.impute` that their configuration stands for."""
    config = tomllib.loads(configuration.read_text())
    levels = [level["column"] for level in config["level"]]
    targets = {rule.pop("target"): rule for rule in config["impute"]}
    extract = configuration.parent / config["extract"]["path"]
    forms = pd.read_csv(extract, dtype=dict.fromkeys(levels, str) | dict.fromkeys(targets, float))
    job = {"id": config["extract"]["id"], "levels": levels, "targets": targets}
    return forms, job | {"balance": config.get("balance", [])}
