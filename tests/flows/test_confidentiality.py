"""A marker is planted in the records, and looked for wherever it must not be."""

import sqlite3

import httpx
import psutil
import pytest

from harness import RULES, census, environment, finished, spawn, with_text, write_project
from ratiocore import pipeline

MARKER, AMOUNT = "zqxjmarker", "918273645"
EXPECT = """
[[expect]]
type = "ExpectColumnValuesToBeInSet"
kwargs = { column = "name", value_set = ["x"] }
"""


def marked():
    frame = census().assign(id=lambda f: MARKER + f.id, name=MARKER).replace({"011": MARKER})
    return with_text(with_text(frame, 2, "salary", f"12{MARKER}"), 3, "sales", AMOUNT)


def traces(folder):
    files = [file for file in folder.rglob("*") if file.is_file()]
    return [f for f in files if any(m.encode() in f.read_bytes() for m in (MARKER, AMOUNT))]


def test_no_record_reaches_prefect_or_a_temporary_file(tmp_path):
    home, temporary, elsewhere = (tmp_path / name for name in ("home", "tmp", "cwd"))
    for folder in (temporary, elsewhere):
        folder.mkdir()
    env = environment(home, TMPDIR=str(temporary))
    config = write_project(tmp_path / "data", marked(), RULES + EXPECT)

    def run():
        return finished(spawn("run", config, env=env, cwd=elsewhere)).code

    assert run() == 3
    assert traces(tmp_path / "data" / "runs")
    with (extract := tmp_path / "data" / "census.csv").open("a") as file:
        file.write(f"{MARKER},01,{AMOUNT}\n")  # cut short; DuckDB's error would quote it
    assert run() == 2
    extract.write_text(marked().to_csv(index=False, header=False))
    assert run() == 2

    assert traces(home) == []
    assert [*temporary.iterdir(), *elsewhere.iterdir()] == []
    with sqlite3.connect(home / "ratioflow.db") as database:
        assert database.execute("SELECT state_name FROM flow_run").fetchall() == [("Failed",)] * 3
        tasks = dict(database.execute("SELECT name, state_name FROM task_run"))
        assert (tasks["fit sales at level 3"], tasks["publish"]) == ("Completed", "Completed")
        assert '"imputed": 40' in database.execute("SELECT data FROM artifact").fetchone()[
            0
        ].replace("\\", "")


def test_the_text_of_an_unexpected_exception_is_kept_from_prefect(
    ratioflow, tmp_path, monkeypatch, caplog
):
    def raising(*_):
        raise ValueError(MARKER.upper())

    monkeypatch.delenv("RATIOFLOW_DEBUG", raising=False)
    monkeypatch.setattr(pipeline, "exclude", raising)
    ran = ratioflow("run", write_project(tmp_path))
    assert (ran.code, "An unexpected ValueError" in caplog.text) == (1, True)
    assert MARKER.upper() not in caplog.text + ran.err


def test_the_server_listens_on_loopback_only_and_wants_its_password(server):
    sockets = psutil.Process(server.process.pid).net_connections()
    assert {s.laddr.ip for s in sockets} == {"127.0.0.1"}
    with pytest.raises(httpx.HTTPStatusError, match="401"):
        httpx.post(f"{server.url}/flow_runs/filter", trust_env=False).raise_for_status()
