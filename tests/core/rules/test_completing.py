"""Deducing and adjusting: tables worked by hand, then random systems held against HiGHS.

Every completion that `complete` makes is also replayed from its steps, bit for bit.
"""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import Bounds, LinearConstraint, milp

from ratiocore.results.steps import apply
from ratiocore.rules import completing
from ratiocore.rules.building import build_system
from ratiocore.rules.checking import check
from ratiocore.rules.completing import adjust, deduce
from ratiocore.rules.system import RuleSystem
from ratiocore.settings.linear import balance_rule, bound_rules, parse_rule

_ = np.nan
SUM = ["a + b = t"]


def system_of(columns, rules, signed=""):
    signs = [rule for c in columns if c not in signed for rule in bound_rules(c)]
    stated = [parse_rule(rule) if isinstance(rule, str) else rule for rule in rules]
    return build_system(list(columns), [*stated, *signs])


def complete(system, records, guesses=_, errors=_, decimals=None, applies=None):
    """Records, guesses and errors have a row for each record, or one for all."""
    values = np.array(records, float).T
    predictions, errors = (
        {
            name: own[np.isnan(given)]
            for name, own, given in zip(
                system.columns, np.broadcast_to(table, values.T.shape).T, values, strict=True
            )
        }
        for table in (guesses, errors)
    )
    if not isinstance(decimals, dict):
        decimals = dict.fromkeys(system.columns, decimals)
    done, conflicts = adjust(system, values, applies, predictions, errors, decimals)
    for name, own in done.items():
        values[system.columns.index(name), own.records] = own.value
        replayed = np.where(own.deduced | own.balanced, _, predictions[name])
        for step in own.steps:
            operand, factor = (
                np.broadcast_to(a, len(step.cells)) for a in (step.operand, step.factor)
            )
            replayed[step.cells] = apply(step.action, replayed[step.cells], operand, factor)
        filled = ~np.isnan(own.value)
        assert replayed[filled].tobytes() == own.value[filled].tobytes()
    return SimpleNamespace(table=values.T, rows=values.T.tolist(), done=done, conflicts=conflicts)


def told(completion):
    return [(step.operation, str(step.action), step.note) for step in completion.steps]


@pytest.mark.parametrize(
    ("record", "expected", "deduced"),
    [
        ((_, 5, 100), [95, 5, 100], "a"),
        ((7, 5, _), [7, 5, 12], "t"),
        ((_, _, 0), [0, 0, 0], "ab"),
        ((_, 31, 30), [0, 31, 30], "a"),
        ((_, _, 60), [40, 20, 60], ""),
        ((_, _, 15), [10, 5, 15], ""),
        ((7, _, _), [7, 10, 17], ""),
        ((_, _, _), [20, 10, 30], ""),
    ],
)
def test_gaps_are_deduced_or_shared_by_size(record, expected, deduced):
    result = complete(system_of("abt", SUM), [record], (20, 10, 30))
    assert result.rows[0] == pytest.approx(expected, abs=1e-13)
    assert "".join(name for name, own in result.done.items() if own.deduced.any()) == deduced


def test_rules_determine_together_what_none_does_alone():
    system = system_of("abc", ["a + b = 30", "b + c = 50", "a + c = 40"])
    done = deduce(system, np.full((3, 1), _), None)
    assert [own.value[0] for own in done.values()] == [10, 20, 30]


def test_bounds_that_meet_determine_a_value():
    result = complete(system_of("abt", [*SUM, "a <= 4", "b <= 6"]), [(_, _, 10), (_, _, 9)])
    assert np.array_equal(result.table, [(4, 6, 10), (_, _, 9)], equal_nan=True)
    assert (result.done["a"].low[1], result.done["a"].high[1]) == (3, 4)


def test_only_a_signed_target_is_deduced_to_be_negative():
    assert complete(system_of("abt", SUM, signed="a"), [(_, 50, 30)]).rows == [[-20, 50, 30]]


def test_a_record_that_cannot_pass_has_the_rules_that_conflict():
    result = complete(system_of("abt", SUM), [(_, 5, 30), (_, 31, 30), (5, 5, 11)], (20, 10, 30))
    (conflict,) = result.conflicts
    assert list(conflict.records) == [1]
    assert conflict.reason == "given the reported values, these cannot all hold: a + b = t; a ≥ 0"


