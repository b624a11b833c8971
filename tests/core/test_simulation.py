import tomllib

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ratiocore
from ratiocore import pipeline
from ratiocore.library.frames import census_of
from ratiocore.library.given import Given
from ratiocore.methods.registry import methods
from ratiocore.pipeline import Prepared
from ratiocore.settings.plan import Plan
from ratiocore.settings.target import Target
from ratiocore.simulation.advice import as_toml
from ratiocore.simulation.design import design_of, with_method
from ratiocore.simulation.protocols import scenarios_of
from ratiocore.simulation.tables import result_tables
from ratiocore.simulation.tally import Tally
from ratiocore.simulation.trials import Experiment

pytestmark = pytest.mark.usefixtures("undoubting")

LEVELS = ["division", "group"]


def businesses(n=600, seed=0):
    rng = np.random.default_rng(seed)
    x, group = rng.lognormal(6, 1, n), np.arange(n) % 4
    return pd.DataFrame(
        {
            "id": np.arange(n),
            "division": group // 2,
            "group": group,
            "x": x,
            "staff": np.ceil(x / 50 * rng.lognormal(0, 0.4, n)),
            "y": (2 + group) * x * rng.lognormal(0, 0.2, n),
            "w": 1.0 + rng.integers(0, 5, n),
        }
    )


class Simulation:
    """A study in memory, which also notes the rows that each scenario hid in each repeat."""

    def __init__(
        self, frame, target=(), levels=LEVELS, weight=None, balance=(), doubting=False, **design
    ):
        plan = Plan(impute=[{"target": "y", "by": ["x", "staff"], **dict(target)}], balance=balance)
        census = census_of(Given(frame, ""), ["id"], levels, plan, weight=weight)
        prepared = Prepared(plan, census, [])
        prepared = pipeline.edit(prepared, pipeline.doubt(prepared).cells if doubting else None)
        census = prepared.census
        design, hidden = design_of({"repeats": 4, **design}, plan, levels), []

        class Watched(Experiment):
            def values(self, scenario, y, positions):
                hidden.append(np.sort(census.rows[positions]))
                return super().values(scenario, y, positions)

        trials, scenarios = (
            Watched(prepared, design),
            [*scenarios_of(census, plan, design)],
        )
        tallies = [Tally.empty(len(each.contenders), len(each.sizes)) for each in scenarios]
        for number in range(design.repeats):
            for tally, terms in zip(tallies, trials.repeat(scenarios, number), strict=True):
                tally.add(terms)
        self.hidden = [hidden[n :: len(scenarios)] for n in range(len(scenarios))]
        self.remarks = scenarios[0].remarks
        self.tables = result_tables(trials, scenarios, tallies)

    def __getitem__(self, table):
        return self.tables[table].to_pandas()


def misses(frame, rows, target, levels=LEVELS, **options):
    """Those of `ratiocore.impute`, with the rows hidden."""
    given = frame.assign(y=frame.y.mask(frame.index.isin(rows)))
    targets = {"y": {"by": ["x", "staff"], **target}}
    result = ratiocore.impute(given, "id", levels, targets=targets, **options)
    return (result.completed.y.fillna(0) - frame.y)[rows]


@pytest.mark.parametrize("method", list(methods()))
def test_every_method_is_scored_on_the_values_that_impute_gives(method):
    frame = businesses(300)
    study = Simulation(frame, methods=["ratio", method], repeats=1)
    [[rows]], found = study.hidden, study["overall"].iloc[-1]
    miss = misses(frame, rows, {"method": method})
    assert found.record_error == pytest.approx(miss.abs().sum() / frame.y[rows].sum())


@pytest.mark.parametrize("protocol", ["wada", "pannekoek"])
def test_every_method_fills_the_papers_gaps_about_as_well_as_the_ratio_of_means(protocol):
    frame = businesses(200).assign(y=lambda f: f.y / (2 + f.group))
    study = Simulation(
        frame, levels=["division"], protocol=protocol, methods=[*methods()], repeats=1
    )
    found = study["repeats"].groupby("method").absolute_miss.min()
    found["donor"] /= 2**0.5  # it adds the donor's deviation to the record's own
    assert (found[list(methods())] / found["means"]).between(0.7, 1.4).all()


