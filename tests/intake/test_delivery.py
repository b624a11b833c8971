import errno
import fcntl
import os

import pytest

from ratiocore.errors import InputError
from ratioflow.intake.config.document import parse_config
from ratioflow.intake.database import connect
from ratioflow.intake.load import delivery

CONFIG = """
extract = { path = "a.csv", id = "id", settle = "0s" }
impute = [{ target = "sales", by = ["costs"] }]
"""


def test_an_extract_is_taken_from_a_share_that_refuses_leases(tmp_path, monkeypatch):
    def refuse(*arguments):
        raise BlockingIOError(errno.EAGAIN, "as NFSv4 answers")

    monkeypatch.setattr(fcntl, "fcntl", refuse)
    (path := tmp_path / "a.csv").write_text("id\n1\n")
    config = parse_config(CONFIG, tmp_path / "a.toml")
    assert delivery.whole_files(config) == delivery.settled_files(config, print) == [path]


@pytest.mark.parametrize("change", ["appended", "replaced"])
def test_an_extract_that_changes_while_it_is_read_is_refused(tmp_path, change):
    (path := tmp_path / "a.csv").write_text("id\n1\n")
    status, before = path.stat(), delivery.stamps([path])
    delivery.check_unchanged([path], before)
    if change == "appended":
        path.write_text("id\n1\n2\n")
    else:
        (tmp_path / "new").write_text("id\n2\n")
        (tmp_path / "new").replace(path)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    with pytest.raises(InputError, match="still being written"):
        delivery.check_unchanged([path], before)


def test_a_folder_in_which_duckdb_cannot_write_is_named(tmp_path):
    (folder := tmp_path / "final?" / "runs").mkdir(parents=True)
    with pytest.raises(InputError, match=r"final\? has a '\?' in its name.*--out"):
        connect(folder / "audit.duckdb")
