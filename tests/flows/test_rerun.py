import errno
import shutil

import numpy as np
import pandas as pd
import pytest

from harness import COUNTS_DIFFER, RULES, census, query, with_text, write_project
from ratiocore import pipeline
from ratiocore.methods import ratio

CELLS = "SELECT * EXCLUDE (row, reason, suspicion) FROM imputations ORDER BY id, target"


def thin():
    """Group 021 has too few donors of sales, so it borrows a ratio that 022 helps to set."""
    frame = census()
    frame.loc[205:299, "sales"] = np.nan
    frame.loc[301, "sales"] *= 1000
    return frame


def outside(run, *groups):
    cells = query(run, CELLS)
    return cells[~cells.id.isin(census().query("group in @groups").id)].reset_index(drop=True)


@pytest.fixture
def partial(ratioflow, tmp_path):
    config = write_project(tmp_path, with_text(thin(), 305, "expenditure", "12x4"))
    return ratioflow("run", config, "--json").folder


def test_a_rerun_mends_the_failed_domain_and_moves_nothing_else(ratioflow, partial, tmp_path):
    assert "Mend the failed domains first" in (partial / "report.html").read_text()
    mended = thin()
    mended.loc[301:350, "sales"] /= 2
    mended.loc[301, "sales"] /= 1000
    config = write_project(tmp_path, mended.drop(398)[::-1])
    ran = ratioflow("rerun", partial, "--json")
    child = ran.folder
    assert (ran.code, (tmp_path / "runs" / "latest").resolve()) == (0, child)
    pd.testing.assert_frame_equal(outside(child, "022"), outside(partial, "022"), check_exact=True)

    fresh = ratioflow("run", config, "--json").folder
    redone, clean = (outside(run, "011", "012", "021") for run in (child, fresh))
    assert list(redone.value) == list(clean.value)
    assert set(redone.run_id) == {child.name}
    assert list(outside(fresh, "022").value) != list(outside(child, "022").value)

    shutil.rmtree(partial)
    assert ratioflow("verify", child).code == 0
    assert query(child, COUNTS_DIFFER).empty
    assert "3:021 was passed over" in ratioflow("explain", child, "00210").out

    grandchild = ratioflow("rerun", child, "--domain", "2:01", "--json").folder
    assert query(grandchild, CELLS).run_id.nunique() == 3
    assert list(query(grandchild, "FROM run").lineage[0]) == [partial.name, child.name]
    assert query(grandchild, COUNTS_DIFFER).empty
    assert ratioflow("verify", grandchild).code == 0


@pytest.mark.parametrize(
    ("frame", "rules", "named"),
    [
        (
            thin().assign(salary=lambda f: f.salary.mask(f.index == 0, 9)),
            RULES,
            "changed in 3:011.",
        ),
        (thin().drop(150), RULES, "changed in 3:012."),
        (with_text(thin(), 399, "group", "011"), RULES, "changed in 3:02›011."),
        (thin(), RULES + '[[impute.override]]\ndomain = "2:01"\nfence = 2', "in 3:011, 3:012."),
    ],
)
@pytest.mark.slow
def test_changes_elsewhere_are_refused_unless_asked(
    ratioflow, partial, tmp_path, frame, rules, named
):
    write_project(tmp_path, frame, rules)
    refused = ratioflow("rerun", partial)
    assert (refused.code, named in refused.err) == (2, True), refused.err
    child = ratioflow("rerun", partial, "--changed", "--json").folder
    kept = [outside(run, "011", "012", "022") for run in (child, partial)]
    pd.testing.assert_frame_equal(*kept, check_exact=True)
    assert ratioflow("verify", child).code == 0


@pytest.mark.slow
def test_a_new_witness_or_last_period_is_a_change_everywhere(ratioflow, partial, tmp_path):
    witness = {"rules": RULES + '[thousands]\nwitnesses = ["employees"]'}
    for setting in witness, {"extract": 'previous = "census.csv"'}:
        write_project(tmp_path, thin(), **setting)
        assert "Settings changed in 3:011, 3:012, 3:021." in ratioflow("rerun", partial).err


@pytest.mark.slow
def test_a_domain_can_be_redone_by_a_predictor_that_was_not_in_use(ratioflow, tmp_path):
    rules = '[[impute]]\ntarget = "sales"\nby = ["expenditure"]\n'
    parent = ratioflow("run", write_project(tmp_path, rules=rules), "--json").folder
    assert "nothing to redo" in ratioflow("rerun", parent).err
    write_project(
        tmp_path, rules=f'{rules}[[impute.override]]\ndomain = "3:012"\nby = ["employees"]'
    )
    child = ratioflow("rerun", parent, "--domain", "3:012", "--json").folder
    assert set(outside(child, "011", "021", "022").predictor) == {"employees"}
    pd.testing.assert_frame_equal(outside(child, "012"), outside(parent, "012"), check_exact=True)

    difference = ratioflow("diff", parent, child, "--json").json
    assert "impute[sales].override[3:012].by" in [c["what"] for c in difference["settings"]]
    assert [(c["domain"], c["cells"]) for c in difference["cells"]] == [("012", 10)]
    moved = query(child, CELLS).value.sum() - query(parent, CELLS).value.sum()
    assert difference["domains"][0]["change"] == pytest.approx(moved)


