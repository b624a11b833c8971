"""The figures of docs/studies.md, docs/simulate.md and docs/boost.md, as Markdown tables.

wada FOLDER        Wada's study on each NAME.toml in the folder
pannekoek FOLDER   Pannekoek's, on each whole table and on one industry of the paper's size
outliers           the estimators on contaminated samples
planted            how often boosting finds the paper's model
timing CONFIG      Wada's study on a large census: time per repeat, and peak memory
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import tomllib
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

import ratiocore

SMALLEST_TABLE = 100
PAPERS_RECORDS = 274
SPLIT = 146_731
SAMPLES = Path(__file__).parents[1] / "tests" / "core" / "reference" / "samples.csv"


def show(title: str, table: pd.DataFrame) -> None:
    table = table.reset_index()
    rows = [table.columns, ["---"] * table.shape[1], *table.astype(object).to_numpy()]
    print(f"\n{title}\n")
    for row in rows:
        cells = (f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)


def command(config: Path, out: str, *options: str) -> list[str]:
    return [sys.executable, "-m", "ratioflow", "simulate", str(config), "--out", out, *options]


def simulate(config: Path, *options: str) -> dict[str, pd.DataFrame]:
    with tempfile.TemporaryDirectory() as out:
        ran = subprocess.run(command(config, out, "--json", *options), capture_output=True)
        if ran.returncode:
            sys.exit(ran.stderr.decode())
        with duckdb.connect(json.loads(ran.stdout)["database"], read_only=True) as connection:
            names = [name for (name,) in connection.execute("SHOW TABLES").fetchall()]
            return {name: connection.table(name).df().assign(table=config.stem) for name in names}


def studies(configs: list[Path], *options: str) -> dict[str, pd.DataFrame]:
    results = [simulate(config, *options) for config in configs]
    return {name: pd.concat([result[name] for result in results]) for name in results[0]}


def real_tables(folder: Path) -> list[Path]:
    return [
        config
        for config in sorted(folder.glob("*.toml"))
        if config.with_suffix(".csv").read_bytes().count(b"\n") > SMALLEST_TABLE
    ]


def wada(folder: Path) -> None:
    options = "--protocol", "wada", "--rate", "0.1", "--repeats", "500"
    found = studies(real_tables(folder), *options)
    for criterion in ("least_sum", "least_average", "greatest_sum"):
        won = found[f"wada_{criterion}"].query("level != 'all'")
        table = won.pivot_table("won", "level", ["target", "method"], "sum", sort=False)
        table.columns = [" ".join(pair) for pair in table.columns]
        show(criterion, table.sort_index().astype("Int64"))
    least = found["wada_least_sum"].query("level != 'all'")
    show("least_sum by table", least.pivot_table("won", "table", "method", "sum"))
    domains = found["wada_domains"].query("level != 'all'")
    sizes = pd.cut(domains["hidden"] / 50, [0, 100, 300, np.inf]).rename("records")
    by_size = domains.groupby([sizes, "method"])["least_sum"].sum().unstack()
    show("least_sum by the records that can be hidden", by_size)
    tuned = studies(real_tables(folder), *options, "--methods", "A:c=4,B:c=4,B'")["wada_least_sum"]
    tuned = tuned.query("level != 'all'")
    show("least_sum with c = 4", tuned.pivot_table("won", "table", "method", "sum"))


def one_industry(config: Path, folder: Path) -> Path | None:
    """A copy of the table with only its domain nearest in size to the paper's."""
    levels = [level["column"] for level in tomllib.loads(config.read_text()).get("level", [])]
    if not levels:
        return None
    table = pd.read_csv(config.with_suffix(".csv"), dtype=str, keep_default_na=False)
    sizes = pd.concat({level: table[level].value_counts().sort_index() for level in levels})
    level, code = (sizes - PAPERS_RECORDS).abs().idxmin()
    table[table[level] == code].to_csv(folder / f"{config.stem}.csv", index=False)
    (folder / config.name).write_text(config.read_text())
    return folder / config.name


def pannekoek_claims(title: str, configs: list[Path]) -> None:
    names = "means,median,huber,tukey,huber:c=6"
    found = studies(configs, "--protocol", "pannekoek", "--methods", names)
    case, figure = ["table", "target", "predictor"], "difference_percent"
    third = found["pannekoek_table_3"].pivot_table(figure, case, "method", sort=False)
    fourth = found["pannekoek_table_4"].dropna(subset="predictor")
    models = fourth.groupby(case, sort=False)[figure].agg(ratio="first", best="min")
    chosen = found["pannekoek_table_4"].query("method == 'boost'").set_index(case[:2])[figure]
    firsts = pd.MultiIndex.from_frame(found["pannekoek_table_3"].drop_duplicates(case[:2])[case])
    first = third.assign(**{"best sequence": models["best"]}).loc[firsts].droplevel("predictor")
    show(f"{title}: tables 3 and 4, first predictor", first.assign(boost=chosen))

    relative = third.div(third["means"], axis=0).drop(columns="means")
    summary = {"cases": relative.count(), "no worse": (relative <= 1).sum()}
    summary |= {"median": relative.median(), "worst": relative.max()}
    show(f"{title}: relative to means, every predictor", pd.DataFrame(summary))
    gains = models.join(chosen.rename("boost")).div(models["ratio"], axis=0).drop(columns="ratio")
    for which, gain in {"first": gains.loc[firsts], "second": gains.drop(firsts)}.items():
        summary = {"cases": gain.count(), "halved": (gain <= 0.5).sum(), "median": gain.median()}
        summary |= {"least": gain.min(), "worst": gain.max()}
        show(f"{title}: boosting, relative to the {which} predictor's ratio", pd.DataFrame(summary))


