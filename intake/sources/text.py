"""A file's bytes as lines of text."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import webencodings

from ratiocore.errors import InputError
from ratioflow.intake.sources.table import HEADER_WITHIN, LONGEST_LINE, check_size

CHUNK = 2**18


@dataclass(frozen=True)
class Text:
    """A text file, perhaps gzipped. A byte-order mark overrules `encoding`."""

    path: Path
    encoding: str
    setting: str

    @property
    def gzipped(self) -> bool:
        return self.path.suffix.lower() == ".gz"

    def _bytes(self) -> Iterator[bytes]:
        try:
            with gzip.open(self.path) if self.gzipped else self.path.open("rb") as file:
                while chunk := file.read(CHUNK):
                    check_size(self.path, file.tell())
                    yield chunk
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise InputError(
                f"{self.path} is not a whole gzip file. Copy or compress it again."
            ) from None

    def decoded(self) -> tuple[Iterator[str], str]:
        """The text in pieces, and the name of its encoding."""
        codec = codecs.lookup(self.encoding)
        stated = webencodings.Encoding(codec.name, codec)
        pieces, used = webencodings.iter_decode(self._bytes(), stated, errors="strict")
        return pieces, used.name

    def lines(self) -> Iterator[str]:
        count, rest = 0, ""
        try:
            for piece in self.decoded()[0]:
                if "\0" in piece:
                    raise self._nul(count + (rest + piece).partition("\0")[0].count("\n") + 1)
                *whole, rest = io.StringIO(rest + piece, newline="").readlines()
                if len(whole[0] if whole else rest) > LONGEST_LINE:
                    raise self.too_long(count + 1)
                count += len(whole)
                yield from whole
        except UnicodeError as error:
            before = getattr(error, "object", b"")[: getattr(error, "start", 0)]
            line = count + rest.endswith("\n") + before.count(b"\n") + 1
            raise InputError(
                f"{self.path} line {line} is not {self.encoding} text. Set {self.setting} to the "
                'file\'s own, such as "cp932" (Shift-JIS), "cp1252" (Windows) or "utf-8".'
            ) from None
        if rest:
            yield rest

    def check_no_nul(self) -> None:
        """DuckDB reads NUL as text, though it may stand where records were lost."""
        if any(b"\0" in chunk for chunk in self._bytes()):
            for _ in self.lines():  # raises, with the line
                pass

    def _nul(self, line: int) -> InputError:
        other = (
            f'If it is UTF-16 text, set {self.setting} to "utf-16-le" or "utf-16-be"; if it is not '
            "text, export it as CSV or Parquet."
            if line == 1
            else "If no record is lost, remove them."
        )
        return InputError(
            f"{self.path} line {line} holds NUL (zero) bytes, which an interrupted copy leaves in "
            f"place of records. Copy or export the file again. {other}"
        )

    def too_long(self, line: int) -> InputError:
        return InputError(
            f"{self.path} line {line} is longer than the limit of {LONGEST_LINE:,} characters. "
            "Look for a quotation mark that is never closed, or for lost line breaks."
        )

    def head(self) -> list[str]:
        """Enough lines to find the header in, however long each is."""
        lines, size = [], 0
        for line in islice(self.lines(), HEADER_WITHIN):
            lines.append(line)
            if (size := size + len(line)) > LONGEST_LINE:
                break
        return lines
