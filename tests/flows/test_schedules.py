"""Unattended runs, with a real Prefect server, runner and worker."""

import os
import re
import subprocess
import sys
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import httpx
import psutil
import pytest
from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.deployments import run_deployment

from harness import census, environment, query, spawn, wait_for, with_text, write_project
from ratioflow.audit.store.runs import runs_in
from ratioflow.flows.outcome import NotComplete
from ratioflow.flows.production import production
from ratioflow.flows.schedule import serve

DEPLOYMENTS = Path(__file__).parents[2] / "deployments" / "prefect.yaml"
PREFECT = [sys.executable, "-m", "prefect"]
AT_ONCE = 'settle = "0s"'


def scheduled(config):
    return production(str(config), scheduled=True, return_state=True)


def stop(process, seconds):
    """Ask a process to stop, then kill what is left of its family. True if nothing was."""
    family = [parent := psutil.Process(process.pid), *parent.children(recursive=True)]
    process.terminate()
    _, left = psutil.wait_procs(family, seconds)
    for member in left:
        with suppress(psutil.NoSuchProcess):
            for each in [*member.children(recursive=True), member]:
                each.kill()
    process.wait()
    return not left


@pytest.mark.slow
def test_two_serves_of_like_named_configurations_keep_their_schedules(
    server, tmp_path, monkeypatch
):
    monkeypatch.setattr("prefect.serve", lambda *deployments, **_: [d.apply() for d in deployments])
    configs = [write_project(tmp_path / year / "census") for year in ("2025", "2026")]
    for config in [*configs, configs[0]]:
        serve(config, config.parent / "runs", "0 2 29 2 *", "UTC", 0, None)
    with get_client(sync_client=True) as client:
        served = [found.parameters.get("config", "") for found in client.read_deployments()]
    assert sorted(file for file in served if str(tmp_path) in file) == list(map(str, configs))


@pytest.mark.slow
def test_the_whole_story_under_serve(ratioflow, tmp_path):
    config = write_project(tmp_path, with_text(census(), 105, "sales", "12x4"), extract=AT_ONCE)
    out, log, home = tmp_path / "runs", tmp_path / "log", tmp_path / "home"
    with log.open("w") as file:
        every_ten_seconds = ["--cron", "* * * * * */10", "--timezone", "Asia/Tokyo", "--port", 0]
        serving = spawn(
            "serve", config, *every_ten_seconds, env=environment(home), stdout=file, stderr=file
        )
    try:
        [partial] = wait_for(lambda: runs_in(out))
        url = re.search(r"Prefect: (\S+)", log.read_text())[1]
        password = (home / "ratioflow-password").read_text()
        # Prefect's client, since the server answers 503, "try again", when two writes meet.
        api = SyncPrefectClient(f"{url}/api", auth_string=password)

        def states():
            return {run.state_name for run in api.read_flow_runs()}

        wait_for(lambda: {"Failed", "Skipped"} <= states())
        assert "<html" in httpx.get(url, follow_redirects=True, trust_env=False).text
        assert password not in log.read_text()
        assert "3:012 (sales): line 107" in ratioflow("status", partial.folder).out

        on_request, nightly = (
            found.id for found in sorted(api.read_deployments(), key=lambda d: bool(d.schedules))
        )

        def at_rest():
            api.pause_deployment(nightly)  # each time: the scheduler may have been adding runs
            return states() <= {"Failed", "Skipped"}

        wait_for(at_rest)
        write_project(tmp_path, extract=AT_ONCE)
        api.create_flow_run_from_deployment(on_request, parameters={"run": str(partial.folder)})
        wait_for(lambda: "Completed" in states())
    finally:
        stopped_by_itself = stop(serving, 90)
    assert stopped_by_itself
    assert query(out / "latest", "FROM run").parent_run_id[0] == partial.id
    difference = ratioflow("diff", partial.folder, out / "latest", "--json").json
    assert [(cell["domain"], cell["cells"]) for cell in difference["cells"]] == [("012", 11)]


@pytest.mark.slow
def test_a_worker_runs_the_deployments_of_prefect_yaml(server, tmp_path):
    config = write_project(tmp_path, extract=AT_ONCE)
    env = os.environ | {"RATIOFLOW_CONFIG": str(config), "PREFECT_WORKER_QUERY_SECONDS": "1"}
    start = [
        "worker",
        "start",
        "--pool",
        "ratioflow",
        "--type",
        "process",
        "--install-policy",
        "never",
    ]
    worker = subprocess.Popen([*PREFECT, *start], env=env, cwd=tmp_path, stdout=subprocess.DEVNULL)
    try:
        with get_client(sync_client=True) as client:
            wait_for(client.read_work_pools)
        deploy = ["--no-prompt", "deploy", "--all", "--prefect-file", DEPLOYMENTS]
        subprocess.run([*PREFECT, *deploy], env=env, cwd=tmp_path, check=True)
        waiting = {"timeout": 120, "poll_interval": 0.5}
        assert run_deployment("ratioflow-run/nightly", **waiting).state.is_completed()
        again = {"run": str(tmp_path / "runs" / "latest"), "domains": ["2:01"]}
        assert run_deployment(
            "ratioflow-rerun/on-request", parameters=again, **waiting
        ).state.is_completed()
    finally:
        stop(worker, 5)
    assert list(query(tmp_path / "runs" / "latest", "FROM run").redone[0]) == ["3:011", "3:012"]


def test_a_scheduled_run_takes_the_newest_delivery_and_skips_an_unchanged_one(server, tmp_path):
    config = write_project(tmp_path, extract=AT_ONCE)
    config.write_text(config.read_text().replace("census.csv", "census*.csv"))
    assert [scheduled(config).name for _ in range(2)] == ["Completed", "Skipped"]
    census(404).to_csv(tmp_path / "census-0.csv", index=False)
    assert scheduled(config).name == "Completed"
    assert [run.manifest.records for run in runs_in(tmp_path / "runs")] == [400, 404]


def test_an_old_extract_fails_the_scheduled_run_and_status_says_so(ratioflow, tmp_path):
    config = write_project(tmp_path, extract='max_age = "36h"')
    then = datetime.now(UTC).timestamp() - 40 * 3600
    os.utime(tmp_path / "census.csv", (then, then))
    with pytest.raises(NotComplete, match="hours old"):  # as a worker would raise it
        scheduled(config).result()
    other = tmp_path / "other.toml"
    other.write_text(config.read_text().replace('max_age = "36h"', ""))
    assert [scheduled(other).name for _ in range(2)] == ["Completed", "Skipped"]
    assert (
        "census.toml: The extract is 40.0 hours old" in ratioflow("status", tmp_path / "runs").out
    )


@pytest.mark.slow
def test_a_scheduled_run_waits_for_a_delivery_in_progress(server, tmp_path):
    config = write_project(tmp_path, census()[:100], extract='settle = "1.5s"')

    def deliver():
        for start in (100, 200, 300):
            time.sleep(0.5)
            census()[start : start + 100].to_csv(
                tmp_path / "census.csv", mode="a", index=False, header=False
            )

    (writer := threading.Thread(target=deliver)).start()
    assert scheduled(config).is_completed()
    writer.join()
    assert runs_in(tmp_path / "runs")[0].manifest.records == 400


@pytest.mark.parametrize(
    "schedule", [["--cron", "nightly"], ["--cron", "0 2 * * *", "--timezone", "Mars"]]
)
def test_a_faulty_schedule_is_refused(ratioflow, tmp_path, schedule):
    ran = ratioflow("serve", write_project(tmp_path), *schedule)
    assert (ran.code, "is not a schedule" in ran.err) == (2, True)
