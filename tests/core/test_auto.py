"""`auto` on censuses whose truth is known."""

import sys

import lightgbm
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ratiocore
from harness import WITHOUT_DOUBTS
from ratiocore.methods.auto import choice as auto_choice
from ratiocore.methods.auto import model as auto
from ratiocore.methods.auto import patterns as auto_patterns

BY = ["costs", "staff"]


def businesses(n=1500, seed=0):
    """Pay follows staff more closely than costs, and each business has a lasting level of pay."""
    rng = np.random.default_rng(seed)
    staff, own = rng.lognormal(2, 1, n), rng.lognormal(0, 0.25, n)
    group = rng.integers(0, 12, n)

    def period(growth):
        now = staff * rng.lognormal(0, 0.1, n)
        pay = 30 * growth * now * own * (1 + group / 20) * rng.lognormal(0, 0.03, n)
        costs = 100 * now * rng.lognormal(0, 0.5, n)
        amounts = {"staff": now, "costs": costs, "pay": pay}
        return pd.DataFrame({"id": np.arange(n), "group": group.astype(str), **amounts})

    return period(1.1), period(1.0)


def hidden(truth):
    return truth.assign(pay=truth.pay.mask(truth.id % 5 == 0))


def impute(frame, method="auto", target=None, **options):
    targets = {"pay": {"by": BY} | (target or {})}
    return ratiocore.impute(frame, "id", ["group"], targets=targets, method=method, **options)


def error(result, truth, among=True):
    gaps = (result.completed.pay_status == "imputed") & among
    return (result.completed.pay - truth.pay)[gaps].abs().sum() / truth.pay[gaps].abs().sum()


@pytest.fixture(scope="module")
def truth():
    return businesses()[0]


@pytest.fixture(scope="module")
def earlier():
    return businesses()[1]


@pytest.fixture(scope="module")
def with_history(truth, earlier):
    """A third of the businesses are new."""
    return impute(hidden(truth), previous=earlier[earlier.id % 3 > 0])


def test_a_second_predictor_brings_the_error_near_the_least_possible(truth):
    # Given staff, pay is lognormal with σ = 0.25: a mean absolute error of 0.25·√(2/π) = 0.2.
    assert error(impute(hidden(truth), "ratio"), truth) > 0.4
    assert error(impute(hidden(truth)), truth) < 0.25


def test_last_period_is_used_unasked_and_new_businesses_do_without(truth, with_history):
    assert error(with_history, truth, truth.id % 3 > 0) < 0.06
    assert error(with_history, truth, truth.id % 3 == 0) < 0.27
    assert with_history.imputations.value.notna().all()


def test_choices_count_the_gaps_and_state_the_errors_that_they_get(truth, with_history):
    old, new = with_history.models["choices"].itertuples()
    assert (old.gaps, new.gaps) == (200, 100)
    assert (new.predictor, new.also_uses) == ("costs", "staff")
    assert "previous.pay" in old.also_uses
    assert old.error == pytest.approx(error(with_history, truth, truth.id % 3 > 0), rel=0.3)
    assert new.ratio_error == pytest.approx(error(impute(hidden(truth), "ratio"), truth), rel=0.3)


def test_the_steps_add_up_to_each_value(with_history):
    steps = with_history.later_steps
    assert list(steps[steps.id == 5].operation) == [
        *("pooling", "other predictors", "last period", "trees", "calibration")
    ]
    summed = (steps.operand * steps.factor).groupby(steps.id).sum()
    values = with_history.imputations.set_index("id").value
    assert list(summed[values.index]) == pytest.approx(list(values))


def test_the_stored_trees_can_be_loaded(with_history):
    stored = with_history.models["auto_trees"].iloc[0]
    for text in (stored.trees, stored.spread_trees):
        assert lightgbm.Booster(model_str=text).num_feature() == len(stored.features)


