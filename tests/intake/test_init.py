import json
import tomllib

import numpy as np
import pandas as pd
import pytest

from ratiocore.errors import InputError
from ratioflow.commands.init import command as init
from ratioflow.intake.config.document import load_config
from ratioflow.intake.propose import proposal


@pytest.fixture
def census():
    rng = np.random.default_rng(0)
    n = 400
    staff = np.ceil(rng.lognormal(2, 1, n))
    sales = (staff * rng.lognormal(5, 0.6, n)).round(1)
    costs = (sales * rng.lognormal(-0.1, 0.1, n)).round(1)
    columns = {
        "name": [f"Firm {i}" for i in range(n)],
        "FirmNo": rng.permutation(n) + 1,
        "region": rng.integers(1, 9, n),
        "industry": rng.choice(["0111", "0112", "0121", "4711", "4719", "4721"], n),
        "staff": staff,
        "sales": np.where(rng.random(n) < 0.1, np.nan, sales),
        'total "costs"': costs,
        "profit": (sales - costs).round(1),
    }
    return pd.DataFrame(columns)


def proposed(path, **options):
    init([path], **options)
    return load_config(options.get("to") or path.with_suffix(".toml")).settings


@pytest.mark.parametrize("ending", ["csv", "parquet", "xlsx"])
def test_init_finds_the_id_levels_targets_and_predictors(census, tmp_path, ending):
    path = tmp_path / f"census.{ending}"
    getattr(census, f"to_{ending.replace('xlsx', 'excel')}")(path, index=False)
    settings = proposed(path)
    assert (settings.extract.path, settings.extract.id) == (path.name, "FirmNo")
    assert [(level.column, level.prefix) for level in settings.level] == [
        ("industry", 2),
        ("industry", 3),
        ("industry", None),
    ]
    assert {target: rule.signed for target, rule in settings.targets.items()} == {
        "sales": None,
        'total "costs"': None,
        "profit": True,
    }
    assert settings.targets["sales"].by == ('total "costs"', "staff")


def test_init_sees_through_titles_and_keeps_stated_settings(census, tmp_path, capsys):
    path = tmp_path / "census.csv"
    text = census.to_csv(index=False, na_rep="X", sep=";", decimal=",")
    path.write_text("Enquête; 2024\n\n" + text, "cp1252")
    with pytest.raises(InputError, match="use --encoding"):
        init([path])
    assert proposed(path, encoding="cp1252", as_json=True).extract.encoding == "cp1252"
    assert load_config(path.with_suffix(".toml")).settings.extract.missing == ("X",)
    assert json.loads(capsys.readouterr().out)["targets"]["sales"] == ['total "costs"', "staff"]


def test_init_overwrites_only_when_asked_and_never_the_extract(census, tmp_path):
    path, config = tmp_path / "census.csv", tmp_path / "census.toml"
    census.to_csv(path, index=False)
    config.write_text("mine")
    with pytest.raises(InputError, match="exists"):
        init([path])
    assert config.read_text() == "mine"
    with pytest.raises(InputError, match="the extract itself"):
        init([path], to=path, force=True)
    assert proposed(path, force=True).extract.id == "FirmNo"
    assert proposed(path, to=tmp_path / "other" / "c.toml").extract.path == "../census.csv"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1.5,2\n1.5,2\n", "--id"),
        ("id,name\n1,x\n2,y\n", "no column of amounts"),
        ("1,2,3\n4,5,6\n", "no header"),
        ("id,sales\n", "no records"),
    ],
)
def test_init_says_what_a_file_lacks(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        init([tmp_path / "a.csv"])
    assert not (tmp_path / "a.toml").exists()


def test_init_agrees_with_the_configurations_of_the_real_tables(real_data, tmp_path):
    configurations = sorted(real_data.glob("*.toml"))
    assert configurations
    for path in configurations:
        given = tomllib.loads(path.read_text())
        settings = proposed(path.with_suffix(".csv"), to=tmp_path / path.name)
        assert settings.extract.id == given["extract"]["id"]
        assert {rule["target"] for rule in given["impute"]} <= set(settings.targets)
        if "level" in given:
            assert [level.column for level in settings.level] == [
                level["column"] for level in given["level"]
            ]


def test_init_finds_the_balances_of_the_real_forms(real_data, tmp_path):
    def sums(balances):
        return {(frozenset(one["parts"]), one["total"]) for one in balances}

    written = {
        path.with_suffix(".csv"): tomllib.loads(path.read_text())["balance"]
        for path in (real_data.parent / "forms").glob("*.toml")
    }
    written[real_data / "sbs2000.csv"] = [
        {"parts": ["turnover", "other.rev"], "total": "total.rev"},
        {"parts": ["total.costs", "profit"], "total": "total.rev"},
    ]
    for path, balances in written.items():
        found = proposal.propose([path], tmp_path / "a.toml", {}).document["balance"]
        assert sums(found) == sums(balances)


def test_init_considers_the_first_amounts_of_a_wide_extract(census, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(proposal, "MOST_AMOUNTS", 3)
    census.to_csv(tmp_path / "census.csv", index=False)
    assert "profit" not in proposed(tmp_path / "census.csv").amounts
    assert "Are totals of 'profit' wanted?" in capsys.readouterr().err
