"""Numbers and counts in sentences."""


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def figure(value: float | None) -> str:
    """Seven significant digits, or all those before the decimal point."""
    if value is None:
        return "–"
    return f"{value:,.0f}" if abs(value) >= 999_999.95 else f"{value:,.7g}"