def test_errors_and_their_standard_errors_follow_their_definitions():
    frame, target = businesses(), {"round": -1, "max": 4000.0}
    study = Simulation(frame, target, weight="w", methods=["ratio"], repeats=6)
    true, parts = [], []
    for rows in study.hidden[0]:
        miss = misses(frame, rows, target, weight="w") * frame.w[rows]
        by_group = miss.groupby(frame.group).sum()
        true.append((frame.w * frame.y)[rows].sum())
        parts.append([miss.abs().sum(), by_group.abs().sum(), abs(miss.sum()), miss.sum()])
    found = study["overall"].iloc[0]
    names = ["record_error", "domain_error", "total_error", "bias"]
    for name, sums in zip(names, np.transpose(parts), strict=True):
        error = sums.sum() / sum(true)
        spread = np.std(sums - error * np.array(true), ddof=1)
        assert found[name] == pytest.approx(error)
        assert found[f"{name}_se"] == pytest.approx(spread / np.sqrt(6) / np.mean(true))


def test_a_domains_error_is_that_of_its_own_records():
    frame = businesses()
    study = Simulation(frame, methods=["means"], repeats=1)
    [[rows]], found = study.hidden, study["by_domain"].set_index(["level", "domain"])
    miss = misses(frame, rows, {"method": "means"})
    expected = miss.groupby(frame.division).sum() / frame.y[rows].groupby(frame.division).sum()
    assert found.bias["division"].tolist() == pytest.approx(expected.tolist())


def test_a_value_that_a_balance_determines_has_no_error():
    frame = businesses().assign(total=lambda f: f.x + f.y)
    study = Simulation(frame, balance=[{"parts": ["x", "y"], "total": "total"}], methods=["means"])
    assert study["overall"].record_error[0] == pytest.approx(0, abs=1e-12)


def test_hidden_values_do_not_trip_a_gate():
    study = Simulation(businesses(), {"max_imputed_share": 0.001}, methods=["ratio"])
    assert study["overall"].unfilled.tolist() == [0]


def test_the_default_protocol_hides_large_businesses_but_no_unit_error():
    frame = businesses()
    frame.loc[7, "y"] *= 1000
    study = Simulation(frame, methods=["means"], rate=0.5, repeats=20, doubting=True)
    hidden = np.concatenate(study.hidden[0])
    assert set(frame.index) - set(hidden) == {7}
    assert len(hidden) / 20 == pytest.approx(300, rel=0.05)
    assert "probably wrong" in study.remarks[0]


def test_wada_hides_below_both_fences_at_each_domains_own_rate():
    frame = businesses(4000)
    frame.loc[(frame.group == 0) & (frame.id % 10 < 4), "y"] = np.nan
    frame.loc[(frame.group == 1) & (frame.id % 10 == 1), "y"] = np.nan
    study = Simulation(frame, protocol="wada", repeats=40)
    complete = frame.dropna()
    q1, q3 = (complete.groupby("group")[["x", "y"]].transform("quantile", q) for q in (0.25, 0.75))
    inside = complete[(complete[["x", "y"]] <= q3 + 3 * (q3 - q1)).all(axis=1)]
    hidden = np.concatenate(study.hidden[1])
    assert set(hidden) == set(inside.index[inside.group < 2])
    rates = frame.group[hidden].value_counts() / inside.group.value_counts() / 40
    assert rates.dropna().tolist() == pytest.approx([0.4, 0.2], rel=0.05)


