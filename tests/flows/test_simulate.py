import re
import sqlite3

import duckdb
import pandas as pd
import pytest

from harness import RULES, census, environment, finished, spawn, wait_for, write_project
from ratiocore.simulation.trials import Experiment

QUICK = ["--methods", "ratio,means", "--json"]


def table(ran, name):
    with duckdb.connect(ran.json["database"], read_only=True) as connection:
        return connection.table(name).df()


def same_bits(ran, other):
    for name in ("by_domain", "repeats", "recommendations"):
        pd.testing.assert_frame_equal(table(ran, name), table(other, name), check_exact=True)


@pytest.mark.parametrize(
    ("protocol", "name", "rows", "heading"),
    [
        ("production", "overall", 2 * 6, "record error"),
        ("wada", "wada_least_sum", 2 * 2 * 3, "least average deviation"),
        ("pannekoek", "pannekoek_table_3", 2 * 2 * 4, "Table 4"),
    ],
)
@pytest.mark.slow
def test_each_protocol_writes_its_tables_and_report(
    ratioflow, tmp_path, protocol, name, rows, heading
):
    config = write_project(tmp_path)
    ran = ratioflow("simulate", config, "--protocol", protocol, "--repeats", 3, "--json")
    assert (ran.code, ran.json["status"]) == (0, "complete")
    assert [*(tmp_path / "simulations").iterdir()] == [ran.folder]
    assert ran.folder.name == ran.json["run_id"]
    assert len(table(ran, name)) == len(pd.read_csv(ran.folder / f"{name}.csv")) == rows
    assert table(ran, "repeats")["repeat"].max() == 3
    assert not any(file.stat().st_mode & 0o077 for file in [ran.folder, *ran.folder.iterdir()])
    for text in (ran.err, (ran.folder / "report.html").read_text()):
        assert heading in text
        assert "Recommendation" in text


@pytest.mark.slow
def test_the_recommended_lines_run(ratioflow, tmp_path):
    frame = census().assign(salary=lambda f: f.salary * 0 + 40 * f.employees)
    config = write_project(tmp_path, frame)
    ran = ratioflow("simulate", config, "--methods", "ratio,boost", "--repeats", 6, "--json")
    lines = "\n".join(advice["configuration"] for advice in ran.json["recommendations"])
    assert 'target = "salary"\nby = ["expenditure", "employees"]\nmethod = "boost"' in ran.err

    run = ratioflow("run", write_project(tmp_path, frame, lines), "--json").folder
    assert ratioflow("verify", run).code == 0
    salary = 40 * frame.employees[7]
    said = ratioflow("explain", run, "00007").out
    assert re.search(r"stage 1 \(employees; fitted on \d+ donors with expenditure, employees", said)
    assert f"40 × {frame.employees[7]:,.0f} = {salary:,.0f}" in said
    said = ratioflow("explain", run, "--domain", "3:011").out.partition("salary:")[2]
    assert ("salary = 40 × employees" in said, said.count("It filled 0 gaps")) == (True, 2)


def test_users_text_stays_text(ratioflow, tmp_path):
    frame = census().replace({"011": "<script>alert(1)</script>", "012": "=1+1"})
    ran = ratioflow("simulate", write_project(tmp_path, frame), "--repeats", 2, *QUICK)
    assert "<script>alert" not in (ran.folder / "report.html").read_text()
    assert ",'=1+1," in (ran.folder / "by_domain.csv").read_text()
    assert "=1+1" in set(table(ran, "by_domain").domain)


def test_a_faulty_request_is_rejected_before_anything_is_made(ratioflow, tmp_path):
    ran = ratioflow("simulate", write_project(tmp_path), "--methods", "hubber", "--json")
    assert (ran.code, ran.json["status"]) == (2, "rejected")
    assert "Did you mean 'huber'?" in ran.err
    assert not (tmp_path / "simulations").exists()


@pytest.mark.parametrize("change", ["nothing", "seed", "rules", "extract"])
@pytest.mark.slow
def test_only_the_same_study_resumes(ratioflow, tmp_path, monkeypatch, change):
    real, arguments = (
        Experiment.repeat,
        ["simulate", write_project(tmp_path), "--repeats", 40, *QUICK],
    )
    with monkeypatch.context() as patch:
        patch.setattr(Experiment, "repeat", lambda *given: real(*given) if given[2] < 39 else 1 / 0)
        assert ratioflow(*arguments).code == 1
    rules = RULES + "min_donors = 5" * (change == "rules")
    write_project(tmp_path, census(seed=int(change == "extract")), rules)
    ran = ratioflow(*arguments, "--seed", int(change == "seed"))
    assert (ran.code, "Resuming" in ran.err) == (0, change == "nothing")


@pytest.mark.slow
def test_a_killed_study_resumes_to_the_same_bits_and_leaves_no_record(ratioflow, tmp_path):
    marker, home, out = "zqxjmarker", tmp_path / "home", tmp_path / "simulations"
    config = write_project(tmp_path, census().assign(id=lambda f: marker + f.id))
    process = spawn("simulate", config, "--repeats", 10**6, *QUICK, env=environment(home))
    wait_for(lambda: "of 1,000,000 repeats" in process.stderr.readline())
    process.kill()
    finished(process)
    assert [*out.glob(".unfinished-*")]

    resumed = ratioflow("simulate", config, "--repeats", 100, *QUICK)
    assert "Resuming after" in resumed.err
    assert [*out.iterdir()] == [resumed.folder]
    same_bits(resumed, ratioflow("simulate", config, "--repeats", 100, *QUICK))
    files = [*resumed.folder.iterdir(), *home.glob("*.*")]
    assert not [file for file in files if marker.encode() in file.read_bytes()]
    with sqlite3.connect(home / "ratioflow.db") as database:
        assert database.execute("SELECT name FROM flow").fetchall() == [("ratioflow-simulate",)]


@pytest.mark.slow
def test_dask_gives_the_same_bits(ratioflow, tmp_path):
    arguments = ["simulate", write_project(tmp_path), "--repeats", 7, *QUICK]
    same_bits(ratioflow(*arguments), ratioflow(*arguments, "--dask", "local"))
