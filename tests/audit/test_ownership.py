"""No command deletes or overwrites what it did not make, or takes one survey for another."""

import errno
import shutil
from pathlib import Path

import pandas as pd
import pytest

from harness import census, write_project


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.fixture(scope="module")
def made(ratioflow, tmp_path_factory):
    """Two projects of two runs each. The first of `other` is approved; `own` has an archive."""
    folder = tmp_path_factory.mktemp("projects")
    archive = ["--out", folder / "own" / "archive", "--json"]
    archived = ratioflow("run", write_project(folder / "own"), *archive).folder
    assert ratioflow("approve", archived).code == 0
    for project in ("other", "own"):
        config = write_project(folder / project)
        first, _ = (ratioflow("run", config, "--json").folder for _ in range(2))
        if project == "other":
            assert ratioflow("approve", first).code == 0
    return folder


@pytest.fixture
def projects(made, tmp_path):
    """A copy of them, so they have been moved since they ran."""
    shutil.copytree(made, tmp_path / "moved", symlinks=True)
    return tmp_path / "moved" / "own", tmp_path / "moved" / "other"


def older_run(project):
    runs = project / "runs"
    [older] = {*runs.glob("2*")} - {(runs / "latest").resolve()}
    return older


@pytest.mark.parametrize("how", ["link", "copy"])
@pytest.mark.parametrize("name", ["2025-final", None])
def test_prune_deletes_only_what_run_made_here(ratioflow, projects, how, name):
    own = projects[0]
    old, approved = older_run(own), (own / "archive" / "approved").resolve()
    kept = own / "runs" / (name or approved.name)
    kept.symlink_to(approved) if how == "link" else shutil.copytree(approved, kept)
    assert ratioflow("prune", own / "runs", "--keep", 0, "--json").json["deleted"] == [old.name]
    assert [ratioflow("verify", run).code for run in (kept, approved)] == [0, 0]


@pytest.mark.parametrize("use", ["linked to", "written in"])
def test_prune_spares_a_run_that_someone_has_put_to_use(ratioflow, projects, use):
    old = older_run(projects[0])
    if use == "linked to":
        (old.parent / "sent-to-eurostat").symlink_to(old.name)
    else:
        (old / "notes.txt").write_text("mine")
    assert ratioflow("prune", old.parent, "--keep", 0, "--json").json["deleted"] == []


@pytest.mark.parametrize(
    ("command", "file"),
    [
        ("export", "census.csv"),
        ("export", "mine.csv"),
        ("export", "link.csv"),
        ("export", "runs/latest/new.csv"),
        ("report", "runs/approvals.jsonl"),
        ("report", "census.toml"),
        ("report", "mine.html"),
    ],
)
def test_an_output_replaces_no_file_of_the_users(ratioflow, projects, command, file):
    project = projects[1]
    for name in ("mine.csv", "mine.html"):
        (project / name).write_text("mine")
    (project / "link.csv").symlink_to("census.csv")
    before = contents(project)
    assert ratioflow(command, project / "runs" / "latest", "--to", project / file).code == 2
    assert contents(project) == before


def test_an_export_replaces_an_earlier_one_until_that_is_edited_or_renamed(ratioflow, projects):
    own, other = projects
    file, final = own / "out.csv", own / "final.csv"

    def export(project, to, *options):
        return ratioflow("export", project / "runs" / "latest", "--to", to, *options).code

    assert [export(own, file), export(other, file, "--table", "domains")] == [0, 0]
    assert "imputed_total" in pd.read_csv(file)
    shutil.copy2(file, final)
    file.write_text(file.read_text().replace("sales", "SALES"))
    assert [export(own, file), export(own, final)] == [2, 2]


def test_an_export_that_became_last_period_is_not_replaced(ratioflow, projects):
    own, other = projects
    assert ratioflow("export", other / "runs" / "latest", "--to", own / "last.csv").code == 0
    ratioflow("run", write_project(own, extract='previous = "last.csv"'))
    moved = own.rename(own.with_name("again"))
    assert ratioflow("export", moved / "runs" / "latest", "--to", moved / "last.csv").code == 2


@pytest.mark.parametrize("command", ["run", "rerun", "approve"])
def test_a_folder_in_the_place_of_a_link_is_refused_before_any_work(ratioflow, projects, command):
    project = projects[1]
    run = (project / "runs" / "latest").resolve()
    link = project / "runs" / ("approved" if command == "approve" else "latest")
    link.unlink()
    shutil.copytree(run, link)
    before = contents(project)
    arguments = {"run": [project / "census.toml"], "rerun": [run, "--domain", "2:01"]}
    ran = ratioflow(command, *arguments.get(command, [run]))
    assert (ran.code, "Move it away" in ran.err, "ingest" in ran.err) == (2, True, False)
    assert contents(project) == before


@pytest.mark.parametrize("command", ["run", "check", "simulate"])
@pytest.mark.parametrize("out", ["latest", "latest/deeper/still"])
def test_no_command_works_inside_a_run(ratioflow, projects, command, out):
    own = projects[0]
    before = sorted(own.rglob("*"))
    ran = ratioflow(command, own / "census.toml", "--out", own / "runs" / out)
    assert (ran.code, "never changes" in ran.err, sorted(own.rglob("*"))) == (2, True, before)


def test_a_run_that_cannot_be_linked_to_is_not_published(ratioflow, tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(Path, "symlink_to", refuse)
    ran = ratioflow("run", write_project(tmp_path))
    assert (ran.code, "Nothing was published" in ran.err) == (1, True)
    assert not list(tmp_path.glob("runs/2*"))


@pytest.mark.slow
def test_two_configurations_in_one_folder_have_links_of_their_own(ratioflow, projects):
    project, runs = projects[1], projects[1] / "runs"
    approved, latest = (runs / "approved").resolve(), (runs / "latest").resolve()
    census(200).to_csv(project / "retail.csv", index=False)
    retail = project / "retail.toml"
    retail.write_text((project / "census.toml").read_text().replace("census.csv", "retail.csv"))
    new = ratioflow("run", retail, "--json").folder
    assert ratioflow("approve", new).code == 0
    assert {link.name: link.resolve() for link in runs.iterdir() if link.is_symlink()} == {
        "latest-census": latest,
        "approved-census": approved,
        "latest-retail": new,
        "approved-retail": new,
    }
    ran = ratioflow("export", runs / "approved", "--to", project / "out.csv")
    assert (ran.code, "approved-census" in ran.err, "approved-retail" in ran.err) == (2, True, True)


def test_configurations_of_one_name_are_told_apart(ratioflow, projects):
    own, other = projects
    runs = {(own / "runs" / "latest").resolve()}
    runs.add(ratioflow("run", other / "census.toml", "--out", own / "runs", "--json").folder)
    assert {link.resolve() for link in own.glob("runs/latest*")} == runs
    assert not (own / "runs" / "latest").exists()


@pytest.mark.slow
def test_a_renamed_configuration_keeps_its_links(ratioflow, tmp_path):
    ratioflow("run", config := write_project(tmp_path))
    run = ratioflow("run", config.rename(tmp_path / "2026.toml"), "--json").folder
    assert (tmp_path / "runs" / "latest").resolve() == run
