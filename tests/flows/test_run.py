"""The production run, through the command line."""

import json
import re
import stat

import duckdb
import numpy as np
import pandas as pd
import pytest

import ratiocore
from harness import LEVELS, RULES, census, query, with_text, write_project
from ratioflow.intake.load import ingest

TARGETS = {"sales": ["expenditure", "employees"], "salary": ["expenditure", "employees"]}


@pytest.fixture(scope="module")
def dirty():
    frame = census()
    frame.loc[1, "expenditure"] *= 1000
    frame.loc[20, "expenditure"] *= 1000  # a gap's predictor
    frame.loc[30, ["expenditure", "employees"]] = np.nan
    frame.loc[40, "group"] = None
    frame.loc[50, "group"] = "019"
    frame.loc[61, "sales"] = -5
    frame.loc[399, "division"] = "01"
    return frame


@pytest.fixture(scope="module")
def ran(ratioflow, dirty, tmp_path_factory):
    return ratioflow("run", write_project(tmp_path_factory.mktemp("run"), dirty), "--json")


def test_the_flow_and_the_library_give_the_same_bits(ran, dirty):
    result = ratiocore.impute(dirty, "id", ["division", "group"], targets=TARGETS)
    completed = query(ran.folder, "FROM completed")
    pd.testing.assert_frame_equal(completed, result.completed, check_exact=True, check_dtype=False)
    stored = query(ran.folder, "SELECT ratio, fence_x, excluded FROM fits")
    pd.testing.assert_frame_equal(stored, result.fits[stored.columns], check_exact=True)


def test_row_order_and_file_format_do_not_change_a_bit(ratioflow, ran, dirty, tmp_path):
    config = write_project(tmp_path)
    config.write_text(config.read_text().replace("census.csv", "census.parquet"))
    dirty.sample(frac=1, random_state=0).to_parquet(tmp_path / "census.parquet", index=False)
    other = ratioflow("run", config, "--json").folder
    for sql in ("SELECT * EXCLUDE (row, run_id) FROM imputations", "FROM domains"):
        pd.testing.assert_frame_equal(query(other, sql), query(ran.folder, sql), check_exact=True)


def test_the_run_is_whole_private_and_latest(ran):
    assert (ran.code, ran.json["status"]) == (0, "complete")
    out = ran.folder.parent
    assert {path.name for path in out.iterdir()} == {ran.json["run_id"], "latest", ".published"}
    assert (out / "latest").resolve() == ran.folder
    for path in (ran.folder, *ran.folder.iterdir()):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0
    assert any(not r["success"] for r in json.loads((ran.folder / "validation.json").read_text()))


def test_a_setgid_folder_shares_its_runs_with_its_group_only(ratioflow, tmp_path):
    (tmp_path / "runs").mkdir()
    (tmp_path / "runs").chmod(0o2750)
    run = ratioflow("run", write_project(tmp_path), "--json").folder
    assert [path.stat().st_mode & 0o777 for path in (run, run / "audit.duckdb")] == [0o750, 0o440]


def test_exclusions_list_exactly_the_donors_that_each_fit_left_out(ran):
    mismatched = """FROM fits LEFT JOIN (SELECT target, predictor, level, domain, count(*) AS n
        FROM exclusions GROUP BY ALL) USING (target, predictor, level, domain)
        WHERE excluded <> coalesce(n, 0)"""
    assert query(ran.folder, mismatched).empty
    slip = query(ran.folder, "FROM exclusions WHERE id = '00001' AND predictor = 'expenditure'")
    assert (set(slip.reason), set(slip.domain)) == ({"probably wrong"}, {"all", "01", "011"})


def test_domain_totals_are_the_sums_of_the_completed_records(ran):
    completed = query(ran.folder, "FROM completed")
    domains = query(ran.folder, "FROM domains WHERE target = 'sales' AND level = '3'")
    sums = completed.groupby(["division", "group"]).sales.sum()
    assert sorted(domains.total) == pytest.approx(sorted(sums))
    own = domains.set_index("domain").loc["022"]
    assert own.imputed_total_by_level["3"] == own.imputed_total
    assert own.imputed_total_by_level["all"] < 0.8 * own.imputed_total  # its ratio is the highest


def test_ordinary_faults_are_warnings_with_their_lines(ran):
    findings = query(ran.folder, "FROM findings").set_index("expectation")
    assert set(findings.severity) == {"warn"}
    assert findings.lines.to_dict() == {
        "no negatives": "line 63",
        "codes present": "line 42",
        "levels nest": "line 401",
    }
    assert "01›022" in set(query(ran.folder, "FROM domains").domain)


