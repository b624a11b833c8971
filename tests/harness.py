"""Small extracts, and ways to run the program on them.

The `ratioflow` fixture of conftest.py runs a command inside the test's process, against one shared
Prefect server, in about a second. `spawn` starts the real program, with a server of its own.
"""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import duckdb
import numpy as np
import pandas as pd

LEVELS = """
[[level]]
name = "2"
column = "division"

[[level]]
name = "3"
column = "group"
"""
RULES = """
[[impute]]
target = "sales"
by = ["expenditure", "employees"]

[[impute]]
target = "salary"
by = ["expenditure", "employees"]
"""
SALES_RATIOS = {"011": 2.0, "012": 3.0, "021": 1.5, "022": 4.0}


def census(records=400, seed=0):
    """Four groups in two divisions. Every tenth record lacks sales, and every seventh salary."""
    rng = np.random.default_rng(seed)
    group = np.sort(np.resize(list(SALES_RATIOS), records))
    expenditure = np.round(rng.lognormal(7, 1, records))
    ratio = pd.Series(group).map(SALES_RATIOS).to_numpy()
    frame = pd.DataFrame(
        {
            "id": [f"{number:05}" for number in range(records)],
            "division": [code[:2] for code in group],
            "group": group,
            "employees": np.ceil(expenditure / 100 * rng.lognormal(0, 0.3, records)),
            "expenditure": expenditure,
            "sales": np.round(ratio * expenditure * rng.lognormal(0, 0.1, records)),
            "salary": np.round(0.3 * expenditure * rng.lognormal(0, 0.2, records)),
        }
    )
    frame.loc[::10, "sales"] = np.nan
    frame.loc[::7, "salary"] = np.nan
    return frame


def with_text(frame, row, column, text):
    frame = frame.astype({column: object})
    frame.loc[row, column] = text
    return frame


def write_project(folder, frame=None, rules=RULES, levels=LEVELS, extract=""):
    """Write census.csv and census.toml, and give the latter. Row r is on line r + 2."""
    folder.mkdir(parents=True, exist_ok=True)
    (census() if frame is None else frame).to_csv(folder / "census.csv", index=False)
    config = folder / "census.toml"
    config.write_text(f'[extract]\npath = "census.csv"\nid = "id"\n{extract}\n{levels}{rules}')
    return config


def query(run, sql):
    with duckdb.connect(Path(run) / "audit.duckdb", read_only=True) as connection:
        return connection.execute(sql).df()


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def folder(self):
        """Of a command that was given --json."""
        assert self.json["folder"], self.err
        return Path(self.json["folder"])


def environment(home, **more):
    """With a Prefect home of its own, and no server named."""
    own = {key: value for key, value in os.environ.items() if not key.startswith("PREFECT_")}
    return own | {"PREFECT_HOME": str(home)} | more


def spawn(*arguments, env=None, **options):
    command = [sys.executable, "-m", "ratioflow", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, env=env, **(pipes | options))


def finished(process):
    out, err = process.communicate(timeout=300)
    return Ran(process.returncode, out, err)


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return found


WITHOUT_DOUBTS = mock.patch("ratiocore.pipeline.needs_doubts", new=mock.Mock(return_value=False))
"""Decorates a test in which the library is to take every reported value as right."""

COUNTS_DIFFER = """FROM fits LEFT JOIN (SELECT run_id, target, predictor, level, domain, count(*) n
    FROM exclusions GROUP BY ALL) USING (run_id, target, predictor, level, domain)
    WHERE excluded <> coalesce(n, 0)"""
"""The fits whose count of excluded donors is not that of the view `exclusions`."""
