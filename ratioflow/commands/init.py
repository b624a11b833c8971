"""`ratioflow init`: writes a configuration from an extract's contents."""

import json
import shlex
import sys
from pathlib import Path
from textwrap import fill
from typing import Annotated

import typer

from ratiocore.errors import InputError, some

PANEL = "Set up"
ROLES = ("id", "period", "weight", "strata")


def command(
    extract: Annotated[
        list[Path] | None,
        typer.Argument(help="The extract: a file, or several with the same columns."),
    ] = None,
    to: Annotated[
        Path | None, typer.Option(help="Where to write. Default: NAME.toml beside the extract.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace an existing file.")] = False,
    id: Annotated[
        list[str] | None,
        typer.Option(help="The column that identifies a record. Repeat it for several."),
    ] = None,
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
    table: Annotated[str | None, typer.Option(help="The table of a database.")] = None,
    url: Annotated[str | None, typer.Option(help="A database to read, in place of a file.")] = None,
    query: Annotated[str | None, typer.Option(help="The SELECT that gives the records.")] = None,
    password_env: Annotated[
        str | None, typer.Option(help="The environment variable with the database's password.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Write a commented configuration, proposed from the extract's contents."""
    from ratioflow.intake.config.passwords import passwords_in
    from ratioflow.intake.propose.proposal import propose
    from ratioflow.intake.propose.questions import questions
    from ratioflow.intake.propose.template import records, render

    extract = extract or []
    if bool(extract) == bool(url):
        raise InputError("Name the extract's file, or a database with --url; one of the two.")
    if url and passwords_in(url):
        raise InputError(
            "--url holds a password, which would be written to the configuration. Put it in an "
            "environment variable, and name that with --password-env."
        )
    destination = _destination(extract, to, force)
    options = {
        "url": url,
        "query": query,
        "password_env": password_env,
        "id": id or None,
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
        flags = [
            f"--{option.replace('_', '-')}" for option in options if f"`{option}" in str(error)
        ]
        raise InputError(f"{error} With `init`, use {some(flags)}." if flags else error) from None
    asked, document = questions(proposal), proposal.document
    destination.parent.mkdir(parents=True, exist_ok=True)
    with destination.open("w" if force else "x", encoding="utf-8") as file:
        file.write(render(proposal, asked))
    source = document["extract"]
    roles = {role: source[role] for role in ROLES if role in source}
    roles["levels"] = [level["name"] for level in document["level"]]
    targets = {rule["target"]: rule.get("by", []) for rule in document["impute"]}
    lines = [
        f"Wrote {destination} from {records(proposal.sample)}.",
        *(f"  {role}: {_names(names) or 'none'}" for role, names in roles.items()),
        *(f"  {target} from: {_names(by) or 'its median'}" for target, by in targets.items()),
        *(f"  {one}, in {one.share:.1%}" for one in proposal.sums if not one.short),
        "  reported values that break a rule, or are very probably wrong, will be corrected",
    ]
    if asked:
        lines.append("The totals depend on your answers:")
        lines += [
            fill(text, 100, initial_indent="  - ", subsequent_indent="    ") for text in asked
        ]
    lines.append(f"Read it, then: ratioflow run {shlex.quote(str(destination))}")
    print("\n".join(lines), file=sys.stderr)
    if as_json:
        found = {**roles, "targets": targets, "balances": document["balance"], "warnings": asked}
        print(json.dumps({"config": str(destination), **found}))


def _names(names: str | list[str]) -> str:
    return names if isinstance(names, str) else ", ".join(names)


def _destination(extract: list[Path], to: Path | None, force: bool) -> Path:
    first = extract[0] if extract else Path("extract")
    default = Path(first.name.removesuffix(".gz")).stem + ".toml"
    destination = to or first.parent
    if to is None or to.is_dir():
        destination /= default
    if destination.resolve() in [file.resolve() for file in extract]:
        raise InputError(f"{destination} is the extract itself. Name another file with --to.")
    if destination.exists() and not force:
        raise InputError(f"{destination} exists. Name another file with --to, or add --force.")
    return destination.absolute()