def test_decisions_mend_a_domain_and_the_originals_stay(ratioflow, partial, tmp_path):
    (tmp_path / "decisions.csv").write_text(
        "id,column,action,value,reason\n"
        "00305,expenditure,set,1234,rang the owner\n"
        "00301,sales,impute,,wrong unit\n"
        "00302,sales,bar,,merged in May\n"
        "00310,sales,set,55,from the VAT return\n"
    )
    config = tmp_path / "census.toml"
    config.write_text(config.read_text() + '\n[run]\ndecisions = "decisions.csv"')
    ran = ratioflow("rerun", partial, "--json")
    completed = query(ran.folder, "FROM completed")
    assert (ran.code, completed.expenditure[305], completed.sales[310]) == (0, 1234, 55)
    assert completed.sales[301] == pytest.approx(4 * completed.expenditure[301], rel=0.1)
    assert list(completed.sales_status[301:303]) == ["imputed", "reported"]
    assert query(ran.folder, "FROM imputations").original.max() == thin().sales[301]
    assert query(ran.folder, COUNTS_DIFFER).empty
    assert "merged in May" in ratioflow("explain", ran.folder, "00302").out
    assert "'12x4', which is unreadable" in ratioflow("explain", ran.folder, "00305").out
    assert ratioflow("verify", ran.folder).code == 0


@pytest.mark.slow
def test_a_gate_fails_a_domain_and_can_be_loosened_for_it(ratioflow, tmp_path):
    rule = '[[impute]]\ntarget = "sales"\nby = ["expenditure"]\nmax_imputed_share = 0.5\n'
    parent = ratioflow("run", write_project(tmp_path, thin(), rule), "--json")
    assert [domain["domain"] for domain in parent.json["failed"]] == ["021"]
    assert ratioflow("rerun", parent.folder).code == 3
    write_project(tmp_path, thin(), rule.replace("0.5", "1.0"))
    assert ratioflow("rerun", parent.folder).code == 0


@pytest.mark.slow
def test_after_an_exception_in_a_fit_the_rerun_equals_a_clean_run(ratioflow, tmp_path, monkeypatch):
    config, real = write_project(tmp_path, thin()), ratio.fit_domains

    def faulty(walk, **arguments):
        if len(arguments["fits"]) == 4 and 1 in walk.places:
            raise FloatingPointError
        real(walk, **arguments)

    with monkeypatch.context() as patch:
        patch.setattr(ratio, "fit_domains", faulty)
        parent = ratioflow("run", config, "--json")
    assert (parent.code, {d["domain"] for d in parent.json["failed"]}) == (3, {"012"})
    child = ratioflow("rerun", parent.folder, "--json").folder
    clean = ratioflow("run", config, "--json").folder
    for sql in ("FROM completed", "SELECT * EXCLUDE (standard_error) FROM domains"):
        pd.testing.assert_frame_equal(query(child, sql), query(clean, sql), check_exact=True)


@pytest.mark.parametrize(
    ("error", "code", "calls"), [(OSError(errno.ESTALE, "stale"), 0, 7), (KeyError("x"), 1, 6)]
)
@pytest.mark.slow
def test_only_transient_errors_are_retried(ratioflow, tmp_path, monkeypatch, error, code, calls):
    real, made = pipeline.exclude, []

    def flaky(*arguments):
        made.append(arguments)
        if made[0] is arguments:
            raise error
        return real(*arguments)

    monkeypatch.setattr(pipeline, "exclude", flaky)
    assert (ratioflow("run", write_project(tmp_path)).code, len(made)) == (code, calls)


@pytest.mark.slow
def test_columns_named_like_those_of_the_audit_tables_pass_through_every_command(
    ratioflow, tmp_path
):
    names = {"sales": "target", "expenditure": "row", "employees": "column", "salary": "run_id"}
    rules = RULES
    for plain, odd in names.items():
        rules = rules.replace(f'"{plain}"', f'"{odd}"')
    frame = thin().rename(columns=names).assign(value=2, level="a", domain="b")
    config = write_project(tmp_path, frame, rules, extract='weight = "value"')
    parent = ratioflow("run", config, "--json").folder
    write_project(
        tmp_path, with_text(frame, 301, "group", "011"), rules, extract='weight = "value"'
    )
    child = ratioflow("rerun", parent, "--changed", "--json").folder
    for command in (
        ["diff", parent, child],
        ["explain", child, "00301"],
        ["export", child, "--to", tmp_path / "out.csv", "--accept", "a test"],
        ["approve", child, "--accept", "a test"],
    ):
        assert ratioflow(*command).code == 0
    assert f"It has been rerun: ratioflow status {child}" in ratioflow("status", parent).out


