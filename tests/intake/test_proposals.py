"""What `init` makes of each kind of column. The names are in no language that it knows."""

import gzip
import json
import re
import sqlite3
import tomllib
from contextlib import closing

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ratiocore.errors import InputError
from ratioflow.commands.init import command
from ratioflow.intake.config.document import load_config
from ratioflow.intake.propose import sampling

AMOUNTS = ["myynti", "palkat", "kulut"]


def firms(n=600, seed=0):
    """The share of wages in sales depends on `ala` alone."""
    rng = np.random.default_rng(seed)
    industry = rng.integers(0, 8, n)
    sales = rng.lognormal(9, 1.3, n).round()
    wages = (sales * (0.05 + 0.05 * industry) * rng.lognormal(0, 0.2, n)).round()
    return pd.DataFrame(
        {
            "tunnus": [f"Y{k:05}" for k in rng.permutation(n)],
            "ala": np.array([1011, 2511, 3109, 4711, 5610, 6201, 7112, 8121])[industry],
            "myynti": sales,
            "palkat": np.where(rng.random(n) < 0.1, np.nan, wages),
            "kulut": (sales * rng.lognormal(-0.2, 0.1, n)).round(),
        }
    )


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture
def init(tmp_path, capsys):
    """The configuration for a frame or a file, with its text and the questions that were asked."""

    def init(extract, **options):
        if isinstance(extract, pd.DataFrame):
            extract.to_csv(tmp_path / "a.csv", index=False)
            extract = tmp_path / "a.csv"
        command(extract and [extract], to=tmp_path / "a.toml", force=True, as_json=True, **options)
        text = load_config(tmp_path / "a.toml").text
        found = tomllib.loads(text)
        return {
            **found["extract"],
            "levels": [level["column"] for level in found.get("level", [])],
            "targets": {rule["target"]: rule for rule in found["impute"]},
            "balances": found.get("balance", []),
            "asked": " ".join(json.loads(capsys.readouterr().out)["warnings"]),
            "text": text,
        }

    return init


def used(found):
    return {x for rule in found["targets"].values() for x in [rule["target"], *rule.get("by", [])]}


def sums(found):
    return {(frozenset(one["parts"]), one["total"]) for one in found["balances"]}


def test_a_plain_census_raises_no_question(init):
    found = init(firms())
    assert (found["id"], found["levels"], [*found["targets"]]) == ("tunnus", ["ala"], AMOUNTS)
    assert (found["asked"], found["balances"], found.get("weight")) == ("", [], None)
    assert tomllib.loads(found["text"])["errors"] == {"correct": True}


def test_postcodes_and_telephones_are_no_amounts_and_a_design_weight_is_set(init, rng):
    frame = firms().assign(
        zip=rng.integers(1000, 99999, 600),
        tel=rng.integers(10**8, 10**9, 600),
        design_weight=rng.choice([1, 6.5, 24.3], 600),
    )
    found = init(frame)
    assert (used(found), found["weight"], found["asked"]) == ({*AMOUNTS}, "design_weight", "")


def test_the_name_weight_alone_makes_no_design_weight(init, rng):
    for name, values in [
        ("birth_weight", rng.normal(3400, 500, 600).round()),
        ("weight", rng.lognormal(1, 0.8, 600).round(2)),
        ("weight", rng.choice([1, 2.5, 10], 600)),
    ]:
        found = init(firms().assign(**{name: values}))
        assert ("weight" in found, used(found)) == (False, {*AMOUNTS})
        assert f"Is '{name}' a design weight? None is used" in found["asked"]


def test_a_weight_with_a_sign_of_a_design_is_used_and_asked_about(init, rng):
    frame = firms()
    calibrated = 300 / frame.myynti**0.3 * rng.lognormal(0, 0.2, 600)
    for values in (np.where(frame.ala > 5000, 12, 8), calibrated, 10):
        found = init(frame.assign(weight=values))
        assert found["weight"] == "weight"
        assert "Is 'weight' the design weight? It is used" in found["asked"]


def test_a_weight_and_its_strata_are_known_by_their_values(init):
    frame = firms(2000)
    frame["koko"] = np.digitize(frame.myynti, [5000, 30000]) + 1
    frame["kerroin"] = np.array([0, 20.5, 4.25, 1])[frame.koko] * np.where(frame.ala > 5000, 2, 1)
    found = init(frame)
    assert (found["weight"], {*found["strata"]}) == ("kerroin", {"ala", "koko"})
    assert (used(found), found["levels"]) == ({*AMOUNTS}, ["ala"])
    assert "Is 'kerroin' the design weight?" in found["asked"]
    found = init(frame.assign(kerroin=1 / frame.kerroin))
    assert ("weight" in found, used(found)) == (False, {*AMOUNTS})
    assert "Is 'kerroin' the probability of being sampled?" in found["asked"]


