"""Intervals and errors after the rules, worked by hand."""

import numpy as np
import pytest

from ratiocore.rules.building import build_system
from ratiocore.rules.completing import adjust, resting_on
from ratiocore.rules.margins import Margins, margins_under_rules
from ratiocore.settings.linear import bound_rules, parse_rule

_ = np.nan


def completed(rules, record, predictions):
    signs = [rule for name in record for rule in bound_rules(name)]
    system = build_system(list(record), [*map(parse_rule, rules), *signs])
    values = np.array([list(record.values())], float).T
    return system, values, adjust(system, values, None, predictions)[0]


def margins(rules, record, **models):
    """Each model is (prediction, lower, upper, own error, shared error)."""
    arrays = {name: np.array([model], float).T for name, model in models.items()}
    system, values, done = completed(rules, record, {name: a[0] for name, a in arrays.items()})
    before = {name: Margins(*a[1:]) for name, a in arrays.items()}
    after = margins_under_rules(system, values, None, done, before)
    return {name: np.ravel(own).tolist() for name, own in after.items()}


def test_a_deduced_value_is_certain():
    found = margins(["a + b = t"], {"a": _, "b": 5, "t": 30}, a=(20, 10, 40, 6, 1))
    assert found["a"] == [25, 25, 0, 0]


def test_a_part_is_as_sure_as_the_other_with_the_sides_swapped():
    found = margins(
        ["a + b = t"], {"a": _, "b": _, "t": 30}, a=(20, 10, 40, 6, 1), b=(10, 9, 13, 2, 0.5)
    )
    assert found == {"a": [17, 21, 2, -0.5], "b": [9, 13, 2, 0.5], "t": []}


def test_a_total_of_totals_adds_own_errors_as_squares_and_shared_ones_as_they_are():
    record = {"a": _, "b": _, "t": _, "c": 1, "g": _}
    found = margins(["g = 2*t + c", "a + b = t"], record, a=(20, 17, 25, 3, 1), b=(10, 6, 22, 4, 2))
    assert found["t"] == pytest.approx([30 - 5, 30 + 13, 5, 3])
    assert found["g"] == pytest.approx([61 - 10, 61 + 26, 10, 6])


def test_only_reported_values_cut_an_interval():
    a, b = (20, 10, 40, 6, 1), (22, 21, 23, 1, 0)
    assert margins(["a <= b"], {"a": _, "b": 22}, a=a)["a"] == [10, 22, 6, 1]
    assert margins(["a <= b"], {"a": _, "b": _}, a=a, b=b)["a"] == [10, 40, 6, 1]


def test_an_interval_takes_in_a_value_that_was_moved_out_of_it():
    assert margins(["a >= 50"], {"a": _}, a=(20, 10, 40, 6, 1))["a"] == [50, 50, 6, 1]


def test_a_value_made_from_one_with_no_interval_has_none():
    found = margins(["a + b = t"], {"a": _, "b": 5, "t": _}, a=(20, _, _, 0, 0))
    assert np.isnan(found["t"][:2]).all()


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        ({"a": _, "b": 5, "t": _, "c": 1, "g": _}, "atg"),
        ({"a": _, "b": _, "t": 50, "c": _, "g": _}, "ab"),
        ({"a": _, "b": _, "t": _, "c": 1, "g": 50}, "ab"),
    ],
)
def test_what_the_rules_made_from_a_value_rests_on_it(record, expected):
    system, _values, done = completed(["a + b = t", "t + c = g"], record, {"a": 20.0, "c": 1.0})
    found = resting_on(system, done, {"a": np.array([True])})
    assert "".join(name for name, own in found.items() if own.any()) == expected
