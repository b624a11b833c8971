from decimal import Decimal

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ratiocore.errors import InputError

reusing_files = settings(
    max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture]
)

FORMS = {
    "1,234.5": 1234.5,
    "1,234,567": 1234567,
    "12,34,567": 1234567,
    "1 234.5": 1234.5,
    "1\u202f234": 1234,
    "1'234.5": 1234.5,
    "１２３４": 1234,
    "１，２３４．５": 1234.5,
    "△120": -120,
    "▲ 120": -120,
    "(120)": -120,
    "($1,200.50)": -1200.5,
    "−120": -120,
    "120-": -120,
    "-$5": -5,
    "+7": 7,
    "\t12 ": 12,
    ".5": 0.5,
    "1E3": 1000,
    "1.5e-6": 0.0000015,
    "1,234 $": 1234,
    "007": 7,
}
UNREADABLE = [
    "12x4",
    "inf",
    "-inf",
    "1e999",
    "X",
    "-",
    "1_000",
    "+-5",
    "--5",
    "(-5)",
    "-5-",
    "0x10",
]
UNREADABLE += ["1,23,4", "12 34", "1.2.3", "5%", "$", "1$2", "()", "2020-01-31", "#DIV/0!", "1e"]


def test_numbers_are_read_as_people_write_them(amounts):
    loaded = amounts(FORMS)
    assert dict(zip(FORMS, loaded.column("sales"), strict=True)) == FORMS
    assert loaded.originals == []


def test_a_column_has_one_currency(amounts):
    assert amounts(["500円", "¥6", "7", "€ or so"]).column("sales") == [500, 6, 7, None]
    with pytest.raises(InputError, match=r"line 5, column 'sales', has the sign of .* line 3,"):
        amounts(["1", "£2", "3 £", "4 €"])


def test_currencies_are_compared_under_the_decimal_mark_that_the_whole_file_shows(amounts):
    with pytest.raises(InputError, match="another currency"):
        amounts([*map(str, range(2100)), "12,5 €", "13,5 $"], separator=";")


def test_the_usual_words_for_nothing_are_gaps_in_amounts_and_text_in_codes(amounts, load):
    loaded = amounts(["NA", "N/A", "NaN", "nan", "NULL", ".", "", "  ", "\u3000", " n/a ", "#N/A"])
    assert set(loaded.column("sales")) == {None}
    assert loaded.originals == []
    assert load("id,code,sales,costs\nNULL,NA,1,2\n").records == [("NULL", "NA", 1, 2)]


def test_anything_else_is_unreadable_and_kept(amounts):
    loaded = amounts(UNREADABLE)
    assert set(loaded.column("sales")) == {None}
    assert loaded.originals == [(n, "sales", t, "unreadable") for n, t in enumerate(UNREADABLE)]


def test_declared_codes_are_gaps_however_their_number_is_written(amounts):
    loaded = amounts(["X", " X", "-9999", "-9,999.0", "-", "9999"], 'missing = ["X", -9999, "-"]')
    assert loaded.column("sales") == [None] * 5 + [9999]
    assert loaded.originals == []


def test_a_code_for_one_column_leaves_the_others_alone(load):
    text = "id,code,sales,costs\n1,99,0,0\n2,0,0.0,99\n"
    loaded = load(text, "missing_in = { Sales = [0], code = ['99'] }")
    assert loaded.records == [("1", None, None, 0), ("2", "0", None, 99)]
    with pytest.raises(InputError, match="Did you mean 'sales'"):
        load(text, "missing_in = { sale = [0] }")


def test_digits_that_a_double_lacks_are_kept(amounts):
    texts = ["9007199254740993", "0.30000000000000004", "1,000,000,000,000,001", "1" + "0" * 20]
    loaded = amounts(texts)
    assert loaded.column("sales") == [2**53, 0.1 + 0.2, 10**15 + 1, 1e20]
    assert loaded.originals == [(0, "sales", "9007199254740993", "rounded")]