def test_the_summary_names_what_needs_attention(ran):
    assert "2 domains have over 30% of the total imputed: 3:01›022, 3:019" in ran.err
    assert "may be wrong (3 more likely than not)" in ran.err
    sales = ran.json["targets"][0]
    assert [sales[key] for key in ("reported", "imputed", "borrowed", "unfilled")] == [
        360,
        39,
        1,
        1,
    ]


def test_many_zeros_and_missing_value_codes_are_named(ratioflow, tmp_path):
    frame = census()
    frame.loc[101:160, "salary"] = 0
    frame.loc[201:205, "employees"] = 999_999_999
    ran = ratioflow("run", write_project(tmp_path, frame), "--json")
    messages = query(ran.folder, "FROM findings").set_index("expectation").message
    assert "999999999 stands 5 times" in messages["no missing-value code"]
    assert "17% of the reported values are 0" in messages["few zeros"]


def test_an_unreadable_amount_fails_its_domain_for_the_targets_that_use_it(ratioflow, tmp_path):
    config = write_project(tmp_path, with_text(census(), 105, "salary", "12x4"))
    ran = ratioflow("run", config, "--json")
    assert (ran.code, ran.json["status"]) == (3, "partial")
    assert "3:012 (salary): line 107, column 'salary'" in ran.err
    assert not (tmp_path / "runs" / "latest").exists()
    completed = query(ran.folder, "FROM completed")
    assert set(completed.query("salary_status == 'missing'").group) == {"012"}
    assert "missing" not in set(completed.sales_status)
    assert "imputed" not in set(completed.query("group == '012'").salary_status)
    donors = query(ran.folder, "SELECT donors FROM fits WHERE target = 'salary' AND level = 'all'")
    assert set(donors.donors) == {census().salary.drop(105).count()}
    assert ratioflow("check", config).code == 3


