"""The user's own expectations."""

import pytest

from harness import RULES, census, query, with_text, write_project


def run(ratioflow, folder, kind, kwargs, on_failure):
    frame = census().assign(age="12", form="ltd")
    frame.loc[[105, 106], ["age", "form"]] = "250", "?"
    rules = f'{RULES}\n[[expect]]\ntype = "{kind}"\nkwargs = {kwargs}\non_failure = "{on_failure}"'
    return ratioflow("run", write_project(folder, frame, rules), "--json")


@pytest.mark.parametrize(("on_failure", "code"), [("warn", 0), ("fail_domain", 3), ("fail_run", 2)])
@pytest.mark.slow
def test_on_failure_decides_what_happens(ratioflow, tmp_path, on_failure, code):
    kwargs = '{ column = "age", max_value = 200 }'
    ran = run(ratioflow, tmp_path, "expect_column_values_to_be_between", kwargs, on_failure)
    assert ran.code == code
    if code == 2:
        assert "line 107, line 108, column 'age'" in ran.err
    else:
        [finding] = query(ran.folder, "FROM findings").itertuples()
        assert (finding.domain, finding.count, finding.lines) == ("012", 2, "line 107, line 108")


@pytest.mark.parametrize(
    ("kind", "kwargs", "failed"),
    [
        ("ExpectColumnValuesToBeInSet", '{ column = "form", value_set = ["ltd"] }', ["012"]),
        ("ExpectColumnMeanToBeBetween", '{ column = "age", max_value = 15 }', ["012"]),
        ("ExpectColumnValuesToBeBetween", '{ column = "age", max_value = 20, mostly = 0.9 }', []),
        ("ExpectColumnPairValuesAToBeGreaterThanB", '{column_A="expenditure",column_B="age"}', []),
        ("ExpectColumnPairValuesAToBeGreaterThanB", '{column_A="sales",column_B="salary"}', []),
    ],
)
@pytest.mark.slow
def test_any_kind_of_expectation_can_fail_domains(ratioflow, tmp_path, kind, kwargs, failed):
    ran = run(ratioflow, tmp_path, kind, kwargs, "fail_domain")
    assert [domain["domain"] for domain in ran.json["failed"]] == failed


@pytest.mark.parametrize(
    ("kind", "kwargs", "words"),
    [
        ("ExpectColumnValuesToBeBetwen", "{}", "Did you mean 'ExpectColumnValuesToBeBetween'"),
        ("ExpectColumnValuesToBeBetween", '{ column = "age", most = 1 }', "expect #1"),
        ("ExpectColumnValuesToBeBetween", '{ column = "ag", max_value = 1 }', "no column 'ag'"),
        ("ExpectColumnValuesToBeBetween", '{ column = "form", max_value = 1 }', "be evaluated"),
    ],
)
@pytest.mark.slow
def test_a_faulty_expectation_is_not_taken_for_bad_data(ratioflow, tmp_path, kind, kwargs, words):
    ran = run(ratioflow, tmp_path, kind, kwargs, "warn")
    assert (ran.code, words in ran.err) == (2, True), ran.err


@pytest.mark.parametrize(
    ("kind", "kwargs", "failed"),
    [
        (
            "ValuesToBeInSet",
            "column = 'form', value_set = ['ltd'], row_condition = 'age == 250'",
            1,
        ),
        (
            "MeanToBeBetween",
            "column = 'age', max_value = 15, row_condition = 'group == \"011\"'",
            0,
        ),
        (
            "MeanToBeBetween",
            "column = 'age', max_value = 15, row_condition = 'division == \"01\"'",
            1,
        ),
    ],
)
@pytest.mark.slow
def test_a_row_condition_narrows_what_is_judged(ratioflow, tmp_path, kind, kwargs, failed):
    kwargs = f"{{ {kwargs}, condition_parser = 'pandas' }}"
    ran = run(ratioflow, tmp_path, f"ExpectColumn{kind}", kwargs, "fail_domain")
    assert [domain["domain"] for domain in ran.json["failed"]] == ["012"] * failed
    assert "selects no record" not in " ".join(query(ran.folder, "FROM findings").message)


def test_a_number_compared_with_a_code_never_passes_in_silence(ratioflow, tmp_path):
    kwargs = "{ column = 'group', value_set = [11] }"
    assert run(ratioflow, tmp_path, "ExpectColumnValuesToNotBeInSet", kwargs, "warn").code == 2
    kwargs = "{ column = 'form', row_condition = 'group == 11', condition_parser = 'pandas' }"
    ran = run(ratioflow, tmp_path, "ExpectColumnValuesToBeNull", kwargs, "warn")
    assert "selects no record" in query(ran.folder, "FROM findings").message[0]


@pytest.mark.parametrize(("least", "failed"), [(400, 0), (401, 4)])
@pytest.mark.slow
def test_a_table_is_judged_once(ratioflow, tmp_path, least, failed):
    kwargs = f"{{ min_value = {least} }}"
    ran = run(ratioflow, tmp_path, "ExpectTableRowCountToBeBetween", kwargs, "fail_domain")
    assert len(ran.json["failed"]) == failed


def test_missing_value_codes_and_decisions_apply_before_an_expectation(ratioflow, tmp_path):
    frame = census().assign(age="12")
    frame.loc[1:2, "age"], frame.loc[3, "employees"] = ["N/A", "-9999"], -1
    (tmp_path / "d.csv").write_text("id,column,action,value,reason\n00003,employees,set,1,sign\n")
    rules = RULES + '[run]\ndecisions = "d.csv"\n'
    for column in ("age", "employees"):
        rules += '[[expect]]\ntype = "ExpectColumnValuesToBeBetween"\non_failure = "fail_domain"\n'
        rules += f'kwargs = {{ column = "{column}", min_value = 0 }}\n'
    ran = ratioflow("run", write_project(tmp_path, frame, rules, extract="missing = [-9999]"))
    assert (ran.code, "1 value was replaced or filled by a decision" in ran.err) == (0, True)


def test_a_run_keeps_an_expectation_on_dates(ratioflow, tmp_path):
    frame = census().assign(founded="2001-05-01")
    frame.loc[105, "founded"] = "2031-05-01"
    rules = RULES + '[[expect]]\ntype = "ExpectColumnValuesToBeBetween"\n'
    rules += 'on_failure = "fail_domain"\n'
    rules += 'kwargs = { column = "founded", max_value = 2024-12-31 }\n'
    ran = ratioflow("run", write_project(tmp_path, frame, rules), "--json")
    assert [domain["domain"] for domain in ran.json["failed"]] == ["012"]
    assert ratioflow("verify", ran.folder).code == 0


def test_a_number_too_large_for_an_amount_fails_its_domain_and_says_why(ratioflow, tmp_path):
    frame = with_text(with_text(census(), 105, "sales", "1e308"), 305, "sales", "12x4")
    ran = ratioflow("run", write_project(tmp_path, frame))
    assert ran.code == 3
    assert "line 107, column 'sales': not a number within ±1e+30." in ran.err
    assert "line 307, column 'sales': not a number. Mend" in ran.err
