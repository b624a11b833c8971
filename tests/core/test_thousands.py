import pandas as pd
import pytest

import ratiocore
from harness import census

AMOUNTS = ["employees", "expenditure", "sales", "salary"]


def impute(frame, **more):
    targets = {"sales": ["expenditure", "employees"], "salary": ["expenditure"]}
    return ratiocore.impute(frame, "id", ["division", "group"], targets=targets, **more)


def slipped(**rows):
    frame = census()
    for column, at in rows.items():
        frame.loc[at, column] *= 1000
    return frame


def flagged(result):
    return sorted(zip(result.unit_errors.id.astype(int), result.unit_errors.column, strict=True))


def test_slips_are_flagged_and_by_default_left_as_they_are():
    frame = slipped(sales=[1, 2], expenditure=[2], salary=[2])
    result = impute(frame)
    assert flagged(result) == [(1, "sales"), (2, "expenditure"), (2, "salary"), (2, "sales")]
    assert result.completed.sales[1] == frame.sales[1]


def test_a_clean_census_and_a_token_amount_raise_no_flag():
    frame = census()
    frame.loc[5, "expenditure"] = 1
    assert flagged(impute(frame)) == []


def test_on_request_they_are_corrected_and_then_predict():
    result = impute(slipped(sales=[1], expenditure=[10]), thousands={"correct": True})
    clean = census()
    assert result.completed.sales[1] == clean.sales[1]
    assert 1.8 < result.completed.sales[10] / clean.expenditure[10] < 2.2
    assert sorted(result.edits.original) == sorted(
        [1000 * clean.sales[1], 1000 * clean.expenditure[10]]
    )


def test_a_giant_is_corrected_only_if_last_period_bears_witness():
    frame = slipped(**dict.fromkeys(AMOUNTS, 1))
    alone = impute(frame, thousands={"correct": True})
    assert alone.edits.empty
    assert len(impute(frame, thousands={"correct": True}, previous=census()).edits) == 4
    assert flagged(impute(frame, previous=frame)) == []


def test_sbs2000_comes_out_consistent_or_listed_with_its_unit_errors_flagged(real_data):
    frame = pd.read_csv(real_data / "sbs2000.csv", sep=";")
    balances = [(["turnover", "other.rev"], "total.rev"), (["total.costs", "profit"], "total.rev")]
    result = ratiocore.impute(
        frame,
        "id",
        targets={
            "turnover": ["total.costs", "total.rev", "staff"],
            "total.costs": ["turnover", "total.rev", "staff"],
            "staff.costs": ["total.costs", "staff", "turnover"],
            "profit": {"signed": True},
        },
        balance=[{"parts": parts, "total": total} for parts, total in balances],
    )
    done = result.completed.set_index("id")
    holds = [(done[p].sum(axis=1, skipna=False) - done[t]).abs() < 1e-6 for p, t in balances]
    assert set(done.index[~(holds[0] & holds[1])]) == set(result.inconsistencies.id)
    assert set(result.unit_errors.id) == {"RET14", "RET15", "RET19", "RET36"}


def test_a_correction_never_breaks_a_balance_that_holds():
    frame = slipped(salary=[1]).assign(total=lambda f: f.salary + f.expenditure)
    balance = [{"parts": ["salary", "expenditure"], "total": "total"}]
    result = impute(frame, thousands={"correct": True}, balance=balance)
    assert result.inconsistencies.query("difference.notna()").empty


def test_a_right_value_is_kept_where_last_period_was_keyed_too_small():
    earlier = census()
    earlier.loc[1:40, AMOUNTS[1:]] /= 1000
    result = impute(census(), thousands={"correct": True}, previous=earlier)
    assert (flagged(result), len(result.edits)) == ([], 0)


def test_a_record_is_corrected_whole_where_last_period_knows_only_some_items():
    frame = slipped(**dict.fromkeys(AMOUNTS, 1))
    result = impute(frame, thousands={"correct": True}, previous=census()[["id", "sales"]])
    assert list(result.completed.loc[1, AMOUNTS]) == list(census().loc[1, AMOUNTS])


def test_a_decision_on_a_flagged_cell_leaves_its_record_uncorrected():
    frame = slipped(sales=[1], salary=[1])
    assert len(impute(frame, thousands={"correct": True}).edits) == 2
    confirmed = [ratiocore.Decision("00001", "sales", "bar", "confirmed")]
    result = impute(frame, thousands={"correct": True}, decisions=confirmed)
    assert list(result.edits.operation) == ["bar"]


def test_the_last_resorts_mean_leaves_a_thousandfold_value_out():
    frame = slipped(sales=[1]).assign(expenditure=lambda f: f.expenditure.mask(f.index == 0))
    targets = {"sales": {"by": ["expenditure"], "last_resort": "mean"}}
    completed = ratiocore.impute(frame, "id", targets=targets).completed
    assert completed.sales[0] == pytest.approx(frame.sales.drop(1).mean())


def test_a_unit_error_that_is_left_for_another_error_in_its_record_is_still_expected():
    frame = slipped(sales=[1])
    frame.loc[1, "salary"] *= -1
    result = impute(frame, thousands={"correct": True})
    assert result.completed.sales[1] == frame.sales[1]
    assert result.domains.expected_error[0] == pytest.approx(0.999 * frame.sales[1], rel=0.05)
