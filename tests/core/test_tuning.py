"""Overrides, decisions, last period, design weights, and a fit that raises."""

import numpy as np
import pandas as pd
import pytest

import ratiocore
from harness import census
from ratiocore import Decision
from ratiocore.methods import ratio as ratios

LEVELS = ["division", "group"]


def impute(frame, rule=None, **more):
    targets = {"sales": {"by": ["expenditure"], **(rule or {})}}
    return ratiocore.impute(frame, "id", LEVELS, targets=targets, **more)


def cells(result):
    return result.imputations.merge(result.completed[["id", "group"]]).set_index("id").sort_index()


def test_overrides_hold_below_their_domain_and_finer_ones_add_to_them():
    overrides = [
        {"domain": "group:011", "ratio": 7},
        {"domain": "division:01", "by": ["employees"], "method": "median"},
        {"domain": "group:021", "min_donors": 500},
    ]
    plain, tuned = cells(impute(census())), cells(impute(census(), {"override": overrides}))
    chosen = tuned.groupby("group")[["predictor", "method", "level"]].first()
    assert chosen.to_numpy().tolist() == [
        ["employees", "median", "group"],
        ["employees", "median", "group"],
        ["expenditure", "ratio", "division"],
        ["expenditure", "ratio", "group"],
    ]
    assert (tuned.query("group == '011'").ratio == 7).all()
    assert tuned.query("group == '022'").value.equals(plain.query("group == '022'").value)


def test_an_override_of_an_unknown_domain_is_refused():
    with pytest.raises(ratiocore.InputError, match=r"no domain '11'\. Did you mean '011'"):
        impute(census(), {"override": [{"domain": "group:11", "ratio": 7}]})


def test_decisions_set_reimpute_and_bar_and_the_originals_stay():
    frame = census()
    decisions = [
        Decision("00001", "sales", "set", "called the owner", 123.0),
        Decision("00002", "sales", "impute", "implausible"),
        Decision("00003", "sales", "bar", "merged"),
        Decision("00010", "expenditure", "set", "from the accounts", 1000.0),
    ]
    result = impute(frame, decisions=decisions)
    ratio = impute(frame.drop([1, 2, 3])).fits.query("domain == '011'").ratio.item()
    sales = result.completed.sales
    assert list(sales[[1, 2, 3, 10]]) == [
        123,
        ratio * frame.expenditure[2],
        frame.sales[3],
        ratio * 1000,
    ]
    assert list(cells(result).original[["00001", "00002"]]) == list(frame.sales[1:3])
    assert result.completed.expenditure[10] == 1000


@pytest.mark.parametrize(
    ("decision", "message"),
    [
        (Decision("1", "sales", "bar", "why"), "no record has this id"),
        (Decision("00001", "sale", "bar", "why"), "Did you mean 'sales'"),
        (Decision("00001", "sales", "bar", " "), "give a reason"),
        (Decision("00001", "sales", "set", "why"), "needs a value"),
        (Decision("00001", "sales", "set", "why", "5"), "is a number"),
        (Decision("00001", "sales", "set", 5, "why"), "give a reason"),
    ],
)
def test_a_faulty_decision_is_refused(decision, message):
    with pytest.raises(ratiocore.InputError, match=message):
        impute(census(), decisions=[decision])


def test_last_period_predicts_and_new_businesses_fall_back():
    now = census()
    full = now.assign(sales=now.sales.fillna(777))
    earlier = full.assign(sales=full.sales / 1.25).iloc[:0:-1]
    filled = cells(impute(now, {"by": ["previous.sales", "expenditure"]}, previous=earlier))
    assert filled.predictor["00000"] == "expenditure"
    assert filled.value["00010"] == pytest.approx(777)

    earlier = full.assign(sales=full.sales / 2, expenditure=full.expenditure / 2)
    filled = cells(impute(now, {"by": ["previous.sales/expenditure"]}, previous=earlier))
    assert list(filled.value) == pytest.approx([777] * 40)


