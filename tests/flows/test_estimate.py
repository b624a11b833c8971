"""`ratioflow estimate` gives what the library gives."""

import numpy as np
import pandas as pd
import pytest

import ratiocore
from harness import census, query, with_text, write_project

TARGETS = dict.fromkeys(["sales", "salary"], ("expenditure", "employees"))


def test_a_survey_is_estimated_through_a_partial_run_and_its_rerun(ratioflow, tmp_path):
    frame = census()
    frame["size"] = np.where(frame.expenditure > 2000, "large", "small")
    frame["weight"] = np.where(frame["size"] == "large", 1.5, 12)
    frame["region, old"] = np.resize(["=north", "south", None], len(frame))
    design = 'weight = "weight"\nstrata = ["division", "size"]'
    config = write_project(tmp_path, with_text(frame, 1, "sales", "12 apples"), extract=design)
    partial = ratioflow("run", config, "--json").folder
    assert "--allow-partial" in ratioflow("estimate", partial).err
    assert "Gaps are left in 1 of" in ratioflow("estimate", partial, "--allow-partial").err

    write_project(tmp_path, frame[::-1], extract=design)
    run = ratioflow("rerun", partial, "--json").folder
    by, file = ["region, old", "size", "division"], tmp_path / "estimates.parquet"
    ran = ratioflow("estimate", run, "--by", by[0], "--by", "size, division", "--to", file)
    assert ran.code == 0, ran.err
    design = {"weight": "weight", "strata": ["division", "size"]}
    result = ratiocore.impute(frame, "id", ["division", "group"], targets=TARGETS, **design)
    # The cells of sales that the rerun kept were made with one donor fewer.
    pd.testing.assert_frame_equal(pd.read_parquet(file), result.estimate(by), rtol=0.01)

    stored = query(run, "FROM domains WHERE level = '3'")
    found = pd.DataFrame(ratioflow("estimate", run, "--by", "group", "--json").json["estimates"])
    for column in ("total", "sampling_error"):
        assert list(found[column]) == pytest.approx(list(stored[column]), rel=1e-12)
    assert list(found.imputation_error) == pytest.approx(list(stored.standard_error), rel=1e-12)

    assert "(blank)" in ratioflow("estimate", run, "--by", by[0]).out
    assert "Did you mean 'size'" in ratioflow("estimate", run, "--by", "sise").err
    assert ratioflow("estimate", run, "--to", tmp_path / "census.csv").code == 2
