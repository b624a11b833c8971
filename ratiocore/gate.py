"""Which totals the gate holds up. A run's sign-off and the library both ask here."""

from collections.abc import Mapping


def held_up(shares: Mapping[str, float], limit: float) -> dict[str, float]:
    """The targets whose expected error is a share of their total over `limit`, worst first."""
    ranked = sorted(shares.items(), key=lambda each: (-each[1], each[0]))
    return {target: share for target, share in ranked if share > limit}
