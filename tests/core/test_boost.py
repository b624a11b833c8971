import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ratiocore
from harness import WITHOUT_DOUBTS
from ratiocore.methods.boost import model as boost

SPLIT = 146_731
BY = ["turnover", "employees"]


def wholesalers(n=600, seed=0, noise=10.0):
    """The paper's model: purchases are 0.81 of turnover below a split, and 0.98 above it."""
    rng = np.random.default_rng(seed)
    turnover = rng.lognormal(11, 1, n)
    purchases = np.where(turnover <= SPLIT, 0.81, 0.98) * turnover
    return pd.DataFrame(
        {
            "id": np.arange(n),
            "code": "A",
            "turnover": turnover,
            "employees": np.ceil(turnover / 3000 * rng.lognormal(0, 0.5, n)),
            "purchases": np.abs(purchases + noise * np.sqrt(turnover) * rng.normal(size=n)),
        }
    )


def fill(donors, gaps=((5e4, 17), (4e5, 130)), code="A", weight=None, **rule):
    """The values of gaps with the given turnover and employees, and the whole result."""
    added = pd.DataFrame(gaps, columns=BY, dtype=float).assign(code=code, w=1.0)
    frame = pd.concat([donors, added.assign(id=-1 - added.index)], ignore_index=True)
    targets = {"purchases": {"by": BY, "method": "boost", **rule}}
    result = ratiocore.impute(frame, "id", ["code"], targets=targets, weight=weight)
    return result.completed["purchases"].to_numpy()[len(donors) :], result


def stages(result):
    table = result.models["boost_stages"]
    return [f"{row.learner}({row.predictor})" for row in table.itertuples()]


@pytest.mark.parametrize("stop", ["cv", "aic"])
def test_recovers_the_papers_model(stop):
    values, result = fill(wholesalers(), stop=stop)
    assert values / [5e4, 4e5] == pytest.approx([0.81, 0.98], abs=0.02)
    assert stages(result)[:2] == ["ratio(turnover)", "two_ratios(turnover)"]
    first, second = result.models["boost_stages"].iloc[:2].itertuples()
    assert second.split == pytest.approx(SPLIT, rel=0.03)
    assert first.below + np.array([second.below, second.above]) == pytest.approx(
        [0.81, 0.98], abs=0.01
    )


def test_stops_once_nothing_is_left_to_explain():
    values, result = fill(wholesalers(noise=0))
    assert stages(result) == ["ratio(turnover)", "two_ratios(turnover)"]
    assert values == pytest.approx([0.81 * 5e4, 0.98 * 4e5], rel=1e-6)


def test_a_plain_ratio_seldom_gets_more_stages():
    counts = []
    for seed in range(10):
        donors = wholesalers(seed=seed)
        noise = np.random.default_rng(seed + 100).normal(size=len(donors))
        donors["purchases"] = 2 * donors.turnover + 10 * np.sqrt(donors.turnover) * noise
        counts.append(len(stages(fill(donors)[1])))
    assert np.median(counts) == 1


@pytest.mark.parametrize(("rule", "count"), [({}, 4), ({"stages": 2}, 2), ({"stages": 6}, 6)])
def test_without_a_stop_rule_it_takes_all_its_stages(rule, count):
    assert len(stages(fill(wholesalers(), stop="none", **rule)[1])) == count


def test_the_first_stage_takes_the_best_predictor_not_the_first():
    assert stages(fill(wholesalers(), by=BY[::-1])[1])[0] == "ratio(turnover)"


def test_a_fixed_sequence_fits_each_ratio_to_the_residuals_before_it():
    donors = wholesalers()
    huber = {"weight": "huber", "scale": "mar"}
    first = ratiocore.fit_ratio(donors.employees, donors.purchases, **huber).ratio
    rest = donors.purchases - first * donors.employees
    second = ratiocore.fit_ratio(donors.turnover, rest, **huber).ratio
    values, _ = fill(donors, [(5e4, 17)], sequence=["ratio(employees)", "ratio(turnover)"])
    assert values == pytest.approx([first * 17 + second * 5e4], rel=1e-6)