def test_a_rate_that_falls_with_size_is_only_asked_about(init, rng):
    frame = firms()
    found = init(frame.assign(korko=(40 / frame.myynti**0.2 * rng.lognormal(0, 0.1, 600)).round(1)))
    assert ("weight" in found, "Is 'korko' a design weight?" in found["asked"]) == (False, True)


def test_a_weight_in_tonnes_is_an_amount(init, rng):
    frame = firms()
    found = init(frame.assign(weight=(frame.myynti * rng.lognormal(0, 0.5, 600)).round(1)))
    assert ("weight" in found, "weight" in found["targets"]) == (False, True)


def test_the_level_is_the_code_that_explains_the_ratios(init, rng):
    town = rng.integers(0, 24, 600)
    frame = firms().assign(
        alue=town // 8,
        maakunta=[f"M{k}" for k in town // 2],
        kunta=[f"K{k}" for k in town],
        vienti=rng.choice(["kyllä", "ei"], 600),
        rivi=np.arange(600) + 1,
        perustettu=rng.integers(1950, 2024, 600),
        rekisteri=rng.integers(8 * 10**8, 9 * 10**8, 600),
    )
    found = init(frame.assign(lohko=np.where(frame.ala < 4000, "C", "G")))
    assert (found["levels"], used(found)) == (["lohko", "ala"], {*AMOUNTS})
    found = init(frame.drop(columns="ala"))
    assert (found["levels"], "No code explains the ratios" in found["asked"]) == ([], True)


def test_the_industry_is_found_by_its_label(init, tmp_path, rng):
    frame = firms().assign(
        ala=rng.choice([10, 25, 47], 600),
        q2=rng.choice([1, 2], 600),
        q3=rng.integers(1, 60, 600),
    )
    pyreadstat.write_sav(
        frame,
        tmp_path / "a.sav",
        column_labels={"ala": "ISIC code"},
        variable_value_labels={"q2": {1: "yes", 2: "no"}},
    )
    found = init(tmp_path / "a.sav")
    assert (found["levels"], used(found)) == (["ala"], {*AMOUNTS})


def test_a_key_of_two_columns(init):
    frame = firms().drop(columns="tunnus")
    frame.insert(0, "firm", [f"F{n // 3}" for n in range(600)])
    frame.insert(1, "plant", np.arange(600) % 3 + 1)
    found = init(frame)
    assert (found["id"], found["levels"]) == (["firm", "plant"], ["ala"])
    assert init(frame, id=["plant", "firm"])["id"] == ["plant", "firm"]


def test_records_that_were_delivered_twice_get_no_key_that_hides_them(init):
    frame = firms()
    found = init(pd.concat([frame, frame[:3].assign(ala=9999)]))
    assert (found["id"], "It repeats in 3 of the records" in found["asked"]) == ("tunnus", True)


def long_file(rng, periods, n=100):
    """The same firms in each period, whose wages hardly change."""
    frames = [firms(n).assign(**period) for period in periods]
    frame = pd.concat(frames, ignore_index=True)
    return frame.assign(palkat=(frame.palkat * rng.lognormal(0, 0.02, len(frame))).round())


@pytest.mark.parametrize("numbered", [False, True])
def test_a_long_file_has_a_period_and_earlier_values_predict(init, rng, numbered):
    frame = long_file(rng, [{"kk": f"2024-0{month}"} for month in (3, 1, 2)])
    found = init(frame.assign(rivi=np.arange(300)) if numbered else frame)
    assert (found["id"], found["period"], found["levels"]) == ("tunnus", "kk", ["ala"])
    assert found["targets"]["palkat"]["by"][0].startswith("previous.palkat")
    assert "Is 'kk' the period?" in found["asked"]


def test_a_period_may_be_a_year_and_a_quarter(init, rng):
    periods = [{"vuosi": year, "nelj": n} for year in (2023, 2024) for n in (1, 2, 3, 4)]
    found = init(long_file(rng, periods))
    assert (found["id"], found["period"]) == ("tunnus", ["vuosi", "nelj"])


def test_a_business_is_no_stratum_of_a_long_file(init, rng):
    frame = long_file(rng, [{"kk": f"2024-0{month}"} for month in range(1, 7)])
    found = init(frame.assign(weight=np.tile(rng.uniform(2, 5, 100).round(2), 6)))
    assert ("weight" in found, "Is 'weight' a design weight?" in found["asked"]) == (False, True)


def test_months_without_a_year_are_periods_whose_start_is_asked_for(init, rng):
    found = init(long_file(rng, [{"kk": month} for month in range(1, 13)], 40))
    assert (found["id"], found["period"], "year_starts" in found) == ("tunnus", "kk", False)
    assert "With which 'kk' does the year start?" in found["asked"]


def test_periods_in_no_known_order_are_not_added_up(init, rng):
    found = init(long_file(rng, [{"kausi": "kevät 2024"}, {"kausi": "syksy 2024"}]))
    assert (found["id"], found["period"]) == ("tunnus", "kausi")
    assert "no order in time, so a run is rejected" in found["asked"]


@pytest.mark.parametrize("order", ["kk", "tunnus", "kulut"])
def test_a_sample_of_a_long_file_shows_its_period(init, rng, monkeypatch, order):
    monkeypatch.setattr(sampling, "MOST_BYTES", 50_000)
    frame = long_file(rng, [{"kk": 202401 + month} for month in range(3)], 10_000)
    found = init(frame.sample(frac=1, random_state=0).sort_values(order, kind="stable"))
    assert (found["id"], found["period"]) == ("tunnus", "kk")


def test_a_footnote_is_named(init, tmp_path):
    text = firms(60).assign(tunnus=range(60)).to_csv(index=False)
    (tmp_path / "a.csv").write_text(text + ',,,,\n"Note: blank cells were withheld.",,,,\n')
    with pytest.raises(InputError, match=r"line 63 .* a note"):
        init(tmp_path / "a.csv")


def test_rows_of_labels_under_the_header_are_named(init, tmp_path):
    frame = firms(60)
    labels = [["Number", "Industry", "Sales", "Wages", "Costs"], ["-", "-", *["EUR"] * 3]]
    frame = pd.concat([pd.DataFrame(labels, columns=frame.columns), frame])
    frame.to_excel(tmp_path / "a.xlsx", index=False)
    with pytest.raises(InputError, match=r"2 rows under the header .* labels or units"):
        init(tmp_path / "a.xlsx")


def accounts(rng, n=600):
    frame = firms(n)[["tunnus", "ala", "myynti"]]
    for part, share, present in [("a", 0.3, 1), ("b", 0.2, 1), ("c", 0.2, 0.5), ("muu", 0.1, 0.1)]:
        frame[part] = (frame.myynti * share * rng.lognormal(0, 0.5, n)).round()
        frame[part] *= rng.random(n) < present
    frame["kulut"] = frame.a + frame.b + frame.c
    frame["tulot"] = frame.myynti + frame.muu
    return frame.assign(voitto=frame.tulot - frame.kulut)


SUMS = {
    (frozenset("abc"), "kulut"),
    (frozenset(["myynti", "muu"]), "tulot"),
    (frozenset(["kulut", "voitto"]), "tulot"),
}


@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 1000))
def test_sums_are_found_among_gaps_and_errors_in_any_order_of_columns(init, seed):
    rng = np.random.default_rng(seed)
    frame = accounts(rng).set_index(["tunnus", "ala"])
    frame = frame.mask(rng.random(frame.shape) < 0.02, frame * 10)
    frame = frame.mask(rng.random(frame.shape) < 0.1)
    found = init(frame[rng.permutation(frame.columns)].reset_index())
    assert sums(found) == SUMS
    assert [name for name, rule in found["targets"].items() if rule.get("signed")] == ["voitto"]


