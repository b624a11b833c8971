"""Mapped tasks on a real Dask scheduler with two worker processes."""

import os
import signal

import pandas as pd
import pytest
from distributed import LocalCluster

from harness import query, write_project

pytestmark = pytest.mark.slow

CELLS = "SELECT * EXCLUDE (run_id) FROM imputations"


def same_bits(run, other):
    for sql in (CELLS, "FROM domains"):
        pd.testing.assert_frame_equal(query(run, sql), query(other, sql), check_exact=True)


@pytest.fixture
def cluster(server, tmp_path):
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(
        n_workers=2, threads_per_worker=1, local_directory=tmp_path, **loopback
    ) as made:
        yield made


def test_dask_gives_the_same_bits_even_when_a_worker_is_lost(ratioflow, cluster, tmp_path):
    config, mark = write_project(tmp_path), str(tmp_path / "died")

    def die_once_in_a_fit():
        from ratiocore import pipeline

        real = pipeline.fit

        def fit(*arguments):
            try:
                os.mkdir(mark)  # noqa: PTH102
            except FileExistsError:
                return real(*arguments)
            return os.kill(os.getpid(), signal.SIGKILL)

        pipeline.fit = fit

    with cluster.get_client() as client:
        client.run(die_once_in_a_fit)
    on_dask = ratioflow("run", config, "--dask", cluster.scheduler_address, "--json").folder
    assert (tmp_path / "died").exists()
    same_bits(on_dask, ratioflow("run", config, "--json").folder)


def test_a_local_cluster_gives_the_same_bits(ratioflow, tmp_path):
    config = write_project(tmp_path)
    same_bits(
        *(ratioflow("run", config, *how, "--json").folder for how in ([], ["--dask", "local"]))
    )