def test_calibration_lifts_skewed_values_toward_their_mean_and_blocks_sure_ones():
    truth = businesses(8000)[0]
    skewed = truth.group.astype(int) < 6
    noise = np.random.default_rng(1).lognormal(0, np.where(skewed, 0.7, 0.02))
    truth["pay"] = 30 * truth.staff * noise
    result = impute(hidden(truth))
    lifts = result.later_steps.query("operation == 'calibration'").set_index("id").operand
    median = 30 * truth.staff[lifts.index]
    filled = result.completed.pay[lifts.index]

    def share(amounts, among):
        return amounts[among].sum() / median[among].sum()

    # A lognormal's mean is exp(σ²/2) times its median: 1.28 for σ = 0.7.
    # The largest errors are cut, so the values go most of the way.
    assert 1.17 < share(filled, skewed) < 1.33
    assert share(lifts, skewed) > 0.1
    assert share(filled, ~skewed) == pytest.approx(1.0, abs=0.025)


def test_a_business_that_outweighs_all_others_keeps_its_typical_value(truth):
    frame = hidden(truth)
    frame.loc[5, BY] *= 1e5
    steps = impute(frame).later_steps.query("id == 5").set_index("operation")
    assert abs(steps.operand["calibration"]) < 1e-4 * steps.result["trees"]


def test_a_gap_with_only_last_period_gets_a_value(truth, earlier):
    frame = hidden(truth)
    frame.loc[frame.pay.isna(), BY] = np.nan
    result = impute(frame, previous=earlier)
    assert set(result.imputations.method) == {"auto"}
    assert result.imputations.lower.notna().all()
    assert error(result, truth) < 0.15  # two years' staff differ by σ = 0.14


def test_the_ratio_stands_where_nothing_beats_it(truth):
    result = impute(hidden(truth.assign(pay=2 * truth.costs)))
    assert list(result.models["choices"].chosen) == ["ratio"]
    assert result.later_steps.empty


def test_the_ratio_stands_with_few_donors(truth):
    frame = hidden(truth.head(25))
    assert list(impute(frame).completed.pay) == list(impute(frame, "ratio").completed.pay)


@pytest.mark.parametrize("columns", [["pay"], ["costs"], ["staff"], ["pay", "costs"]])
def test_donors_keyed_in_the_wrong_unit_do_little_harm(truth, columns):
    frame = hidden(truth)
    frame.loc[frame.id % 50 == 1, columns] *= 1000
    assert error(impute(frame), truth) < 0.28


def test_last_period_keyed_in_the_wrong_unit_is_not_carried_forward(truth, earlier):
    earlier = earlier.assign(pay=earlier.pay.mask(earlier.id == 5, earlier.pay * 1000))
    value = impute(hidden(truth), previous=earlier).completed.pay[5]
    assert truth.pay[5] / 4 < value < truth.pay[5] * 4


def test_rare_nonzero_values_keep_their_total():
    truth = businesses(6000)[0]
    truth["pay"] *= truth.id % 11 == 1
    values = impute(hidden(truth)).imputations.value
    assert values.min() >= 0
    assert values.sum() == pytest.approx(truth.pay[truth.id % 5 == 0].sum(), rel=0.35)


def test_a_signed_target_keeps_last_periods_sign(truth, earlier):
    now, before = (f.assign(pay=f.pay * np.where(f.id % 3, 1, -1)) for f in (truth, earlier))
    assert error(impute(hidden(now), target={"signed": True}, previous=before), now) < 0.15


def test_a_predictor_of_zero_is_not_taken_for_a_usable_one(truth):
    frame = hidden(truth)
    frame.loc[frame.pay.isna(), "costs"] = 0
    result = impute(frame)
    choice = result.models["choices"].iloc[0]
    assert (choice.predictor, choice.also_uses, choice.not_positive) == ("staff", "", "costs")
    assert error(result, truth) < 0.25


def test_an_override_keeps_its_domain_from_other_methods_and_predictors(truth):
    overrides = [{"domain": "group:0", "method": "ratio"}, {"domain": "group:1", "by": ["costs"]}]
    steps = impute(hidden(truth), target={"override": overrides}).later_steps
    groups = truth.group[steps.id].to_numpy()
    assert "0" not in groups
    assert set(groups[steps.operation == "other predictors"]) == set(truth.group) - {"0", "1"}


