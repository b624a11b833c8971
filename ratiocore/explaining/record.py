"""How each of a record's values came about, in plain sentences with the arithmetic."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from math import inf
from operator import itemgetter

from ratiocore.errors import InputError
from ratiocore.explaining.account import Account, Row, label
from ratiocore.explaining.doubts import doubt_sentence, reading_lines
from ratiocore.explaining.fits import fit_sentences, shortage
from ratiocore.names import REPLACING, carried_for, code_column
from ratiocore.results.steps import Action
from ratiocore.wording import count, figure

EDITS = {
    "answer": "The business answered",
    "confirm": "It was confirmed",
    "set": "An analyst set it",
    "impute": "An analyst had it imputed again",
    "bar": "An analyst barred it from donating",
    "correction": "It was corrected",
    "thousands": "It was corrected",
    "not applicable": "It does not donate",
}


def _arithmetic(step: Row, before: float | None) -> str:
    operand, factor, so_far = figure(step["operand"]), step["factor"], figure(before)
    size = figure(abs(step["operand"] or 0))
    digits = min(max(len(f"{abs(step['result']):.0f}") + 2, 7), 15)  # so that it multiplies out
    term = size if abs(factor) == 1 else f"{figure(abs(factor), digits)} × {size}"
    negative = factor * (step["operand"] or 0) < 0
    return {
        Action.SET: f"{'-' * negative}{term}",
        Action.ADD: f"{so_far} {'−' if negative else '+'} {term}",
        Action.MULTIPLY: f"{so_far} × {figure(factor, digits)}",
        Action.DIVIDE: f"{operand} / {figure(factor)}",
        Action.AT_LEAST: f"the greater of {so_far} and {operand}",
        Action.AT_MOST: f"the lesser of {so_far} and {operand}",
        Action.ROUND: f"{so_far} to {operand} decimals",
    }[Action(step["action"])]


@dataclass
class Record:
    account: Account
    inputs: Row

    def own(self, table: str, *order: str) -> list[Row]:
        rows = self.account.rows(table, row=self.inputs["__row"])
        return sorted(rows, key=lambda row: [(row[key] is None, row[key]) for key in order])

    @cached_property
    def domains(self) -> list[str]:
        """As LEVEL:CODE, coarsest first."""
        levels = enumerate(self.account.levels)
        codes = {level: self.inputs[code_column(place)] for place, level in levels}
        return [f"{level}:{code}" for level, code in codes.items() if code is not None]

    @cached_property
    def fits(self) -> list[Row]:
        """Those of the record's domains, finest first."""
        places = (domain.split(":", 1) for domain in reversed(self.domains))
        return [
            f for level, code in places for f in self.account.rows("fits", level=level, domain=code)
        ]

    def search(self, cell: Row) -> Iterator[str]:
        """The predictors and levels that were passed over, and the fit that was taken."""
        for predictor in self.account.plan.targets[cell["target"]].within(self.domains).by:
            chosen = predictor == cell["predictor"]
            x = cell["predictor_value"] if chosen else self.inputs[predictor]
            if chosen and x != self.inputs[predictor]:
                how = "deduced" if self.inputs[predictor] is None else "likely"
                yield f"{predictor} predicts with its {how} value, {figure(x)}."
            key = cell.get("run_id"), cell["target"], predictor
            fits = [f for f in self.fits if (f.get("run_id"), f["target"], f["predictor"]) == key]
            if x is None or x < 0 or (x == 0 and not chosen):
                state = "not reported" if x is None else f"{figure(x)}, not positive"
                yield f"{predictor} was passed over: it is {state}."
                continue
            for fit in fits:
                if chosen and label(fit) == label(cell):
                    yield from self._taken(fit, x)
                    return
                if x > 0 and fit["status"] == "too few donors":
                    yield f"{label(fit)} was passed over for {predictor}: it has {shortage(fit)}."
                elif x > (fit["small_x"] or inf):
                    theirs = f"nearly all its donors have {figure(fit['small_x'])} or less"
                    yield f"{label(fit)} was passed over for {predictor}: {theirs}."

    def _taken(self, fit: Row, x: float) -> Iterator[str]:
        if x == 0:
            yield (
                f"{fit['predictor']} is 0. Of the {fit['zero_x_reporters']:,} such reporters in "
                f"{label(fit)}, {fit['zero_x_zeros']:,} have {fit['target']} 0, so the ratio is 0."
            )
            return
        yield from fit_sentences(self.account.plan, fit)
        if fit["large_ratio"] is not None:
            side = "above" if x > fit["fence_x"] else "inside"
            yield f"The record's {fit['predictor']}, {figure(x)}, is {side} that fence."

    def steps(self, target: str) -> Iterator[str]:
        before = None
        for step in self.own("steps", "step"):
            if step["target"] == target:
                note = f" ({step['note']})" if step["note"] else ""
                arithmetic, result = _arithmetic(step, before), figure(step["result"])
                formula = result if arithmetic == result else f"{arithmetic} = {result}"
                yield f"Step {step['step']}, {step['operation']}{note}: {formula}"
                before = step["result"]

    def gap(self, cell: Row) -> Iterator[str]:
        if cell["value"] is None and cell["reason"].startswith("domain failed"):
            level, code = self.domains[-1].split(":", 1)
            [domain] = self.account.rows("domains", level=level, domain=code, target=cell["target"])
            yield f"{self.domains[-1]}: {domain['error']}"
        elif cell["ratio"] is not None or cell["value"] is None or cell["method"] == "last resort":
            yield from self.search(cell)
        if cell["donor"] is not None:
            own = f"{cell['predictor']}, which is {figure(cell['predictor_value'])}"
            yield f"Its donor is {cell['donor']}, of {label(cell)}. It is scaled by {own}."
        elif cell["domain"] is not None and cell["ratio"] is None:
            yield f"The value rests on the reporters of {label(cell)}: no finer domain has enough."
        other = (cell["predictor"] or "").partition("/")[0]
        if periods := self.inputs.get(carried_for(other)):
            yield f"{other} was itself imputed for {count(int(periods), 'period')} in a row."
        yield from self.steps(cell["target"])
        if cell["lower"] is not None and cell["lower"] < cell["upper"]:
            yield f"Its 90 % interval is {figure(cell['lower'])} to {figure(cell['upper'])}."
        if cell["suspect"]:
            yield f"It is suspect: {cell['suspicion']}."

    def remarks(self) -> Iterator[tuple[str, str]]:
        """What is known of reported values, by column."""
        for cell in self.own("originals", "column"):
            yield cell["column"], f"The extract has '{cell['text']}', which is {cell['problem']}."
        for doubt in self.own("doubts", "column"):
            yield doubt["column"], doubt_sentence(doubt)
        for edit in self.own("edits", "column", "operation"):
            if edit["operation"] == "doubt":
                instead = f"{figure(edit['value'])} predicts in its place"
                yield edit["column"], f"It stays, but does not donate, and {instead}."
                continue
            original = "a gap" if edit["original"] is None else figure(edit["original"])
            yield edit["column"], f"It was {original}. {EDITS[edit['operation']]}: {edit['reason']}"
        excluded = self.own("exclusions", "domain")
        excluded.sort(key=lambda row: self.account.levels.index(row["level"]))
        excluded.sort(key=itemgetter("target", "predictor", "reason"))
        for (target, x, why), fits in groupby(
            excluded, itemgetter("target", "predictor", "reason")
        ):
            where = ", ".join(dict.fromkeys(map(label, fits)))
            yield target, f"It was excluded from the fits on {x} in {where}: {why}."


