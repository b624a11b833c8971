"""Amounts that SPSS or Stata labels, such as -7 "does not apply", and that may be no amounts."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ratiocore.errors import InputError
from ratioflow.intake.config.document import Source
from ratioflow.intake.database import Connection, name
from ratioflow.intake.load.header import Columns
from ratioflow.intake.sources.table import key


@dataclass(frozen=True)
class Labelled:
    column: str
    value: int | float
    label: str

    @property
    def seems_an_amount(self) -> bool:
        """As 0 "none" and 500 "500 or more" do, and 0 "not stated" and 99 "99. refused" do not."""
        if re.search(r"miss|refus|know|appl|\bnot\b|answer|respon|\bn/?a\b", self.label, re.I):
            return False
        return self.value == 0 or (self.value > 0 and bool(re.search(r"\d", self.label)))


class LabelledAmountsError(InputError):
    def __init__(self, message: str, found: Sequence[Labelled] = ()) -> None:
        super().__init__(message)
        self.found = found


def check_labels(
    connection: Connection,
    path: Path,
    source: Source,
    headers: Sequence[Columns],
    amounts: Sequence[str],
) -> None:
    """Ask about each labelled value that was loaded as an amount, unless it is said to be one."""
    real: Mapping[str, Sequence[float]] = {key(c): v for c, v in source.amounts_in.items()}
    found = []
    for amount in amounts:
        labels = {value: label for h in headers for value, label in h[amount].labels.items()}
        if unsettled := [value for value in labels if value not in real.get(key(amount), ())]:
            query = f"""SELECT DISTINCT {name(amount)} FROM records
                WHERE {name(amount)} IN (SELECT unnest(?::DOUBLE[])) ORDER BY ALL"""
            for (x,) in connection.execute(query, [unsettled]).fetchall():
                found.append(Labelled(amount, int(x) if x.is_integer() else x, labels[x]))
    if found:
        lines = [
            f"{path}, column '{x.column}': {x.value} is labelled \"{x.label}\"." for x in found
        ]
        column = found[0].column
        values = [x.value for x in found if x.column == column]
        advice = (
            f'Say what each means, under [extract]: `missing_in = {{ "{column}" = {values} }}` '
            f'for a gap, or `amounts_in = {{ "{column}" = {values} }}` for a real amount.'
        )
        raise LabelledAmountsError("\n".join([*lines, advice]), found)