def test_wadas_tables_count_the_winners_of_the_deviations():
    frame, names = businesses(), ["A", "B", "B'"]
    study = Simulation(frame, protocol="wada")
    sums, averages = (pd.DataFrame(0.0, range(4), names) for _ in range(2))
    for name in names:
        for rows in study.hidden[1]:
            deviations = misses(frame, rows, {"method": name}).abs().groupby(frame.group)
            sums[name] += deviations.sum()
            averages[name] += deviations.mean() / 4
    found = study["wada_domains"].query("level == 'group'")
    assert found.sum_of_deviations.tolist() == pytest.approx(sums.to_numpy().ravel())
    assert found.average_deviation.tolist() == pytest.approx(averages.to_numpy().ravel())
    for table, winners in {
        "least_sum": sums.idxmin(axis=1),
        "least_average": averages.idxmin(axis=1),
        "greatest_sum": sums.idxmax(axis=1),
    }.items():
        won = study[f"wada_{table}"].query("level == 'group'").won
        assert won.tolist() == [(winners == name).sum() for name in names]
    assert study.remarks == ["y has no gaps, so 10% of it is hidden."]


def test_a_tie_counts_for_each_that_shares_it_unless_all_do():
    frame = businesses().assign(y=lambda f: f.y.where(f.group > 0, 2 * f.x))
    study = Simulation(frame, levels=["group"], protocol="wada", methods=["B", "wada", "C'"])
    found = study["wada_domains"].pivot_table("least_sum", "domain", "method", "any")
    assert not found.loc["0"].any()
    assert found["B"].equals(found["wada"])
    assert (found["B"] != found["C'"])[1:].all()


@pytest.mark.parametrize("names", [["B", "means"], ["boost"]])
def test_wada_blocks_out_a_domain_without_a_fit_of_its_own(names):
    frame = businesses().assign(group=lambda f: f.group.where(f.id > 8, 9))
    study = Simulation(frame, levels=["group"], protocol="wada", methods=names, rate=0.3)
    assert set(study["wada_domains"].domain) == {"0", "1", "2", "3"}


def test_pannekoeks_tables_follow_the_paper():
    frame = businesses(274)
    frame.loc[:9, "staff"] = np.nan
    study, complete = Simulation(frame, protocol="pannekoek"), frame.dropna()
    first, second, third = (
        study[f"pannekoek_table_{n}"].set_index(["predictor", "method"]) for n in (1, 2, 3)
    )
    median = (complete.y / complete.staff).median()
    assert first.ratio["x", "means"] == pytest.approx(complete.y.sum() / complete.x.sum())
    assert first.ratio["staff", "median"] == pytest.approx(median)
    assert second.difference_percent["x", "means"] == pytest.approx(0, abs=1e-9)
    fit = abs(median * complete.staff.mean() / complete.y.mean() - 1)
    assert second.difference_percent["staff", "median"] == pytest.approx(100 * fit)

    differences = []
    for rows in study.hidden[0]:
        donors, imputed = complete.drop(index=rows), complete.y.copy()
        imputed[rows] = donors.y.sum() / donors.x.sum() * complete.x[rows]
        differences.append(100 * abs(imputed.mean() / complete.y.mean() - 1))
    found = third.loc["x", "means"]
    assert found.difference_percent == pytest.approx(np.mean(differences))
    assert found.difference_percent_se == pytest.approx(np.std(differences, ddof=1) / 2)

    models = study["pannekoek_table_4"].set_index("method").difference_percent
    assert models.index[6] == "ratio(staff) + two_ratios(staff) + ratio(x)"
    assert models["ratio(x)"] == pytest.approx(third.difference_percent["x", "huber"])


def test_pannekoeks_protocol_can_fit_by_domain():
    pooled, by_group = (
        Simulation(businesses(), {"by": ["x"]}, protocol="pannekoek", level=level, repeats=8)
        for level in (None, "group")
    )
    errors = [study["pannekoek_table_3"].difference_percent[0] for study in (pooled, by_group)]
    assert errors[1] < errors[0]


def test_recommends_the_method_that_suits_the_data_in_lines_that_adopt_it():
    frame = businesses().assign(y=lambda f: 100 * f.staff)
    advice = Simulation(frame, {"min": 1.0}, methods=["ratio", "boost"], repeats=8)
    [advice] = advice["recommendations"].itertuples()
    assert (advice.method, advice.change) == ("boost", True)
    expected = {"target": "y", "by": ["x", "staff"], "method": "boost", "min": 1.0}
    assert tomllib.loads(advice.configuration) == {"impute": [expected]}


