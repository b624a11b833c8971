"""The commands that read runs and sign them off."""

import hashlib
import json
import re
import shutil
import subprocess
import sys
from functools import partial

import duckdb
import openpyxl
import pandas as pd
import pytest

from harness import RULES, census, query, with_text, write_project
from ratioflow.audit.read import export

DIGITS = "12345678901234567891"


@pytest.fixture(scope="module")
def published(ratioflow, tmp_path_factory):
    """A partial run, its complete rerun, and a later run."""
    folder = tmp_path_factory.mktemp("runs")
    frame = with_text(census().assign(note="-33"), 3, "salary", DIGITS)
    frame.loc[0, ["expenditure", "note"]] = None, "=1+1"
    frame.loc[20, ["expenditure", "employees"]] = None
    rules = RULES + "round = 0\n[errors]\nmax_effect = 1e30"  # lets that salary through the gate
    config = write_project(folder, with_text(frame, 105, "sales", "n.a.!"), rules)
    failed = ratioflow("run", config, "--json").folder
    write_project(folder, frame, rules)
    ratioflow("rerun", failed)
    ratioflow("run", config)
    return folder / "runs"


@pytest.fixture
def runs(published, tmp_path):
    shutil.copytree(published, tmp_path / "runs", symlinks=True)
    return sorted((tmp_path / "runs").glob("2*"), key=lambda run: query(run, "FROM run").started[0])


def tamper(run, sql):
    """Change the tables, and cover the tracks in the manifest."""
    for file in run.iterdir():
        file.chmod(0o600)
    with duckdb.connect(run / "audit.duckdb") as connection:
        connection.execute(sql)
    manifest = json.loads((run / "manifest.json").read_text())
    checksum = hashlib.sha256((run / "audit.duckdb").read_bytes()).hexdigest()
    manifest["checksums"]["audit.duckdb"] = checksum
    (run / "manifest.json").write_text(json.dumps(manifest))


def test_status_lists_runs_and_says_what_to_type(ratioflow, runs):
    listed = ratioflow("status", runs[0].parent, "--json").json["runs"]
    assert [(r["status"], r["latest"]) for r in listed] == [
        ("complete", True),
        ("complete", False),
        ("partial", False),
    ]
    shutil.rmtree(runs[1])
    one = ratioflow("status", runs[0]).out
    assert "3:012 (sales): line 107" in one
    assert f"ratioflow rerun {runs[0]}" in one


def test_reading_imports_neither_prefect_nor_the_numerical_libraries(runs):
    program = "from ratioflow.main import app, sys; app(standalone_mode=False); print(*sys.modules)"
    for arguments in (
        ["status", runs[1]],
        ["diff", *runs[:2]],
        ["explain", runs[1], "00000"],
        ["verify", runs[1]],
    ):
        ran = subprocess.run(
            [sys.executable, "-c", program, *arguments], capture_output=True, check=True
        )
        assert not {b"prefect", b"pandas", b"numba"} & set(ran.stdout.split())


def test_diff_names_the_input_and_the_domain(ratioflow, runs):
    shown = ratioflow("diff", runs[0], runs[1]).out
    assert "0 added, 0 removed, 1 changed" in shown
    assert ("3:012" in shown, "3:011" in shown) == (True, False)


@pytest.mark.parametrize(
    ("sql", "problem"),
    [
        ("UPDATE imputations SET value = value + 1 WHERE id = '00010'", "what their steps give"),
        ("UPDATE later_steps SET result = 0", "what their steps give"),
        ("UPDATE fits SET ratio = 9 WHERE domain = '011'", "another ratio"),
        (
            "UPDATE imputations SET predictor_value = 9 WHERE id = '00010'",
            "another predictor value",
        ),
        ("DELETE FROM imputations WHERE id = '00020'", "neither a value nor a reason"),
        ("UPDATE domains SET total = 2 * total", "totals differ"),
    ],
)
def test_verify_recomputes_and_does_not_just_trust_checksums(ratioflow, runs, sql, problem):
    tamper(runs[1], sql)
    ran = ratioflow("verify", runs[1])
    assert (ran.code, problem in ran.out) == (1, True)
    assert ratioflow("approve", runs[1]).code == 2


def test_verify_notices_a_damaged_or_missing_file(ratioflow, runs):
    (runs[1] / "validation.json").unlink()
    (runs[1] / "audit.duckdb").unlink()
    (runs[1] / "audit.duckdb").write_bytes(b"rubbish")
    problems = ratioflow("verify", runs[1], "--json").json["problems"]
    assert {"audit.duckdb does not match its checksum.", "validation.json is missing."} < {
        *problems
    }
    assert ratioflow("status", runs[1]).code == 2


