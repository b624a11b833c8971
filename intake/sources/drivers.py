"""A query's result as Arrow batches, through ADBC or SQLAlchemy.

A driver's own errors can quote a record or the password, so none leaves this module.
"""

import importlib
import re
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any
from urllib.parse import quote

import pyarrow as pa

from ratiocore.errors import InputError
from ratioflow.intake.config.document import Config
from ratioflow.intake.config.passwords import HIDDEN, passwords_in
from ratioflow.intake.database import name

BATCH = 50_000
NUMBERS = {int, float, Decimal}
IS_NUMBER = "\0number"
"""The name of each column of marks, which no database allows for one of its own."""
LOGIN_REFUSED = re.compile(r"password|authenticat|login failed|denied|does not exist", re.I)
"""Trying again would not help, and might lock the account."""


@dataclass(frozen=True)
class Database:
    config: Config
    url: str = field(repr=False)
    """As it was typed, with any password."""
    password: str | None = field(repr=False)
    marks_numbers: bool = False
    """Whether SQLAlchemy's columns are followed by as many that say which cells were numbers."""

    def batches(self) -> Generator[pa.RecordBatch, None, None]:
        """In one transaction, which is never committed. The first batch may be empty."""
        bare_postgresql = self.url.startswith(("postgresql://", "postgres://"))
        driver = self.config.settings.extract.adbc or ("postgresql" if bare_postgresql else None)
        return self._through_adbc(driver) if driver else self._through_sqlalchemy()

    def _through_adbc(self, driver: str) -> Generator[pa.RecordBatch, None, None]:
        try:
            dbapi = importlib.import_module(f"adbc_driver_{driver}.dbapi")
        except ImportError:
            package = '".[postgresql]"' if driver == "postgresql" else f"adbc-driver-{driver}"
            raise self._refusal(f"its driver is not installed: pip install {package}") from None
        with self._connecting():
            connection = dbapi.connect(self._url_with_password())
        with _closing(connection), _closing(connection.cursor()) as cursor:
            with self._asking(connection, sending=True):
                cursor.execute(self._query(name))
            with self._asking(connection, sending=False):
                reader = cursor.fetch_record_batch()
                yield pa.RecordBatch.from_pylist([], reader.schema)
                yield from reader

    def _through_sqlalchemy(self) -> Generator[pa.RecordBatch, None, None]:
        """All as text: a column of SQLite has no one type, and a float would lose digits."""
        engine = self._engine()
        with self._connecting():
            connection = engine.connect()
        with _closing(connection):
            with self._asking(connection, sending=True):
                result = connection.exec_driver_sql(
                    self._query(engine.dialect.identifier_preparer.quote),
                    execution_options={"stream_results": True, "no_parameters": True},
                )
                names = list(result.keys())
            yield self._batch(names, [()] * len(names))
            with self._asking(connection, sending=False):
                for rows in result.partitions(BATCH):
                    yield self._batch(names, [*zip(*rows, strict=True)])

    def _batch(self, names: list[str], columns: Sequence[Sequence[object]]) -> pa.RecordBatch:
        arrays = [pa.array([*map(_text, column)], pa.string()) for column in columns]
        if not self.marks_numbers:
            return pa.record_batch(arrays, names)
        marks = [pa.array([type(x) in NUMBERS for x in column], pa.bool_()) for column in columns]
        return pa.record_batch(arrays + marks, names + [IS_NUMBER] * len(names))

    def _engine(self) -> Any:
        import sqlalchemy

        try:
            url = sqlalchemy.make_url(self._url_with_password())
            if url.get_backend_name() == "sqlite":
                # Otherwise SQLite would make the file, and look for it in the working directory.
                if not (file := self.config.beside(url.database or "")).is_file():
                    raise self._refusal(f"there is no file {file}.")
                url = url.set(database=file.absolute().as_uri())
                url = url.update_query_dict({"mode": "ro", "uri": "true"})
            return sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
        except InputError:
            raise
        except ImportError as error:
            raise self._refusal(f"its driver, {error.name}, is not installed.") from None
        except (sqlalchemy.exc.ArgumentError, ValueError) as error:
            raise self._refusal(f"SQLAlchemy cannot use `url`. {self._said(error)}") from None

    def _url_with_password(self) -> str:
        if self.password is None:
            return self.url
        if not (user := re.match(r"([^/]+//[^:/?]+)(:[^/?]*)?@", self.url)):
            raise self._refusal('a password needs a user in `url`, as in "…://user@host/…".')
        return f"{user[1]}:{quote(self.password, safe='')}@{self.url[user.end() :]}"

    def _query(self, quoted: Callable[[str], str]) -> str:
        source = self.config.settings.extract
        if source.query is None:
            return f"SELECT * FROM {'.'.join(map(quoted, (source.table or '').split('.')))}"
        # A driver may wrap the query, where a last semicolon or comment would break it.
        return re.sub(r";\s*(--[^\n']*\s*)*$", "", source.query) + "\n"

    @contextmanager
    def _connecting(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except Exception as error:
            if LOGIN_REFUSED.search(said := self._said(error)):
                raise self._refusal(f"it refused the login. {said}") from None
            raise ConnectionError(f"The database cannot be reached. {said}") from None

    @contextmanager
    def _asking(self, connection: Any, sending: bool) -> Iterator[None]:
        """What is wrong with a query's wording shows on sending it. Later faults quote records."""
        try:
            yield
        except Exception as error:
            if getattr(error, "connection_invalidated", False) or not _answers(connection):
                raise ConnectionError("The connection to the database was lost.") from None
            cause = getattr(error, "orig", error)
            state = getattr(cause, "sqlstate", None) or "42"  # the class of syntax and access
            if sending and state.startswith("42") and type(cause).__name__ != "DataError":
                raise self._refusal(f"it refused the query. {self._said(error)}") from None
            raise self._refusal(
                "the query failed. The database's message is not shown, as it may quote a record. "
                "Run the query in the database's own client to see it."
            ) from None

    def _said(self, error: Exception) -> str:
        """The first line of a driver's message, without the password."""
        text = str(getattr(error, "orig", error))
        given = [self.password, quote(self.password, safe="")] if self.password else []
        for secret in sorted(filter(None, [*given, *passwords_in(self.url)]), key=len)[::-1]:
            text = text.replace(secret, HIDDEN)
        return " ".join(text.partition("\n")[0].split())

    def _refusal(self, cause: str) -> InputError:
        return InputError(f"The database of {self.config.path} cannot be read: {cause}")


@contextmanager
def _closing(handle: Any) -> Iterator[Any]:
    """Closing a lost connection raises again, which would hide the cause."""
    try:
        yield handle
    finally:
        with suppress(Exception):
            handle.close()


def _answers(connection: Any) -> bool:
    try:
        connection.rollback()
    except Exception:
        return False
    return True


def _text(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, Decimal):
        return format(value, "f")
    return value.hex() if isinstance(value, bytes | memoryview) else str(value)