def test_a_balance_comes_with_the_share_in_which_it_holds(init, rng):
    frame = accounts(rng)[["tunnus", "a", "b", "c", "kulut"]]
    frame.loc[:29, "a"] *= 2
    frame.loc[500:, "b"] = np.nan
    assert "holds in 94.0% of 500 complete records" in init(frame)["text"]


def test_a_sum_of_items_that_were_rounded_apart_gets_a_tolerance(init, rng):
    a, b = rng.lognormal(7, 1, 600) * rng.lognormal(0, 0.3, (2, 600))
    frame = pd.DataFrame({"id": range(600), "a": a, "b": b, "c": a + b}).round(1)
    assert init(frame)["balances"] == [{"parts": ["a", "b"], "total": "c", "tolerance": 0.1}]


def test_a_sum_that_lacks_a_part_is_only_asked_about(init, rng):
    frame = accounts(rng)[["tunnus", "a", "b"]]
    found = init(frame.assign(kulut=frame.a + frame.b + 500 * (np.arange(600) % 4 == 0)))
    assert (found["balances"], "Must a + b = kulut? It holds in 75%" in found["asked"]) == (
        [],
        True,
    )


def test_a_sum_is_found_where_blanks_mean_zero(init, rng):
    assert sums(init(accounts(rng).replace(0, np.nan))) == SUMS


