"""How each target's gaps were filled. These are counts, so the shareable report has them too."""

from collections import Counter
from dataclasses import dataclass, field

from ratioflow.audit.store.runs import rows
from ratioflow.intake.database import Connection


@dataclass(frozen=True)
class Sources:
    """Numbers of gaps."""

    levels: Counter[str] = field(default_factory=Counter)
    predictors: Counter[str] = field(default_factory=Counter)
    methods: Counter[str] = field(default_factory=Counter)
    reasons: Counter[str] = field(default_factory=Counter)
    later_steps: Counter[str] = field(default_factory=Counter)


def sources_of(connection: Connection) -> dict[str, Sources]:
    [run] = rows(connection, "SELECT targets FROM run")
    sources = {target: Sources() for target in run["targets"]}
    for found in rows(
        connection,
        """SELECT target, level, method, reason, count(*) AS n,
            if(ratio IS NULL AND donor IS NULL AND predictor IS NOT NULL,
                'those of a model', predictor) AS used
        FROM imputations WHERE NOT corrected OR value IS NULL GROUP BY ALL ORDER BY ALL""",
    ):
        of, n = sources[found["target"]], found["n"]
        if found["reason"]:
            of.reasons[found["reason"]] += n
            continue
        of.levels[f"level {found['level']}" if found["level"] else "none"] += n
        of.predictors[found["used"] or "none"] += n
        of.methods[found["method"]] += n
    moved = """SELECT target, operation, count(DISTINCT row) AS n FROM later_steps WHERE step > 1
        GROUP BY ALL ORDER BY ALL"""
    for found in rows(connection, moved):
        sources[found["target"]].later_steps[found["operation"]] = found["n"]
    return sources
