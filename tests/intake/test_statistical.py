"""What SPSS and Stata files hold beside their values: labels, missing-value codes and encodings."""

import tomllib
from pathlib import Path

import pandas as pd
import pyreadstat
import pytest

from ratiocore.errors import InputError
from ratioflow.commands.init import command as init
from ratioflow.intake.config.document import load_config
from ratioflow.intake.sources import statistical

FRAME = pd.DataFrame(
    {
        "id": ["a1", "a2", "a3", "a4", "a5", "a6"],
        "code": ["A"] * 6,
        "sales": [120, -7, 340, 0, 560, 780],
        "costs": [60, 70, 170, 10, 280, 390],
    }
)
LABELS = {"sales": {-7: "does not apply", -8: "refused", 0: "none"}}


@pytest.fixture(params=["sav", "dta"])
def labelled(request, tmp_path):
    path = tmp_path / f"a.{request.param}"
    frame = FRAME.assign(answer=[1, 2, 2, 1, 1, 2])
    labels = LABELS | {"answer": {1: "yes", 2: "no"}}
    getattr(pyreadstat, f"write_{request.param}")(frame, path, variable_value_labels=labels)
    return path


def test_a_run_asks_what_a_labelled_amount_means(load, labelled):
    with pytest.raises(InputError, match=r'-7 is labelled "does not apply"') as asked:
        load(path=labelled.name)
    assert "refused" not in str(asked.value)  # no record has it
    with pytest.raises(InputError, match='0 is labelled "none"'):
        load(path=labelled.name, extract="missing = [-7]", wanted=["sales"])
    settled = "missing_in = { sales = [-7] }\namounts_in = { sales = [0] }"
    assert load(path=labelled.name, extract=settled).column("sales")[:4] == [120, None, 340, 0]


def test_init_proposes_a_labelled_code_as_missing(labelled):
    init([labelled])
    config = load_config(labelled.with_suffix(".toml"))
    source, rules = config.settings.extract, config.settings.targets
    assert (source.missing_in, source.amounts_in) == ({"sales": ("-7",)}, {"sales": (0,)})
    assert (list(rules), rules["sales"].signed) == (["sales", "costs"], None)
    assert '"does not apply", and is taken for a gap' in config.text


def test_missing_value_codes_stay_in_columns_that_pass_through(load, tmp_path, monkeypatch):
    monkeypatch.setattr(statistical, "CELLS_AT_ONCE", 12)
    frame = FRAME.assign(age=[1.5, 2, 98, 99, None, 3], form=["x", "y", "?", "x", "y", "x"])
    codes = {"sales": [-7], "age": [{"lo": 98, "hi": 99}], "form": ["?"]}
    pyreadstat.write_sav(frame, tmp_path / "a.sav", missing_ranges=codes)
    spss = load(path="a.sav")
    assert (spss.column("age"), spss.column("form")) == ([1.5, 2, 98, 99, None, 3], [*frame.form])
    frame = FRAME.assign(age=[1.5, 2.0, "a", "b", None, 3.0], sales=[120, "a", 340, 0, 560, 780])
    tags = {"age": ["a", "b"], "sales": ["a"]}
    pyreadstat.write_dta(frame, tmp_path / "a.dta", missing_user_values=tags)
    stata = load(path="a.dta")
    assert stata.column("age") == ["1.5", "2", ".a", ".b", None, "3"]
    assert spss.column("sales") == stata.column("sales") == [120, None, 340, 0, 560, 780]


def write_old_stata(path, text, encoding, version):
    """pandas writes each character of the formats before 118 as one byte."""
    code = text.encode(encoding).decode("latin-1")
    FRAME.assign(code=code).to_stata(path, version=version, write_index=False)


@pytest.mark.parametrize("version", [114, 117])
def test_text_of_no_stated_encoding_is_utf8_or_refused(load, tmp_path, version):
    write_old_stata(tmp_path / "a.dta", "Café “Müller”", "utf-8", version)
    assert load(path="a.dta").column("code")[0] == "Café “Müller”"
    write_old_stata(tmp_path / "a.dta", "Café", "cp1252", version)
    with pytest.raises(InputError, match=r"not utf-8\. Set `encoding`"):
        load(path="a.dta")


@pytest.mark.parametrize(
    ("encoding", "text"),
    [("latin-1", "Café"), ("utf_8", "Café"), ("mac_roman", "Café"), ("ms_kanji", "製造①")],
)
def test_any_of_pythons_names_for_an_encoding_is_taken(load, tmp_path, encoding, text):
    write_old_stata(tmp_path / "a.dta", text, encoding, 117)
    assert load(path="a.dta", extract=f"encoding = '{encoding}'").column("code")[0] == text


@pytest.mark.parametrize("extract", ["", "encoding = 'U8'"])
def test_long_strings_and_names_are_decoded_once(load, tmp_path, extract):
    frame = FRAME.assign(code="Café", größe="Müller")
    frame.to_stata(tmp_path / "a.dta", version=118, convert_strl=["code"], write_index=False)
    pyreadstat.write_sav(frame, tmp_path / "a.sav")
    for path in ("a.dta", "a.sav"):
        loaded = load(path=path, extract=extract)
        assert (loaded.column("code")[0], loaded.column("größe")[0]) == ("Café", "Müller")


def test_no_pyreadstat_that_reads_deleted_sas_rows_can_be_installed():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    [bound] = project["optional-dependencies"]["stats"]
    assert tuple(map(int, bound.removeprefix("pyreadstat>=").split("."))) >= (1, 3, 9)
