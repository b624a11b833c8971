"""The user's own expectations."""

import pytest

from harness import RULES, census, query, write_project


def run(ratioflow, folder, kind, kwargs, on_failure):
    frame = census().assign(age="12", form="ltd")
    frame.loc[[105, 106], ["age", "form"]] = "250", "?"
    rules = f'{RULES}\n[[expect]]\ntype = "{kind}"\nkwargs = {kwargs}\non_failure = "{on_failure}"'
    return ratioflow("run", write_project(folder, frame, rules), "--json")


@pytest.mark.parametrize(("on_failure", "code"), [("warn", 0), ("fail_domain", 3), ("fail_run", 2)])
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
    ],
)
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
def test_a_faulty_expectation_is_not_taken_for_bad_data(ratioflow, tmp_path, kind, kwargs, words):
    ran = run(ratioflow, tmp_path, kind, kwargs, "warn")
    assert (ran.code, words in ran.err) == (2, True), ran.err
