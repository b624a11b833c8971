"""Rules and conditions as users write them, and the system that they make."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ratiocore.census.arranging import plain_texts
from ratiocore.errors import InputError
from ratiocore.rules.building import build_system, system_of
from ratiocore.settings.conditions import Comparison, Truth, parse_condition
from ratiocore.settings.linear import bound_rules, parse_rule
from ratiocore.settings.plan import Plan

_, inf = np.nan, np.inf


@pytest.mark.parametrize(
    ("holds", "factors", "limits"),
    [
        ("profit = revenue - costs", {"profit": 1, "revenue": -1, "costs": 1}, (0, 0)),
        ("salary <= 500 * employees", {"salary": 1, "employees": -500}, (-inf, 0)),
        ("2*(a - b/4) + 1 >= -a*3 + 1e3", {"a": 5, "b": -0.5}, (999, inf)),
        ("total.costs == q.1 + import", {"total.costs": 1, "q.1": -1, "import": -1}, (0, 0)),
        ("売上Ａ ≥ 0.5 × बिक्री − 1", {"売上Ａ": 1, "बिक्री": -0.5}, (-1, inf)),
        ("`net sales (€)` ≤ `2024`", {"net sales (€)": 1, "2024": -1}, (-inf, 0)),
        ("a + b - b = 0.1 + 0.2", {"a": 1}, (0.3, 0.3)),
    ],
)
def test_a_rule_is_its_left_side_less_its_right(holds, factors, limits):
    rule = parse_rule(holds)
    assert (rule.name, rule.factors, (rule.lower, rule.upper)) == (holds, factors, limits)


@pytest.mark.parametrize(
    ("holds", "problem"),
    [
        ("salary / employees <= 500", "is not linear"),
        ("a * b = c", "is not linear"),
        ("a < b", "must use =, <= or >="),
        ("a + b", "exactly one of"),
        ("0 <= a <= b", "exactly one of"),
        ("net sales = a", "no sign before 'sales'"),
        ("a = 2b", "'2b', which is no number"),
        ("a <= 1,000", "stray ,"),
        ("a = abs(b)", "cannot be read"),
        ("a = (b", "cannot be read"),
        ("", "cannot be read"),
        ("a = b / 0", "divides by 0"),
        ("a = 1e999999999", "too large"),
        ("a = a", "says nothing"),
    ],
)
def test_a_rule_that_cannot_be_read_says_why(holds, problem):
    with pytest.raises(InputError, match=problem):
        parse_rule(holds)


@given(st.lists(st.sampled_from([*"ab012.e+-*/()=<>`' \n", " and ", " or "])).map("".join))
def test_any_text_is_read_or_refused_plainly(text):
    for parse in (parse_rule, parse_condition):
        try:
            assert parse(text)
        except InputError as error:
            refusal = str(error)
        else:
            continue
        assert text in refusal


@pytest.mark.parametrize(
    ("text", "comparison"),
    [
        ("employees>0", ("employees", ">", 0)),
        (" sales (net), € != -1.5 ", ("sales (net), €", "!=", -1.5)),
        ("research and development == 1", ("research and development", "=", 1)),
        ("aged>65 >= 1", ("aged>65", ">=", 1)),
        ("status = 'live or let die'", ("status", "=", "live or let die")),
        ('`a = 1 or b` == "it\'s"', ("a = 1 or b", "=", "it's")),
    ],
)
def test_a_condition_takes_any_column_name(text, comparison):
    assert parse_condition(text).alternatives == ((Comparison(*comparison),),)


@pytest.mark.parametrize(
    "text", ["status = live", "a > b", "a > 0 and", "s < 'x'", "(a > 0 or b > 0) and c > 0", "> 0"]
)
def test_a_condition_that_cannot_be_read_is_refused(text):
    with pytest.raises(InputError, match="The condition"):
        parse_condition(text)


@pytest.mark.parametrize("kind", [object, "str", "category"])
def test_a_blank_leaves_a_condition_open_unless_the_rest_decides(kind):
    amounts = {"n": np.array([1, 0, _, _, 1, _, 0])}
    texts = {
        "s": plain_texts(
            pd.Series(["live", "Live", " LIVE ", "dead", None, None, None], dtype=kind),
            np.arange(7),
        )
    }

    def truth(text):
        return "".join(Truth(t).name[0] for t in parse_condition(text).truth(amounts, texts))

    assert truth("n > 0 and s = 'live'") == "TFUFUUF"
    assert truth("n > 0 or s != 'live'") == "TFUTTUU"
    assert truth("n = 0 or n = 1 and s = 'dead'") == "FTUUUUT"


def test_an_open_when_does_not_apply_but_an_open_applies_if_does():
    rules = [parse_rule("a <= 9", when="n > 0"), *bound_rules("a", least=1, applies_if="n > 0")]
    system = build_system(["a"], rules)
    assert system.names == ("a <= 9 when n > 0", "a ≥ 0", "a ≥ 1")
    applies = system.applies({"n": np.array([1, 0, _])}, {})
    assert applies.tolist() == [[1, 0, 0], [1, 1, 1], [1, 0, 1]]


def test_groups_are_tied_by_targets_and_conditions_but_not_by_other_columns():
    impute = [{"target": "b", "max": "x"}, {"target": "c", "signed": True, "max": "x"}]
    impute += [{"target": name, "signed": True} for name in "ed"]
    plan = Plan(
        impute=[each | {"by": ["x"]} for each in impute],
        balance=[{"parts": ["a", "b"], "total": "t"}],
        rule=[{"holds": "d <= 5", "when": "t > 0"}, {"holds": "x <= y"}],
    )
    systems = [system_of(plan, group) for group in plan.groups]
    assert [("".join(each.columns), set(each.names)) for each in systems] == [
        (
            "bdatxy",
            {"a + b = t", "d <= 5 when t > 0", "x <= y", "b ≤ x", "a ≥ 0", "b ≥ 0", "t ≥ 0"},
        ),
        ("cx", {"c ≤ x"}),
        ("e", set()),
    ]


def test_a_group_past_the_limit_is_refused():
    parts = [f"p{n}" for n in range(300)]
    with pytest.raises(InputError, match="tie 301 columns"):
        system_of(
            Plan(impute=[{"target": "t"}], balance=[{"parts": parts, "total": "t"}]), [*parts, "t"]
        )


def test_reading_rules_loads_nothing_slow():
    code = "import sys, ratiocore.rules.building; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numba", "scipy", "pandas", "pyarrow"} & set(loaded)
