"""Time ratiocore.impute with first predictors only: library.py CONFIG METHOD…

Prints the best of three calls for each method (fewer, once they have taken half a minute).
"""

import sys
import time
import tomllib
from pathlib import Path

import pandas as pd

import ratiocore


def main(config_path: str, *methods: str) -> None:
    config = tomllib.loads(Path(config_path).read_text())
    levels = [level["column"] for level in config["level"]]
    targets = {rule["target"]: rule["by"][:1] for rule in config["impute"]}
    frame = pd.read_csv(Path(config_path).with_suffix(".csv"), dtype=dict.fromkeys(levels, str))
    for method in methods:
        ratiocore.impute(frame[:5000], "id", levels, targets=targets, method=method)  # loads numba
        seconds = []
        while len(seconds) < 3 and sum(seconds) < 30:
            started = time.perf_counter()
            ratiocore.impute(frame, "id", levels, targets=targets, method=method)
            seconds.append(time.perf_counter() - started)
        print(method, min(seconds), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