def test_approval_is_logged_pins_the_manifest_and_spares_the_run(ratioflow, runs):
    out = runs[0].parent
    assert ratioflow("approve", runs[0]).code == 2
    assert ratioflow("approve", runs[1], "--by", "methods unit").code == 0
    [entry] = map(json.loads, (out / "approvals.jsonl").read_text().splitlines())
    checksum = hashlib.sha256((runs[1] / "manifest.json").read_bytes()).hexdigest()
    assert (entry["by"], entry["checksum"]) == ("methods unit", checksum)
    assert (out / "approved").resolve() == runs[1]
    assert "It has been approved: ratioflow export" in ratioflow("status", runs[1]).out
    assert ratioflow("approve", runs[2]).code == 0
    assert ratioflow("prune", out, "--keep", 0, "--json").json == {"deleted": [runs[0].name]}
    assert [run.exists() for run in runs] == [False, True, True]
    tamper(runs[1], "DELETE FROM findings")
    assert "not the one that methods unit approved" in ratioflow("verify", runs[1]).out


def test_explain_gives_the_arithmetic_and_what_was_passed_over(ratioflow, runs):
    cell = query(runs[1], "FROM imputations WHERE id = '00000' AND target = 'sales'").iloc[0]
    text = ratioflow("explain", runs[1], "00000").out
    assert "expenditure was passed over: it is not reported." in text
    assert f"{cell.ratio:,.7g} × {cell.predictor_value:g} = {cell.value:,.7g}" in text
    assert "Step 2, rounding" in text
    assert "stays a gap: no predictor" in ratioflow("explain", runs[1], "00020").out
    assert "in all:all, 2:01, 3:011: gross error" in ratioflow("explain", runs[1], "00003").out
    assert "line 107" in ratioflow("explain", runs[0], "00110").out
    assert "has 90 donors" in ratioflow("explain", runs[1], "--domain", "3:022").out
    assert ratioflow("explain", runs[1], "0").code == 2


def test_csv_keeps_digits_and_order_and_runs_no_formula(ratioflow, runs, tmp_path):
    assert ratioflow("export", runs[1], "--to", tmp_path / "out.csv", "--sdmx").code == 0
    table = pd.read_csv(tmp_path / "out.csv", dtype=str)
    assert list(table.id) == list(census().id)
    assert (table.salary[3], table.sales[1]) == (DIGITS, f"{census().sales[1]:.0f}")
    assert list(table.note[:2]) == ["'=1+1", "-33"]
    assert list(table.sales_status[[0, 1, 20]]) == ["E", "A", "O"]
    assert list(table.sales.astype(float).dropna()) == list(
        query(runs[1], "FROM completed").sales.dropna()
    )


def test_every_table_exports_to_every_format(ratioflow, runs, tmp_path):
    for table in ("completed", "imputations", "steps", "exclusions", "domains", "findings", "run"):
        for suffix, read in {
            "csv": pd.read_csv,
            "parquet": pd.read_parquet,
            "xlsx": partial(pd.read_excel, engine="openpyxl"),
        }.items():
            ratioflow("export", runs[1], "--table", table, "--to", file := tmp_path / f"t.{suffix}")
            assert read(file).shape == query(runs[1], f"FROM {table}").shape, (table, suffix)


def test_a_workbook_keeps_text_as_text_and_is_never_cut(ratioflow, runs, tmp_path, monkeypatch):
    ratioflow("export", runs[1], "--to", tmp_path / "out.xlsx")
    first = openpyxl.load_workbook(tmp_path / "out.xlsx").active[2]
    assert [(first[n].value, first[n].data_type) for n in (0, 7)] == [("00000", "s"), ("=1+1", "s")]
    monkeypatch.setattr(export, "SHEET_ROWS", 400)
    ran = ratioflow("export", runs[1], "--to", tmp_path / "long.xlsx")
    assert (ran.code, (tmp_path / "long.xlsx").exists()) == (2, False)


def test_export_refuses_a_partial_run_and_harmful_places(ratioflow, runs, published, tmp_path):
    assert ratioflow("export", runs[0], "--to", tmp_path / "a.csv").code == 2
    assert ratioflow("export", runs[0], "--to", tmp_path / "a.csv", "--allow-partial").code == 0
    assert ratioflow("export", runs[1], "--to", runs[1] / "a.csv").code == 2
    assert ratioflow("export", runs[1], "--to", published.parent / "census.csv").code == 2


def test_explains_products_multiply_out_and_a_signed_targets_limits_are_on_sizes(
    ratioflow, tmp_path
):
    frame = census()
    frame[["expenditure", "sales"]] *= 987_654
    rules = '[[impute]]\ntarget = "sales"\nby = ["expenditure"]\nsigned = true'
    run = ratioflow("run", write_project(tmp_path, frame, rules), "--json").folder
    text = ratioflow("explain", run, "00010").out
    ratio, x, value = map(
        float, re.search(r"(\S+) × (\S+) = (\S+)", text.replace(",", "")).groups()
    )
    assert (ratio * x, "The median |sales| / expenditure" in text) == (
        pytest.approx(value, abs=1),
        True,
    )
