"""`ratioflow init`: writes a configuration from an extract's contents."""

import json
import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from ratiocore.errors import InputError, some

PANEL = "Set up"


def command(
    extract: Annotated[
        list[Path], typer.Argument(help="The extract: a file, or several with the same columns.")
    ],
    to: Annotated[
        Path | None, typer.Option(help="Where to write. Default: NAME.toml beside the extract.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace an existing file.")] = False,
    id: Annotated[str | None, typer.Option(help="The column that identifies a record.")] = None,
    encoding: Annotated[str | None, typer.Option(help="Such as cp932 or cp1252.")] = None,
    separator: Annotated[str | None, typer.Option(help="The character between fields.")] = None,
    quote: Annotated[
        str | None, typer.Option(help='The mark around values; "" if there is none.')
    ] = None,
    multiline: Annotated[
        bool, typer.Option("--multiline", help="Let a quoted value hold lines like records.")
    ] = False,
    decimal: Annotated[str | None, typer.Option(help="The decimal mark: . or ,")] = None,
    sheet: Annotated[str | None, typer.Option(help="The sheet of a workbook.")] = None,
    table: Annotated[str | None, typer.Option(help="The table of a DuckDB file.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Write a commented configuration, proposed from the extract's contents."""
    from ratioflow.intake.propose.proposal import propose
    from ratioflow.intake.propose.template import render

    destination = _destination(extract, to, force)
    options = {
        "id": id,
        "encoding": encoding,
        "separator": separator,
        "quote": quote,
        "multiline": multiline or None,
        "decimal": decimal,
        "sheet": sheet,
        "table": table,
    }
    stated = {option: value for option, value in options.items() if value is not None}
    try:
        proposal = propose(extract, destination, stated)
    except InputError as error:
        flags = [f"--{option}" for option in options if f"`{option}" in str(error)]
        raise InputError(f"{error} With `init`, use {some(flags)}." if flags else error) from None
    destination.parent.mkdir(parents=True, exist_ok=True)
    with destination.open("w" if force else "x", encoding="utf-8") as file:
        file.write(render(proposal))
    targets = {rule["target"]: rule.get("by", []) for rule in proposal.rules}
    levels = [level["name"] for level in proposal.levels]
    lines = [
        f"Wrote {destination} from {proposal.rows:,} records.",
        f"  id: {proposal.extract['id']}",
        f"  levels: {', '.join(levels) or 'none'}",
        *(f"  {target} from: {', '.join(by) or 'its median'}" for target, by in targets.items()),
        *proposal.warnings,
        f"Read it, then: ratioflow run {shlex.quote(str(destination))}",
    ]
    print("\n".join(lines), file=sys.stderr)
    if as_json:
        found = {"id": proposal.extract["id"], "levels": levels, "targets": targets}
        print(json.dumps({"config": str(destination), **found, "warnings": proposal.warnings}))


def _destination(extract: list[Path], to: Path | None, force: bool) -> Path:
    default = Path(extract[0].name.removesuffix(".gz")).stem + ".toml"
    destination = to or extract[0].parent
    if to is None or to.is_dir():
        destination /= default
    if destination.resolve() in [file.resolve() for file in extract]:
        raise InputError(f"{destination} is the extract itself. Name another file with --to.")
    if destination.exists() and not force:
        raise InputError(f"{destination} exists. Name another file with --to, or add --force.")
    return destination.absolute()
