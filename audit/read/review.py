"""The table `review`: what a methodologist should look at, ranked by its effect on a total.

An item's `amount` is the part of the total that is at stake, and its `effect` is that amount as a
share of the total of its domain. Nothing here changes a value.
"""

from enum import StrEnum

from ratiocore.results.reasons import SUSPICIONS, Suspicion
from ratioflow.intake.database import Connection, literal, name

LARGE_SHARE = 0.05
LARGEST = 10
FAR = 2
THIN = 30  # as many as `wada` needs
EXCESS = 0.999  # of a value that is a thousand times too large

THOUSANDFOLD = "kind = 'unit too large' AND coalesce(probability > 0.5, true)"
UNCORRECTED = f"(FROM doubts WHERE {THOUSANDFOLD} AND NOT corrected)"


class Kind(StrEnum):
    LARGE = "large imputation"
    BEYOND_DONORS = "outside the donors' range"
    DISAGREEMENT = "predictors disagree"
    ONE_DONOR = "rests on one donor"
    BY_RULE = "suspect through a rule"
    DOUBT = "doubted value"
    CORRECTION = "corrected value"
    THOUSANDFOLD_VALUE = "thousandfold value"
    THOUSANDFOLD_PREDICTOR = "thousandfold predictor"
    FAR_RATIO = "ratio far from its parent's"
    THIN_FIT = "thin fit"


SUSPECTS = {
    Kind.BEYOND_DONORS: SUSPICIONS[Suspicion.BEYOND_DONORS] or "",
    Kind.DISAGREEMENT: SUSPICIONS[Suspicion.DISAGREEMENT] or "",
    Kind.ONE_DONOR: SUSPICIONS[Suspicion.ONE_DONOR] or "",
}

ANY_DOUBT, ANY_SUSPECT = "any doubted value", "any suspect imputation"
GROUPS = {
    ANY_DOUBT: [Kind.DOUBT, Kind.THOUSANDFOLD_VALUE],
    ANY_SUSPECT: [*SUSPECTS, Kind.BY_RULE, Kind.THOUSANDFOLD_PREDICTOR],
}
"""The kinds that share a line of attention."""

MEANINGS = {
    Kind.THOUSANDFOLD_VALUE: "A reported value that looks a thousand times too large. It is kept.",
    Kind.DOUBT: "A reported value that may be wrong. It is kept. At stake is its expected error.",
    Kind.CORRECTION: "A reported value that the run replaced. At stake is the error that is "
    "expected to remain.",
    Kind.LARGE: f"An imputed value of {LARGE_SHARE:.0%} or more of its domain's total, or one of "
    f"the target's {LARGEST} largest.",
    **{kind: f"Imputed although {why}." for kind, why in SUSPECTS.items()},
    Kind.BY_RULE: "A balance or bound made it from a suspect value, or far above the model's.",
    Kind.THOUSANDFOLD_PREDICTOR: "Imputed from a value that looks a thousand times too large.",
    Kind.FAR_RATIO: f"Gaps were filled with a ratio over {FAR} times above or below the parent "
    "domain's. At stake is the difference that this makes.",
    Kind.THIN_FIT: f"Gaps were filled from fewer than {THIN} donors. At stake is their total.",
}


def _placed(items: str, weight: str | None) -> str:
    """Items about single records, each with its finest domain and its design weight."""
    return f"""SELECT i.*, __level AS home_level, __domain AS home_domain,
        {f"r.{name(weight)}" if weight else 1} AS design_weight
        FROM ({items}) i JOIN inputs r ON r.__row = i.row"""


def with_weights(items: str, weight: str | None) -> str:
    """Items about single records, each with its design weight."""
    return _placed(items, weight) if weight else f"SELECT *, 1 AS design_weight FROM ({items})"


def _imputed(weight: str | None, targets: list[str]) -> str:
    """One item for each imputed value, of the gravest kind that applies."""
    size = f"abs(i.value * r.{name(weight)})" if weight else "abs(i.value)"
    source = "imputations i" + (" JOIN inputs r ON r.__row = i.row" if weight else "")
    tops = " UNION ALL ".join(
        f"""(SELECT target, row, true AS among_largest FROM sized WHERE target = {literal(target)}
        ORDER BY size DESC, id LIMIT {LARGEST})"""
        for target in targets
    )
    # The join for the weights is made once: one for each target would exhaust the memory.
    largest = f"""WITH sized AS {"MATERIALIZED" if weight else "NOT MATERIALIZED"} (
        SELECT i.target, i.row, i.id, {size} AS size FROM {source}
        WHERE i.value <> 0 AND NOT i.corrected) {tops}"""
    # Most cells cite their own finest domain, and can be ruled out without finding their records.
    candidates = f"""
        SELECT i.*, among_largest, coalesce(u.value = i.predictor_value, false) AS thousandfold
        FROM imputations i
        LEFT JOIN domains d USING (target, level, domain)
        LEFT JOIN ({largest}) USING (target, row)
        LEFT JOIN {UNCORRECTED} u ON u.row = i.row AND u."column" = i.predictor
        WHERE i.value IS NOT NULL AND NOT i.corrected
            AND ({bool(weight)} OR i.borrowed OR i.domain IS NULL OR i.suspect
            OR among_largest OR thousandfold OR abs(i.value) >= {LARGE_SHARE} * abs(d.total))"""
    suspects = " ".join(
        f"WHEN suspicion = {literal(why)} THEN {literal(kind)}" for kind, why in SUSPECTS.items()
    )
    return f"""
        SELECT CASE WHEN thousandfold THEN {literal(Kind.THOUSANDFOLD_PREDICTOR)}
                {suspects}
                WHEN c.suspect THEN {literal(Kind.BY_RULE)}
                ELSE {literal(Kind.LARGE)} END AS kind,
            c.target, d.level, d.domain, id, row, value, method, predictor, predictor_value, ratio,
            lower, upper, abs(value * design_weight) * if(thousandfold, {EXCESS}, 1) AS amount
        FROM ({_placed(candidates, weight)}) c
        JOIN domains d ON (d.target, d.level, d.domain) = (c.target, home_level, home_domain)
        WHERE thousandfold OR c.suspect OR among_largest
            OR (value <> 0 AND abs(value * design_weight) >= {LARGE_SHARE} * abs(d.total))"""