def test_an_earlier_results_imputed_values_are_not_taken_for_reported_ones():
    by = {"by": ["previous.sales", "expenditure"]}
    assert set(impute(census(), by, previous=impute(census())).imputations.predictor) == {
        "expenditure"
    }


def test_design_weights_enter_the_totals():
    frame = census().assign(w=lambda f: 1 + f.index % 5)
    result = impute(frame, weight="w")
    totals = (result.completed.sales * frame.w).groupby(frame.group).sum()
    assert list(result.domains.query("level == 'group'").total) == pytest.approx(list(totals))


def test_a_fit_that_raises_fails_those_who_chose_it_and_no_others(monkeypatch):
    real = ratios.fit_domains

    def faulty(walk, **arguments):
        if len(arguments["fits"]) == 2 and 0 in walk.places:  # division 01
            raise ZeroDivisionError
        real(walk, **arguments)

    monkeypatch.setattr(ratios, "fit_domains", faulty)
    frame = census()
    frame.loc[(frame.group == "011") & (frame.index > 5), "sales"] = np.nan
    result = impute(frame)
    assert list(result.domains.query("status == 'failed'").domain) == ["011"]
    unfilled = cells(result).value.isna().groupby(cells(result).group).mean()
    pd.testing.assert_series_equal(
        unfilled, pd.Series([1.0, 0, 0, 0], unfilled.index, name="value")
    )


@pytest.mark.parametrize("stray", [None, "00", "02"])
def test_one_stray_record_does_not_decide_which_override_a_domain_follows(stray):
    frame = census()
    frame.loc[1, "division"] = stray
    filled = cells(impute(frame, {"override": [{"domain": "division:01", "ratio": 7}]}))
    assert ((filled.ratio == 7) == filled.group.str.startswith("01")).all()


@pytest.mark.parametrize("change", [{"by": ["employees"]}, {"method": "median"}])
def test_a_fixed_ratio_is_not_handed_on_to_another_predictor_or_method(change):
    filled = cells(impute(census(), {"ratio": 7, "override": [{"domain": "group:011", **change}]}))
    assert ((filled.ratio == 7) == (filled.group != "011")).all()


def test_a_borrowed_value_names_the_method_of_the_fit_that_made_it():
    override = {"domain": "group:011", "method": "wada", "min_donors": 500}
    assert set(impute(census(), {"override": [override]}).imputations.method) == {"ratio"}


def test_a_predictor_that_was_set_last_period_is_not_taken_for_a_reported_one():
    earlier = impute(census(), decisions=[Decision("00010", "expenditure", "set", "why", 1.0)])
    filled = cells(
        impute(census(), {"by": ["previous.expenditure", "employees"]}, previous=earlier)
    )
    assert list(filled.query("predictor == 'employees'").index) == ["00010"]


def test_the_last_resorts_median_has_design_weights():
    frame = pd.DataFrame({"id": range(4), "y": [1, 2, 3, np.nan], "w": [1, 1, 5, 1]})
    result = ratiocore.impute(frame, "id", targets={"y": {"last_resort": "median"}}, weight="w")
    assert result.completed.y[3] == 3


def test_size_classes_from_pandas_cut_are_a_level():
    frame = census().assign(size=lambda f: pd.cut(f.employees, [0, 10, 1000]))
    result = ratiocore.impute(frame, "id", ["size"], targets={"sales": ["expenditure"]})
    assert set(result.imputations.domain) == {"(0, 10]", "(10, 1000]"}


def test_a_decision_on_a_predictor_that_is_the_weight_changes_the_totals_too():
    frame = pd.DataFrame({"id": range(4), "y": [2, 4, 6, np.nan], "w": [1, 2, 3, 1], 0: "a"})

    def decided(value):
        decisions = [Decision("3", "w", "set", "recounted", value)]
        return ratiocore.impute(
            frame, "id", [0], targets={"y": ["w"]}, weight="w", decisions=decisions
        )

    assert decided(5).domains.total[0] == pytest.approx(2 + 8 + 18 + 5 * 10)
    with pytest.raises(ratiocore.InputError, match="above 0"):
        decided(0)
