"""A simulation's results laid out as the papers lay them out, for the terminal and the report."""

import html
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ratiocore.explaining.account import Row
from ratioflow.audit.report.formats import NOTHING, number
from ratioflow.audit.report.page import TEMPLATES, render
from ratioflow.audit.store.runs import rows
from ratioflow.intake.database import Connection, connect

DATABASE = "simulation.duckdb"
REPORT = "report.html"
DOMAINS_SHOWN = 20


MEASURES = {
    "record_error": "Record error",
    "domain_error": "Domain error",
    "total_error": "Total error",
    "bias": "Bias",
}
WADA_TABLES = {
    "least_sum": "Domains with the least sum of deviations",
    "least_average": "Domains with the least average deviation",
    "greatest_sum": "Domains with the greatest sum of deviations (fewer is better)",
}


@dataclass(frozen=True)
class Section:
    """A table of texts, whose first `left` columns name the row."""

    title: str
    headers: list[str]
    rows: list[list[str]]
    left: int
    charts: dict[str, tuple[list[Row], Row]] = field(default_factory=dict)  # by caption
    detail: bool = False  # too long for a terminal


def _grouped(found: list[Row], *keys: str) -> dict[tuple[str, ...], list[Row]]:
    groups: dict[tuple[str, ...], list[Row]] = {}
    for row in found:
        groups.setdefault(tuple(row[key] or "any" for key in keys), []).append(row)
    return groups


def _pivot(
    found: list[Row], down: list[str], across: str, text: Callable[[Row], str]
) -> tuple[list[str], list[list[str]], int]:
    columns = list(dict.fromkeys(row[across] for row in found))
    lines = []
    for names, own in _grouped(found, *down).items():
        cells = {row[across]: text(row) for row in own}
        lines.append([*names, *(cells.get(column, NOTHING) for column in columns)])
    return [*down, *columns], lines, len(down)


def _with_error(row: Row, key: str, scale: float = 100) -> str:
    """Down to the second digit of the standard error, within two to four decimals."""
    if row[key] is None:
        return NOTHING
    value, error = scale * row[key], row.get(f"{key}_se")
    if error is None:
        return f"{value:,.2f}"
    decimals = 2 + (0 < scale * error < 0.1) + (0 < scale * error < 0.01)
    return f"{value:,.{decimals}f} ± {scale * error:,.{decimals}f}"


def _bars(
    found: list[Row], across: str, series: str, key: str, scale: float = 1, **layout: Any
) -> tuple[list[Row], Row]:
    """Plotly's traces and layout. The whiskers are two standard errors."""
    traces = [
        {
            "type": "bar",
            "name": html.escape(name, quote=False),
            "x": [html.escape(row[across], quote=False) for row in own],
            "y": [None if row[key] is None else scale * row[key] for row in own],
            "error_y": {
                "array": [2 * scale * (row.get(f"{key}_se") or 0) for row in own],
                "visible": f"{key}_se" in own[0],
                "thickness": 1,
                "width": 2,
            },
        }
        for (name,), own in _grouped(found, series).items()
    ]
    legend = {"orientation": "h", "y": 1.02, "yanchor": "bottom", "traceorder": "normal"}
    return traces, {"xaxis": {"type": "category"}, "showlegend": True, "legend": legend, **layout}


def _production(connection: Connection) -> Iterator[Section]:
    overall = rows(connection, "FROM overall")
    lines = [
        [
            row["target"],
            row["method"],
            *(_with_error(row, key) for key in MEASURES),
            number(row["unfilled"]),
        ]
        for row in overall
    ]
    charts = {
        f"{caption}, %": _bars(overall, "target", "method", key, 100)
        for key, caption in MEASURES.items()
    }
    headers = ["target", "method", *map(str.lower, MEASURES.values()), "unfilled"]
    yield Section("Errors, in % of the hidden values", headers, lines, 2, charts)
    largest = f"""
        SELECT *, level || ':' || domain AS name FROM by_domain
        WHERE level = (SELECT any_value(level) FROM repeats) AND level <> 'all'
        QUALIFY dense_rank() OVER (PARTITION BY target ORDER BY hidden DESC, domain)
            <= {DOMAINS_SHOWN}
        ORDER BY target, hidden DESC, rowid"""
    for (target,), own in _grouped(rows(connection, largest), "target").items():
        headers, lines, left = _pivot(
            own, ["name"], "method", lambda r: _with_error(r, "record_error")
        )
        title = f"Record error of {target} in the finest domains with the most records, in %"
        chart = {"Bias, %": _bars(own, "name", "method", "bias", 100)}
        yield Section(title, ["domain", *headers[1:]], lines, left, chart, detail=True)


def _wada(connection: Connection) -> Iterator[Section]:
    for criterion, title in WADA_TABLES.items():
        found = rows(connection, f"FROM wada_{criterion}")
        totals = [row | {"method": "of", "won": row["domains"]} for row in found]
        table = _pivot(found + totals, ["target", "level"], "method", lambda r: number(r["won"]))
        charts = {
            f"{target}, by level": _bars(own, "level", "method", "won", barmode="stack")
            for (target,), own in _grouped(found, "target").items()
        }
        yield Section(title, *table, charts)


def _pannekoek(connection: Connection) -> Iterator[Section]:
    def difference(row: Row) -> str:
        return _with_error(row, "difference_percent", 1)

    ratios, fit, methods, models = (rows(connection, f"FROM pannekoek_table_{n}") for n in "1234")
    pair = ["target", "predictor"]
    if ratios:
        table = _pivot(ratios, pair, "method", lambda row: number(row["ratio"]))
        yield Section("Table 1. The ratio of target to predictor", *table)
    title = "Table 2. Goodness of fit: % difference between the predicted and the observed mean"
    yield Section(title, *_pivot(fit, pair, "method", difference))
    charts = {
        f"{target}, by predictor": _bars(own, "predictor", "method", "difference_percent")
        for (target,), own in _grouped(methods, "target").items()
    }
    title = "Table 3. Imputation: % difference between the imputed and the observed mean"
    yield Section(title, *_pivot(methods, pair, "method", difference), charts)
    lines = [[row["target"], row["method"], difference(row)] for row in models]
    yield Section("Table 4. The same for boosted models", ["target", "model", "%"], lines, 2)


@dataclass(frozen=True)
class Results:
    simulation: Row
    sections: list[Section]
    recommendations: list[Row]

    @classmethod
    def read(cls, folder: Path) -> "Results":
        with connect(folder / DATABASE, read_only=True) as connection:
            [simulation] = rows(connection, "FROM simulation")
            lay_out = {"production": _production, "wada": _wada, "pannekoek": _pannekoek}
            sections = list(lay_out[simulation["protocol"]](connection))
            return cls(simulation, sections, rows(connection, "FROM recommendations"))

    @property
    def remarks(self) -> list[str]:
        caveat = {
            "wada": "This protocol never hides a large business, and those carry the totals.",
            "pannekoek": "This protocol sees complete records only, and scores one mean.",
        }.get(self.simulation["protocol"])
        advice = [f"{caveat} Confirm a change under the default protocol."] if caveat else []
        return [*self.simulation["remarks"].splitlines(), *advice]


def verdict(advice: Row) -> str:
    action = "use" if advice["change"] else "keep"
    return f"{advice['target']}: {action} {advice['method'] or 'the configuration'}."


def report(folder: Path) -> str:
    template, results = TEMPLATES / "simulation.html", Results.read(folder)
    title = f"Simulation {results.simulation['run_id']}"
    return render(template, title=title, charts=True, results=results, verdict=verdict)
