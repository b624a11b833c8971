import pytest

from ratiocore.errors import InputError
from ratioflow.intake.config.document import parse_config
from ratioflow.intake.load.decisions import read_decisions


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_decisions_have_an_encoding_of_their_own(tmp_path, encoding):
    def reasons(written, setting=""):
        (tmp_path / "d.csv").write_text("id,column,action,reason\n1,sales,bar,geprüft\n", written)
        text = f"""
            extract = {{ path = "a.csv", id = "id", encoding = "{encoding}" }}
            impute = [{{ target = "sales", by = ["costs"] }}]
            run = {{ decisions = "d.csv"{setting} }}"""
        decisions = read_decisions(parse_config(text, tmp_path / "c.toml"), tmp_path)
        return [decision.reason for decision in decisions.values()]

    assert reasons("utf-8") == reasons("cp850", ', decisions_encoding = "cp850"') == ["geprüft"]
    with pytest.raises(InputError, match=r"line 2 is not utf-8 text. Set `decisions_encoding`"):
        reasons("cp1252")


def test_a_lookup_has_an_encoding_of_its_own(load, tmp_path):
    def names(written, setting=""):
        (tmp_path / "l.csv").write_text("key,title\nA,Bäcker\n", written)
        lookup = f"lookup = {{ path = 'l.csv', key = 'key', label = 'title'{setting} }}"
        levels = f"[[level]]\nname = '2'\ncolumn = 'code'\n{lookup}"
        loaded = load("id,code,sales,costs\n1,A,1,1\n", "encoding = 'cp1252'", levels=levels)
        return loaded.query("SELECT name FROM domain_names")

    assert names("utf-8") == names("cp850", ", encoding = 'cp850'") == [("Bäcker",)]
    with pytest.raises(InputError, match="Set `encoding` in the `lookup` of level '2'"):
        names("cp1252")
