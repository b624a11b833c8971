"""Time each command and method beside the peers, and print the ratios and the peak memory.

    ./run python benchmarks/speed.py                       # everything
    ./run python benchmarks/speed.py --rows 3e6 --parts run library

The R peer needs Rscript with data.table, and is left out without. Banff is installed by uv into an
environment of its own, and is run up to 3 million records, or 250,000 forms.
"""

import argparse
import json
import multiprocessing
import os
import re
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

HERE = Path(__file__).parent
RATIOFLOW = [sys.executable, "-m", "ratioflow"]
PARTS = ["run", "library", "commands", "methods", "shapes", "features", "forms"]
OTHER_METHODS = [
    "A",
    "B",
    "C",
    "A'",
    "B'",
    "C'",
    "means",
    "median",
    "huber",
    "tukey",
    "boost",
    "auto",
]
AWKWARD = ["tiny-domains", "one-giant", "20-targets", "200-passengers", "long-ids", "half-missing"]
BANFF_ROWS, BANFF_FORMS = 3_000_000, 250_000


@dataclass
class Timing:
    seconds: float
    gigabytes: float
    out: str = ""


def measure(*command: object, **more_environment: str) -> Timing:
    """Memory is the peak resident size of the process and its children together."""
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        env, started = os.environ | more_environment, time.perf_counter()
        process = psutil.Popen([*map(str, command)], stdout=out, stderr=err, env=env)
        peaks, done = [0], threading.Event()

        def watch() -> None:
            while not done.wait(0.2):
                with suppress(psutil.Error):
                    peaks.append(
                        sum(p.memory_info().rss for p in (process, *process.children(True)))
                    )

        threading.Thread(target=watch).start()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        done.set()
        out.seek(0), err.seek(0)
        if status:
            sys.exit(f"{command} failed:\n{err.read()}")
        return Timing(seconds, max(*peaks, usage.ru_maxrss * 1024) / 1e9, out.read())


@contextmanager
def running_server() -> Iterator[None]:
    from ratioflow.flows.server import prefect_server

    with prefect_server() as server:
        server.wait_until_ready()
        yield


def _write(shape: str, rows: int, folder: Path) -> None:
    from shapes import write

    write(shape, rows, folder)


