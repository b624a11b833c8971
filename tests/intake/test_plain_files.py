"""The quick way through a plain file gives what the full way gives, or stands aside."""

import random

import pytest

from ratiocore.errors import InputError
from ratioflow.intake.load import plain as converting
from ratioflow.intake.load.loader import Loader
from ratioflow.intake.sources import plain as reading

LEVELS = """
[[level]]
name = "1"
column = "code"
prefix = 1
[[level]]
name = "2"
column = "code"
cross = ["region"]
"""
USUAL = {
    "id": ["{n}", '"{n}"', " {n}", "F{n}"],
    "code": ["A1", "A2", "B1", "", " A1", '"B1"', "NA", "名1", "it's", "9"],
    "region": ["N", "S", "", "S "],
    "sales": ["12", "", "NA", "0", "-3.5", ".5", "5.", "+7", "1e3", '"8"', '""', "."],
    "costs": ["1", "2.25", ""],
    "remark": ["", "x"],
    "name": ["Alpha", "", '""', '"Beta, Inc"', '"say ""no"""', "spaced ", "NULL"],
}
ODD = {
    "id": ["", " "],
    "code": ["A\x1f1", "A" * 21, 'A"1', '"A"1', '"A\n1"'],
    "region": ["N,"],
    "sales": ["inf", "nan", "1_0", " 5", '"1,234"', "1e31", "12345678901234567", "0x10", "na"],
    "costs": ["x"],
    "name": ["a\x1fb", '"open', ' "quoted"', "a\rb"],
}


def is_quick(loaded):
    return "__block" in loaded.connection.table("stored_records").columns


def made_up(seed):
    draw = random.Random(seed)
    rows = [{c: draw.choice(USUAL[c]).format(n=n) for c in USUAL} for n in range(1, 30)]
    if seed % 2:
        column = draw.choice([*ODD])
        draw.choice(rows)[column] = draw.choice(ODD[column])
    lines = [",".join(USUAL), *(",".join(row.values()) for row in rows)]
    if seed % 5 == 0:
        lines.insert(draw.randrange(1, 30), draw.choice(["", ",,,,,,"]))
    return draw.choice(["\n", "\r\n"]).join(lines) + draw.choice(["", "\n"])


def outcome(load, text):
    try:
        loaded = load(text, "missing_in = {code = ['9']}", levels=LEVELS)
    except InputError as error:
        return False, str(error)
    records = loaded.query("SELECT * EXCLUDE (__block) FROM records")
    return is_quick(loaded), (records, loaded.originals, loaded.extract.locate(range(len(records))))


def test_both_ways_give_the_same_records_lines_and_refusals(load, monkeypatch):
    monkeypatch.setattr(reading, "SLICE", 200)
    monkeypatch.setattr(converting, "PACK", 2)
    texts = [made_up(seed) for seed in range(50)]
    quick, first = zip(*(outcome(load, text) for text in texts), strict=True)
    monkeypatch.setattr(Loader, "_may_be_plain", lambda *_: False)
    assert [outcome(load, text)[1] for text in texts] == list(first)
    assert 20 <= sum(quick) <= 30


def test_the_records_of_a_block_share_their_codes_across_files(load, tmp_path):
    (tmp_path / "a.csv").write_text("id,code,sales,costs\n1,A,1,1\n2,B,2,1\n")
    (tmp_path / "b.csv").write_text("code,id,costs,sales\nB,3,1,3\n,4,1,\nA,5,1,5\n")
    loaded = load(path=["a.csv", "b.csv"])
    assert is_quick(loaded)
    assert loaded.column("code") == ["A", "B", "B", None, "A"]
    assert loaded.column("sales") == [1, 2, 3, None, 5]
    assert loaded.column("__block") == [0, 1, 1, 2, 0]


@pytest.mark.parametrize(("most", "quick"), [(3, True), (2, False)])
def test_a_file_with_too_many_blocks_takes_the_full_way(load, monkeypatch, most, quick):
    monkeypatch.setattr(converting, "MOST_BLOCKS", most)
    loaded = load("id,code,sales,costs\n1,A,1,1\n2,B,2,1\n3,C,3,1\n")
    assert (is_quick(loaded), loaded.column("code")) == (quick, ["A", "B", "C"])


def test_a_byte_order_mark_before_a_record_is_left_to_the_full_way(load):
    assert not is_quick(load("id,code,sales,costs\n\ufeff1,A,1,1\n2,A,2,1\n"))


def test_an_odd_value_far_into_a_large_file_is_read_with_care(load, monkeypatch):
    monkeypatch.setattr(reading, "SLICE", 2**18)
    lines = "".join(f"{n},A,{n},1\n" for n in range(300_000))
    loaded = load(f'id,code,sales,costs\n{lines}300000,B,"1,234.5",1\n')
    assert loaded.query("SELECT count(*), sum(sales) FROM records") == [
        (300_001, 299_999 * 300_000 / 2 + 1234.5)
    ]


def test_the_columns_of_a_wide_file_come_back_as_they_were(load):
    others = [[f"{row}{n}" if (row + n) % 3 else "" for n in range(20)] for row in range(3)]
    lines = [f"{row},A,1,1,{','.join(own)}," for row, own in enumerate(others)]
    loaded = load(
        "\n".join([f"id,code,sales,costs,{','.join(f'x{n}' for n in range(20))},", *lines])
    )
    assert loaded.extract.columns[-1] == "x19"
    assert "pack1" in loaded.connection.table("stored_records").columns
    assert loaded.query("SELECT COLUMNS('^x') FROM records") == [
        tuple(text or None for text in own) for own in others
    ]
