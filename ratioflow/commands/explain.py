from typing import Annotated

import typer

from ratiocore.errors import InputError
from ratioflow.options import Json, RunFolder

PANEL = "Read a run"


def command(
    run: RunFolder,
    id: Annotated[str | None, typer.Argument(metavar="[ID]", help="A record's id.")] = None,
    domain: Annotated[str | None, typer.Option(metavar="LEVEL:CODE", help="A domain.")] = None,
    as_json: Json = False,
) -> None:
    """Say how a record's values, or a domain's fits, came about."""
    from ratioflow.audit.read.explain_fit import explain_domain
    from ratioflow.audit.read.explain_record import explain_record
    from ratioflow.audit.store.runs import Run
    from ratioflow.terminal import Printer, print_json

    if id is not None and domain is None:
        lines = explain_record(Run.open(run), id)
    elif domain is not None and id is None:
        lines = explain_domain(Run.open(run), domain)
    else:
        raise InputError("Give a record's id, or --domain LEVEL:CODE, but not both.")
    if as_json:
        return print_json({"explanation": lines})
    printer = Printer()
    for line in lines:
        printer.line(line, None if line.startswith(" ") else "bold")
    return None
