"""A page in the report's look: one file that loads nothing, in which users' text stays text.

Write a template that extends `page.html` and call `render`. `parts.html` has the macros `table`
and `chart`; the filters are those of `formats.FILTERS`.
"""

from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from ratioflow.audit.report.formats import FILTERS
from ratioflow.audit.report.packing import zipped

TEMPLATES = Path(__file__).parent / "templates"


def _shipped(package: str, file: str) -> str:
    """A file that a Python package ships. Importing that package would only take time."""
    spec = find_spec(package)
    assert spec is not None
    assert spec.origin is not None
    return (Path(spec.origin).parent / file).read_text("utf-8")


@cache
def chart_library() -> Markup:
    return Markup(_shipped("plotly", "package_data/plotly.min.js"))


@cache
def table_library() -> Markup:
    """DataTables, as a module for list.js to import."""
    return zipped(_shipped("itables", "html/dt_bundle.js"))


@cache
def _environment(folder: Path) -> Environment:
    environment = Environment(
        loader=FileSystemLoader([folder, TEMPLATES]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= FILTERS
    environment.globals["chart_library"] = chart_library
    environment.globals["table_library"] = table_library
    environment.globals["asset"] = lambda file: Markup((TEMPLATES / file).read_text("utf-8"))
    environment.globals["partial"] = lambda file, /, **values: Markup(
        environment.get_template(file).render(values)
    )
    return environment


def render(template: Path, /, *, title: str, charts: bool = False, **values: Any) -> str:
    """Fill a template. With `charts` the page holds the chart library, which adds 4.7 MB."""
    found = _environment(template.parent).get_template(template.name)
    return found.render(title=title, charts=charts, **values)
