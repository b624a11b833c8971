"""The configuration file."""

import re
import tomllib
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from ratiocore.errors import InputError, suggestion
from ratiocore.names import ALL, BETWEEN_PARTS, NEXT, carried_for, earlier_terms
from ratiocore.settings.parsing import Settings, Share, parse, refuse_repeats
from ratiocore.settings.plan import Plan
from ratioflow.intake.config.passwords import check_url, text_without_passwords, without_password

CROSS = "×"
"""Joins the names, and the codes, of a level and the columns that it is crossed with."""

USUAL_CARRY = 6
"""In an extract of several periods, how many in a row an imputed value may be carried over."""

SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def _duration(given: Any) -> Any:
    if isinstance(given, str) and re.fullmatch(r"\d+(\.\d+)? ?[smhd]", given):
        return float(given[:-1]) * SECONDS[given[-1]]
    raise ValueError('write a duration as text with a unit, such as "90s", "30m", "36h" or "7d".')


Duration = Annotated[timedelta, BeforeValidator(_duration)]
Code = Annotated[str, Field(coerce_numbers_to_str=True)]


def _encoding(given: str) -> str:
    try:
        "".encode(given)
    except (LookupError, ValueError):
        raise ValueError('no such encoding. Try "utf-8", "cp932" or "cp1252".') from None
    return given


def _separator(given: str) -> str:
    given = "\t" if given in ("\\t", "tab") else given
    if len(given) != 1 or given in '"\r\n':
        raise ValueError('one character is expected, such as ";" or "\\t".')
    return given


Encoding = Annotated[str, AfterValidator(_encoding)]
Columns = Annotated[
    tuple[str, ...], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)
]


class Layout(Settings):
    """How to find the table in a file."""

    encoding: Encoding = "utf-8"
    separator: Annotated[str, AfterValidator(_separator)] | None = None
    quote: Literal['"', "'", ""] = '"'
    multiline: bool = False
    sheet: Code | None = None
    table: str | None = None


