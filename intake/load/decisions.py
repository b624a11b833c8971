"""The file of analysts' decisions."""

import re
from pathlib import Path

from ratiocore.census.edits import Decision
from ratiocore.errors import InputError
from ratioflow.intake.config.document import Config
from ratioflow.intake.load.ingest import read_table

COLUMNS = ["id", "column", "action", "reason"]
NUMBER = re.compile(r"[+-]?\d+(\.\d+)?([eE][+-]?\d+)?")
GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}\.\d{3}")


def _rows(config: Config, scratch: Path) -> dict[str, dict[str, str | None]]:
    """By their place in the file."""
    settings = config.settings
    if settings.run.decisions is None:
        return {}
    path = config.beside(settings.run.decisions)
    if not path.is_file():
        raise InputError(f"{path}: no such file. Check `decisions` in {config.path.name}.")
    required = COLUMNS + ["period"] * bool(settings.extract.period)
    setting = "`decisions_encoding` under [run]"
    rows = read_table(path, required, scratch, setting, settings.run.decisions_encoding)
    return {f"{path} {line}": row for line, row in rows}


def decided_periods(config: Config, scratch: Path) -> dict[str, str | None]:
    return {place: row["period"] for place, row in _rows(config, scratch).items()}


def read_decisions(config: Config, scratch: Path) -> dict[str, Decision]:
    """The decisions, by their place in the file. Of several periods, those of the one to run."""
    spelled = {column.casefold(): column for column in config.settings.columns}
    decisions = {}
    for place, row in _rows(config, scratch).items():
        if config.settings.extract.period and row["period"] != config.period:
            continue
        value = row.get("value")
        if value is not None and (not NUMBER.fullmatch(value) or GROUPED.fullmatch(value)):
            raise InputError(
                f"{place}, column 'value': write a plain number, such as 1234.5, with no mark "
                "between the thousands. Write three decimals as four: 1.2340."
            )
        id, column, action, reason = (row[key] or "" for key in COLUMNS)
        decisions[place] = Decision(
            id,
            spelled.get(column.casefold(), column),
            action.lower(),  # type: ignore[arg-type]  # checked with the rest, against the records
            reason,
            None if value is None else float(value),
        )
    return decisions
