"""Whether a run's totals may be signed off, and if not, which calls would clear them."""

from dataclasses import dataclass

from ratiocore.gate import held_up
from ratiocore.settings.plan import Plan
from ratioflow.intake.database import Connection


@dataclass(frozen=True)
class Verdict:
    limit: float
    shares: dict[str, float]
    """By target, the expected error from wrong values as a share of the total, worst first."""
    calls: list[str]
    """The ids whose answers are expected to bring every target within the limit, by rank."""
    clears: bool
    """False if even those calls leave a target beyond it."""
    signed: list[str]
    """The targets that can be negative. Their share is of the sum of the absolute values."""

    @property
    def beyond(self) -> dict[str, float]:
        return held_up(self.shares, self.limit)


def verdict_of(connection: Connection, plan: Plan) -> Verdict:
    """A run of format 1 has no expected errors, and passes."""
    limit, signed = plan.errors.max_effect, [t.name for t in plan.impute if t.signed]
    shares = dict(
        connection.execute("""SELECT target, expected_share FROM domains
            WHERE level = 'all' AND expected_share IS NOT NULL ORDER BY 2 DESC, 1""").fetchall()
    )
    if not held_up(shares, limit):
        return Verdict(limit, shares, [], True, signed)
    [(enough,)] = connection.execute(
        f"SELECT min(rank) FROM calls WHERE error_left <= {limit!r}"
    ).fetchall()
    doubted = f"""SELECT id FROM calls WHERE rank <= {enough or "rank"}
        AND rank IN (SELECT rank FROM call_cells WHERE kind <> 'gap') ORDER BY rank"""
    calls = [id for (id,) in connection.execute(doubted).fetchall()]
    return Verdict(limit, shares, calls, bool(enough), signed)