@pytest.mark.slow
def test_prune_spares_last_period(ratioflow, tmp_path):
    first = ratioflow("run", write_project(tmp_path), "--json").folder
    ratioflow("run", write_project(tmp_path, extract=f'previous = "{first}"'))
    assert ratioflow("prune", first.parent, "--keep", 1, "--json").json == {"deleted": []}


@pytest.mark.slow
def test_a_rerun_on_the_same_records_fits_nothing_again(ratioflow, tmp_path, monkeypatch):
    parent = ratioflow("run", write_project(tmp_path), "--json").folder
    monkeypatch.setattr(ratio, "fit_domains", None)  # any fit would fail its domain
    child = ratioflow("rerun", parent, "--domain", "2:01", "--json")
    assert child.code == 0
    assert list(query(child.folder, CELLS).value) == list(query(parent, CELLS).value)


def test_on_the_same_extract_a_change_to_last_period_is_found(ratioflow, tmp_path):
    rule = '[[impute]]\ntarget = "sales"\nby = ["previous.expenditure"]\n'
    census().to_csv(tmp_path / "last.csv", index=False)
    config = write_project(tmp_path, rules=rule, extract='previous = "last.csv"')
    parent = ratioflow("run", config, "--json").folder
    with_text(census(), 110, "expenditure", 5).to_csv(tmp_path / "last.csv", index=False)
    assert "changed in 3:012." in ratioflow("rerun", parent).err


def test_an_unreadable_witness_fails_its_domain(ratioflow, tmp_path):
    frame = with_text(census().assign(vat=1), 5, "vat", "12x4")
    config = write_project(tmp_path, frame, RULES + '[thousands]\nwitnesses = ["vat"]')
    assert ratioflow("run", config).code == 3


@pytest.mark.parametrize("how", ["copied", "linked"])
@pytest.mark.slow
def test_a_rerun_reads_the_extract_of_its_own_project(ratioflow, tmp_path, how):
    config, other = write_project(tmp_path / "a"), tmp_path / "b"
    if how == "copied":
        ratioflow("run", config)
        shutil.copytree(config.parent, other, symlinks=True)
    else:
        write_project(other).unlink()
        (other / config.name).symlink_to(config)
        ratioflow("run", other / config.name)
    with_text(census(), 10, "sales", 7777).to_csv(other / "census.csv", index=False)
    ran = ratioflow("rerun", other / "runs" / "latest", "--changed", "--json")
    assert query(ran.folder, "FROM completed").sales[10] == 7777
    assert f"Reading {other / config.name}" in ran.err


@pytest.mark.slow
def test_diff_lists_a_late_return_and_a_revised_one_among_the_cells(ratioflow, tmp_path):
    before, frame = ratioflow("run", write_project(tmp_path), "--json").folder, census()
    frame.loc[[10, 11], "sales"] = 50_000, 90_000
    after = ratioflow("run", write_project(tmp_path, frame), "--json").folder
    cells = ratioflow("diff", before, after, "--json").json["largest_cells"][:2]
    assert [(c["id"], c["status_before"], c["status_after"], c["after"]) for c in cells] == [
        ("00011", "reported", "reported", 90_000),
        ("00010", "imputed", "reported", 50_000),
    ]


@pytest.mark.slow
def test_a_rerun_of_an_old_run_takes_no_extract_that_has_shrunk_since(ratioflow, tmp_path):
    config = write_project(tmp_path, with_text(census(), 105, "sales", "12x4"))
    old = ratioflow("run", config, "--json").folder
    assert ratioflow("run", write_project(tmp_path, census()[:300])).code == 2
    assert ratioflow("run", write_project(tmp_path, census(500))).code == 0
    write_project(tmp_path)
    ran = ratioflow("rerun", old, "--changed")
    assert (ran.code, "fewer than the 500" in ran.err) == (2, True)


@pytest.mark.slow
def test_records_that_swap_their_values_within_one_bucket_have_changed(
    ratioflow, tmp_path, monkeypatch
):
    monkeypatch.setattr("ratioflow.audit.read.changes.BUCKETS", 1)
    before, frame = ratioflow("run", write_project(tmp_path), "--json").folder, census()
    frame.loc[[1, 2], "sales"] = frame.sales[[2, 1]].to_numpy()
    after = ratioflow("run", write_project(tmp_path, frame), "--json").folder
    assert ratioflow("diff", before, after, "--json").json["records"]["changed"] == 2
