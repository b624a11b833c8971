import pytest

from ratiocore.errors import InputError

TEXT = "id,code,size,region,sales,costs\n1,0111,S,N,1,1\n2,4'7,L,,1,1\n3,0,,N,1,1\n4,,S,N,1,1\n"
LOOKUP = """[[level]]
name = "section"
column = "code"
prefix = 2
lookup = { path = "sections.csv", key = "division", code = "section", label = "title" }
"""


def codes(loaded):
    return {level: loaded.column(column) for level, column in loaded.extract.levels.items()}


def test_prefixes_and_crossings_are_unknown_where_a_part_is(load):
    levels = """[[level]]\nname = "2"\ncolumn = "code"\nprefix = 2
        [[level]]\nname = "4"\ncolumn = "code"\ncross = ["size", "region"]"""
    loaded = load(TEXT, levels=levels)
    assert list(codes(loaded).items()) == [
        ("2", ["01", "4'", None, None]),
        ("4", ["0111", "4'7", "0", None]),
        ("4×size", ["0111×S", "4'7×L", None, None]),
        ("4×size×region", ["0111×S×N", None, None, None]),
    ]
    assert loaded.extract.levels["4"] == "code"


def test_a_lookup_gives_codes_and_names(load, tmp_path):
    (tmp_path / "sections.csv").write_text(
        "Division,Section,Title\n4',G,Traders' own\n01,A,Farms\n"
    )
    loaded = load(TEXT + "5,9999,S,N,1,1\n", levels=LOOKUP)
    assert codes(loaded) == {"section": ["A", "G", None, None, None]}
    assert loaded.query("FROM domain_names ORDER BY ALL") == [
        ("section", "A", "Farms"),
        ("section", "G", "Traders' own"),
    ]


def test_a_lookup_without_a_code_only_names(load, tmp_path):
    (tmp_path / "sections.csv").write_text("division,title\n01,Farms\n")
    loaded = load(TEXT, levels=LOOKUP.replace('code = "section", ', ""))
    assert codes(loaded) == {"section": ["01", "4'", None, None]}
    assert loaded.query("FROM domain_names") == [("section", "01", "Farms")]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("01,A,x\n02,A,x\n01,B,x\n", "line 2 and line 4 give one 'division' two values"),
        ("1,A,x\n", "leading zeros"),
        ("", "no codes"),
    ],
)
def test_a_lookup_that_cannot_be_right_is_refused(load, tmp_path, rows, message):
    (tmp_path / "sections.csv").write_text("division,section,title\n" + rows)
    with pytest.raises(InputError, match=message):
        load(TEXT, levels=LOOKUP)