@pytest.mark.parametrize(
    ("frame", "rules", "words"),
    [
        (with_text(census(), 9, "id", "00003"), RULES, ["line 5, line 11", "column 'id'"]),
        (with_text(census(), 9, "id", None), RULES, ["line 11", "no id"]),
        (census().assign(sales=None), RULES, ["'sales' has no reported value"]),
        (census().assign(sales=lambda f: f.sales - 900), RULES, ["signed = true"]),
        (census(), RULES.replace("employees", "employes"), ["Did you mean 'employees'"]),
        (census(), RULES + 'method = "wadda"', ["Did you mean 'wada'"]),
        (census(), RULES + "min_donor = 5", ["impute #2", "Did you mean 'min_donors'"]),
        (census(), RULES + "min_donors = 0", ["impute #2, min_donors"]),
        (census(), RULES + "by =", ["not valid TOML", "at end of document"]),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(ratioflow, tmp_path, frame, rules, words):
    ran = ratioflow("run", write_project(tmp_path, frame, rules), "--json")
    assert (ran.code, ran.json["status"]) == (2, "rejected")
    assert ran.err.count("Error:") == 1
    assert all(word in ran.err for word in words), ran.err
    assert not list(tmp_path.glob("runs/*"))


def test_users_text_stays_text(ratioflow, tmp_path):
    names = {"sales": 'a"b', "expenditure": "売上", "employees": "order", "salary": "../x'y"}
    codes = {"011": "x'); DROP TABLE fits; --", "012": "../x", "021": "[bold]{a}", "022": "=1+1"}
    frame = census().replace({"group": codes}).rename(columns=names).assign(row=1, level="a", e0=2)
    rules = RULES
    for plain, odd in names.items():
        rules = rules.replace(f'"{plain}"', json.dumps(odd))
    config = write_project(tmp_path / "it's [here]", frame, rules, LEVELS.replace('"3"', '"{3}\'"'))
    run = ratioflow("run", config, "--json").folder
    expected = ratiocore.impute(census(), "id", ["division", "group"], targets=TARGETS).completed
    assert list(query(run, "FROM completed")['a"b']) == pytest.approx(list(expected.sales))
    assert ratioflow("verify", run).code == 0
    assert codes["021"] in ratioflow("explain", run, "00200").out
    assert ratioflow("rerun", run, "--domain", "{3}':" + codes["011"]).code == 0


def test_an_extract_without_levels_or_gaps_completes(ratioflow, tmp_path):
    run = ratioflow("run", write_project(tmp_path, census().dropna(), levels=""), "--json").folder
    assert query(run, "FROM imputations").empty
    assert ratioflow("verify", run).code == 0


@pytest.mark.parametrize("export", [None, [], ["--sdmx"]])
@pytest.mark.slow
def test_last_period_may_be_a_run_whose_imputed_values_are_not_used(
    ratioflow, ran, tmp_path, export
):
    frame, previous = census(), ran.folder
    frame.loc[2, "sales"] = np.nan
    frame.loc[399, "id"] = "new"
    rules = RULES.replace('by = ["', 'by = ["previous.sales/expenditure", "previous.sales", "', 1)
    if export is not None:
        previous = tmp_path / "previous.csv"
        ratioflow("export", ran.folder, "--to", previous, "--accept", "a test", *export)
        earlier, targets = pd.read_csv(previous, dtype={"id": str}), {"sales": ["previous.sales"]}
        result = ratiocore.impute(frame, "id", targets=targets, previous=earlier)
        assert list(result.imputations.dropna(subset="value").id) == ["00002"]
    config = write_project(tmp_path, frame, rules, extract=f'previous = "{previous}"')
    run = ratioflow("run", config, "--json").folder
    used = query(run, "FROM imputations WHERE predictor LIKE 'previous%'")
    assert (list(used.id), list(used.value)) == (["00002"], [pytest.approx(census().sales[2])])
    matched, *repeated = query(run, "FROM findings").message
    assert "99.8% of the records are matched" in matched
    assert [text[:39] for text in repeated] == ["100% of the amounts equal last period's"] * 2
    assert ratioflow("verify", run).code == 0


def test_with_design_weights_a_suspects_share_is_of_the_weighted_total(ratioflow, tmp_path):
    frame = census().assign(weight=100, sales=lambda f: f.sales.fillna(f.expenditure * 2))
    frame.loc[1, "sales"] *= 1000
    ran = ratioflow("run", write_project(tmp_path, frame, extract='weight = "weight"'))
    shown = re.search(r"([\d.]+)% of sales +\d+ reported value", ran.err)
    excess = 0.999 * frame.sales[1]
    assert float(shown[1]) == pytest.approx(100 * excess / (frame.sales.sum() - excess), rel=0.01)


def test_a_weight_that_stands_alone_is_a_finding(ratioflow, tmp_path):
    config = write_project(
        tmp_path, with_text(census().assign(w=5), 7, "w", 5000), extract='weight = "w"'
    )
    [finding] = query(ratioflow("run", config, "--json").folder, "FROM findings").itertuples()
    assert (finding.expectation, finding.lines) == ("no lone weight", "line 9")


@pytest.mark.slow
def test_a_much_smaller_extract_is_rejected_until_it_is_accepted(ratioflow, tmp_path):
    assert ratioflow("run", write_project(tmp_path)).code == 0
    config = write_project(tmp_path, census()[:379])
    refused = ratioflow("run", config)
    assert (refused.code, "--accept-shrink" in refused.err) == (2, True)
    assert ratioflow("run", config, "--accept-shrink").code == 0
    assert ratioflow("run", config).code == 0


def test_an_extract_that_changes_while_it_is_read_is_not_taken(ratioflow, tmp_path, monkeypatch):
    config, real = write_project(tmp_path), ingest.ingest

    def while_it_grows(*arguments, **keywords):
        extract = real(*arguments, **keywords)
        census(404)[400:].to_csv(tmp_path / "census.csv", mode="a", index=False, header=False)
        return extract

    monkeypatch.setattr(ingest, "ingest", while_it_grows)
    ran = ratioflow("run", config)
    assert (ran.code, "still being written" in ran.err) == (2, True)


def test_the_demo_has_four_levels_and_overwrites_nothing(ratioflow, tmp_path):
    run = ratioflow("demo", tmp_path, "--rows", 3000, "--json").folder
    assert set(query(run, "FROM fits").level) == {"all", "1.5", "2", "3", "3.5"}
    (tmp_path / "census.csv").write_text("mine")
    assert ratioflow("demo", tmp_path, "--rows", 3000).code == 2
    assert (tmp_path / "census.csv").read_text() == "mine"


@pytest.mark.slow
def test_a_reader_of_an_old_run_does_not_block_the_next(ratioflow, tmp_path):
    config = write_project(tmp_path)
    old = ratioflow("run", config, "--json").folder
    with duckdb.connect(old / "audit.duckdb", read_only=True) as reader:
        assert ratioflow("run", config).code == 0
        assert reader.execute("SELECT count(*) FROM completed").fetchall() == [(400,)]


@pytest.mark.slow
def test_every_real_table_completes_and_verifies(ratioflow, real_data, tmp_path):
    for config in sorted(real_data.glob("*.toml")):
        ran = ratioflow("run", config, "--out", tmp_path, "--json")
        assert (ran.code, ratioflow("verify", ran.folder).code) == (0, 0), config.name