@dataclass
class Bench:
    folder: Path
    rows: int
    peers: dict[str, Timing] = field(default_factory=dict)

    @classmethod
    def on(cls, shape: str, rows: int, root: Path) -> "Bench":
        bench = cls(root / f"{shape}-{rows}", rows)
        if not bench.config.exists():  # in a child, whose memory the timed programs do not inherit
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                pool.apply(_write, (shape, rows, bench.folder))
        shutil.rmtree(bench.folder / "runs", ignore_errors=True)
        print(f"\n{shape}, {rows:,} records", flush=True)
        return bench

    @property
    def config(self) -> Path:
        return self.folder / "census.toml"

    def show(self, work: str, timing: Timing, *peers: str) -> None:
        known = [peer for peer in peers if peer in self.peers]
        ratios = [f"{self.peers[peer].seconds / timing.seconds:.2f}× {peer}" for peer in known]
        figures = f"{timing.seconds:8.2f} s {timing.gigabytes:5.2f} GB"
        print(f"  {work:<34}{figures}   {', '.join(ratios)}", flush=True)

    def _peer(self, name: str, timing: Timing, pattern: str = "") -> None:
        seconds = float(re.search(pattern, timing.out)[1]) if pattern else timing.seconds
        self.peers[name] = Timing(max(seconds, 0.01), timing.gigabytes)
        self.show(f"peer: {name}", self.peers[name])

    def r_script(self) -> None:
        if shutil.which("Rscript"):
            script = HERE / "peers" / "datatable_baseline.R"
            timing = measure("Rscript", script, self.folder / "census.csv", self.folder / "r.csv")
            self._peer("R script", timing)
            self._peer("R compute", timing, r"compute ([\d.]+)")

    def banff(self, script: str = "banff_baseline.py") -> None:
        uv = [
            os.environ.get("UV", "uv"),
            "run",
            "--isolated",
            "--no-project",
            "--with",
            "banff==3.1.3",
        ]
        timing = measure(*uv, HERE / "peers" / script, self.config, self.folder / "banff")
        self._peer("Banff procedures", timing, r"procedures: ([\d.]+)")

    def run(self, work: str, method: str = "ratio", **environment: str) -> Path:
        config = self.folder / "method.toml"
        config.write_text(self.config.read_text().replace("by = ", f'method = "{method}"\nby = '))
        timing = measure(*RATIOFLOW, "run", config, "--json", **environment)
        self.show(work, timing, "Banff procedures", "R script")
        return Path(json.loads(timing.out)["folder"])

    def library(self, *methods: str) -> None:
        timing = measure(sys.executable, HERE / "library.py", self.config, *methods)
        for method, seconds in map(str.split, timing.out.splitlines()):
            self.show(f"impute(), {method}", Timing(float(seconds), timing.gigabytes), "R compute")

    def commands(self) -> None:
        run, to = self.run("run, server running"), self.folder / "out"
        accept = "--accept", "a benchmark"
        for work, arguments in {
            "--help": [],
            "status": [run],
            "explain": [run, "10000007"],
            "verify": [run],
            "export": [run, "--to", to.with_suffix(".parquet"), *accept],
            "export --sdmx": [run, "--to", to.with_suffix(".csv"), *accept],
            "export --table calls": [run, "--to", to.with_suffix(".xlsx")],
            "estimate --by level_2": [run, *accept],
            "report --shareable": [run, "--to", to.with_suffix(".html")],
            "init --force": [self.folder / "census.csv", "--to", to.with_suffix(".toml")],
            "check": [self.config],
            "rerun": [run, "--domain", "2:01"],
            "diff": [run, run.with_name("latest")],
            "approve": [run, *accept],
            "prune": [run.parent, "--keep", "0"],
            "simulate --repeats 2": [self.config, "--methods", "ratio,wada"],
        }.items():
            self.show(work, measure(*RATIOFLOW, *work.split(), *arguments))
        shutil.rmtree(self.folder / "simulations")

    def reruns(self) -> None:
        """Each with its own server, as the run that it is held against."""
        run, text = self.run("run, own server"), self.config.read_text()
        with (self.folder / "census.csv").open() as extract:
            late = extract.readline() + "9" + extract.readline()
        files = {
            "answers.csv": "id,column,action,value,reason\n10000007,sales,answer,1234,a call\n",
            "answered.toml": text + '\n[run]\ndecisions = "answers.csv"\n',
            "late.csv": late,
            "late.toml": text.replace('"census.csv"', '["census.csv", "late.csv"]'),
        }
        for name, content in files.items():
            (self.folder / name).write_text(content)
        for work, arguments in {
            "a division": ["--domain", "2:01"],
            "an answer": ["--changed", "--config", self.folder / "answered.toml"],
            "a late return": ["--changed", "--config", self.folder / "late.toml"],
        }.items():
            timing = measure(*RATIOFLOW, "rerun", run, "--json", *arguments)
            self.show(f"rerun for {work}", timing)
            child = json.loads(timing.out)["folder"]
            self.show("  its diff", measure(*RATIOFLOW, "diff", run, child))
        shutil.rmtree(self.folder / "runs")

    def features(self) -> None:
        from features import configurations

        config = self.folder / "feature.toml"
        for feature, text in configurations(self.folder).items():
            config.write_text(text)
            self.show(f"run, {feature}", measure(*RATIOFLOW, "run", config))
            shutil.rmtree(self.folder / "runs")

    def forms(self) -> None:
        """The whole job, under rules and with corrections."""
        if self.rows <= BANFF_FORMS:
            self.banff("banff_chain.py")
        self.run("run, own server")
        timing = measure(
            sys.executable, HERE / "library.py", self.config, "--whole", "ratio", "donor"
        )
        for method, seconds in map(str.split, timing.out.splitlines()):
            self.show(
                f"impute(), {method}", Timing(float(seconds), timing.gigabytes), "Banff procedures"
            )


def at_size(rows: int, parts: list[str], root: Path) -> None:
    bench = Bench.on("census", rows, root)
    bench.r_script()
    if "run" in parts:
        if rows <= BANFF_ROWS:
            bench.banff()
            with tempfile.TemporaryDirectory() as new:
                bench.run("run, the very first", NUMBA_CACHE_DIR=new, PREFECT_HOME=new)
        bench.reruns()
    if "library" in parts:
        bench.library("wada", "ratio")
    with running_server():
        if "commands" in parts:
            bench.commands()
        elif "run" in parts:
            bench.run("run, server running")
        if "methods" in parts:
            for method in OTHER_METHODS:
                shutil.rmtree(bench.folder / "runs", ignore_errors=True)
                bench.run(f"run, server running, {method}", method)
            bench.library(*OTHER_METHODS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", nargs="*", type=float, default=[1e4, 3e6, 3e7])
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--shapes", nargs="+", choices=AWKWARD, default=AWKWARD)
    parser.add_argument("--shape-rows", type=float, default=1e6)
    parser.add_argument("--forms", nargs="+", type=float, default=[2.5e5, 1e6])
    parser.add_argument("--folder", type=Path, help="keep the extracts here, for the next time")
    options = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ.pop("PREFECT_API_URL", None)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["PREFECT_HOME"], root = scratch, options.folder or Path(scratch)
        measure(*RATIOFLOW, "demo", Path(scratch) / "warm-up")
        for rows in options.rows:
            at_size(int(rows), options.parts, root)
        if "features" in options.parts:
            with running_server():
                Bench.on("survey", int(options.shape_rows), root).features()
        for rows in options.forms * ("forms" in options.parts):
            Bench.on("forms", int(rows), root).forms()
        for shape in ["census", *options.shapes] * ("shapes" in options.parts):
            bench = Bench.on(shape, int(options.shape_rows), root)
            if shape != "20-targets":  # the script knows three
                bench.r_script()
            with running_server():
                bench.run("run, server running")
            bench.library("wada")


if __name__ == "__main__":
    main()
