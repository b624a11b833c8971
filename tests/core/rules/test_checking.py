"""Records against rules, and rules against each other."""

import numpy as np
import pytest

from ratiocore.rules.building import build_system
from ratiocore.rules.checking import check
from ratiocore.rules.contradictions import find_contradiction
from ratiocore.settings.linear import balance_rule, bound_rules, parse_rule

_ = np.nan


def test_each_record_passes_fails_by_so_much_or_cannot_be_checked():
    system = build_system(list("abt"), [balance_rule(["a", "b"], "t", tolerance=1)])
    records = [(5, 5, 11), (5, 5, 12), (116.54, 0, 100.1), (_, 5, 5), (_, 1, 1), (1, 1, 9)]
    (found,) = check(system, np.array(records).T, np.array([[1, 1, 1, 1, 0, 0]], bool))
    assert (found.rule, found.passed, list(found.unchecked)) == ("a + b = t", 1, [3])
    assert dict(zip(found.failed, found.difference, strict=True)) == {1: 2, 2: -16.44}


def test_binary_noise_is_no_failure_but_a_cent_in_ten_billion_is():
    system = build_system(list("abt"), [balance_rule(["a", "b"], "t")])
    records = [(0.1, 0.2, 0.3), (1e10 + 0.1, 0.2, 10_000_000_000.3), (1e10, 0.2, 10_000_000_000.21)]
    (found,) = check(system, np.array(records).T, None)
    assert (list(found.failed), list(found.difference)) == ([2], [0.01])


def test_a_bound_is_missed_by_the_value_less_the_bound():
    system = build_system(["a"], bound_rules("a", least=1, most="b"))
    found = check(system, np.array([(0, 5), (7, 5.0)]).T, None)
    assert [(each.rule, list(each.difference)) for each in found] == [
        ("a ≥ 1", [-1]),
        ("a ≤ b", [2]),
    ]


def contradiction(*rules):
    stated = [parse_rule(holds, 0, *when) for holds, *when in (r.split(" when ") for r in rules)]
    return find_contradiction(build_system(list("abct"), stated))


def test_a_contradiction_has_only_the_rules_that_it_needs():
    found = contradiction("c <= t", "a + b = t", "c >= 0", "a >= 6", "t <= 5", "b >= 0", "a <= 9")
    assert str(found) == "No record can meet all of these rules: a + b = t; a >= 6; t <= 5; b >= 0."


@pytest.mark.parametrize(
    ("rules", "where"),
    [
        (["a >= 6 when s = 'live'", "a <= 5"], "s = 'live'"),
        (["a >= 6 when s = 'live'", "a <= 5 when s != 'dead'"], "s = 'live'"),
        (["a >= 6 when n > 9", "a <= 5 when n > 0"], "n > 9"),
        (["a >= 6 when n > 9 or n < 0", "a <= 5 when n < 1"], "n < 0"),
        (["a <= b when a >= 9", "b <= 5"], "a >= 9"),
    ],
)
def test_rules_contradict_each_other_where_their_conditions_hold(rules, where):
    found = contradiction(*rules)
    assert (found.rules, found.where) == (tuple(rules), where)


@pytest.mark.parametrize(
    "rules",
    [
        [],
        ["a + b = t", "a >= 5", "t <= 5", "b >= 0"],
        ["a >= 6 when s = 'live'", "a <= 5 when s = 'dead'"],
        ["a >= 6 when n > 0", "a <= 5 when n <= 0"],
        ["a >= 0", "b = 1 when a < -1"],
    ],
)
def test_rules_that_can_hold_have_no_contradiction(rules):
    assert contradiction(*rules) is None


def test_a_tolerance_can_reconcile_two_rules():
    assert (
        find_contradiction(build_system(["a"], [parse_rule("a = 1", 1), parse_rule("a = 2")]))
        is None
    )
