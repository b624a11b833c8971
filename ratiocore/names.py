"""Names with a fixed meaning, and how the names of columns and domains are made up."""

ALL = "all"
"""The level above the coarsest, and the code of its one domain."""

PREVIOUS = "previous."
"""Starts the name of a predictor that comes from last period."""

NEXT = "next."
"""Starts the name of a column that holds a later period's amounts."""

REPLACING = ("set", "impute", "correction", "thousands")
"""The edits after which a reported value is gone from the result."""

BETWEEN_PARTS = "+"
"""Joins the parts of an id of several columns, and those columns' names."""

CHANGING = (*REPLACING, "answer", "drop")
"""The edits after which a cell is not as in the extract. An answer counts as reported."""

VOUCHING = ("answer", "confirm")
"""The edits whose values donate like any other."""

AUTOMATIC = ("correction", "thousands", "doubt", "not applicable")
"""The edits that are no person's decision."""

DONOR = "donor"
"""The method that takes a record's gaps from one other record."""

WITHIN = "›"
"""Joins a parent's code and a code that several parents share."""


def status_of(target: str) -> str:
    """The column of `completed` that says how each of the target's values came about."""
    return f"{target}_status"


def carried_for(predictor: str) -> str:
    """The column that says for how many periods another period's value had been imputed."""
    return f"{predictor}.carried"


def earlier_terms(name: str) -> list[str]:
    """[y] for `previous.y`, [y, x] for `previous.y/x`, and nothing for this period's amounts."""
    return name.removeprefix(PREVIOUS).split("/", 1) if name.startswith(PREVIOUS) else []


def columns_behind(amounts: list[str]) -> list[str]:
    """This period's columns among `amounts`, with the x of each `previous.y/x`."""
    groups = [earlier_terms(name)[1:] if earlier_terms(name) else [name] for name in amounts]
    return list(dict.fromkeys(name for group in groups for name in group))


def names_domain(label: str, domain: str) -> bool:
    """Whether LEVEL:CODE means that domain. A bare code means its domains under every parent."""
    (level, _, code), (its_level, _, its_code) = label.partition(":"), domain.partition(":")
    return level == its_level and (its_code == code or its_code.endswith(WITHIN + code))


def code_column(place: int) -> str:
    """The column of `inputs` with the code at the level of that place; 0 is `all`."""
    return f"__code_{place}"
