import itertools
from dataclasses import dataclass

import pytest

from ratioflow.intake.config.document import parse_config
from ratioflow.intake.database import Connection, connect
from ratioflow.intake.load.ingest import extract_files, ingest
from ratioflow.intake.sources.extract import Extract

LEVEL = '[[level]]\nname = "2"\ncolumn = "code"'
RULE = '[[impute]]\ntarget = "sales"\nby = ["costs"]'


@dataclass
class Loaded:
    extract: Extract
    connection: Connection

    def query(self, sql):
        return self.connection.execute(sql).fetchall()

    def column(self, name):
        return [value for (value,) in self.query(f'SELECT "{name}" FROM records ORDER BY __row')]

    @property
    def records(self):
        return self.query("SELECT id, code, sales, costs FROM records ORDER BY __row")

    @property
    def originals(self):
        return self.query("FROM originals ORDER BY ALL")


@pytest.fixture
def load(tmp_path):
    """Ingest `content`, or the files already at `path`, and check that no copy is left."""
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    numbers = itertools.count()

    def load(content=None, extract="", *, path="a.csv", levels=LEVEL, rule=RULE, wanted=None):
        if content is not None:
            (tmp_path / path).write_bytes(content.encode() if isinstance(content, str) else content)
        text = f"[extract]\npath = {path!r}\nid = 'id'\n{extract}\n{levels}\n{rule}"
        config = parse_config(text, tmp_path / f"{next(numbers)}.toml")
        connection = connect()
        try:
            files = extract_files(config, config.settings.extract.path)
            return Loaded(ingest(config, files, connection, scratch, wanted), connection)
        finally:
            assert not list(scratch.iterdir())

    return load


@pytest.fixture
def amounts(load):
    """Ingest a file whose sales are these texts."""

    def amounts(texts, extract="", separator=","):
        rows = [["id", "code", "sales", "costs"]]
        rows += [[str(n), "A", f'"{text}"', "1"] for n, text in enumerate(texts)]
        return load("".join(separator.join(row) + "\n" for row in rows), extract)

    return amounts