def test_of_two_sums_that_disagree_the_one_that_can_hold_does():
    system = system_of("abtcu", [*SUM, "a + c = u"])
    rows = complete(system, [(_, 9, 5, 1, 8), (_, 2, 5, 1, 8)]).table
    assert list(rows[:, 0]) == [7, 3]


def test_a_tolerance_is_used_only_where_the_record_needs_it():
    system = system_of("abtcu", [parse_rule("a + b = t", tolerance=1), "a + c = u"])
    result = complete(system, [(_, 2, 5, 1, 5), (_, 2, 5, _, 5), (_, 6, 5, _, 5)])
    assert list(result.table[:, 0]) == [4, 3, 0]
    assert result.conflicts == []


def test_a_deduction_shows_its_terms_and_has_no_binary_noise():
    result = complete(system_of("abt", SUM, signed="a"), [(_, 116.54, 100.1)])
    assert result.rows[0][0] == -16.44
    assert told(result.done["a"]) == [
        ("deduction", "set", "t"),
        ("deduction", "add", "b"),
        ("rounding", "round", ""),
    ]


def test_huge_amounts_beside_small_ones_keep_their_cents():
    system = system_of("abtcd", [*SUM, "c + d = a"])
    records = [
        (_, 12_345_678_901.23, 12_345_679_001.33, 0.07, _),
        (_, 1e10 + 0.1, 1e10 + 100.2, _, _),
    ]
    result = complete(system, records, (1, 1, 1, 1, 2), decimals=2)
    assert result.table[:, [0, 3, 4]].tolist() == [[100.1, 0.07, 100.03], [100.1, 33.37, 66.73]]


def test_a_part_without_a_prediction_takes_what_is_left_but_never_less_than_nothing():
    result = complete(system_of("abt", SUM), [(_, _, 26), (_, _, 15)], (20, _, _))
    assert result.rows == [[20, 6, 26], [15, 0, 15]]
    assert result.done["b"].balanced.all()


def test_a_total_without_a_prediction_is_the_sum_of_its_rounded_parts():
    result = complete(system_of("abt", SUM), [(_, _, _)], (20.4, 10.4, _), decimals=0)
    assert result.rows == [[20, 10, 30]]
    assert told(result.done["t"]) == [("deduction", "set", "a"), ("deduction", "add", "b")]


def test_totals_without_predictions_are_added_up_from_the_inside_out():
    system = system_of("abtcg", ["t + c = g", *SUM])
    done = complete(system, [(_, 5, _, 1, _)], (20, _, _, _, _)).done
    assert [[step.note for step in done[name].steps] for name in "tg"] == [["a", "b"], ["t", "c"]]


def test_subtotals_without_predictions_pass_the_slack_on_to_all_parts():
    system = system_of("abcdtug", [*SUM, "c + d = u", "t + u = g"])
    result = complete(system, [(_, _, _, _, _, _, 200)], (10, 20, 30, 40, _, _, _))
    assert result.rows[0] == pytest.approx([20, 40, 60, 80, 60, 140, 200])


def test_a_part_stays_within_its_total_though_the_others_stay_gaps():
    result = complete(system_of("abct", ["a + b + c = t"]), [(_, _, _, 50)], (20, _, _, _))
    assert np.array_equal(result.table, [(20, _, _, 50)], equal_nan=True)
    result = complete(system_of("abct", ["a + b + c = t"]), [(_, _, _, 7)], (20, _, _, _))
    assert result.rows == [[7, 0, 0, 7]]


def test_all_parts_share_what_one_at_its_bound_cannot_take():
    system = system_of("abct", ["a + b + c = t", "a <= 80"])
    result = complete(system, [(_, _, _, 380)], (30, 10, 20, _))
    assert result.rows[0] == pytest.approx([80, 100, 200, 380])


def test_slack_is_shared_in_proportion_to_variance():
    result = complete(system_of("abt", SUM), [(_, _, 55)], (20, 10, _), (3, 4, _))
    assert result.rows[0] == pytest.approx([20 + 9, 10 + 16, 55])


def test_a_silent_forms_total_keeps_its_prediction():
    result = complete(system_of("abt", SUM), [(_, _, _)], (20, 10, 60), (2, 2, 9))
    assert result.rows[0] == pytest.approx([35, 25, 60])
    assert result.done["t"].steps == []


def test_a_total_with_a_reported_part_gives_way_as_far_as_it_is_unsure():
    result = complete(system_of("abt", SUM), [(100, _, _)], (_, 10, 135), (_, 3, 4))
    assert result.rows[0] == pytest.approx([100, 10 + 9, 135 - 16])