def test_keeps_the_configured_method_against_a_lead_that_may_be_chance():
    study = Simulation(businesses(), {"method": "wada"}, methods=["B", "wada"])
    assert study["recommendations"].loc[0, ["method", "change"]].tolist() == ["wada", False]


def test_an_unfilled_value_counts_as_zero_and_recommends_nothing():
    study = Simulation(businesses(2), methods=["ratio"], rate=0.5)
    assert study["overall"].unfilled[0] == study["overall"].hidden[0] > 0
    assert study["overall"].record_error[0] == 1
    assert "too few donors" in study["recommendations"].reason[0]


def test_another_method_sheds_the_configured_ones_settings_and_takes_its_own():
    override = [{"domain": "2:01", "method": "A"}, {"domain": "2:02", "c": 4, "min_donors": 5}]
    target = Target(target='a"b', by=["売上"], gamma=1, fence=2, override=override)
    assert Target(**tomllib.loads(as_toml(with_method(target, "ratio")))["impute"][0]) == target
    assert tomllib.loads(as_toml(with_method(target, "B′:c=6")))["impute"] == [
        {"target": 'a"b', "by": ["売上"], "method": "B'", "fence": 2, "c": 6}
        | {"override": [{"domain": "2:02", "min_donors": 5}]}
    ]


@pytest.mark.parametrize(
    ("design", "message"),
    [
        ({"methods": ["hubert"]}, "Did you mean 'huber'"),
        ({"methods": ["B:gama=1"]}, "Did you mean 'gamma'"),
        ({"methods": ["B:c=-1"]}, "greater than 0"),
        ({"methods": ["boost:sequence=ratio(z)"]}, "not listed in `by`"),
        ({"rate": 10}, "less than 1"),
        ({"repeats": 0}, "repeats"),
        ({"level": "group"}, "Pannekoek"),
        ({"protocol": "pannekoek", "level": "groups"}, "Did you mean 'group'"),
    ],
)
def test_a_faulty_design_is_refused(design, message):
    with pytest.raises(ratiocore.InputError, match=message):
        Simulation(businesses(20), **design)


def test_a_table_with_nothing_to_hide_is_refused():
    with pytest.raises(ratiocore.InputError, match="No value can be hidden"):
        Simulation(businesses(20).assign(x=0.0, staff=np.nan))


@given(st.integers(0, 10**6), st.sampled_from(["production", "wada"]), st.integers(4, 200))
def test_the_seed_decides_the_result_and_the_order_of_rows_does_not(seed, protocol, n):
    frame = businesses(n, seed)
    design = {"protocol": protocol, "methods": ["means", "B"], "seed": seed, "repeats": 2}
    shuffled = frame.sample(frac=1, random_state=seed)
    assert Simulation(frame, **design).tables == Simulation(shuffled, **design).tables


def test_each_seed_and_repeat_hides_other_values():
    draws = [Simulation(businesses(), methods=["means"], seed=seed).hidden[0] for seed in (0, 1)]
    assert len({tuple(rows) for own in draws for rows in own}) == 8


def test_a_tie_is_no_reason_to_leave_a_method_that_was_not_compared():
    frame = businesses().assign(y=lambda f: f.y * (f.id % 9 == 0))
    study = Simulation(frame, protocol="wada", rate=0.1, repeats=3)
    assert not study["recommendations"].change[0]


def test_another_first_predictor_blocks_a_fixed_ratio_with_its_own():
    fixed = [{"domain": "group:0", "ratio": 9.0}]
    plan = Plan(impute=[{"target": "y", "by": ["x", "staff"], "override": fixed}])
    design = design_of({"protocol": "pannekoek", "methods": ["ratio"]}, plan, LEVELS)
    census = census_of(Given(frame := businesses(), ""), ["id"], LEVELS, plan)
    [scenario] = scenarios_of(census, plan, design)
    [adopted] = tomllib.loads(as_toml(scenario.contenders[1].target))["impute"]
    frame.loc[0, "y"] = np.nan
    result = ratiocore.impute(frame, "id", LEVELS, targets={"y": adopted})
    assert (adopted["by"], result.completed.y[0]) == (["staff", "x"], 9 * frame.x[0])