def test_two_means_finds_a_step():
    donors = wholesalers().assign(purchases=lambda f: np.where(f.employees > 20, 900.0, 500.0))
    values, result = fill(donors, [(5e4, 20), (5e4, 21)], sequence=["two_means(employees)"])
    assert values == pytest.approx([500, 900])
    assert result.models["boost_stages"].split.tolist() == [20.5]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("turnover", "LEARNER"),
        ("two_ratio(turnover)", "Did you mean 'two_ratios'"),
        ("ratio(turnovers)", "Did you mean 'turnover'"),
    ],
)
def test_a_faulty_sequence_is_refused(text, message):
    with pytest.raises(ratiocore.InputError, match=message):
        fill(wholesalers(50), sequence=[text])


@pytest.mark.parametrize("rule", [{}, {"sequence": ["ratio(turnover)", "two_means(turnover)"]}])
def test_a_record_that_lacks_a_predictor_is_filled_from_the_others(rule):
    donors = wholesalers().assign(employees=lambda f: f.purchases / 2000)
    gaps = [(np.nan, 10), (0, 10), (5e4, np.nan), (np.nan, np.nan)]
    values, _ = fill(donors, gaps, **rule)
    assert values == pytest.approx([2e4, 2e4, 0.81 * 5e4, np.nan], rel=0.05, nan_ok=True)


def test_only_a_signed_target_goes_below_zero():
    donors = wholesalers().assign(purchases=lambda f: (f.turnover - 2e4).clip(lower=2e3))
    sequence = ["ratio(turnover)", "two_means(turnover)"]
    assert fill(donors, [(1, 1)], sequence=sequence)[0] == [0]
    assert fill(donors, [(1, 1)], sequence=sequence, signed=True)[0] < 0


def test_negative_values_donate_to_a_signed_target():
    donors = wholesalers().assign(purchases=lambda f: -f.purchases)
    assert fill(donors, signed=True)[0] / [5e4, 4e5] == pytest.approx([-0.81, -0.98], abs=0.02)


@pytest.mark.parametrize("columns", [["purchases"], ["turnover"], [*BY, "purchases"]])
def test_withstands_amounts_keyed_a_thousand_times_too_large(columns):
    donors = wholesalers()
    donors.loc[:2, columns] *= 1000
    assert fill(donors)[0] / [5e4, 4e5] == pytest.approx([0.81, 0.98], rel=0.1)


def test_true_zeros_lower_the_values_by_their_share():
    donors = wholesalers(2000).assign(purchases=lambda f: 2 * f.turnover * (f.id % 10 == 0))
    assert fill(donors, [(5e4, 17)])[0] == pytest.approx([0.2 * 5e4], rel=0.2)
    assert fill(donors.assign(purchases=0.0), [(5e4, 17)])[0] == [0]


def test_design_weights_count_in_the_ratio():
    donors = wholesalers().assign(w=lambda f: 1.0 + 8 * (f.id % 2))
    donors["purchases"] = donors.turnover * (1 + donors.id % 2)
    expected = (donors.w * donors.purchases).sum() / (donors.w * donors.turnover).sum()
    values, _ = fill(donors, [(5e4, np.nan)], weight="w", stages=1, c=1e6)
    assert values == pytest.approx([expected * 5e4])


def two_domains(n):
    other = wholesalers(n, 1).assign(code="B", id=lambda f: f.id + 1000)
    return pd.concat([wholesalers(), other.assign(purchases=0.5 * other.turnover)])


