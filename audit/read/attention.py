"""What needs attention in a run: a line for each kind of thing, worst first."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from ratiocore.errors import some
from ratiocore.wording import count
from ratioflow.audit.read.review import ANY_DOUBT, ANY_SUSPECT, GROUPS, with_weights
from ratioflow.audit.read.standouts import STANDOUTS, Standout
from ratioflow.audit.store.runs import Run, rows
from ratioflow.audit.store.views import DECIDED, REPLACED
from ratioflow.intake.database import Connection, literal

MOST_LINES = 10
RECORDS = "the records"

ABOUT_STANDOUTS = {
    Standout.UNFILLED: "Publish their totals as incomplete, or fill the gaps.",
    Standout.IMPUTED: "Ask their largest non-respondents.",
    Standout.GROSS: "See on the plots whether they mix two kinds of business.",
}


@dataclass(frozen=True)
class Concern:
    """It names no record. `examples` are domains, columns or rules, worst first."""

    text: str
    weight: float | None  # as a share of `of`; a finding that counts no records has none
    of: str  # the target whose total it weighs most in; or RECORDS, where no amount is known
    advice: str
    table: str  # where to look
    listing: str  # the report's list, which shows just these under `filters`
    filters: dict[str, str] = field(default_factory=dict)
    examples: list[str] = field(default_factory=list)


def _heaviest(shares: Mapping[str, float | None], otherwise: float) -> tuple[float, str]:
    """The largest share of a target's total. With none, a share of the records."""
    known = [(share, target) for target, share in shares.items() if share is not None]
    return max(known, default=(otherwise, RECORDS))


def _have(number: int, noun: str, one: str, many: str) -> str:
    return f"{count(number, noun)} {one if number == 1 else many}"


def _with_advice(message: str) -> str:
    """A finding's second sentence says what follows from it, if it has one."""
    return message if ". " in message else f"{message} Check the extract."


