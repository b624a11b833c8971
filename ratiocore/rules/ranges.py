"""The exact range that all the rules together leave for a record's open cells.

Each end of a range is a linear programme with a handful of unknowns. A call to HiGHS costs
milliseconds and a census needs millions, so this is the textbook simplex method with bounded
variables and Bland's rule. The variables are the open cells, and each rule's sum of open terms.
`tableau[v, k]` is how much variable v moves with the k-th of the independent variables, `axes`.
"""

import numpy as np

from ratiocore.arrays import Floats, Ints, Rows
from ratiocore.compiled import kernel
from ratiocore.rules.layout import NO_RULE
from ratiocore.rules.system import NOISE

EVERY_CELL = np.int64(-1)  # for a plain constant, numba would compile the loop once more
ROUNDOFF = NOISE / 10
"""What adding up a rule's terms can lose, beside their size."""
MOST_DECIMALS = 12
CONFLICT = 1e-12
"""A rule that is missed by less, beside its amounts, is left to `mend`."""
CANCELLED = 1e-10  # an entry that shrinks to this share of itself is noise, and no pivot
MOST_PIVOTS = 100_000  # Bland's rule cannot cycle; this is against binary noise

VARIABLE = np.dtype(
    [
        ("value", "f8"),
        ("low", "f8"),  # the limits that are enforced so far
        ("high", "f8"),
        ("least", "f8"),  # those that its rule asks for
        ("most", "f8"),
        ("size", "f8"),  # of the amounts behind those
        ("source", "i8"),  # its cell or rule
    ]
)


@kernel
def without_noise(value: float, size: float) -> float:
    """The shortest decimal that a sum of amounts of this size cannot be told from."""
    scale, noise = 1.0, ROUNDOFF * size
    for decimals in range(MOST_DECIMALS + 1):
        if decimals > 3 and scale * noise > 0.01:  # so long a decimal would fit by chance
            break
        short = np.rint(value * scale) / scale
        if abs(short - value) <= noise:
            return float(short + 0.0)
        scale *= 10
    return value


@kernel
def known_part(rules: Rows, terms: Rows, cells: Rows, rule: int) -> tuple[float, float, int]:
    """The sum of a rule's known terms, the sum of their sizes, and the number of open ones."""
    total, size, unknown = 0.0, 0.0, 0
    for t in range(rules[rule]["start"], rules[rule]["stop"]):
        amount = terms[t]["factor"] * cells[terms[t]["column"]]["value"]
        if np.isnan(amount):
            unknown += 1
        else:
            total += amount
            size += abs(amount)
    return total, size, unknown


@kernel
def _push(tableau: Floats, variables: Rows, axes: Ints, v: int, goal: float) -> tuple[float, float]:
    """Move a variable as near to the goal as the limits allow. Gives its value and its size."""
    direction = 1.0 if goal > variables[v]["value"] else -1.0
    for _ in range(MOST_PIVOTS):
        if direction * (goal - variables[v]["value"]) <= 0:
            break
        axis = -1
        for k in range(len(axes)):
            mover, pull = variables[axes[k]], direction * tableau[v, k]
            room = mover["high"] - mover["value"] if pull > 0 else mover["value"] - mover["low"]
            if pull != 0 and room > 0 and (axis < 0 or axes[k] < axes[axis]):
                axis = k
        if axis < 0:
            break

        sign = 1.0 if direction * tableau[v, axis] > 0 else -1.0
        step, stopped, stop = abs((goal - variables[v]["value"]) / tableau[v, axis]), v, goal
        for u in range(len(variables)):
            rate = sign * tableau[u, axis]
            if rate != 0:
                limit = variables[u]["high"] if rate > 0 else variables[u]["low"]
                reach = max((limit - variables[u]["value"]) / rate, 0.0)
                if reach < step:
                    step, stopped, stop = reach, u, limit
        if np.isinf(step):
            return goal, 0.0
        for u in range(len(variables)):
            variables[u]["value"] += sign * step * tableau[u, axis]
        variables[stopped]["value"] = stop

        # The variable that stopped the move becomes the axis.
        axes[axis], pivot = stopped, tableau[stopped, axis]
        for u in range(len(variables)):
            tableau[u, axis] /= pivot
        for k in range(len(axes)):
            factor = tableau[stopped, k]
            if k != axis and factor != 0:
                for u in range(len(variables)):
                    entry = tableau[u, k] - factor * tableau[u, axis]
                    tableau[u, k] = entry if abs(entry) > CANCELLED * abs(tableau[u, k]) else 0.0

    # The axes stand exactly at 0 or at a limit, so this sum has none of the moves' noise.
    value, size = 0.0, 0.0
    for k in range(len(axes)):
        if tableau[v, k] != 0:
            term = tableau[v, k] * variables[axes[k]]["value"]
            value += term
            size += abs(term) + abs(tableau[v, k]) * variables[axes[k]]["size"]
    return without_noise(value, size), size