@pytest.mark.parametrize(("n", "level", "ratio"), [(9, "all", 0.81), (10, "code", 0.5)])
def test_a_domain_with_too_few_donors_takes_its_parents_model(n, level, ratio):
    values, result = fill(two_domains(n), [(5e4, 17)], code="B")
    assert result.imputations.level.tolist() == [level]
    assert values == pytest.approx([ratio * 5e4], rel=0.03)


def test_an_override_boosts_its_own_domain_only():
    override = [{"domain": "code:A", "method": "boost", "sequence": ["ratio(employees)"]}]
    _, result = fill(two_domains(50), code=["A", "B"], method="ratio", override=override)
    assert result.imputations.set_index("domain").method.to_dict() == {"A": "boost", "B": "ratio"}
    assert stages(result) == ["ratio(employees)"]


def test_an_exception_fails_its_own_domain_only(monkeypatch):
    def brittle(x, y, *rest):
        return real(x, y, *rest) if len(y) > 50 else 1 / 0

    real = boost.boost
    monkeypatch.setattr(boost, "boost", brittle)
    values, result = fill(two_domains(50), code=["A", "B"])
    assert values == pytest.approx([0.81 * 5e4, np.nan], rel=0.03, nan_ok=True)
    assert result.imputations.reason.dropna().tolist() == ["domain failed: a fit failed"]


def test_a_barred_record_does_not_donate():
    donors = wholesalers(60)
    donors.loc[0, "purchases"] = np.nan
    barred = [ratiocore.Decision("1", "purchases", "bar", "a merger")]
    rule = {"id": "id", "targets": {"purchases": BY}, "method": "boost"}
    without = ratiocore.impute(donors.drop(index=1), **rule).imputations.value
    assert ratiocore.impute(donors, **rule, decisions=barred).imputations.value.equals(without)


def test_the_steps_spell_out_the_formula():
    values, result = fill(wholesalers(noise=0), [(4e5, 130)])
    first, second = result.later_steps.itertuples()
    assert (first.action, first.operand) == ("set", 4e5)
    assert first.note == "turnover; fitted on 600 donors with turnover, employees"
    assert second.note.startswith("turnover, which is above the split at 14")
    assert values == [first.factor * 4e5 + second.factor * second.operand]


def test_intervals_cover_nine_values_in_ten_and_are_narrower_than_a_single_ratios():
    donors, gaps = wholesalers(2000), wholesalers(1000, seed=1)
    boosted, plain = (fill(donors, gaps[BY].to_numpy(), method=m)[1] for m in ("boost", "huber"))
    cells = boosted.imputations.sort_values("id", ascending=False, ignore_index=True)
    assert gaps.purchases.between(cells.lower, cells.upper).mean() == pytest.approx(0.9, abs=0.03)
    widths = [(r.imputations.upper - r.imputations.lower).sum() for r in (boosted, plain)]
    assert widths[0] < widths[1]


@given(st.integers(0, 1000), st.integers(3, 150), st.sampled_from([2.0**-20, 2.0**30]))
@pytest.mark.slow
def test_neither_the_order_of_rows_nor_the_unit_matters(seed, n, unit):
    donors = wholesalers(n, seed)
    values, _ = fill(donors)
    assert (values >= 0).all()
    assert fill(donors.sample(frac=1, random_state=seed))[0].tolist() == values.tolist()
    assert fill(donors.assign(purchases=donors.purchases * unit))[0] == pytest.approx(values * unit)


@pytest.mark.parametrize(("gamma", "unit"), [(1, 2.0**-30), (0, 2.0**20)])
@WITHOUT_DOUBTS
def test_the_unit_does_not_matter_under_any_gamma(gamma, unit):
    donors, gaps = wholesalers(120), np.array([(5e4, 17), (4e5, 130)])
    scaled = donors.assign(purchases=donors.purchases * unit, turnover=donors.turnover * unit)
    expected = fill(donors, gaps, gamma=gamma)[0] * unit
    assert fill(scaled, gaps * [unit, 1], gamma=gamma)[0] == pytest.approx(expected)
