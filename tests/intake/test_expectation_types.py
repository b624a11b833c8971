"""An expectation's verdict does not depend on the format that holds the records."""

from datetime import date

import pandas as pd
import pyreadstat
import pytest

from ratiocore.errors import InputError
from ratioflow.expectations.validate import validate
from ratioflow.intake.config.document import parse_config
from ratioflow.intake.database import connect
from ratioflow.intake.load.ingest import ingest

pytestmark = pytest.mark.slow

FRAME = pd.DataFrame(
    {
        "id": ["a1", "a2", "a3", "a4", "a5", "a6"],
        "code": ["10", "10", "20", "20", "30", "30"],
        "sales": [5, 6, 7, 8, 9, 10],
        "costs": [1, 2, 3, 4, 5, 6],
        "region": [13, 13, 14, 14, 13, 27],
        "home town": [1, None, 2, 2, 1, 1],  # floats, which a CSV file has as 1.0
        "age": [10, 30, None, None, 50, -9],
        "founded": [date(1999, 5, 1), None, *(date(year, 1, 1) for year in range(2019, 2023))],
        "closed": pd.to_datetime(["2020-01-01"] * 6),
        "live": [True, True, True, False, True, True],
    }
)
WRITERS = {
    "csv": lambda path: FRAME.to_csv(path, index=False),
    "parquet": FRAME.to_parquet,
    "xlsx": lambda path: FRAME.to_excel(path, index=False),
}


def findings(path, kind, kwargs):
    text = f"""
        extract = {{ path = "", id = "id", missing = [-9] }}
        level = [{{ name = "code", column = "code" }}]
        impute = [{{ target = "sales", by = ["costs"] }}]
        [[expect]]
        type = "ExpectColumn{kind}"
        kwargs = {{ {kwargs} }}
        on_failure = "fail_domain"
    """
    config = parse_config(text, path.with_suffix(".toml"))
    with connect() as connection:
        extract = ingest(config, [path], connection, path.parent)
        found = validate(config, extract, connection, {}).findings
    return [finding for finding in found if finding.expectation.startswith("Expect")]


@pytest.fixture(scope="module", params=WRITERS)
def path(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("formats") / f"a.{request.param}"
    WRITERS[request.param](path)
    return path


def pandas(query):
    return f"row_condition = '{query}', condition_parser = 'pandas'"


def own(query):
    return f"row_condition = '{query}', condition_parser = 'great_expectations'"


@pytest.mark.parametrize(
    ("condition", "rows"),
    [
        (pandas('region != "13"'), [2, 3, 5]),
        (pandas("region != 13"), [2, 3, 5]),
        (pandas('region in ["14", "27"] & sales > 7'), [3, 5]),
        (pandas('region == "13" and age > 20'), [1, 4]),
        (pandas('region.str.startswith("2")'), [5]),
        (pandas('`home town` == "1"'), [0, 4, 5]),
        (pandas('founded >= "2021-01-01"'), [4, 5]),
        (pandas('closed <= "2020-01-01" and founded > closed'), [4, 5]),
        (pandas("live == False"), [3]),
        (own('col("region") != "13"'), [2, 3, 5]),
        (own('col("founded") < date("2019-06-30")'), [0, 2]),
        (
            "row_condition = { type = 'comparison', column = { name = 'region' }, "
            "operator = 'IN', parameter = ['14'] }",
            [2, 3],
        ),
    ],
)
def test_a_condition_selects_the_same_records(path, condition, rows):
    found = findings(path, "ValuesToBeNull", f"column = 'id', {condition}")
    assert [row for finding in found for row in finding.rows] == rows


@pytest.mark.parametrize("query", ["region > 99", "region != 13 and region != 14 and region != 27"])
def test_a_condition_that_no_record_meets_is_a_warning(path, query):
    [found] = findings(path, "ValuesToBeNull", f"column = 'id', {pandas(query)}")
    assert (found.severity, "selects no record" in found.message) == ("warn", True)


@pytest.mark.parametrize(
    ("kind", "kwargs", "failed"),
    [
        ("ValuesToBeInSet", "column = 'region', value_set = ['13', '14']", ["30"]),
        ("ValuesToBeInSet", "column = 'region', value_set = [13, 14]", ["30"]),
        ("ValuesToNotBeInSet", "column = 'home town', value_set = ['2']", ["20"]),
        ("ValuesToBeInSet", "column = 'live', value_set = [true]", ["20"]),
        ("ValuesToMatchRegex", "column = 'region', regex = '^1.$'", ["30"]),
        ("ValuesToBeBetween", "column = 'age', min_value = 0", []),
        ("ValuesToBeBetween", "column = 'founded', min_value = 2000-01-01", ["10"]),
        ("ValuesToBeBetween", "column = 'founded', max_value = '2021-01-01'", ["30"]),
        ("ValuesToBeInSet", "column = 'closed', value_set = [2020-01-01]", []),
        ("MaxToBeBetween", "column = 'founded', max_value = 2020-01-01T12:00:00", ["30"]),
        ("PairValuesAToBeGreaterThanB", "column_A = 'closed', column_B = 'founded'", ["20", "30"]),
        ("MeanToBeBetween", "column = 'age', max_value = 40", ["30"]),
        ("MinToBeBetween", "column = 'age', min_value = 5", []),
        ("StdevToBeBetween", "column = 'age', max_value = 100", []),
        ("ProportionOfNonNullValuesToBeBetween", "column = 'age', min_value = 0.5", ["20"]),
    ],
)
def test_an_expectation_fails_the_same_domains(path, kind, kwargs, failed):
    assert [finding.domain for finding in findings(path, kind, kwargs)] == failed


@pytest.mark.parametrize(
    ("kind", "kwargs"),
    [
        ("ValuesToBeNull", f"column = 'id', {pandas('code != 10')}"),
        ("ValuesToBeNull", f"column = 'id', {pandas('region ==')}"),
        ("ValuesToBeBetween", "column = 'founded', min_value = 2000"),
        ("ValuesToBeBetween", "column = 'region', max_value = 2000-01-01"),
    ],
)
def test_a_comparison_of_unlike_things_is_refused(path, kind, kwargs):
    with pytest.raises(InputError, match="cannot be evaluated"):
        findings(path, kind, kwargs)


def test_a_files_own_missing_value_codes_are_gaps_to_an_expectation(tmp_path):
    frame = FRAME[["id", "code", "sales", "costs", "region"]]
    pyreadstat.write_sav(frame, tmp_path / "a.sav", missing_ranges={"region": [27]})
    assert not findings(
        tmp_path / "a.sav", "ValuesToBeBetween", "column = 'region', max_value = 14"
    )