def test_design_weights_count(truth):
    heavy = truth.id % 2 == 0
    truth = truth.assign(pay=truth.pay * np.where(heavy, 1.5, 1), w=np.where(heavy, 50.0, 1))
    totals = [impute(hidden(truth), weight=w).imputations.value.sum() for w in ("w", None)]
    assert totals[0] / totals[1] == pytest.approx(1.5 / 1.25, abs=0.07)


def test_a_census_too_large_to_learn_from_whole_is_sampled(truth, monkeypatch):
    monkeypatch.setattr(auto, "SAMPLE", 1000)
    monkeypatch.setattr(auto, "CHUNK", 70)
    monkeypatch.setattr(auto_choice, "MOST_LEARNERS", 400)
    result = impute(hidden(truth))
    assert result.models["choices"].donors[0] == pytest.approx(1000, abs=20)
    assert error(result, truth) < 0.27


@pytest.mark.parametrize("pay", [0.0, 7.0])
def test_identical_donors_give_their_value(truth, pay):
    frame = hidden(truth.head(300).assign(costs=3.0, staff=1.0, pay=pay))
    assert list(impute(frame).imputations.value) == pytest.approx([pay] * 60)


@settings(max_examples=8)
@given(seed=st.integers(0, 1000), n=st.integers(20, 300), signed=st.booleans())
def test_holes_zeros_and_negatives_anywhere_never_cost_a_value(seed, n, signed):
    rng = np.random.default_rng(seed)
    now, before = businesses(n, seed)
    for frame in (now, before):
        frame[[*BY, "pay"]] *= rng.choice([1, 0, -1, np.nan], (n, 3), p=[0.7, 0.1, 0.05, 0.15])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(auto_patterns, "MOST_PATTERNS", 3)
        cells, plain = (
            impute(now, method, {"signed": signed}, previous=before).imputations
            for method in ("auto", "ratio")
        )
    assert cells.value[plain.value.notna()].notna().all()
    assert signed or not (cells.value < 0).any()


def test_it_beats_the_ratio_on_real_pay(real_data):
    truth = pd.read_csv(real_data / "enia.csv").rename(
        columns={"salary": "pay", "expenditure": "costs", "employees": "staff", "level_3": "group"}
    )
    truth["id"] = truth.index
    errors = [error(impute(hidden(truth), method), truth) for method in ("auto", "ratio")]
    assert errors[0] < 0.75 * errors[1]


@WITHOUT_DOUBTS
def test_a_value_that_last_period_takes_far_from_the_ratio_is_suspect(truth, earlier):
    earlier = earlier.assign(pay=earlier.pay.mask(earlier.id == 5, earlier.pay * 100))
    cells = impute(hidden(truth), previous=earlier).imputations
    assert list(cells.id[cells.suspect]) == [5]


def test_a_model_that_is_half_trusted_moves_a_value_half_as_far(truth, monkeypatch):
    plain = impute(hidden(truth), "ratio").imputations.value
    moves = []
    for trust in (1.0, 0.5):
        monkeypatch.setattr(auto_choice, "TRUST", (trust,))
        moves.append(impute(hidden(truth)).imputations.value - plain)
    assert list(moves[1]) == pytest.approx(list(moves[0] / 2))


def test_a_machine_without_openmp_is_told_what_to_install(tmp_path, monkeypatch):
    (tmp_path / "lightgbm.py").write_text("raise OSError('libgomp.so.1: cannot open it')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "lightgbm", raising=False)
    frame = pd.DataFrame({"id": range(400), "x": np.arange(1.0, 401)}).eval("y = 2 * x")
    frame.loc[::9, "y"] = np.nan
    with pytest.raises(ratiocore.InputError, match="libgomp1"):
        ratiocore.impute(frame, "id", targets={"y": ["x"]}, method="auto")
