"""Whether silent forms come out like real ones.

FOLDER has a NAME.toml for each NAME.csv of complete forms. A share of the forms lose every target,
and are imputed. For each item, over the silent forms of all repeats, it prints imputed and true

    zeros, negatives   in per cent
    spread             the interquartile range of the item over its last predictor, the size
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from deliveries import read_forms

SILENT = 0.1


def features(item: pd.Series, size: pd.Series) -> list[float]:
    low, high = (item / size).quantile([0.25, 0.75])
    return [100 * (item == 0).mean(), 100 * (item < 0).mean(), high - low]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--method", default="donor")
    parser.add_argument("--repeats", type=int, default=10)
    options, misses = parser.parse_args(), []
    for path in sorted(options.folder.glob("*.toml")):
        forms, imputed, true = read_forms(path), [], []
        for repeat in range(options.repeats):
            silent = np.random.default_rng(repeat).random(len(forms.true)) < SILENT
            given = forms.true.assign(**{i: forms.true[i].mask(silent) for i in forms.items})
            imputed.append(forms.impute(given, method=options.method).completed[silent])
            true.append(forms.true[silent])
        both = [pd.concat(each, ignore_index=True) for each in (imputed, true)]
        for item, rule in forms.targets.items():
            ours, theirs = np.array([features(each[item], each[rule["by"][-1]]) for each in both])
            spread = ours[2] / theirs[2] - 1 if theirs[2] else np.nan
            misses.append([*(ours - theirs)[:2], 100 * spread])
            print(
                f"{path.stem:10} {item:15} zeros {ours[0]:5.1f} for {theirs[0]:5.1f}  "
                f"negatives {ours[1]:5.1f} for {theirs[1]:5.1f}  spread {spread:+.1%}",
                flush=True,
            )
    worst = np.nanmax(np.abs(misses), axis=0)
    print("worst: zeros {:.1f} points, negatives {:.1f} points, spread {:.1f} %".format(*worst))


if __name__ == "__main__":
    main()
