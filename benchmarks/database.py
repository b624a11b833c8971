"""A run from PostgreSQL, beside psql's COPY to a file and a run on that: database.py URL CONFIG

CONFIG reads census.csv, as the one of make_census.py does, and the database has the same records in
a table `census`. The processor time is that of the client's side.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def measure(title: str, *command: object) -> None:
    started = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    _, status, used = os.wait4(subprocess.Popen([*map(str, command)], **quiet).pid, 0)
    if status:
        sys.exit(f"{title} failed.")
    wall, processor = time.perf_counter() - started, used.ru_utime + used.ru_stime
    print(f"{title:<20}{wall:6.1f} s, {processor:5.1f} s of CPU, {used.ru_maxrss / 2**20:.2f} GB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url")
    parser.add_argument("config", type=Path)
    options = parser.parse_args()
    text = options.config.read_text()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        copy = f"\\copy census TO '{folder / 'census.csv'}' CSV HEADER"
        measure("COPY", "psql", options.url, "-c", copy)
        through_psycopg = options.url.replace("://", "+psycopg://")
        sources = {
            "run on the file": 'path = "census.csv"',
            "run, ADBC": f'url = "{options.url}"\ntable = "census"',
            "run, SQLAlchemy": f'url = "{through_psycopg}"\ntable = "census"',
        }
        for number, (title, source) in enumerate(sources.items()):
            config = folder / f"{number}.toml"
            config.write_text(text.replace('path = "census.csv"', source))
            out = folder / f"runs-{number}"
            measure(title, sys.executable, "-m", "ratioflow", "run", config, "--out", out)


if __name__ == "__main__":
    main()
