"""An id of several columns, from the extract to every command that takes or shows one."""

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness import census, query, with_text, write_project
from ratiocore.census.ids import join_ids

PART = st.text("a+\\", min_size=1, max_size=3)


@given(st.sets(st.tuples(PART, PART, PART), min_size=20))
def test_different_parts_never_give_the_same_id(records):
    ids = join_ids([pa.chunked_array([part]) for part in zip(*records, strict=True)])
    assert len(set(ids.to_pylist())) == len(records)


def plants():
    frame = census()
    frame.insert(0, "firm", [f"F{number // 4:03}" for number in range(len(frame))])
    frame.insert(1, "plant", [f"0{number % 4}" for number in range(len(frame))])
    return frame.drop(columns="id").assign(stratum="007")


def project(folder, frame, extract="", **more):
    config = write_project(folder, frame, extract=extract, **more)
    config.write_text(config.read_text().replace('id = "id"', 'id = ["firm", "plant"]'))
    return config


def test_the_joined_id_is_taken_and_shown_everywhere(ratioflow, tmp_path):
    long = "1234.00000000000000000001"
    frame = with_text(plants(), 1, "sales", long)
    (tmp_path / "decisions.csv").write_text("id,column,action,value,reason\n")
    extract = 'strata = "stratum"\n[run]\ndecisions = "decisions.csv"'
    config = project(tmp_path, frame, extract)
    first = ratioflow("run", config, "--json").folder
    assert query(first, "FROM imputations WHERE row = 10")["id"].tolist() == ["F002+02"]
    assert "sales is imputed" in ratioflow("explain", first, "F002+02").out

    ratioflow("export", first, "--to", tmp_path / "completed.csv")
    exported = pd.read_csv(tmp_path / "completed.csv", dtype=str)
    assert [*exported] == [*frame, "sales_status", "salary_status"]
    assert exported.loc[1, ["firm", "plant", "stratum", "sales"]].tolist() == [
        *("F000", "01", "007", long)
    ]

    with (tmp_path / "decisions.csv").open("a") as file:
        file.write("F002+02,sales,set,99999,phoned\n")
    second = ratioflow("rerun", first, "--changed", "--json").folder
    largest = ratioflow("diff", first, second, "--json").json["largest_cells"][0]
    assert (largest["id"], largest["after"]) == ("F002+02", 99999)


def test_last_period_is_matched_by_the_joined_id(ratioflow, tmp_path):
    before = plants().assign(sales=lambda frame: frame["expenditure"] * 2)
    before.iloc[::-1].to_csv(tmp_path / "before.csv", index=False)
    run = ratioflow("run", project(tmp_path, plants(), 'previous = "before.csv"'), "--json").folder
    earlier = query(run, "FROM earlier ORDER BY row")["previous.sales"]
    assert earlier.tolist() == before["sales"].tolist()


@pytest.mark.parametrize(
    ("frame", "extract", "cause"),
    [
        (with_text(plants(), 5, "plant", "00"), "", "'firm+plant'"),
        (with_text(plants(), 5, "plant", ""), "", "line 7"),
        (plants().drop(columns="plant"), "", "no column 'plant'"),
        (plants(), 'strata = ["stratum", "size"]', "no column 'size'"),
        (plants(), 'strata = "sales"', "as an amount and as an id or code"),
    ],
)
def test_a_fault_in_the_keys_is_named(ratioflow, tmp_path, frame, extract, cause):
    ran = ratioflow("check", project(tmp_path, frame, extract))
    assert ran.code == 2
    assert cause in " ".join(ran.err.split())
