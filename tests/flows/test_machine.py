"""Shares, full disks, odd folders, missing libraries, and the user's own Prefect."""

import errno
import fcntl
import os
import resource
import socket
import subprocess
import sys
import threading
import zipfile
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import openpyxl
import pytest
from prefect import get_client

from harness import census, environment, finished, query, spawn, write_project

pytestmark = pytest.mark.slow

NFS = """
import errno, fcntl, os

def flock(handle, operation, real=fcntl.flock):
    read_only = fcntl.fcntl(handle, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY
    if operation & fcntl.LOCK_EX and read_only:
        raise OSError(errno.EBADF, os.strerror(errno.EBADF))
    real(handle, operation)

fcntl.flock = flock
"""
"""As flock(2) says of NFS: an exclusive lock needs a file that is open for writing."""


def test_a_run_works_from_a_share_and_leaves_the_users_prefect_database_alone(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(NFS)  # so that the server has it too
    (home := tmp_path / "home?").mkdir()
    (home / "prefect.db").write_bytes(b"")  # SQLite takes this for a database with no tables
    env = environment(home, PYTHONPATH=str(tmp_path))
    ran = finished(spawn("run", write_project(tmp_path), "--json", env=env))
    assert ran.code == 0, ran.err
    assert finished(spawn("approve", ran.folder, env=env)).code == 0
    assert (home / "prefect.db").read_bytes() == b""


def test_the_server_in_prefects_profile_is_joined(server, tmp_path):
    (home := tmp_path / "home").mkdir()
    (home / "profiles.toml").write_text(
        f'active = "office"\n[profiles.office]\nPREFECT_API_URL = "{server.url}"\n'
        f'PREFECT_API_AUTH_STRING = "{os.environ["PREFECT_API_AUTH_STRING"]}"\n'
    )
    env, config = environment(home), write_project(tmp_path)
    env.pop("PYTEST_CURRENT_TEST")
    assert finished(spawn("check", config, env=env)).code == 0
    with get_client(sync_client=True) as client:
        assert str(config) in [run.parameters.get("config") for run in client.read_flow_runs()]
    assert not list(home.glob("*.db"))


def test_two_hosts_never_remove_each_others_staging(ratioflow, tmp_path, monkeypatch):
    """On a share that keeps locks within each host, another host prunes while a run is at work."""
    from ratioflow.tasks import publishing

    config, real = write_project(tmp_path), publishing.create_views
    assert ratioflow("run", config).code == 0
    elsewhere = (
        "import fcntl, socket; fcntl.flock = lambda *_: None; socket.gethostname = lambda: 'other';"
        "from ratioflow.main import main; main()"
    )

    def meanwhile(*arguments):
        prune = [sys.executable, "-c", elsewhere, "prune", tmp_path / "runs", "--keep", "1"]
        said = subprocess.run(prune, capture_output=True, text=True, check=True).stderr
        assert socket.gethostname() in said
        real(*arguments)

    monkeypatch.setattr(publishing, "create_views", meanwhile)
    assert ratioflow("run", config).code == 0


def test_writers_take_turns_although_each_removes_the_lock_file(tmp_path):
    from ratioflow.audit.store.lock import locked

    inside, seen = [], []

    def write():
        for _ in range(50):
            with locked(tmp_path / "runs", lambda _: None):
                inside.append(1)
                os.sched_yield()
                seen.append(len(inside))
                inside.pop()

    writers = [threading.Thread(target=write) for _ in range(4)]
    for step in (threading.Thread.start, threading.Thread.join):
        for writer in writers:
            step(writer)
    assert seen == [1] * 200


def test_a_share_without_locks_is_named(ratioflow, tmp_path, monkeypatch):
    def flock(*_):
        raise OSError(errno.ENOLCK, os.strerror(errno.ENOLCK))

    monkeypatch.setattr(fcntl, "flock", flock)
    ran = ratioflow("run", write_project(tmp_path))
    assert (ran.code, "cannot be locked" in ran.err) == (2, True)


def test_a_long_form_with_corrections_and_weights_needs_little_memory(ratioflow, tmp_path):
    frame, items = census().assign(weight=2), [f"item{n}" for n in range(24)]
    for n, item in enumerate(items):
        frame[item] = (frame.expenditure * (n + 1)).mask(frame.index % 24 == n)
    frame.loc[[1, 2], [*items, "expenditure"]] *= 1000
    by = '["expenditure", "employees", "sales", "salary"]'
    rules = "".join(f'[[impute]]\ntarget = "{item}"\nby = {by}\n' for item in items)
    rules += '[thousands]\ncorrect = true\n[run]\nmemory_limit = "400MB"'
    ran = ratioflow("run", write_project(tmp_path, frame, rules, extract='weight = "weight"'))
    assert ran.code == 0, ran.err
    run = tmp_path / "runs" / "latest"
    assert set(query(run, "FROM edits").column) >= set(items)
    for table in ("completed", "exclusions"):
        assert ratioflow("export", run, "--table", table, "--to", tmp_path / "a.csv").code == 0


def test_a_question_mark_in_a_folders_name_is_named_and_can_be_worked_around(ratioflow, tmp_path):
    config = write_project(tmp_path / "final?")
    ran = ratioflow("run", config)
    assert (ran.code, "'?'" in ran.err, "disk" in ran.err) == (2, True, False)
    assert ratioflow("run", config, "--out", tmp_path / "runs").code == 0
    run = (tmp_path / "runs").rename(config.parent / "runs") / "latest"
    assert ratioflow("verify", run).code == 0
    assert ratioflow("export", run, "--to", config.parent / "out.parquet").code == 0


@pytest.mark.filterwarnings("ignore:overflow", "ignore:invalid value")
@pytest.mark.parametrize("amount", [1e308, 1e-308])
@pytest.mark.parametrize("column", ["sales", "expenditure", "weight"])
def test_amounts_at_the_ends_of_the_numbers_work_or_are_named(ratioflow, tmp_path, column, amount):
    frame = census().assign(weight=2.0)
    frame.loc[[1, 2, 20], column] = amount
    ran = ratioflow("run", write_project(tmp_path, frame, extract='weight = "weight"'), "--json")
    if ran.code == 2:
        assert column in ran.err
    else:
        assert np.isfinite(query(ran.folder, "FROM domains").total).all()


def test_a_missing_library_is_not_blamed_on_the_disk(ratioflow, tmp_path, monkeypatch):
    def load(*_):
        raise OSError("libgomp.so.1: cannot open shared object file: No such file or directory")

    monkeypatch.setattr("ratioflow.tasks.publishing.create_views", load)
    ran = ratioflow("run", write_project(tmp_path))
    assert (ran.code, "libgomp1" in ran.err, "disk" in ran.err) == (1, True, False)


def test_a_home_that_cannot_be_written_is_named(tmp_path):
    config = write_project(tmp_path)
    ran = finished(spawn("run", config, env=environment(config / "home")))
    assert (ran.code, "PREFECT_HOME" in ran.err, "Traceback" in ran.err) == (1, True, False)


@pytest.fixture(scope="module")
def typed(ratioflow, tmp_path_factory):
    """A run whose extract has columns of types that only pass through."""
    config = write_project(tmp_path_factory.mktemp("typed"))
    config.write_text(config.read_text().replace("census.csv", "census.parquet"))
    census().assign(
        rate=Decimal("12.50"),
        day=date(2025, 3, 31),
        sent=datetime(2025, 4, 1, 9, 30),
        small=np.uint8(7),
        account=Decimal("1234567890123456.78"),
        founded=date(1850, 1, 1),
    ).to_parquet(config.parent / "census.parquet", index=False)
    return ratioflow("run", config, "--json").folder


def test_a_workbook_has_numbers_and_dates_unless_it_would_spoil_them(ratioflow, typed, tmp_path):
    assert ratioflow("export", typed, "--to", tmp_path / "out.xlsx").code == 0
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert [cell.value for cell in sheet[2][7:13]] == [
        *(12.5, datetime(2025, 3, 31), datetime(2025, 4, 1, 9, 30), 7),
        *("1234567890123456.78", "1850-01-01"),
    ]


def test_a_workbook_may_be_larger_than_a_plain_zip_file(ratioflow, typed, tmp_path, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10_000)  # 2 GB, or some 45 million cells
    assert ratioflow("export", typed, "--to", tmp_path / "out.xlsx").code == 0
    assert openpyxl.load_workbook(tmp_path / "out.xlsx").active.max_row == 401


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".xlsx"])
def test_an_export_that_finds_no_room_names_the_cause(typed, tmp_path, suffix):
    """A limit on the size of files makes writing fail as a full disk does, and needs no mount."""

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))

    ran = finished(spawn("export", typed, "--to", tmp_path / f"out{suffix}", preexec_fn=limit))
    assert (ran.code, "File too large" in ran.err, "Traceback" in ran.err) == (1, True, False)
    assert [*tmp_path.iterdir()] == []
