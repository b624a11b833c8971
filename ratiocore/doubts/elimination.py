"""What the rules demand of a record's reported cells, whatever its gaps turn out to be.

Each gap is eliminated: by substitution where an equality holds it, and otherwise by adding every
lower bound on it to every upper bound (Fourier and Motzkin). The rows that remain hold exactly if
the gaps can be filled so that all rules pass.
"""

import numpy as np

from ratiocore.arrays import Flags, Rows
from ratiocore.doubts.layout import ONE, RULE, TERM, Model, Workspace, step
from ratiocore.rules.system import RuleSystem

EQUALITY, INEQUALITY = -1, -2
"""A row's role. A column's number means that the row gives that gap: gap = row · x."""
NOISE = 1e-14
"""What floating point may lose in a sum, as a share of its terms."""


def as_rows(system: RuleSystem, names: list[str], conditional: Flags) -> tuple[Rows, Rows]:
    """The system's rules and their terms, each as `a·x + c = 0` or `a·x + c ≥ 0`.

    An equality that follows from others is no further evidence, and becomes two inequalities.
    """
    rules: list[tuple[float, float, int, int, int, bool]] = []
    terms: list[tuple[float, int]] = []
    basis: list[int] = []
    for source, row in enumerate(system.coefficients):
        lower, upper = system.lower[source], system.upper[source]
        equality = lower == upper
        if equality:
            equality = np.linalg.matrix_rank(system.coefficients[[*basis, source]]) > len(basis)
            basis += [source] * bool(equality and not conditional[source])
        for sign, limit in [(1, lower)] if equality else [(1, lower), (-1, upper)]:
            if np.isfinite(limit) and row.any():
                first = len(terms)
                terms += [(sign * row[k], names.index(system.columns[k])) for k in row.nonzero()[0]]
                tolerance = system.tolerance[source]
                rules.append((-sign * limit, tolerance, first, len(terms), source, equality))
    return np.array(rules, RULE), np.array(terms, TERM)


@step
def _add(work: Workspace, to: int, other: int, times: float) -> None:
    for column in range(work.rows.shape[1]):
        added = times * work.rows[other, column]
        total = work.rows[to, column] + added
        work.rows[to, column] = total if abs(total) > 1e-12 * abs(added) else 0.0
    work.row_notes[to]["tolerance"] += abs(times) * work.row_notes[other]["tolerance"]


@step
def _substitute(work: Workspace, gap: int) -> None:
    """Solve the first equality that holds the gap for it, and put that into every other row."""
    rows, notes, count = work.rows, work.row_notes, work.state[0]["rows"]
    for pivot in range(count):
        if notes[pivot]["role"] == EQUALITY and rows[pivot, gap] != 0:
            scale = -1 / rows[pivot, gap]
            for column in range(rows.shape[1]):
                rows[pivot, column] *= scale
            notes[pivot]["tolerance"] *= abs(scale)
            for row in range(count):
                if row != pivot and rows[row, gap] != 0:
                    _add(work, row, pivot, rows[row, gap])
            rows[pivot, gap], notes[pivot]["role"] = 0.0, gap
            return


@step
def _pair_bounds(work: Workspace, gap: int) -> None:
    rows, notes, count = work.rows, work.row_notes, work.state[0]["rows"]
    end = count
    for lower in range(count):
        if notes[lower]["role"] == INEQUALITY and rows[lower, gap] > 0:
            for upper in range(count):
                if notes[upper]["role"] == INEQUALITY and rows[upper, gap] < 0 and end < len(rows):
                    for column in range(rows.shape[1]):
                        rows[end, column] = rows[lower, column]
                    notes[end]["role"] = INEQUALITY
                    notes[end]["tolerance"] = notes[lower]["tolerance"]
                    _add(work, end, upper, -rows[lower, gap] / rows[upper, gap])
                    end += 1
    # Rows that hold the gap are spent, and the last rows move into their places.
    for row in range(end - 1, -1, -1):
        if rows[row, gap] != 0:
            end -= 1
            for column in range(rows.shape[1]):
                rows[row, column] = rows[end, column]
            notes[row]["role"] = notes[end]["role"]
            notes[row]["tolerance"] = notes[end]["tolerance"]
    work.state[0]["rows"] = end


@step
def eliminate_gaps(model: Model, work: Workspace) -> None:
    rows, count = work.rows, 0
    for number in range(len(model.rules)):
        rule = model.rules[number]
        column = model.terms[rule["first_term"]]["column"]
        if work.applies[number] and (
            model.columns[column]["linked"] or not work.notes[column]["gap"]
        ):
            for column in range(rows.shape[1]):
                rows[count, column] = 0.0
            rows[count, ONE] = rule["constant"]
            for term in range(rule["first_term"], rule["last_term"]):
                rows[count, model.terms[term]["column"]] = model.terms[term]["coefficient"]
            work.row_notes[count]["role"] = EQUALITY if rule["equality"] else INEQUALITY
            work.row_notes[count]["tolerance"] = rule["tolerance"]
            count += 1
    work.state[0]["rows"] = count
    for gap in range(rows.shape[1]):
        if work.notes[gap]["gap"] and model.columns[gap]["linked"]:
            _substitute(work, gap)
    for gap in range(rows.shape[1]):
        if work.notes[gap]["gap"] and model.columns[gap]["linked"]:
            _pair_bounds(work, gap)
    for row in range(work.state[0]["rows"]):  # most rows are short
        first, last = 1, rows.shape[1]
        while first < last and rows[row, first] == 0:
            first += 1
        while first < last and rows[row, last - 1] == 0:
            last -= 1
        free = False
        for column in range(first, last):
            free |= rows[row, column] != 0 and not work.notes[column]["locked"]
        if not free:  # if it fails, no reading can mend it
            work.row_notes[row]["tolerance"] = np.inf
        work.row_notes[row]["first"], work.row_notes[row]["last"] = first, last


@step
def apply_rows(work: Workspace, reading: int) -> int:
    """Deduce the reading's gaps, note each row's value, and count the rows that fail."""
    cells, failing = work.cells[reading], 0
    for row in range(work.state[0]["rows"]):
        note, value = work.row_notes[row], work.rows[row, ONE]
        size = abs(value)
        for column in range(note["first"], note["last"]):
            if work.rows[row, column] != 0:
                term = work.rows[row, column] * cells[column]["value"]
                value, size = value + term, size + abs(term)
        note["value"] = value if abs(value) > NOISE * size else 0.0
        note["allowance"] = note["tolerance"] + NOISE * size
        if note["role"] > 0 and cells[note["role"]]["value"] != note["value"]:
            put(cells[note["role"]], note["value"])
        failing += fails(note["role"], note["value"], note["allowance"])
    return failing


@step
def fails(role: int, value: float, allowance: float) -> bool:
    return (role < 0 and value < -allowance) or (role == EQUALITY and value > allowance)


@step
def put(cell: np.void, value: float) -> None:
    cell["value"] = value
    cell["log"] = np.log(abs(value)) if value != 0 else np.nan
