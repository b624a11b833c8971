"""Numbers that a file keeps in fewer than eight bytes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ratiocore.errors import InputError
from ratioflow.intake.database import Connection, name
from ratioflow.intake.sources.extract import File
from ratioflow.intake.sources.table import Column

BITS = {"FLOAT": 24, "DOUBLE": 53}


def short_floats(kind: str, about: Any) -> dict[str, int]:
    """The significant bits of each column that pyreadstat widens."""
    types, widths = about.readstat_variable_types, about.variable_storage_width
    if kind in ("sas7bdat", "xport"):
        return {c: 8 * widths[c] - 11 for c in types if types[c] == "double" and widths[c] < 8}
    return {c: BITS["FLOAT"] for c in types if types[c] == "float"}


def as_typed(values: NDArray[np.float64], bits: int) -> NDArray[np.floating[Any]]:
    """SAS cuts a double's last bytes off: give the fewest decimals that are cut to each value."""
    if bits == BITS["FLOAT"]:
        return values.astype(np.float32)
    size = found = abs(values)
    limit = size + np.ldexp(1.0, np.frexp(size)[1] - bits)
    for decimals in reversed(range(16)):
        above = np.ceil(size * 10.0**decimals) / 10.0**decimals
        found = np.where(above < limit, above, found)
    return np.copysign(found, values)


def check_digits(
    connection: Connection, file: File, start: int, codes: Mapping[str, Column]
) -> None:
    """Refuse ids and codes so long that their float cannot tell them from their neighbours."""
    for code, column in codes.items():
        if column.type not in BITS:
            continue
        most = 2 ** (column.bits or BITS[column.type])
        [(row,)] = connection.execute(
            f"SELECT min(__row) - {start} FROM records WHERE __row >= {start} "
            f"AND __row < {start + file.rows} AND abs(try_cast({name(code)} AS DOUBLE)) >= {most}"
        ).fetchall()
        if row is not None:
            raise InputError(
                f"{file.path} {file.places.find([row])[0]}, column '{code}': the file keeps it as "
                f"a float, which loses digits from {most:,} on. Export ids and codes as text."
            )
