"""A run whose total is wrong: what the summary says, and what it takes to get it out."""

import getpass
import json
import re
import shutil

import pytest

from harness import census, query, write_project

WRONG = ["00123", "00345"]


@pytest.fixture(scope="module")
def wrong(ratioflow, tmp_path_factory):
    """Two thousandfold sales, and the share by which they raise the true total."""
    frame = census()
    frame.loc[[123, 345], "sales"] *= 1000
    ran = ratioflow("run", write_project(tmp_path_factory.mktemp("gate"), frame), "--json")
    excess = 0.999 * frame.sales[[123, 345]].sum()
    return ran, excess / (query(ran.folder, "FROM completed").sales.sum() - excess)


@pytest.fixture
def run(wrong, tmp_path):
    """In a folder of runs of its own."""
    shutil.copytree(wrong[0].folder.parents[1], tmp_path / "project", symlinks=True)
    return tmp_path / "project" / "runs" / wrong[0].folder.name


def logged(file):
    return [json.loads(line) for line in file.read_text().splitlines()]


def test_the_summary_leads_with_the_verdict(wrong):
    ran, share = wrong
    first, second = ran.err[ran.err.index(f"Run {ran.folder.name} is") :].splitlines()[:2]
    assert (ran.code, "not ready to sign off" in first) == (0, True)
    said = re.search(r"sales by ([\d,.]+)%.* 2 calls would clear it", second)[1]
    assert float(said.replace(",", "")) / 100 == pytest.approx(share, rel=0.05)
    assert not ran.json["gate"]["passes"]
    assert "--table calls" in ran.json["next"]


@pytest.mark.slow
def test_the_report_leads_from_the_verdict_to_the_calls_and_the_plot(wrong, opened):
    page = opened(wrong[0].folder / "report.html")
    assert page.inner_text(".lead") == "The run is not ready to sign off."
    page.click("#verdict a:has-text('would clear it')")
    assert sorted(page.locator("#calls-list td.record").all_inner_texts()) == WRONG
    page.click("#calls-list a:text-is('00123')")
    marks = page.evaluate(
        "Object.fromEntries(byId('plot-inside').data.map((t) => [t.meta, t.y[0]]))"
    )
    true = census().sales[123]
    assert (marks["own"], marks["likely"]) == (1000 * true, true)


def test_approve_and_export_refuse_and_name_the_calls(ratioflow, run, tmp_path):
    export = ["export", run, "--to", tmp_path / "out.csv"]
    for command in (["approve", run], ["estimate", run], export):
        ran = ratioflow(*command)
        assert (ran.code, sorted(re.findall(r"\b00\d{3}\b", ran.err))) == (2, WRONG)
        assert ratioflow(*command, "--accept", " ").code == 2
    assert not [*tmp_path.glob("*.csv"), *run.parent.glob("*.jsonl"), *run.parent.glob("approved")]
    assert ratioflow("export", run, "--table", "calls", "--to", tmp_path / "calls.csv").code == 0


def test_an_approval_keeps_who_accepted_what_and_lets_the_export_pass(ratioflow, wrong, run):
    old = dict.fromkeys(["run_id", "by", "account", "at", "checksum", "note"], "of format 1")
    (log := run.parent / "approvals.jsonl").write_text(json.dumps(old) + "\n")
    assert ratioflow("approve", run, "--by", "Methods", "--accept", "a merger").code == 0
    approval = logged(log)[1]
    assert (approval["by"], approval["accepted"]) == (
        "Methods",
        {
            "reason": "a merger",
            "expected_shares": {"sales": pytest.approx(wrong[1], rel=0.05)},
            "limit": 0.01,
        },
    )
    assert ratioflow("export", run, "--to", run.parents[1] / "out.csv").code == 0
    assert "accepted as they are" in ratioflow("status", run).out
    assert ratioflow("approve", run, "--by", "another, who must accept too").code == 2


def test_an_accepted_export_is_logged_and_approves_nothing(ratioflow, run, tmp_path):
    assert ratioflow("export", run, "--to", tmp_path / "a.csv", "--accept", "a draft").code == 0
    [entry] = logged(run.parent / "acceptances.jsonl")
    assert (entry["account"], entry["accepted"]["reason"]) == (getpass.getuser(), "a draft")
    assert ratioflow("export", run, "--to", tmp_path / "b.csv").code == 2
    assert ratioflow("status", run.parent, "--json").json["runs"][0]["approved_by"] is None