def _reported(weight: str | None) -> str:
    """One item for each doubt."""
    return f"""
        SELECT CASE WHEN corrected THEN {literal(Kind.CORRECTION)}
                WHEN {THOUSANDFOLD} THEN {literal(Kind.THOUSANDFOLD_VALUE)}
                ELSE {literal(Kind.DOUBT)} END AS kind,
            "column" AS target, home_level AS level, home_domain AS domain, id, row, value, likely,
            probability, d.kind::VARCHAR AS cause, design_weight * coalesce(
                if(corrected, error_if_corrected, error_if_left),
                if(corrected, 0, abs(value - likely))) AS amount
        FROM ({_placed("FROM doubts", weight)}) d"""


def _doubted_fits() -> str:
    """Each thin fit, and each of a fit's two ratios that is far from the same of its parent."""
    fits = """
        SELECT f.*, f.donors - f.excluded AS used, p.ratio AS above, p.large_ratio AS large_above
        FROM fits f JOIN domains d USING (target, level, domain)
        LEFT JOIN (FROM fits WHERE status IN ('ok', 'fixed')) p
            ON (p.target, p.predictor, p.level, p.domain, p.run_id)
            = (f.target, f.predictor, parent_level, parent_domain, f.run_id)
        WHERE f.status = 'ok'"""
    far = literal(Kind.FAR_RATIO)
    return f"""
        WITH fitted AS ({fits})
        SELECT target, predictor, level, domain, run_id, kind, used AS donors, slope, parent_ratio
        FROM (SELECT *, unnest([{literal(Kind.THIN_FIT)}, {far}, {far}]) AS kind,
                unnest([NULL, ratio, large_ratio]) AS slope,
                unnest([NULL, above, coalesce(large_above, above)]) AS parent_ratio FROM fitted)
        WHERE if(kind = {far}, slope * parent_ratio < 0 OR abs(slope) > {FAR} * abs(parent_ratio)
            OR {FAR} * abs(slope) < abs(parent_ratio), used < {THIN})
        GROUP BY ALL"""


def _fits(weight: str | None) -> str:
    """Only fits that filled a gap. Sums are sorted, so that their bits do not depend on threads."""
    cells = f"""
        SELECT f.*, i.row, i.ratio, if(slope IS NULL, i.value,
            (slope - parent_ratio) * predictor_value) AS at_stake
        FROM imputations i
        JOIN ({_doubted_fits()}) f USING (target, predictor, level, domain, run_id)
        WHERE i.value IS NOT NULL AND predictor_value > 0 AND (slope IS NULL OR slope = i.ratio)"""
    return f"""
        SELECT kind, target, level, domain, predictor, slope AS ratio, parent_ratio, donors,
            count(*) AS gaps, list_sum(list_sort(list(abs(at_stake * design_weight)))) AS amount
        FROM ({with_weights(cells, weight)})
        GROUP BY kind, target, level, domain, predictor, slope, parent_ratio, donors, run_id"""


def write_review(connection: Connection, targets: list[str], weight: str | None) -> None:
    """A column that is not a target has no total, so its items have no effect and come last."""
    parts = [_imputed(weight, targets), _reported(weight), _fits(weight)]
    connection.execute(f"""
        CREATE OR REPLACE TABLE review AS
        SELECT row_number() OVER (ORDER BY effect DESC NULLS LAST, amount DESC, target, level,
            domain, kind, id, predictor, ratio) AS rank, *
        FROM (
            SELECT kind, i.target, i.level, i.domain, id, row,
                amount / nullif(abs(d.total), 0) AS effect,
                amount / nullif(abs(whole.total), 0) AS overall_effect, amount, value, lower, upper,
                method, predictor, predictor_value, ratio, parent_ratio, donors, gaps, likely,
                probability, cause
            FROM ({" UNION ALL BY NAME ".join(f"({part})" for part in parts)}) i
            LEFT JOIN domains d USING (target, level, domain)
            LEFT JOIN domains whole ON whole.target = i.target AND whole.level = 'all')
        ORDER BY rank""")