def test_an_item_that_is_mostly_blank_and_never_zero_is_not_imputed(init, rng):
    frame = firms()
    found = init(frame.assign(vienti=(frame.myynti / 3).round().where(rng.random(600) < 0.2)))
    assert "vienti" not in found["targets"]
    assert "Does a blank in 'vienti' mean 0?" in found["asked"]


def test_codes_for_gaps_are_set_and_asked_about(init):
    frame = firms().astype({"kulut": object})
    frame.loc[:19, "myynti"] = 9999999
    frame.loc[20:39, "palkat"] = [-8, -9] * 10
    frame.loc[40:49, "kulut"] = ["e.t."] * 9 + [9999999]
    frame.loc[50:79, "myynti"] = 5000  # a round figure is no code
    found = init(frame)
    assert found["missing"] == ["e.t."]
    assert found["missing_in"] == {"myynti": [9999999], "palkat": [-9, -8], "kulut": [9999999]}
    assert ("signed" in found["targets"]["palkat"], found["asked"].count("mean a gap?")) == (
        False,
        2,
    )


def test_a_dash_is_no_gap_in_a_file_without_zeros(init):
    found = init(firms().astype(object).fillna("-"))
    assert ("missing" in found, "mean 0 or a gap?" in found["asked"]) == (False, True)


def test_a_silent_form_is_filled_from_the_register(init, rng):
    frame = accounts(rng)
    staff = np.ceil(frame.myynti / 500 * rng.lognormal(0, 1, 600))
    frame.loc[:49, frame.columns[2:]] = np.nan
    targets = init(frame.assign(henkilöt=staff))["targets"]
    assert "henkilöt" not in targets
    assert all("henkilöt" in rule["by"] for rule in targets.values())


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_a_large_file_is_sampled_from_end_to_end(init, tmp_path, monkeypatch, ending):
    monkeypatch.setattr(sampling, "MOST_BYTES", 100_000)
    monkeypatch.setattr(sampling, "MOST_ROWS", 2_000)
    monkeypatch.setattr(sampling, "SCANNED_CELLS", 0)
    frame = firms(20_000).sort_values("ala")
    frame["osoite"] = np.where(np.arange(20_000) % 7, "Tie 1, Oulu", 'PL 2,\n"A"\nOulu')
    frame.iloc[-2000::2, 2] = -9999
    getattr(frame, f"to_{ending}")(path := tmp_path / f"a.{ending}", index=False)
    found = init(path)
    assert (found["levels"], found["missing_in"]) == (["ala"], {"myynti": [-9999]})
    assert " of about 2" in found["text"]


def test_a_large_file_is_sampled_however_it_is_written(init, tmp_path, monkeypatch):
    monkeypatch.setattr(sampling, "MOST_BYTES", 100_000)
    text = firms(20_000).assign(tuote="é").to_csv(index=False, sep=";", lineterminator="\r\n")
    (path := tmp_path / "a.csv").write_text("Kysely\n" + text.replace("é", 'é 12"'), "cp1252")
    with pytest.raises(InputError, match=r"a\.csv line 3 is not utf-8"):
        init(path)
    seen = re.search(r"from ([\d,]+) of about 20,000", init(path, encoding="cp1252")["text"])
    assert int(seen[1].replace(",", "")) > 2_000


def test_a_packed_file_is_judged_by_its_start_and_that_is_said(init, tmp_path, monkeypatch):
    monkeypatch.setattr(sampling, "MOST_BYTES", 10_000)
    packed = gzip.compress(firms(20_000).to_csv(index=False).encode())
    (tmp_path / "a.csv.gz").write_bytes(packed[:-100])  # the end is never reached
    found = init(tmp_path / "a.csv.gz")
    assert (found["levels"], "Are the first records like" in found["asked"]) == (["ala"], True)


def test_a_database_is_judged_like_a_file(init, tmp_path):
    with closing(sqlite3.connect(tmp_path / "office.db")) as database:
        firms().to_sql("returns", database, index=False)
    found = init(None, url="sqlite:///office.db", query="SELECT *\nFROM returns")
    assert (found["query"], found["levels"]) == ("SELECT *\nFROM returns", ["ala"])
    assert (found["id"], [*found["targets"]], found["asked"]) == ("tunnus", AMOUNTS, "")
    with pytest.raises(InputError, match="--password-env") as refusal:
        init(None, url="sqlite:///office.db?password=SECRET", table="returns")
    assert "SECRET" not in str(refusal.value)


def test_a_name_cannot_break_out_of_a_comment(init):
    name = 'x"\n[[balance]]'
    frame = firms()
    assert init(frame.assign(**{name: frame.myynti.where(frame.index < 99)}))["balances"] == []