class _Gathering:
    def __init__(self, connection: Connection, run: Run) -> None:
        self.connection, self.records = connection, run.manifest.records
        self.weight = run.settings.extract.weight
        self.wholes = rows(connection, "FROM domains WHERE level = 'all'")
        self.totals = {whole["target"]: abs(whole["total"] or 0) for whole in self.wholes}

    def share(self, target: str, amount: float | None) -> float | None:
        total = self.totals.get(target)
        return (amount or 0) / total if total else None

    def weighed(self, query: str) -> tuple[int, tuple[float, str]]:
        """The number of a query's rows, which have a `target` and an `amount`, and their weight."""
        found = rows(
            self.connection,
            f"""SELECT target, count(*) AS n, sum(amount) AS amount
            FROM ({query}) GROUP BY target""",
        )
        number = sum(each["n"] for each in found)
        shares = {each["target"]: self.share(each["target"], each["amount"]) for each in found}
        return number, _heaviest(shares, min(number / self.records, 1))

    def reviewed(self, group: str) -> tuple[int, tuple[float, str]]:
        kinds = ", ".join(map(literal, GROUPS[group]))
        return self.weighed(f"FROM review WHERE kind IN ({kinds})")

    def edited(self, condition: str) -> tuple[int, tuple[float, str]]:
        """An edit weighs what its new value adds to the total."""
        edits = with_weights(f"FROM edits WHERE {REPLACED} AND {condition}", self.weight)
        amount = "abs(value * design_weight) AS amount"
        return self.weighed(f'SELECT "column" AS target, {amount} FROM ({edits})')

    def doubts(self) -> Iterator[Concern]:
        """They weigh what the gate takes them to, in which errors of both signs partly cancel."""
        number, weight = self.reviewed(ANY_DOUBT)
        if number:
            expected = {whole["target"]: whole["expected_share"] for whole in self.wholes}
            if any(expected.values()):
                weight = _heaviest(expected, 0)
            [(likely,)] = self.connection.execute("""SELECT count(*) FROM doubts
                WHERE NOT corrected AND coalesce(probability > 0.5, true)""").fetchall()
            state = ("is probably", "are probably") if likely == number else ("may be", "may be")
            text = f"{_have(number, 'reported value', *state)} wrong"
            if 0 < likely < number:
                text += f" ({likely:,} more likely than not)"
            advice = "Ask in the order of the calls."
            yield Concern(text, *weight, advice, "doubts", "review", {"kind": ANY_DOUBT})

    def suspects(self) -> Iterator[Concern]:
        number, weight = self.reviewed(ANY_SUSPECT)
        if number:
            text = f"{_have(number, 'imputed value', 'is', 'are')} suspect"
            advice = "Check the predictors, or give the values in a decision."
            yield Concern(text, *weight, advice, "review", "review", {"kind": ANY_SUSPECT})

    def edits(self) -> Iterator[Concern]:
        number, weight = self.edited(f"NOT ({DECIDED})")
        if number:
            text = f"{_have(number, 'reported value', 'was', 'were')} corrected"
            advice = "The calls have those that are worth confirming."
            yield Concern(text, *weight, advice, "edits", "edits", {"made_by": "the run"})
        number, weight = self.edited(DECIDED)
        if number:
            text = f"{_have(number, 'value', 'was', 'were')} replaced or filled by a decision"
            advice = "Check that the decisions still hold."
            yield Concern(text, *weight, advice, "edits", "edits", {"made_by": "a decision"})

    def unfilled(self) -> Iterator[Concern]:
        if number := sum(whole["unfilled"] for whole in self.wholes):
            weight = max(whole["unfilled"] for whole in self.wholes) / self.records
            text = f"{_have(number, 'gap', 'is', 'are')} unfilled, and missing from the totals"
            advice = "Add a predictor or a last_resort, or ask for the values."
            if any(whole["status"] != "complete" for whole in self.wholes):
                advice = "Mend the failed domains first: their gaps are not filled."
            yield Concern(text, weight, RECORDS, advice, "imputations", "unfilled")

    def rules(self) -> Iterator[Concern]:
        """What a rule is off by counts against the largest total that the rule names."""
        found = rows(
            self.connection,
            f"""SELECT rule, sum(abs(difference * design_weight)) AS amount
            FROM ({with_weights("FROM inconsistencies", self.weight)})
            GROUP BY rule ORDER BY count(*) DESC, rule""",
        )
        if not found:
            return
        amounts: Counter[str] = Counter()
        for each in found:
            named = [t for t in self.totals if re.search(rf"\b{re.escape(t)}\b", each["rule"])]
            if named and each["amount"]:
                amounts[max(named, key=self.totals.__getitem__)] += each["amount"]
        query = "SELECT count(DISTINCT row) FROM inconsistencies"
        [(number,)] = self.connection.execute(query).fetchall()
        shares = {target: self.share(target, amount) for target, amount in amounts.items()}
        yield Concern(
            f"{_have(number, 'record', 'fails', 'fail')} a rule, or cannot be checked",
            *_heaviest(shares, number / self.records),
            advice="Ask about the largest differences.",
            table="inconsistencies",
            listing="rules",
            examples=[each["rule"] for each in found],
        )

    def standouts(self) -> Iterator[Concern]:
        """A domain adds no weight if its parent stands out for the same reason."""
        order = "overall_effect DESC NULLS LAST, level, domain"
        found = rows(self.connection, f"FROM {STANDOUTS} ORDER BY {order}")
        for kind, advice in ABOUT_STANDOUTS.items():
            own = {(d["target"], d["level"], d["domain"]): d for d in found if d["kind"] == kind}
            shares: Counter[str] = Counter()
            for (target, _, _), d in own.items():
                if (target, d["parent_level"], d["parent_domain"]) not in own:
                    shares[target] += d["overall_effect"] or 0
            if labels := list(dict.fromkeys(f"{level}:{code}" for _, level, code in own)):
                text = f"{_have(len(labels), 'domain', 'has', 'have')} {kind}"
                table = "fits" if kind == Standout.GROSS else "domains"
                weight = _heaviest(shares, 0)
                yield Concern(text, *weight, advice, table, "standouts", {"kind": kind}, labels)

    def findings(self) -> list[Concern]:
        """Worst first. Each has the message of its largest finding."""
        query = """
            SELECT expectation, max(n) AS n, list(place ORDER BY n DESC, place) AS places,
                first(said ORDER BY n DESC, place) AS said
            FROM (
                SELECT expectation, coalesce("column", at_domain, 'the extract') AS place,
                    sum(count)::BIGINT AS n,
                    first(concat_ws(': ', 'In ' || nullif(concat_ws(', ', "column", at_domain), ''),
                        message) ORDER BY count DESC, at_domain, message) AS said
                FROM (SELECT *, nullif(level, 'all') || ':' || domain AS at_domain FROM findings
                    WHERE severity = 'warn')
                GROUP BY expectation, place)
            GROUP BY expectation ORDER BY n DESC, expectation"""
        return [
            Concern(
                f"Expectation '{found['expectation']}' is not met",
                min(found["n"] / self.records, 1) or None,
                RECORDS,
                advice=_with_advice(found["said"]),
                table="findings",
                listing="findings",
                filters={"expectation": found["expectation"], "severity": "warning"},
                examples=found["places"] if len(found["places"]) > 1 else [],
            )
            for found in rows(self.connection, query)
        ]


def _as_one(findings: list[Concern]) -> Concern:
    names = some((each.filters["expectation"] for each in findings), 3)
    return Concern(
        f"{len(findings)} more expectations are not met ({names})",
        findings[0].weight,
        RECORDS,
        advice="Read their findings.",
        table="findings",
        listing="findings",
        filters={"severity": "warning"},
    )


def concerns(connection: Connection, run: Run) -> list[Concern]:
    """At most MOST_LINES. Nine kinds can take one each, and the expectations share the rest."""
    of = _Gathering(connection, run)
    found = [*of.doubts(), *of.suspects(), *of.edits(), *of.unfilled(), *of.rules()]
    found += of.standouts()
    findings, room = of.findings(), MOST_LINES - len(found)
    if len(findings) > room:
        findings[room - 1 :] = [_as_one(findings[room - 1 :])]
    # What a finding does to the totals is not known, so it never outranks what passes the limit.
    limit = run.settings.errors.max_effect
    ranked = [(each.weight or 0, each) for each in found]
    ranked += [(min(each.weight or limit, limit), each) for each in findings]
    return [concern for _, concern in sorted(ranked, key=lambda pair: -pair[0])]
