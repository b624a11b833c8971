"""SAS, Stata and SPSS files, which pyreadstat reads and which are copied to Parquet."""

import mmap
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ratiocore.errors import InputError
from ratioflow.intake.sources.floats import as_typed, short_floats
from ratioflow.intake.sources.table import Reading, Table, check_width, damaged, exact_path
from ratioflow.intake.sources.typed import typed_table

if TYPE_CHECKING:
    import pandas as pd

CELLS_AT_ONCE = 10_000_000
BYTES = "latin1"
"""Gives each byte as one character. Python then decodes them: the library's own converter knows
other names for the encodings, and drops an invalid last character in silence."""


def read_statistical(kind: str, path: Path, reading: Reading) -> Table:
    try:
        import pyreadstat
    except ImportError:
        raise InputError(
            f'{path}: SAS, Stata and SPSS need an extra. In the checkout: pip install ".[stats]"'
        ) from None
    layout = reading.layout
    ours = "encoding" in layout.model_fields_set or not _states_encoding(kind, path)
    read = partial(getattr(pyreadstat, f"read_{kind}"), str(path), encoding=BYTES if ours else None)
    try:
        return _File(kind, path, read, layout.encoding if ours else None).table(reading)
    except UnicodeError:
        raise InputError(
            f"{path} holds text that is not {layout.encoding}. Set {reading.encoding_setting} to "
            'the file\'s own, such as "cp1252" (Windows), "cp932" (Shift-JIS) or "utf-8".'
        ) from None
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError):
        advice = f"If its text is the trouble, set {reading.encoding_setting}."
        raise InputError(f"{damaged(path)} {advice}") from None


def _states_encoding(kind: str, path: Path) -> bool:
    """Transport files do not, nor Stata's before format 118, which is always UTF-8."""
    if kind != "dta":
        return kind != "xport"
    with path.open("rb") as file:
        release = re.match(rb"<stata_dta><header><release>(\d+)", file.read(40))
    return bool(release and int(release[1]) >= 118)


@dataclass(frozen=True)
class _File:
    kind: str
    path: Path
    read: Callable[..., tuple["pd.DataFrame", Any]]
    encoding: str | None
    """That of the text which `read` gives as BYTES; None if it gives real text."""

    def _decoded(self, text: str, errors: str = "strict") -> str:
        return text.encode(BYTES).decode(self.encoding, errors) if self.encoding else text

    def table(self, reading: Reading) -> Table:
        about = self.read(metadataonly=True)[1]
        names = about.column_names
        check_width(self.path, len(names))
        if self.kind == "xport":
            _check_whole_xport(self.path, sum(about.variable_storage_width.values()))
        folder, step = reading.folder(), CELLS_AT_ONCE // len(names)
        parts: list[str] = []
        missing: dict[str, set[Any]] = defaultdict(set)
        while True:
            values, codes = self._part(about, row_offset=step * len(parts), row_limit=step)
            for name in codes:
                missing[name] |= set(codes[name].dropna())
            part = folder / f"{len(parts)}.parquet"
            values = values.rename(columns={name: f"c{n}" for n, name in enumerate(names)})
            codes = codes.rename(columns={name: f"m{n}" for n, name in enumerate(names)})
            values.join(codes).to_parquet(part, index=False)
            parts.append(exact_path(part))
            if len(values) < step or step * len(parts) == about.number_rows:
                break
        files = f"[{', '.join(parts)}], union_by_name = true, hive_partitioning = false"
        table = typed_table(
            self.path, f"read_parquet({files})", [*map(self._decoded, names)], reading
        )
        short, columns = short_floats(self.kind, about), []
        for n, (name, column) in enumerate(zip(names, table.columns, strict=True)):
            column = replace(column, bits=short.get(name), labels=self._labels(about, name))
            if missing[name]:
                # Stata's and SAS's codes are letters, which a column of numbers cannot hold.
                value = column.sql if self.kind == "sav" else column.text
                codes = tuple(sorted(str(code).removesuffix(".0") for code in missing[name]))
                column = replace(column, missing=codes, with_missing=f"coalesce(m{n}, {value})")
            columns.append(column)
        return replace(table, columns=columns)

    def _part(self, about: Any, **rows: int) -> tuple["pd.DataFrame", "pd.DataFrame"]:
        """Some rows: with a gap for each of the file's missing-value codes, and those codes."""
        values, found = self.read(
            **rows, **({} if self.kind == "xport" else {"user_missing": True})
        )
        coded = [c for c in values if c in found.missing_ranges or c in found.missing_user_values]
        codes = values[coded]
        if coded:
            values[coded] = self.read(**rows, usecols=coded)[0][coded]
            codes = codes.where(values[coded].isna())
            if self.kind != "sav":
                codes = "." + codes.astype("str")
        for name, bits in short_floats(self.kind, about).items():
            if values[name].dtype == float:  # dates aside
                values[name] = as_typed(values[name].to_numpy(), bits)
        for name, kind in about.readstat_variable_types.items() if self.encoding else ():
            # Stata's long strings have no width, and the library always reads them as UTF-8.
            if kind == "string" and about.variable_storage_width[name]:
                for frame in (frame for frame in (values, codes) if name in frame):
                    frame[name] = frame[name].map(self._decoded, na_action="ignore").astype("str")
        return values, codes.dropna(axis="columns", how="all")

    def _labels(self, about: Any, name: str) -> dict[float, str]:
        labels = about.variable_value_labels.get(name, {})
        return {
            float(value): self._decoded(label, "replace")
            for value, label in labels.items()
            if isinstance(value, int | float)
        }


def _check_whole_xport(path: Path, width: int) -> None:
    """Records follow the OBS header, padded with spaces to 80 bytes. Version 8 counts them."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        start = data.find(b"HEADER RECORD*******OBS") + 80
        rows, over = divmod(len(data) - start, width)
        counted = re.match(rb" +(\d+) ", data[start - 32 : start])
        if (
            len(data) % 80
            or data[len(data) - over :].strip()
            or (counted and int(counted[1]) > rows)
        ):
            raise InputError(f"{path} is cut short after row {rows}. Copy or export it again.")