def test_a_late_decimal_is_not_rounded(amounts):
    assert amounts(["5"] * 100_000 + ["12.6"]).column("sales")[-1] == 12.6


@pytest.mark.parametrize(
    ("separator", "texts", "expected"),
    [
        (";", ["1.234,5", "1.234", "7,25", "(1,5)"], [1234.5, 1234, 7.25, -1.5]),
        (";", ["1.234", "0.125"], [1.234, 0.125]),
        (";", ["1.234", "1.234.567"], [1234, 1234567]),
        (";", ["1,234", "1234,567"], [1.234, 1234.567]),
        (";", ["1.234"] * 5000 + ["12,5"], [1234] * 5000 + [12.5]),
        (",", ["1.234", "1,234"], [1.234, 1234]),
        (",", ["1,234", "12,5"], [1.234, 12.5]),
        (",", ["1.5"] * 30 + ["1,5"], [1.5] * 30 + [None]),
    ],
)
def test_the_whole_file_decides_the_decimal_mark(amounts, separator, texts, expected):
    assert amounts(texts, separator=separator).column("sales") == expected


@pytest.mark.parametrize(
    ("separator", "texts"),
    [
        (";", ["12", "1.234"]),
        ("\t", ["12", "1,234"]),
        (";", ["1.5", "1,5"]),
        (";", ["12.5"] + ["1.234"] * 50),
        (",", ["1,23"] + ["1,234"] * 50),
    ],
)
def test_an_unsettled_decimal_mark_is_asked_for(amounts, separator, texts):
    with pytest.raises(InputError, match=r"line 3, column 'sales'.*`decimal") as refusal:
        amounts(texts, separator=separator)
    assert texts[1] not in str(refusal.value)


def test_a_stated_decimal_mark_settles_it(amounts):
    assert amounts(["1.234", "1.5"], 'decimal = ","', ";").column("sales") == [1234, None]
    assert amounts(["1.234", "1,5"], 'decimal = "."', ";").column("sales") == [1.234, None]


@reusing_files
@given(
    numbers=st.lists(st.decimals(-(10**12), 10**12, places=2), min_size=1, max_size=30),
    marks=st.sampled_from([".,", ". ", ".'", ",.", ",\u00a0", ".", ","]),
    negative=st.sampled_from(["-{}", "({})", "△{}", "{}-"]),
    wide=st.booleans(),
)
def test_every_style_of_writing_gives_the_number_back(amounts, numbers, marks, negative, wide):
    style = {".": marks[0], ",": marks[1:]} | {str(d): chr(0xFF10 + d) for d in range(10 * wide)}
    texts = [f"{abs(number):,.2f}".translate(str.maketrans(style)) for number in numbers]
    signed = [negative.format(t) if n < 0 else t for n, t in zip(numbers, texts, strict=True)]
    loaded = amounts(signed, separator=";")
    assert loaded.column("sales") == [float(number) for number in numbers]
    assert loaded.originals == []


@reusing_files
@given(st.lists(st.floats(-1e29, 1e29), min_size=1, max_size=50))
def test_every_double_comes_back_bit_for_bit(amounts, numbers):
    loaded = amounts(map(repr, numbers))
    assert loaded.column("sales") == numbers
    assert loaded.originals == []


@reusing_files
@given(st.lists(st.text("0123456789.e+-_x", min_size=2, max_size=7), min_size=40, max_size=80))
def test_a_text_is_either_its_number_or_reported(amounts, texts):
    loaded = amounts(texts, 'decimal = "."')
    reported = {row for row, *_ in loaded.originals}
    for row, (text, value) in enumerate(zip(texts, loaded.column("sales"), strict=True)):
        if value is None:
            assert row in reported
        else:
            assert "_" not in text
            assert value == float(Decimal(f"-{text[:-1]}" if text.endswith("-") else text))
