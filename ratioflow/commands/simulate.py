from pathlib import Path
from typing import Annotated, Any

import typer

from ratioflow.options import ConfigFile, Dask, Json

PANEL = "Run"


def _option(metavar: str, help: str, default: str | bool = True) -> Any:
    return typer.Option(metavar=metavar, help=help, show_default=default)


def _conclude(folder: Path, as_json: bool) -> None:
    from ratioflow.audit.simulation.report import DATABASE, REPORT, Results, verdict
    from ratioflow.terminal import Printer, print_json, short

    results, printer = Results.read(folder), Printer(messages=as_json)
    for section in results.sections:
        if not section.detail:
            printer.line(f"\n{section.title}", style="bold")
            printer.table(section.headers, section.rows, section.left)
    printer.line("".join(f"\n{remark}" for remark in results.remarks))
    printer.line(f"Report: {short(folder / REPORT)}")
    printer.line("\nRecommendation", style="bold")
    for advice in results.recommendations:
        printer.line(f"{verdict(advice)} {advice['reason']}")
    if changes := [each["configuration"] for each in results.recommendations if each["change"]]:
        printer.line("\nTo adopt it, put these in place of the same targets' tables:\n")
        printer.line("\n".join(changes))
    if as_json:
        places = {"folder": folder, "database": folder / DATABASE, "report": folder / REPORT}
        advised = {"recommendations": results.recommendations}
        print_json({"status": "complete", **results.simulation, **places, **advised})


def command(
    config: ConfigFile,
    methods: Annotated[
        str | None, _option("A,B", "The methods to compare; B:c=4 tunes one.", "the protocol's")
    ] = None,
    repeats: Annotated[int | None, _option("N", "How often.", "100; pannekoek 500")] = None,
    protocol: Annotated[str, _option("NAME", "production, wada or pannekoek.")] = "production",
    rate: Annotated[
        str | None,
        _option("SHARE", "The share to hide, or `actual` for each domain's.", "0.1; wada actual"),
    ] = None,
    level: Annotated[str | None, _option("NAME", "The finest level for pannekoek.", "all")] = None,
    seed: Annotated[int, _option("N", "Another seed hides other values.")] = 0,
    out: Annotated[
        Path | None, _option("FOLDER", "The folder of simulations.", "simulations, beside CONFIG")
    ] = None,
    dask: Dask = None,
    as_json: Json = False,
) -> None:
    """Hide reported values, impute them with several methods, and recommend one.

    An interrupted study resumes when the same command is given again.
    """
    from ratiocore.simulation.design import design_of
    from ratioflow.intake.config.document import load_config
    from ratioflow.launch import call

    loaded = load_config(config)
    asked = {"protocol": protocol, "repeats": repeats, "rate": rate, "level": level, "seed": seed}
    named = {"methods": [] if methods is None else methods.split(",")}
    design = design_of(asked | named, loaded.settings, loaded.settings.level_names)
    places = {"config": str(loaded.path), "out": out and str(out.absolute())}
    outcome = call("simulate", "simulate", **places, **design.model_dump(mode="json"), dask=dask)
    assert outcome.folder is not None
    _conclude(outcome.folder, as_json)
