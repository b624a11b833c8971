"""SQL for where a record stands in the classification."""

from collections.abc import Mapping

from ratiocore.names import ALL
from ratioflow.intake.database import literal, name


def finest_domain(levels: Mapping[str, str]) -> tuple[str, str]:
    """Expressions for the level and code of a record's finest domain, from each level's column."""
    finest_first = [(literal(level), name(column)) for level, column in [*levels.items()][::-1]]
    cases = "".join(f"WHEN {code} IS NOT NULL THEN {level} " for level, code in finest_first)
    codes = "".join(f"{code}, " for _, code in finest_first)
    return f"CASE {cases}ELSE '{ALL}' END" if cases else f"'{ALL}'", f"coalesce({codes}'{ALL}')"
