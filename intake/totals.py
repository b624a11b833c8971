"""Refuses a line of totals, which would count every business twice and donate as a giant."""

import math
from collections.abc import Sequence

from ratiocore.errors import InputError

from .database import Connection, name
from .extract import File


def check_totals(
    connection: Connection, file: File, start: int, codes: Sequence[str], amounts: Sequence[str]
) -> None:
    """`file` has the records from `start` on, and `codes` starts with the id."""
    if file.rows < 3 or not amounts:
        return
    columns = ", ".join(map(name, [*codes, *amounts]))
    for row in (start, start + file.rows - 1):
        found = connection.execute(f"SELECT {columns} FROM records WHERE __row = {row}").fetchall()
        (label, *own_codes), own = found[0][: len(codes)], found[0][len(codes) :]
        worded = label is None or (len(label) > 1 and not any(map(str.isdigit, label)))
        if not (worded or (own_codes and not any(own_codes))):
            continue
        sums = connection.execute(
            f"SELECT {', '.join(f'sum({name(amount)})' for amount in amounts)} FROM records "
            f"WHERE __row >= {start} AND __row < {start + file.rows} AND __row <> {row}"
        ).fetchall()[0]
        equal = [
            math.isclose(x, y, rel_tol=1e-3) for x, y in zip(own, sums, strict=True) if x and y
        ]
        if sum(equal) > len(equal) / 2:
            raise InputError(
                f"{file.path} {file.places.find([row - start])[0]} holds the totals of the other "
                "records, and is not a business. Remove it."
            )
