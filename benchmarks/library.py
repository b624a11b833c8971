"""Time ratiocore.impute: library.py CONFIG [--whole] METHOD…

It uses first predictors only, as the R script does; or with --whole, all of the configuration.
Prints the best of three calls for each method (fewer, once they have taken half a minute).
"""

import sys
import time
import tomllib
from pathlib import Path

import pandas as pd

import ratiocore


def main(config_path: str, *arguments: str) -> None:
    config = tomllib.loads(Path(config_path).read_text())
    levels = [level["column"] for level in config["level"]]
    job = {"targets": {rule["target"]: rule["by"][:1] for rule in config["impute"]}}
    if "--whole" in arguments:
        job = {"targets": {rule.pop("target"): rule for rule in config["impute"]}}
        job |= {key: config[key] for key in ("balance", "errors")}
    frame = pd.read_csv(Path(config_path).with_suffix(".csv"), dtype=dict.fromkeys(levels, str))
    for method in (argument for argument in arguments if argument != "--whole"):
        ratiocore.impute(frame[:5000], "id", levels, method=method, **job)  # loads numba
        seconds = []
        while len(seconds) < 3 and sum(seconds) < 30:
            started = time.perf_counter()
            ratiocore.impute(frame, "id", levels, method=method, **job)
            seconds.append(time.perf_counter() - started)
        print(method, min(seconds), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
