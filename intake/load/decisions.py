"""The files of analysts' decisions, of which a filled worksheet of calls is one."""

import re
from math import nan
from pathlib import Path

from ratiocore.census.decisions import BLANK, Cell, check_decisions
from ratiocore.census.edits import Decision
from ratiocore.errors import InputError
from ratioflow.intake.config.document import Config
from ratioflow.intake.load.ingest import read_table

COLUMNS = ["id", "column", "action", "reason"]
NUMBER = re.compile(r"[+-]?\d+(\.\d+)?([eE][+-]?\d+)?")
GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}\.\d{3}")


Row = dict[str, str | None]


def _rows(config: Config, scratch: Path) -> dict[str, Row]:
    """By their place in the files. A worksheet's rows that are not filled in are left out."""
    settings, rows = config.settings, {}
    required = COLUMNS + ["period"] * bool(settings.extract.period)
    setting = "`decisions_encoding` under [run]"
    for path in map(config.beside, settings.run.decision_files):
        if not path.is_file():
            raise InputError(f"{path}: no such file. Check `decisions` in {config.path.name}.")
        for line, row in read_table(
            path, required, scratch, setting, settings.run.decisions_encoding
        ):
            if "was" in row and row["action"] is None:
                if row.get("value") is None:
                    continue
                row["action"] = "answer"
            rows[f"{path} {line}"] = row
    return rows


def _cell(place: str, row: Row, key: str) -> Cell | None:
    if (text := row.get(key)) is None:
        return None
    if key == "was" and text.casefold() == BLANK:
        return nan
    if (row["action"] or "").lower() == "recode":
        return text
    if not NUMBER.fullmatch(text) or (key == "value" and GROUPED.fullmatch(text)):
        raise InputError(
            f"{place}, column '{key}': write a plain number, such as 1234.5, with no mark "
            "between the thousands. Write three decimals as four: 1.2340."
        )
    return float(text)


def decided_periods(config: Config, scratch: Path) -> dict[str, str | None]:
    return {place: row["period"] for place, row in _rows(config, scratch).items()}


def read_decisions(config: Config, scratch: Path) -> dict[str, Decision]:
    """The decisions, by their place in the file. Of several periods, those of the one to run."""
    settings = config.settings
    codes = [
        c for c in (*settings.code_columns, *settings.texts) if c not in settings.extract.id_columns
    ]
    spelled = {column.casefold(): column for column in (*settings.amount_columns, *codes)}
    decisions = {}
    for place, row in _rows(config, scratch).items():
        if settings.extract.period and row["period"] != config.period:
            continue
        id, column, action, reason = (row[key] or "" for key in COLUMNS)
        decisions[place] = Decision(
            id,
            spelled.get(column.casefold(), column),
            action.lower(),  # type: ignore[arg-type]  # checked below
            reason,
            _cell(place, row, "value"),
            row.get("by"),
            row.get("at"),
            _cell(place, row, "was"),
        )
    check_decisions(decisions, settings, settings.extract.weight, codes)
    return decisions
