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
    from ratiocore.explaining.domain import explain_domain
    from ratiocore.explaining.record import explain_record
    from ratioflow.audit.read.account import RunAccount
    from ratioflow.audit.store.runs import Run
    from ratioflow.terminal import Printer, print_json

    if (id is None) == (domain is None):
        raise InputError("Give a record's id, or --domain LEVEL:CODE, but not both.")
    opened = Run.open(run)
    with opened.connect() as connection:
        account = RunAccount(opened, connection)
        lines = explain_domain(account, domain or "") if id is None else explain_record(account, id)
    if as_json:
        return print_json({"explanation": lines})
    printer = Printer()
    for line in lines:
        printer.line(line, None if line.startswith(" ") else "bold")
    return None