class Source(Layout):
    """[extract]: where the records are, and how they are written."""

    path: str | Annotated[tuple[str, ...], Field(min_length=1)] = ""
    url: Annotated[str, AfterValidator(check_url), AfterValidator(without_password)] | None = None
    """With any password hidden. `typed_url` gives it whole."""
    query: str | None = None
    adbc: Annotated[str, Field(pattern=r"^\w+$")] | None = None
    password_env: str | None = None
    password_secret: str | None = None
    id: str
    """The column of `records` that holds the id. For a list of columns, it is made from them."""
    id_parts: tuple[str, ...] = ()
    """That list. It is no key of the file."""
    previous: str | None = None
    period: Columns = ()
    year_starts: Annotated[int, Field(ge=1, le=53)] | None = None
    carry: Annotated[int, Field(ge=0)] | None = None
    weight: str | None = None
    strata: Columns = ()
    decimal: Literal[".", ","] | None = None
    missing: tuple[Code, ...] = ()
    missing_in: dict[str, tuple[Code, ...]] = Field(default_factory=dict)
    amounts_in: dict[str, tuple[float, ...]] = Field(default_factory=dict)
    max_age: Duration | None = None
    max_shrink: Share = 0.05
    settle: Duration = timedelta(seconds=30)

    @model_validator(mode="before")
    @classmethod
    def _one_id_column(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        if "id_parts" in given:
            raise ValueError("unknown key 'id_parts'. List the columns in `id`.")
        if not isinstance(parts := given.get("id"), list | tuple):
            return given
        if not parts or not all(isinstance(part, str) for part in parts):
            raise ValueError('`id` is a column, or a list of columns such as ["firm", "plant"].')
        refuse_repeats("column", list(parts))
        joined = {"id": BETWEEN_PARTS.join(parts)}
        return given | joined | ({"id_parts": parts} if len(parts) > 1 else {})

    @model_validator(mode="after")
    def _files_or_a_database(self) -> Self:
        if ("path" in self.model_fields_set) == bool(self.url):
            raise ValueError("give either the `path` of a file or the `url` of a database.")
        for key in ("query", "adbc", "password_env", "password_secret"):
            if self.path and getattr(self, key):
                raise ValueError(f"`{key}` is for a database. Give its `url` in place of `path`.")
        if self.url and bool(self.query) == bool(self.table):
            raise ValueError("with `url`, give either a `query` or a `table`.")
        if self.url and self.max_age:
            raise ValueError("`max_age` is for files: a query's result has no age.")
        if self.password_env and self.password_secret:
            raise ValueError("give either `password_env` or `password_secret`.")
        return self

    @property
    def periods_carried(self) -> int:
        return USUAL_CARRY * bool(self.period) if self.carry is None else self.carry

    @property
    def id_columns(self) -> tuple[str, ...]:
        """The extract's own columns that tell its records apart."""
        return self.id_parts or (self.id,)


class Lookup(Settings):
    """A table that turns the `key` found in a level's column into a `code` and a `label`."""

    path: str
    key: str
    code: str | None = None
    label: str | None = None
    encoding: Encoding | None = None
    sheet: Code | None = None


class Level(Settings):
    """[[level]]: one level of the classification."""

    name: Annotated[Code, Field(pattern=r"^[^:]+$")]
    column: str
    prefix: Annotated[int, Field(ge=1)] | None = None
    lookup: Lookup | None = None
    cross: tuple[str, ...] = ()

    @property
    def names(self) -> list[str]:
        """This level, and the finer one that each crossing column adds."""
        return [CROSS.join([self.name, *self.cross[:n]]) for n in range(len(self.cross) + 1)]


class Expectation(Settings):
    """[[expect]]: a Great Expectations expectation of the user's own."""

    type: str
    kwargs: dict[str, Any] = Field(default_factory=dict)
    on_failure: Literal["warn", "fail_domain", "fail_run"] = "warn"


class Operation(Settings):
    """[run]: settings of the run itself."""

    decisions: str | tuple[str, ...] | None = None
    decisions_encoding: Encoding | None = None
    memory_limit: Annotated[str, Field(pattern=r"^\d+(\.\d+)? ?[MGT]i?B$")] = "1GB"

    @property
    def decision_files(self) -> tuple[str, ...]:
        return (self.decisions,) if isinstance(self.decisions, str) else self.decisions or ()

    @property
    def ample_memory(self) -> str:
        """The limit for work that holds whole tables: a wide load, or a rerun's joins."""
        return self.memory_limit if "memory_limit" in self.model_fields_set else "4GB"

    @property
    def export_memory(self) -> str:
        """An export sorts all records, and is to need no more than their run did."""
        return self.memory_limit if "memory_limit" in self.model_fields_set else "3GB"


class Document(Plan):
    """The whole file."""

    extract: Source
    level: tuple[Level, ...] = ()
    expect: tuple[Expectation, ...] = ()
    run: Operation = Operation()

    @model_validator(mode="after")
    def _names_resolve(self) -> Self:
        names = [ALL, *self.level_names]
        if len({name.casefold() for name in names}) < len(names):
            raise ValueError(f"each [[level]] needs a name of its own, other than '{ALL}'.")
        for target in self.impute:
            for override in target.override:
                if (level := override.domain.partition(":")[0]) not in names:
                    raise ValueError(f"no level is named '{level}'. {suggestion(level, names)}")
        for name in self.amounts:
            if earlier_terms(name) and not (self.extract.previous or self.extract.period):
                raise ValueError(
                    f"'{name}' needs last period. Set `previous` or `period` under [extract]."
                )
        if self.extract.year_starts and not self.extract.period:
            raise ValueError("`year_starts` orders the periods. Set `period` under [extract].")
        if {*self.extract.period} & {*self.extract.id_columns}:
            raise ValueError("an id must be the same in each period. Take `period` out of `id`.")
        if any(lv.column == self.extract.id and not (lv.prefix or lv.lookup) for lv in self.level):
            raise ValueError(f"'{self.extract.id}' is the id, and cannot be a level too.")
        if both := set(self.amount_columns) & {self.extract.id, *self.code_columns}:
            raise ValueError(f"'{min(both)}' is used as an amount and as an id or code.")
        return self

    @property
    def level_names(self) -> list[str]:
        """Coarsest first, crossed levels included, without `all`."""
        return [name for level in self.level for name in level.names]

    @property
    def level_columns(self) -> list[str]:
        """The extract's columns that the levels are made from."""
        return list(dict.fromkeys(c for level in self.level for c in (level.column, *level.cross)))

    @property
    def code_columns(self) -> list[str]:
        """The extract's columns that are read as codes."""
        source = self.extract
        others = (*source.strata, *source.period, *source.id_parts)
        return list(dict.fromkeys([*self.level_columns, *others]))

    @property
    def amount_columns(self) -> list[str]:
        """The columns of `records` that hold amounts."""
        weight = [self.extract.weight] if self.extract.weight else []
        ages = [carried_for(NEXT + column) for column in self.later_columns]
        return list(dict.fromkeys([*self.columns, *weight, *ages]))

    @property
    def later_columns(self) -> list[str]:
        """The x of each `next.x`. Without `period`, that is a column like any other."""
        later = [column for column in self.columns if column.startswith(NEXT)]
        return [column.removeprefix(NEXT) for column in later] if self.extract.period else []

    @property
    def own_amounts(self) -> list[str]:
        """The extract's columns that are read as numbers."""
        added = [NEXT + column for column in self.later_columns]
        added += [*map(carried_for, added)]
        own = [column for column in self.amount_columns if column not in added]
        return list(dict.fromkeys([*own, *self.later_columns]))


@dataclass(frozen=True)
class Config:
    """A configuration file: where it is, its text without any password, and what it says."""

    path: Path
    text: str
    settings: Document
    period: str | None = None
    """Of an extract that holds several, the one to run."""

    def beside(self, relative: str) -> Path:
        """Paths in the file are relative to the file."""
        return self.path.parent / Path(relative).expanduser()


def parse_config(text: str, path: Path) -> Config:
    try:
        given = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
    return Config(path, text_without_passwords(text), parse(Document, given, str(path)))


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(
            f"{path}: {error.strerror}. `ratioflow init EXTRACT` writes a configuration."
        ) from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save the configuration as UTF-8.") from None


def load_config(path: Path) -> Config:
    # A link is not followed: the paths in the text are relative to where the link stands.
    return parse_config(_read(path), path.parent.resolve() / path.name)


def typed_url(config: Config) -> str:
    """The database's URL with its password. It is read again, as a Config is written to disk."""
    text = _read(config.path)
    if parse_config(text, config.path).text != config.text:
        raise InputError(f"{config.path} was changed while it was in use. Run again.")
    return str(tomllib.loads(text)["extract"]["url"])