def test_among_totals_the_least_sure_takes_the_slack():
    system = system_of("abesr", ["a + b = e", "e + s = r"], signed="s")
    guesses = (30, 30, 60, 10, 100)
    result = complete(system, [[_] * 5] * 2, guesses, [(5, 5, 50, 1, 1), (5, 5, 1, 1, 50)], 0)
    assert result.rows == [[45, 45, 90, 10, 100], [30, 30, 60, 10, 70]]


@pytest.mark.parametrize(
    ("bounds", "decimals", "expected"),
    [
        ({"most": 15}, None, 15),
        ({"least": 25}, None, 25),
        ({"most": "t"}, None, 17.6),
        ({"most": "t"}, 0, 17),
        ({}, 0, 21),
        ({}, -1, 20),
        ({}, 1, 20.5),
        ({"least": 11, "most": "t"}, -1, 17.6),  # no multiple of 10 lies between
        ({"least": 30, "most": "t"}, 0, 30),
    ],
)
def test_bounds_and_rounding(bounds, decimals, expected):
    system = build_system(["a", "t"], bound_rules("a", **bounds))
    assert complete(system, [(_, 17.6)], 20.52, decimals=decimals).rows[0][0] == expected


def test_a_reported_value_is_a_floor_for_the_imputed_value_that_bounds_it():
    result = complete(system_of("at", ["a <= t"]), [(100, _), (_, _)], (20, 10))
    assert result.rows == [[100, 100], [10, 10]]
    assert told(result.done["t"]) == [("bound", "at least", "a <= t")]


def test_what_rounding_leaves_over_goes_to_the_largest_part():
    system = system_of("abct", ["a + b + c = t"])
    result = complete(system, [(_, _, _, 10)], (2.4, 5.2, 2.4, _), decimals=0)
    assert result.rows == [[2, 6, 2, 10]]


def test_the_coarsest_rounding_goes_first():
    result = complete(system_of("abt", SUM), [(_, _, _)], (24, 13, 37), decimals={"a": -1, "b": 0})
    assert result.rows == [[20, 13, 33]]


def test_a_balance_comes_before_rounding():
    assert complete(system_of("abt", SUM), [(_, _, 30.5)], (20, 10, _), decimals=0).rows == [
        [20.5, 10, 30.5]
    ]


def test_a_rule_binds_only_where_it_applies_and_its_other_columns_are_reported():
    system = build_system(["pay"], [parse_rule("pay <= 500 * staff", when="status = 'live'")])
    applies = system.applies({}, {"status": pd.Categorical(["live", "dead", None, "live"])})
    result = complete(system, [(_, 2), (_, 2), (_, 2), (_, _)], 4000, applies=applies)
    assert np.array_equal(
        result.table, [(1000, 2), (4000, 2), (4000, 2), (4000, _)], equal_nan=True
    )


def test_no_record_no_rule_and_no_target_are_no_error():
    assert complete(system_of("abt", SUM), np.empty((0, 3))).rows == []
    assert complete(build_system(["a"], []), [(_,)], 2.5, decimals=0).rows == [[3]]
    assert complete(build_system([], [parse_rule("x <= y")]), [(_, 1)]).done == {}


def random_system(rng, width=7):
    """Any linear rules, which some record can meet."""
    truth = rng.integers(0, 30, width)
    factors = rng.choice([0, 0, 0, 0, 1, 1, -1, -1, 2, -0.5, 0.1, 500], (6, width))
    factors = factors[factors.any(axis=1)]
    kind, sums = rng.integers(0, 3, len(factors)), factors @ truth
    signs = np.eye(width)[rng.random(width) < 0.7]
    lower = np.r_[np.where(kind == 1, -np.inf, sums - 9 * (kind == 2)), np.zeros(len(signs))]
    upper = np.r_[np.where(kind == 2, np.inf, sums + 9 * (kind == 1)), np.full(len(signs), np.inf)]
    names = tuple(f"rule {r}" for r in range(len(lower)))
    tolerance = np.r_[rng.choice([0, 0, 1.0], len(factors)), np.zeros(len(signs))]
    columns = tuple("abcdefghij"[:width])
    return RuleSystem(columns, names, np.r_[factors, signs], lower, upper, tolerance), truth


def highs(system, record, rules, objective=0, spare=1):
    gap, spare = np.isnan(record), spare * system.tolerance[rules]
    limits = system.lower[rules] - spare, system.upper[rules] + spare
    return milp(
        objective * np.ones(len(record)),
        constraints=LinearConstraint(system.coefficients[rules], *limits),
        bounds=Bounds(np.where(gap, -np.inf, record), np.where(gap, np.inf, record)),
    )


