import io

import pandas as pd
import pytest

from ratiocore.errors import InputError
from ratioflow.commands.init import command as init

BODY = "".join(f"{n:05},Firm {n} Ltd,{'AB'[n % 2]},{900 + n},{100 + n}\n" for n in range(2, 30))
NAMED = "".join(f"{letter}cme Ltd,Retail,{ord(letter)},12.5\n" for letter in "ABCDEFG")
HEADLESS = {
    "numbered": "00001,SECRET Ltd,B,7654321,1234567\n" + BODY,
    "with gaps": "00001,SECRET Ltd,B,,\n" + BODY,
    "with symbols": "00001,SECRET Ltd,C,X,n.a.\n" + BODY,
    "under a title": "Census\n00001,SECRET Ltd,B,7654321,1234567\n" + BODY,
    "prefixed ids": "".join(f"B{n},SECRET{'x' * n},{n}.5,{n}\n" for n in range(9)),
    "names for ids": "SECRET Ltd,Mining,7654321,1.5\n" + NAMED,
}


@pytest.mark.parametrize("content", HEADLESS.values(), ids=HEADLESS)
def test_init_refuses_a_file_without_a_header(tmp_path, content):
    (tmp_path / "a.csv").write_text(content)
    with pytest.raises(InputError, match="has no header") as refusal:
        init([tmp_path / "a.csv"])
    assert "SECRET" not in str(refusal.value)
    assert not (tmp_path / "a.toml").exists()


@pytest.mark.parametrize("ending", ["xlsx", "parquet"])
def test_other_formats_need_a_header_too(tmp_path, ending):
    frame = pd.read_csv(io.StringIO(HEADLESS["numbered"]), dtype=str)
    getattr(frame, f"to_{ending.replace('xlsx', 'excel')}")(tmp_path / f"a.{ending}", index=False)
    with pytest.raises(InputError, match="has no header"):
        init([tmp_path / f"a.{ending}"])


def test_a_configuration_that_names_a_records_values_is_refused(load):
    rule = '[[impute]]\ntarget = "7654321"\nby = ["1234567"]'
    with pytest.raises(InputError, match="has no header") as refusal:
        load(HEADLESS["numbered"], levels="", rule=rule)
    assert "7654321" not in str(refusal.value)


@pytest.mark.parametrize(
    ("header", "body"),
    [
        ("id,name,code,2110,2120", BODY),
        ("id,name,code,q1,q2", BODY),
        (",id,code,2021,2022", BODY),
        ("id,sector,2021,2022", NAMED),
    ],
)
def test_columns_may_be_named_by_years_or_item_numbers(load, header, body):
    *_, by, target = header.split(",")
    rule = f'[[impute]]\ntarget = "{target}"\nby = ["{by}"]'
    assert load(f"{header}\n{body}", levels="", rule=rule).extract.rows == body.count("\n")
