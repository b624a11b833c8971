"""A run that a released version stored opens, whole, in this one."""

import json
import tarfile
from pathlib import Path

import pandas as pd
import pytest

from harness import query
from ratioflow.audit.store.runs import Run
from ratioflow.intake.config.document import parse_config


@pytest.fixture(
    params=sorted(Path(__file__).with_name("stored").glob("*.tar.xz")), ids=lambda p: p.name
)
def stored(request, tmp_path):
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def test_every_command_reads_it(ratioflow, stored):
    parent, child = sorted((stored / "runs").glob("2*"))
    assert ratioflow("verify", child, "--json").json["values"] > 100
    boosted = query(child, "FROM steps WHERE operation LIKE 'boost%'").id[0]
    assert "boosting stage 1" in ratioflow("explain", child, boosted).out
    assert ratioflow("diff", parent, child, "--json").json["records"]["changed"] == 1
    assert ratioflow("status", parent, "--json").json["failed"][0]["domain"] == "large"
    assert ratioflow("report", child, "--shareable", "--to", stored / "report.html").code == 0
    [estimate, *_] = ratioflow("estimate", child, "--json").json["estimates"]
    total = f"FROM domains WHERE level = 'all' AND target = '{estimate['target']}'"
    assert estimate["total"] == pytest.approx(query(child, total).total[0])
    assert ratioflow("export", child, "--to", stored / "now.csv").code == 0
    pd.testing.assert_frame_equal(*(pd.read_csv(stored / f) for f in ("now.csv", "completed.csv")))


def test_its_report_is_made_again_from_its_own_folder(ratioflow, stored):
    run = (stored / "runs" / "latest").resolve().rename(stored / "alone")
    (run / "report.html").unlink()
    assert ratioflow("report", run, "--to", stored / "report.html").code == 0
    page = (stored / "report.html").read_text()
    total = query(run, "SELECT total FROM domains WHERE level = 'all'").total[0]
    assert (f"{total:,.0f}" in page, "plotly.js" in page) == (True, True)


def test_its_settings_are_those_that_its_configuration_gives(stored):
    run = Run.open(stored / "runs" / "latest")
    assert run.settings == parse_config(run.configuration, stored).settings


def test_it_can_be_rerun(ratioflow, stored):
    latest = (stored / "runs" / "latest").resolve()
    ran = ratioflow(
        "rerun", latest, "--config", stored / "survey.toml", "--domain", "stratum:small", "--json"
    )
    kept = "FROM completed WHERE stratum <> 'small'"
    pd.testing.assert_frame_equal(query(ran.folder, kept), query(latest, kept), check_exact=True)
    assert ratioflow("verify", ran.folder).code == 0


def test_a_later_format_is_refused_with_the_remedy(ratioflow, tmp_path):
    (tmp_path / "manifest.json").write_text(json.dumps({"format_version": 999}))
    assert "Upgrade" in ratioflow("status", tmp_path).err