def pannekoek(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as copies:
        industries = [one_industry(config, Path(copies)) for config in real_tables(folder)]
        pannekoek_claims("One industry", [config for config in industries if config])
    pannekoek_claims("Whole tables", real_tables(folder))


def imputed_ratio(sample: pd.DataFrame, rule: dict[str, object]) -> float:
    frame = pd.concat([sample, pd.DataFrame({"x": [sample["x"].median()]})], ignore_index=True)
    result = ratiocore.impute(frame.reset_index(), "index", targets={"y": {"by": ["x"], **rule}})
    return float(result.imputations["value"].iloc[0] / sample["x"].median())


def outliers() -> None:
    samples = pd.read_csv(SAMPLES).set_index("sample")[["x", "y"]]
    clean, third = samples.loc["clean"], np.arange(len(samples.loc["clean"])) % 3 == 0
    cases = {"30 % low": samples.loc["low_30_percent"]} | {
        f"a third × {factor}": clean.assign(y=clean["y"] * np.where(third, factor, 1))
        for factor in (3, 10, 1000)
    }
    unfenced = {"fence": 1e9}
    rules = {
        "B'": {"method": "B'", **unfenced},
        "A": {"method": "A", **unfenced},
        "B": {"method": "B", **unfenced},
        "B, c = 4": {"method": "B", "c": 4, **unfenced},
        "huber": {"method": "huber"},
        "tukey": {"method": "tukey"},
        "ratio": {"method": "ratio"},
        "ratio, scale = mar, start = median": {"scale": "mar", "start": "median"},
    }
    ratios = {
        case: {name: imputed_ratio(sample, rule) for name, rule in rules.items()}
        for case, sample in cases.items()
    }
    show("The ratio found, for a true 2", pd.DataFrame(ratios))


def planted_ratios(records: int, wrong: float, seed: int) -> np.ndarray:
    rng = np.random.default_rng(seed)
    x = np.append(rng.lognormal(10.8, 1.1, records), [SPLIT / 3, SPLIT * 3])
    y = np.abs(np.where(x <= SPLIT, 0.81, 0.98) * x + 10 * np.sqrt(x) * rng.normal(size=len(x)))
    y *= np.where(rng.random(len(x)) < wrong, rng.choice([0.1, 10, 1000], len(x)), 1)
    y[-2:] = np.nan
    staff = np.ceil(x / 3000 * rng.lognormal(0, 0.5, len(x)))
    frame = pd.DataFrame({"id": range(len(x)), "x": x, "staff": staff, "y": y})
    result = ratiocore.impute(frame, "id", targets={"y": ["x", "staff"]}, method="boost")
    return result.completed["y"].to_numpy()[-2:] / x[-2:]


def planted() -> None:
    rows = {}
    for records in (PAPERS_RECORDS, 2000):
        for wrong in (0, 0.03):
            ratios = np.array([planted_ratios(records, wrong, seed) for seed in range(100)])
            below, above = np.median(ratios, axis=0)
            near = (np.abs(ratios - [0.81, 0.98]) <= 0.03).all(axis=1).sum()
            rows[records, f"{wrong:.0%}"] = {"below": below, "above": above, "within 0.03": near}
    show("100 samples each", pd.DataFrame.from_dict(rows, orient="index"))


def timing(config: Path) -> None:
    rows = {}
    for repeats in (10, 10, 60):  # the first may have to compile
        with tempfile.TemporaryDirectory() as out:
            options = "--protocol", "wada", "--repeats", str(repeats)
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            began = time.perf_counter()
            process = subprocess.Popen(command(config, out, *options), **quiet)
            _, status, used = os.wait4(process.pid, 0)
            if status:
                sys.exit(f"The study failed. See why with: ratioflow simulate {config}")
            rows[repeats] = {
                "wall s": time.perf_counter() - began,
                "CPU s": used.ru_utime + used.ru_stime,
                "peak GB": used.ru_maxrss / 1e6,
            }
    rows["each further repeat"] = {k: (rows[60][k] - rows[10][k]) / 50 for k in rows[10]}
    show("Wada's study, by repeats", pd.DataFrame.from_dict(rows, orient="index"))


def main() -> None:
    parts = {part.__name__: part for part in (wada, pannekoek, outliers, planted, timing)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", choices=parts)
    parser.add_argument("path", type=Path, nargs="?", metavar="FOLDER or CONFIG")
    options = parser.parse_args()
    if (options.path is None) != (options.part in ("outliers", "planted")):
        parser.error("wada, pannekoek and timing take a path; the others take none.")
    parts[options.part](*filter(None, [options.path]))


if __name__ == "__main__":
    main()