def _headline(record: Record, column: str, cell: Row | None) -> str:
    if cell is None and record.inputs[column] is None:
        target = record.account.plan.targets.get(column)
        return (
            f"{column} does not apply: {target.applies_if} is false."
            if target
            else f"{column} is a gap."
        )
    if cell is None:
        edited = any(
            e["column"] == column and e["operation"] in REPLACING for e in record.own("edits")
        )
        return (
            f"{column} is {'taken' if edited else 'reported'} as {figure(record.inputs[column])}."
        )
    if cell["value"] is None:
        return f"{column} stays a gap: {cell['reason']}."
    how = "corrected to" if cell["corrected"] else "imputed as"
    origin = f", run {cell['run_id']}" if "run_id" in cell else ""
    return f"{column} is {how} {figure(cell['value'])} ({cell['method']}{origin})."


def _decision_sentence(decision: Row) -> str:
    what = " ".join(filter(None, [decision["action"], decision["column"], decision["value"]]))
    who = "".join(f" {key} {decision[key]}" for key in ("by", "at") if decision[key])
    if decision["status"] == "stale":
        change = f"it was about {decision['was']}, and the extract now has {decision['found']}"
        return f"The decision '{what}'{who} is stale, and was not applied: {change}."
    return f"The decision '{what}'{who} was applied: {decision['reason']}"


def explain_record(account: Account, id: str) -> list[str]:
    if not (found := account.rows("inputs", __id=id.strip())):
        whose = f"Run {account.run_id}" if account.run_id else "The frame"
        raise InputError(f"{whose} has no record '{id}'. Ids are text: 007 is not 7.")
    record = Record(account, found[0])
    lines = [f"Record {id} is in {', '.join(record.domains[1:]) or 'no domain below all'}."]
    decisions = account.rows("decisions", id=id.strip())
    lines += map(_decision_sentence, decisions)
    if any(decision["action"] == "drop" for decision in decisions):
        return [*lines, "It is no business, and counts in no total."]
    cells = {cell["target"]: cell for cell in record.own("imputations")}
    remarks = list(record.remarks())
    for column in dict.fromkeys([*account.plan.targets, *(column for column, _ in remarks)]):
        details = [text for about, text in remarks if about == column]
        details += record.gap(cells[column]) if column in cells else []
        lines += ["", _headline(record, column, cells.get(column))]
        lines += [f"  {sentence}" for sentence in details]
    if readings := record.own("readings", "reading", "column"):
        lines += ["", *reading_lines(readings)]
    for broken in record.own("inconsistencies", "rule"):
        off = broken["difference"]
        verdict = "cannot be checked, for a gap" if off is None else f"is off by {figure(off)}"
        why = f": {broken['reason']}" if broken["reason"] and off is not None else ""
        lines += ["", f"The rule {broken['rule']} {verdict}{why}."]
    return lines