@kernel
def _enforce(tableau: Floats, variables: Rows, axes: Ints, rules: Rows) -> bool:
    """Add the rules one by one, within their tolerances. False if some cannot be met.

    Then each is brought as near to holding exactly as the others allow.
    """
    possible = True
    for attempt in range(2):
        for v in range(len(axes), len(variables)):
            sum_, rule = variables[v], rules[variables[v]["source"]]
            spare = rule["tolerance"] if attempt == 0 else 0.0
            least, most = sum_["least"] - spare, sum_["most"] + spare
            reached = goal = min(max(sum_["value"], least), most)
            if goal != sum_["value"]:
                reached, size = _push(tableau, variables, axes, v, goal)
                if attempt == 0 and abs(reached - goal) > CONFLICT * (size + sum_["size"]):
                    possible, rule["in_conflict"] = False, True
                    for k in range(len(axes)):
                        if tableau[v, k] != 0:
                            rules[variables[axes[k]]["source"]]["in_conflict"] = True
                    continue
            sum_["low"], sum_["high"] = min(least, reached), max(most, reached)
    return possible


@kernel
def find_ranges(rules: Rows, terms: Rows, cells: Rows, wanted: int | np.int64) -> bool:
    """Set `low` and `high` of one open cell, or of EVERY_CELL. False if the rules conflict."""
    width = 0
    for j in range(len(cells)):
        width += cells[j]["free"] and np.isnan(cells[j]["value"])
    if width == 0:
        return True
    variables = np.empty(width + len(rules), VARIABLE)
    place, count = np.empty(len(cells), np.int64), 0
    for j in range(len(cells)):
        if cells[j]["free"] and np.isnan(cells[j]["value"]):
            variables[count]["source"], variables[count]["size"], place[j] = j, 0.0, count
            count += 1
    for r in range(len(rules)):
        if rules[r]["on"]:
            total, size, unknown = known_part(rules, terms, cells, r)
            if unknown:
                sum_ = variables[count]
                sum_["source"], sum_["size"] = r, size
                sum_["least"], sum_["most"] = rules[r]["lower"] - total, rules[r]["upper"] - total
                count += 1

    variables, axes = variables[:count], np.empty(width, np.int64)
    tableau = np.zeros((count, width))
    for v in range(count):
        variables[v]["value"], variables[v]["low"], variables[v]["high"] = 0.0, -np.inf, np.inf
        if v < width:
            tableau[v, v], axes[v] = 1.0, v
            continue
        for t in range(
            rules[variables[v]["source"]]["start"], rules[variables[v]["source"]]["stop"]
        ):
            if np.isnan(cells[terms[t]["column"]]["value"]):
                tableau[v, place[terms[t]["column"]]] = terms[t]["factor"]
    possible = _enforce(tableau, variables, axes, rules)

    for goal in (-np.inf, np.inf):
        for v in range(width):
            j = variables[v]["source"]
            if wanted != EVERY_CELL and wanted != j:
                continue
            end, _ = _push(tableau, variables, axes, v, goal)
            # Of the rules that stopped it, the last that names the cell is the most telling.
            stopper = NO_RULE
            for k in range(width):
                if np.isfinite(end) and tableau[v, k] != 0:
                    r = variables[axes[k]]["source"]
                    for t in range(rules[r]["start"], rules[r]["stop"]):
                        if terms[t]["column"] == j:
                            stopper = max(stopper, r)
            if goal < 0:
                cells[j]["low"], cells[j]["low_rule"] = end, stopper
            else:
                cells[j]["high"], cells[j]["high_rule"] = end, stopper
    return possible
