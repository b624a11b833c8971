"""A run's folder holds all that is needed to read it."""

import json
import shutil
import subprocess
import sys

import pytest

from harness import LEVELS, RULES, census, query, write_project
from ratioflow.audit.store.runs import Run
from ratioflow.intake.config.document import load_config

OVERRIDDEN = RULES + 'min = 1\n[[impute.override]]\ndomain = "2:01"\nmin_donors = 7\n'


@pytest.fixture(scope="module")
def second(ratioflow, tmp_path_factory):
    """A run that differs from the one before, and has edits."""
    folder, frame = tmp_path_factory.mktemp("contained"), census()
    ratioflow("run", write_project(folder))
    frame.loc[1, ["sales", "salary", "expenditure"]] *= 1000
    rules, levels = OVERRIDDEN + "[thousands]\ncorrect = true", LEVELS.replace('"3"', "3")
    config = write_project(folder, frame, rules, levels, 'max_age = "36h"\nmissing = [-9]')
    return config, ratioflow("run", config, "--json").folder


@pytest.fixture
def alone(second, tmp_path):
    run = shutil.copytree(second[1], tmp_path / second[1].name)
    for file in run.iterdir():
        file.chmod(0o600)
    return run


def test_the_report_is_made_again_as_it_was(ratioflow, second, alone):
    stored = (alone / "report.html").read_text()
    (alone / "report.html").unlink()
    assert ratioflow("report", alone, "--to", alone.parent / "again.html").code == 0
    again = (alone.parent / "again.html").read_text()
    assert "the settings have changed" in again
    assert again.replace(str(alone), str(second[1])) == stored


def test_no_report_is_made_from_altered_files(ratioflow, alone):
    (alone / "changes.json").write_text("{}")
    ran = ratioflow("report", alone, "--to", alone.parent / "again.html")
    assert (ran.code, "altered" in ran.err) == (2, True)


def test_the_settings_come_back_as_they_were_resolved(second):
    stored, parsed = Run.open(second[1]).settings, load_config(second[0]).settings
    assert stored == parsed
    assert stored.model_dump(exclude_unset=True) == parsed.model_dump(exclude_unset=True)


@pytest.mark.parametrize("format", [1, 2])
def test_stored_settings_are_not_judged_again(alone, format):
    """As if an earlier version had allowed a key and values that this one refuses."""
    manifest = json.loads((alone / "manifest.json").read_text())
    (alone / "manifest.json").write_text(json.dumps(manifest | {"format_version": format}))
    if format == 1:
        text = (alone / "config.toml").read_text()
        (alone / "config.toml").write_text(text.replace("min = 1", "max = -1\nfence = 0\nold = 1"))
    else:
        settings = json.loads((alone / "settings.json").read_text())
        settings["resolved"]["impute"][1] |= {"max": -1, "fence": 0, "old": 1}
        (alone / "settings.json").write_text(json.dumps(settings))
    rule = Run.open(alone).settings.targets["salary"]
    assert (rule.max, rule.fence, rule.predictors) == (-1, 0, ["expenditure", "employees"])


def test_the_database_is_in_the_format_of_duckdb_1(second):
    [tags] = query(second[1], "SELECT tags FROM duckdb_databases() WHERE NOT internal").tags
    assert tags["storage_version"] == "v1.0.0+"


def test_a_duckdb_1_client_reads_every_table_and_view(second, tmp_path):
    install = ["uv", "pip", "install", "--python", sys.executable, "--target", tmp_path]
    if not shutil.which("uv") or subprocess.run([*install, "duckdb==1.1.3"]).returncode:
        pytest.skip("DuckDB 1.1.3 cannot be installed")
    tables = list(query(second[1], "SHOW TABLES").name)
    program = """if True:
        import sys, duckdb
        audit = duckdb.connect(sys.argv[1], read_only=True)
        print(duckdb.__version__, *(len(audit.table(t).fetchall()) for t in sys.argv[2:]))"""
    command = [sys.executable, "-c", program, second[1] / "audit.duckdb", *tables]
    read = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    sizes = [str(len(query(second[1], f"FROM {table}"))) for table in tables]
    assert read.stdout.split() == ["1.1.3", *sizes], read.stderr
