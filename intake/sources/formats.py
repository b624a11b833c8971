"""The input formats. To add one, write a reader and list its file endings in READERS."""

import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import duckdb

from ratiocore.errors import InputError
from ratioflow.intake.sources.delimited import read_delimited
from ratioflow.intake.sources.spreadsheet import read_spreadsheet
from ratioflow.intake.sources.statistical import read_statistical
from ratioflow.intake.sources.table import Reading, Table, check_size, damaged
from ratioflow.intake.sources.typed import read_duckdb, read_parquet

PACKED = (".zip", ".bz2", ".xz", ".zst", ".7z", ".rar", ".tar", ".tgz", ".lz4", ".z")
SIGNATURES: dict[bytes, tuple[str, tuple[str, ...]]] = {
    rb"PAR1\x15": ("a Parquet file", (".parquet", ".parq", ".pq", ".pqt")),
    rb".{8}DUCK.{0,8}\0": ("a DuckDB file", (".duckdb", ".ddb", ".db")),
    rb"\$FL[23]@": ("an SPSS file", (".sav", ".zsav")),
    rb"<stata_dta>|[n-s][\x01\x02]\x01\0": ("a Stata file", (".dta",)),
    rb"\0{12}\xc2\xea\x81\x60": ("a SAS file", (".sas7bdat",)),
    rb"HEADER RECORD\*{7}LIB": ("a SAS transport file", (".xpt",)),
    rb"\xd0\xcf\x11\xe0": ("an Office file", (".xls", ".xlsx", ".xlsm", ".xlsb")),
    rb"SQLite format 3\0": ("an SQLite database", ()),
    rb".{4}Standard (Jet|ACE) DB": ("an Access database", ()),
    rb"ARROW1\0|FEA1\0": ("an Arrow or Feather file", ()),
    rb"%PDF-": ("a PDF document", ()),
}
"""How files of other formats than text start, and the endings under which they are read."""


def open_table(path: Path, reading: Reading) -> Table:
    """Open a file by its ending; any that is not listed is delimited text."""
    try:
        with path.open("rb") as file:
            start = file.read(32)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from None
    if not (size := path.stat().st_size):
        raise InputError(f"{path} is empty. Check that it was delivered whole.")
    check_size(path, size)
    _check_ending(path, start)
    if path.suffix.lower() not in READERS:
        _check_unpacked(path, start)
    with blaming(path):
        return READERS.get(path.suffix.lower(), read_delimited)(path, reading)


def _check_ending(path: Path, start: bytes) -> None:
    for signature, (kind, endings) in SIGNATURES.items():
        if re.match(signature, start, re.DOTALL) and path.suffix.lower() not in endings:
            raise InputError(
                f"{path} is {kind}. End its name in {endings[0]}."
                if endings
                else f'{path} is {kind}. In place of `path`, set url = "sqlite:///{path.name}" and '
                "a `table` or `query`."
                if "SQLite" in kind
                else f"{path} is {kind}, which is not read. Export the table as CSV or Parquet."
            )


def _check_unpacked(path: Path, start: bytes) -> None:
    gzipped = start.startswith(b"\x1f\x8b") and path.suffix.lower() != ".gz"
    ending = Path(path.name.lower().removesuffix(".gz")).suffix
    if gzipped or ending in (*PACKED, *READERS) or zipfile.is_zipfile(path):
        raise InputError(
            f"{path} is compressed, and only text in gzip (.csv.gz) is read that way. Unpack it; "
            "or, if it is a workbook, give it a workbook's ending."
        )


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Replace DuckDB's errors in reading `path`, which can quote records."""
    try:
        yield
    except duckdb.OutOfMemoryException:
        raise InputError(
            f"{path} needs more memory to load. Raise `memory_limit` under [run]."
        ) from None
    except (duckdb.InterruptException, duckdb.FatalException, duckdb.TransactionException):
        raise
    except duckdb.Error as error:
        if isinstance(error, duckdb.IOException) and "Could not write" in str(error):
            raise OSError(str(error)) from None
        raise damaged(path) from None


READERS: dict[str, Callable[[Path, Reading], Table]] = {
    **dict.fromkeys([".parquet", ".parq", ".pq", ".pqt"], read_parquet),
    **dict.fromkeys([".duckdb", ".ddb", ".db"], read_duckdb),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], read_spreadsheet),
    **dict.fromkeys([".sav", ".zsav"], partial(read_statistical, "sav")),
    ".dta": partial(read_statistical, "dta"),
    ".sas7bdat": partial(read_statistical, "sas7bdat"),
    ".xpt": partial(read_statistical, "xport"),
}
