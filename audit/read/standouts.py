"""The domains that stand out: many gaps unfilled, much imputed, or many donors excluded."""

from enum import StrEnum

from ratioflow.intake.database import literal

MOST_UNFILLED = 0.1
MOST_IMPUTED = 0.3
MOST_GROSS = 0.2


class Standout(StrEnum):
    UNFILLED = f"over {MOST_UNFILLED:.0%} of the records unfilled"
    IMPUTED = f"over {MOST_IMPUTED:.0%} of the total imputed"
    GROSS = f"over {MOST_GROSS:.0%} of the donors excluded as gross errors"


_FINEST = """(FROM domains d WHERE status <> 'failed' AND records > not_applicable
    AND records > (SELECT coalesce(sum(records), 0) FROM domains c
        WHERE (c.target, c.parent_level, c.parent_domain) = (d.target, d.level, d.domain)))"""
"""The rows of `domains` that are some record's finest domain."""

_GROSS = f"""(
    SELECT target, level, domain, max(gross_errors / nonzero_donors) AS share,
        arg_max(predictor, (gross_errors / nonzero_donors, predictor)) AS predictor
    FROM (FROM fits WHERE status = 'ok' AND gross_errors > {MOST_GROSS} * nonzero_donors
        QUALIFY run_id = max(run_id) OVER (PARTITION BY target, predictor, level, domain))
    GROUP BY ALL)"""

STANDOUTS = f"""(
    SELECT kind, s.target, s.level, s.domain, s.parent_level, s.parent_domain, predictor, share,
        abs(amount / nullif(whole.total, 0)) AS overall_effect
    FROM (
        SELECT *, {literal(Standout.UNFILLED)} AS kind,
            unfilled / (records - not_applicable) AS share,
            total * share / nullif(1 - share, 0) AS amount
        FROM {_FINEST} WHERE share > {MOST_UNFILLED}
        UNION ALL BY NAME
        SELECT *, {literal(Standout.IMPUTED)} AS kind, imputed_share AS share,
            imputed_total AS amount
        FROM {_FINEST} WHERE share > {MOST_IMPUTED}
        UNION ALL BY NAME
        SELECT *, {literal(Standout.GROSS)} AS kind, imputed_total AS amount
        FROM {_GROSS} JOIN domains USING (target, level, domain)) s
    JOIN domains whole ON whole.target = s.target AND whole.level = 'all')"""
"""`share` is what passes the limit. `overall_effect` is the part of the target's whole total that
is at stake: what the domain imputed, or what it would lack if its unfilled values were average."""