@pytest.mark.parametrize("seed", range(12))
def test_each_record_passes_or_has_a_conflict_that_highs_confirms(seed):
    rng = np.random.default_rng(seed)
    system, truth = random_system(rng)
    records = truth + rng.integers(-9, 10, (25, 7)) * (rng.random((25, 7)) < 0.25)
    records = np.where(rng.random(records.shape) < 0.55, _, records)
    applies = rng.random((len(system.names), 25)) < 0.9
    guesses, errors = rng.lognormal(2, 1.5, (2, 25, 7))
    result = complete(system, records, guesses, errors, [None, 0, 2][seed % 3], applies)
    assert np.isfinite(result.table).all()
    assert (result.table == records)[~np.isnan(records)].all()

    checks = check(system, result.table.T, applies)
    conflicts = {record: c.rules for c in result.conflicts for record in c.records}
    for i, record in enumerate(records):
        rules = np.flatnonzero(applies[:, i] & system.coefficients[:, np.isnan(record)].any(axis=1))
        assert any(i in checks[rule].failed for rule in rules) == (i in conflicts)
        if i in conflicts:
            assert not highs(system, record, [system.names.index(n) for n in conflicts[i]]).success
        elif len(rules) and highs(system, record, rules, spare=0).success:
            j = rng.choice(np.flatnonzero(np.isnan(record)))
            least, most = (highs(system, record, rules, s * np.eye(7)[j], 0) for s in (1, -1))
            ends = least.fun if least.success else -np.inf, -most.fun if most.success else np.inf
            own = result.done[system.columns[j]]
            cell = np.searchsorted(own.records, i)
            assert (own.low[cell], own.high[cell]) == pytest.approx(ends, 1e-8, 1e-6)
            assert own.deduced[cell] == (ends[1] - ends[0] < 1e-7)


def two_way_forms(rng, count, shape, decimals, spread=0.0):
    """A table with the totals of its rows and columns: sums that overlap, and repeat each other."""
    units = np.floor(
        rng.lognormal(5, 1, (count, *shape)) * 10 ** (spread * rng.random((count, *shape)))
    )
    units *= rng.random(units.shape) < 0.8
    for axis in (1, 2):
        units = np.concatenate([units, units.sum(axis, keepdims=True)], axis)
    names = np.array([[f"r{i}c{j}" for j in range(shape[1] + 1)] for i in range(shape[0] + 1)])
    sums = [balance_rule(line[:-1], line[-1]) for line in [*names.tolist(), *names.T.tolist()]]
    return system_of(names.ravel().tolist(), sums), units.reshape(count, -1) / 10**decimals


@pytest.mark.parametrize(
    ("shape", "count", "decimals", "spread"),
    [((2, 3), 2000, 0, 0), ((2, 3), 2000, 2, 0), ((3, 3), 2000, 2, 9), ((2, 37), 40, 0, 8)],
)
def test_rounded_values_add_up_exactly(shape, count, decimals, spread):
    rng = np.random.default_rng(1)
    system, truth = two_way_forms(rng, count, shape, decimals, spread)
    records = np.where(rng.random(truth.shape) < 1.2 * rng.random((count, 1)), _, truth)
    guesses = truth * rng.lognormal(0, 0.5, truth.shape)
    result = complete(system, records, guesses, 0.3 * guesses, decimals)
    units = np.rint(result.table * 10**decimals)
    assert (units / 10**decimals == result.table).all()
    assert (units >= 0).all()
    assert not (units.astype(int) @ system.coefficients[system.equalities].T.astype(int)).any()
    assert result.conflicts == []


def test_a_records_result_depends_on_that_record_alone(monkeypatch):
    rng = np.random.default_rng(2)
    system, truth = two_way_forms(rng, 300, (2, 2), 2)
    records = np.where(rng.random(truth.shape) < 0.6, _, truth + (rng.random(truth.shape) < 0.1))
    guesses = np.where(rng.random(truth.shape) < 0.2, _, truth * rng.lognormal(0, 1, truth.shape))
    whole = complete(system, records, guesses).table
    monkeypatch.setattr(completing, "CHUNK", 200)
    some = rng.permutation(300)[:200]
    assert complete(system, records[some], guesses[some]).table.tobytes() == whole[some].tobytes()
