"""Bounds, rounding, balances, conditions and the last resort, as small tables."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ratiocore

pytestmark = pytest.mark.usefixtures("undoubting")

_ = np.nan
SUM = [{"parts": ["a", "b"], "total": "t"}]


def fill(*records, balance=(), donors=30, **rules):
    """Each record is (x, a, b, t), among donors with a = 2x, b = x and t = 3x exactly."""
    x = np.arange(10.0, 10 + donors)
    table = np.vstack([np.array(records, float), np.c_[x, 2 * x, x, 3 * x]])
    frame = pd.DataFrame(table, columns=["x", "a", "b", "t"]).rename_axis("id").reset_index()
    targets = {name: {"by": ["x"], "min_donors": 3, **rule} for name, rule in rules.items()}
    return ratiocore.impute(frame, "id", targets=targets, balance=balance)


def first(result):
    return list(result.completed.loc[0, ["a", "b", "t"]])


@pytest.mark.parametrize(
    ("record", "expected", "methods"),
    [
        ((10, _, 5, 100), (95, 5, 100), ["deduced"]),
        ((10, 7, 5, _), (7, 5, 12), ["deduced"]),
        ((10, _, _, 0), (0, 0, 0), ["deduced", "deduced"]),
        ((10, _, _, 60), (40, 20, 60), ["ratio", "ratio"]),
        ((10, _, _, 15), (10, 5, 15), ["ratio", "ratio"]),
        ((10, 7, _, _), (7, 10, 17), ["ratio", "ratio"]),
        ((10, _, _, _), (20, 10, 30), ["ratio", "ratio", "ratio"]),
    ],
)
def test_gaps_are_deduced_or_prorated_so_that_the_rule_holds(record, expected, methods):
    result = fill(record, balance=SUM, a={}, b={}, t={})
    assert first(result) == pytest.approx(expected)
    assert list(result.imputations.method) == methods
    assert result.inconsistencies.empty


def test_a_part_without_a_rule_takes_what_is_left_but_never_less_than_nothing():
    result = fill((10, _, _, 26), (10, _, _, 15), balance=SUM, a={})
    assert result.completed.loc[:1, ["a", "b"]].to_numpy().tolist() == [[20, 6], [15, 0]]


def test_what_cannot_be_made_consistent_is_listed_and_reported_values_stay():
    result = fill((10, 5, 5, 11), (10, _, 50, 30), (_, _, _, 30), balance=SUM, a={})
    listed = result.inconsistencies.set_index("id").difference.sort_index()
    assert listed.tolist() == pytest.approx([1, -20, _], nan_ok=True)
    assert first(result) == [5, 5, 11]


def test_only_a_signed_target_is_deduced_to_be_negative():
    assert first(fill((10, _, 50, 30), balance=SUM, a={"signed": True})) == [-20, 50, 30]


def test_prorating_stops_at_a_bound_and_the_other_part_takes_the_rest():
    assert first(fill((10, _, _, 300), balance=SUM, a={"max": 80}, b={})) == [80, 220, 300]


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ({"max": 15}, 15),
        ({"min": 25}, 25),
        ({"max": "t"}, 17.6),
        ({"max": "t", "round": 0}, 17),
        ({"round": 0}, 21),
        ({"round": -1}, 20),
        ({"round": 1}, 20.5),
    ],
)
def test_bounds_and_rounding(rule, expected):
    assert first(fill((10.26, _, 1, 17.6), donors=9, a=rule))[0] == expected


def test_a_bound_may_be_an_imputed_value_and_a_reported_breach_is_listed():
    result = fill((10, _, _, 9), donors=9, a={"max": "b"}, b={})
    assert first(result)[:2] == [10, 10]
    assert set(result.inconsistencies.id) == set(range(1, 10))


@given(
    st.lists(st.tuples(st.integers(1, 500), st.integers(0, 2000), st.integers(0, 7)), min_size=1)
)
def test_after_rounding_a_record_is_consistent_and_whole(drawn):
    records = [
        np.where([False, hidden & 1, hidden & 2, hidden & 4], _, (x / 7, t // 3, t - t // 3, t))
        for x, t, hidden in drawn
    ]
    whole = {"round": 0}
    result = fill(*records, balance=SUM, a=whole, b=whole, t=whole)
    a, b, t = result.completed[["a", "b", "t"]].to_numpy().T
    assert (a + b == t).all()
    assert (np.r_[a, b] % 1 == 0).all()
    assert (np.r_[a, b] >= 0).all()
    reported = ~np.isnan(records)
    assert (
        result.completed.to_numpy()[: len(records), 1:5][reported] == np.array(records)[reported]
    ).all()


def test_not_applicable_is_not_a_gap_and_does_not_donate():
    result = fill((10, _, 0, 1), (10, _, _, 1), *[(20, 30, 0, 1)] * 40, a={"applies_if": "b > 0"})
    assert list(result.completed.a_status[:3]) == ["not_applicable", "imputed", "reported"]
    assert list(result.imputations.value) == [20]
    assert result.domains.not_applicable[0] == 1


@pytest.mark.parametrize(("kind", "expected"), [("median", 50), ("mean", (1470 + 400) / 31)])
def test_the_last_resort_fills_only_gaps_without_a_predictor(kind, expected):
    result = fill((_, _, 1, 1), (10, _, 1, 1), (_, 400, 1, 1), a={"last_resort": kind})
    assert list(result.completed.a[:2]) == pytest.approx([expected, 20])


def test_prorating_far_down_leaves_no_binary_noise_to_be_listed():
    records = [(x * 1e5 + 0.1, _, _, 7.3) for x in range(1, 200)]
    result = fill(*records, balance=SUM, a={}, b={})
    assert result.inconsistencies.empty
    assert list(result.completed.a[:199]) == pytest.approx([7.3 * 2 / 3] * 199)


def test_a_gate_fails_the_domain_and_withholds_its_values():
    result = fill((1000, _, 1, 1), a={"max_imputed_share": 0.5})
    assert result.imputations.reason[0] == "domain failed: quality gate"
    assert "57.6%" in result.domains.error[0]  # 2000 / (2000 + 1470)
    assert fill((1000, _, 1, 1), a={"max_imputed_share": 0.6}).imputations.value[0] == 2000


def test_a_reported_value_is_a_floor_for_the_imputed_value_that_bounds_it():
    result = fill((10, 100, 1, _), (10, 9000, 1, _), a={"max": "t"}, t={})
    assert list(result.completed.t[:2]) == [100, 9000]
    assert list(result.imputations.sort_values("id").suspect) == [False, True]


def test_a_part_stays_within_its_total_even_if_the_balance_cannot_be_checked():
    x = np.arange(10.0, 40)
    frame = pd.DataFrame({"id": x, "x": x, "a": 2 * x, "b": x, "c": x, "t": 4 * x})
    frame.loc[0, ["a", "b", "c", "t"]] = _, _, _, 7
    balance = [{"parts": ["a", "b", "c"], "total": "t"}]
    assert ratiocore.impute(frame, "id", targets={"a": ["x"]}, balance=balance).completed.a[0] == 7


def test_a_total_of_a_suspect_part_is_suspect():
    assert list(fill((1e6, _, 5, _), balance=SUM, a={}).imputations.suspect) == [True, True]


@given(
    st.integers(0, 10_000),
    st.permutations(["ab=t", "cd=u", "tu=g", "ef=t"]),
    st.sampled_from([0, 2]),
)
def test_records_that_can_be_made_consistent_are(seed, sums, decimals):
    rng = np.random.default_rng(seed)
    x = rng.uniform(5, 200, 100)
    true = pd.DataFrame({c: (x * rng.lognormal(0, 0.6, 100)).round(decimals) for c in "abcd"})
    true = true.eval("t = a + b\nu = c + d\ng = t + u")
    true["e"] = (true.t * rng.random(100)).round(decimals)
    true = true.eval("f = t - e").round(decimals)
    frame = true.mask(rng.random(true.shape) < 0.4).assign(id=range(100), x=x)
    result = ratiocore.impute(
        frame,
        "id",
        targets={column: {"by": ["x"], "round": decimals} for column in true},
        balance=[{"parts": list(rule[:2]), "total": rule[3]} for rule in sums],
    )
    done = result.completed
    for p, q, _equals, total in sums:
        assert list(done[p] + done[q]) == pytest.approx(list(done[total]), abs=1e-9)
    assert (done[true.columns] >= 0).all(axis=None)


def test_a_value_whose_condition_is_imputed_false_is_listed():
    result = fill((10, _, _, 1), a={"applies_if": "b > 15"}, b={})
    assert list(result.inconsistencies.rule) == ["a only if b > 15"]


def test_a_gate_judges_a_coarse_domain_with_all_under_it():
    x = np.arange(1.0, 22)
    frame = pd.DataFrame({"id": x, "group": ["a"] * 20 + [None], "x": x, "y": [*2 * x[:20], _]})

    def errors(most):
        targets = {"y": {"by": ["x"], "max_imputed_share": most}}
        return list(
            ratiocore.impute(frame, "id", ["group"], targets=targets).domains.error.dropna()
        )

    assert errors(0.1) == []
    assert errors(0.05) == ["The share is 9.1%, above max_imputed_share = 0.05."]  # 42 of 462


def test_bounds_do_not_hold_where_the_target_does_not_apply():
    assert fill((0, 0, 1, 1), a={"min": 1, "applies_if": "x > 0"}).inconsistencies.empty


def test_bounds_that_hold_no_rounded_value_come_before_rounding():
    result = fill((4, _, 6, 1), (2, _, 6, 1), donors=9, a={"min": 1, "max": "b", "round": -1})
    assert list(result.completed.a[:2]) == [6, 4]


def test_the_last_resorts_mean_keeps_the_businesses_that_are_truly_large():
    x = np.random.default_rng(0).lognormal(5, 2, 2000)
    frame = pd.DataFrame({"id": range(2001), "x": [*x, _], "y": [*2 * x, _]})
    result = ratiocore.impute(frame, "id", targets={"y": {"by": ["x"], "last_resort": "mean"}})
    assert result.imputations.value[0] == pytest.approx(2 * x.mean())
