"""Whatever strikes a run, no published run is damaged, nothing lingers, and the next run works."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from harness import census, environment, finished, query, spawn, wait_for, write_project

WITHIN_STAGE = {
    "ingest": "ratioflow.intake.load.ingest._write_names",
    "validate": "ratioflow.expectations.validate._reject",
    "arrange": "ratiocore.pipeline.prepare",
    "exclude": "ratiocore.pipeline.exclude",
    "fit": "ratiocore.pipeline.fit",
    "impute": "ratiocore.pipeline.impute",
    "tabulate": "ratioflow.tasks.publishing.create_views",
    "publish": "ratioflow.audit.store.folder.flush",
}


def struck(stage, signal, config, env=None):
    program = [sys.executable, Path(__file__).with_name("struck.py"), WITHIN_STAGE[stage], signal]
    return subprocess.run(
        [*program, "run", config], env=env, capture_output=True, text=True, timeout=200
    )


def names(out):
    return {path.name for path in out.iterdir()} - {".published", ".ratioflow-lock"}


def servers(home):
    return [
        process
        for process in psutil.process_iter(["cmdline", "environ"])
        if "server_process.py" in " ".join(process.info["cmdline"] or [])
        and (process.info["environ"] or {}).get("PREFECT_HOME") == str(home)
    ]


@pytest.mark.parametrize("signal", ["SIGKILL", "SIGINT"])
@pytest.mark.slow
def test_a_signal_in_any_stage_publishes_nothing(ratioflow, tmp_path, signal):
    config, out = write_project(tmp_path), tmp_path / "runs"
    good = ratioflow("run", config, "--json").folder
    for stage in WITHIN_STAGE:
        ran = struck(stage, signal, config)
        assert ran.returncode == {"SIGKILL": -9, "SIGINT": 130}[signal], (stage, ran.stderr)
        assert "Traceback" not in ran.stderr
        left = names(out) - {good.name, "latest"}
        assert [name[:11] for name in left] == [".unfinished"] * (signal == "SIGKILL"), stage
        assert (out / "latest").resolve() == good
    after = ratioflow("run", config, "--json").folder
    assert names(out) == {good.name, after.name, "latest"}
    assert ratioflow("verify", good).code == 0


@pytest.mark.parametrize("signal", ["SIGKILL", "SIGINT", "SIGTERM", "SIGHUP"])
@pytest.mark.slow
def test_its_own_server_does_not_outlive_a_run(tmp_path, tmp_path_factory, signal):
    home = tmp_path_factory.getbasetemp() / "struck-home"
    ran = struck("fit", signal, write_project(tmp_path), environment(home))
    assert (ran.returncode != 0, "exclude" in ran.stderr) == (True, True), ran.stderr
    wait_for(lambda: not servers(home), 30)
    assert signal == "SIGKILL" or not (tmp_path / "runs").exists()


@pytest.mark.parametrize(("signal", "status"), [("SIGTERM", 143), ("SIGHUP", 129)])
@pytest.mark.parametrize("command", ["init", "export"])
@pytest.mark.slow
def test_a_signal_leaves_no_copy_of_the_records(ratioflow, tmp_path, command, signal, status):
    run = ratioflow("run", write_project(tmp_path), "--json").folder
    census().to_csv(extract := tmp_path / "packed.csv.gz", index=False)
    (temporary := tmp_path / "tmp").mkdir()
    arguments = {
        "init": ["ratioflow.intake.load.ingest._write_names", signal, "init", extract],
        "export": ["xlsxwriter.Workbook.close", signal, "export", run, "--to", tmp_path / "a.xlsx"],
    }
    before = sorted(tmp_path.rglob("*"))
    ran = subprocess.run(
        [sys.executable, Path(__file__).with_name("struck.py"), *arguments[command]],
        env=os.environ | {"TMPDIR": str(temporary)},
        capture_output=True,
        timeout=200,
    )
    assert sorted(tmp_path.rglob("*")) == before
    assert (ran.returncode, ran.stderr) == (status, b"")


@pytest.mark.slow
def test_two_runs_started_at_once_take_turns(ratioflow, tmp_path):
    config, env = write_project(tmp_path), environment(tmp_path / "home")
    both = [finished(p) for p in [spawn("run", config, "--json", env=env) for _ in range(2)]]
    assert [ran.code for ran in both] == [0, 0], [ran.err for ran in both]
    first, second = sorted((ran.folder for ran in both), key=lambda run: run.stat().st_ctime)
    published = (first / "manifest.json").stat().st_mtime
    assert query(second, "FROM run").started[0].timestamp() >= published
    assert not servers(tmp_path / "home")


@pytest.mark.slow
def test_a_server_lost_midway_does_not_hold_the_run_up(ratioflow, tmp_path, tmp_path_factory):
    home = tmp_path_factory.getbasetemp() / "struck-home"
    env = environment(home, PREFECT_CLIENT_MAX_RETRIES="0", PREFECT_LOGGING_TO_API_ENABLED="false")
    running = spawn("run", write_project(tmp_path), env=env)
    next(line for line in running.stderr if "ingest" in line)
    servers(home)[0].kill()
    ran = finished(running)
    assert (ran.code, "was lost" in ran.err, "Traceback" in ran.err) == (1, True, False)
    assert ratioflow("verify", tmp_path / "runs" / "latest").code == 0


def test_an_unreachable_server_gets_a_clear_error(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/api"
        env = environment(tmp_path / "home", PREFECT_API_URL=url)
        ran = finished(spawn("run", write_project(tmp_path), env=env))
    assert (ran.code, url in ran.err, "Traceback" in ran.err) == (1, True, False)
    assert not (tmp_path / "runs").exists()


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()

    def mount(*options):
        command = ["mount", "-t", "tmpfs", "-o", ",".join(options), "tmpfs", disk]
        return subprocess.run(command, capture_output=True).returncode == 0

    if not mount("size=64m"):
        pytest.skip("this user may not mount a small file system")
    yield disk, lambda size: mount("remount", f"size={size}")
    subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.mark.slow
def test_a_full_disk_damages_nothing(ratioflow, tmp_path, small_disk, monkeypatch):
    monkeypatch.setattr("prefect.task_engine.SyncTaskRunEngine.can_retry", lambda *_: False)
    (disk, resize), config = small_disk, write_project(tmp_path, census(20_000))
    good = ratioflow("run", config, "--out", disk, "--json").folder
    used, needed = psutil.disk_usage(disk).used, (good / "audit.duckdb").stat().st_size
    for room in (0.1, 0.5, 1.0, 1.4):
        assert resize(used + int(room * needed))
        ran = ratioflow("run", config, "--out", disk)
        assert (ran.code, "No space left" in ran.err) == (1, True), ran.err
        assert names(disk) == {good.name, "latest"}
    assert resize("64m")
    assert ratioflow("run", config, "--out", disk).code == 0
    assert ratioflow("verify", good).code == 0
