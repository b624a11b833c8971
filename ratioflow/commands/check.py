import typer

from ratioflow.options import ConfigFile, Json, Out

PANEL = "Set up"
MOST_SHOWN = 5


def command(config: ConfigFile, out: Out = None, as_json: Json = False) -> None:
    """Ingest and validate an extract, and publish nothing."""
    from itertools import groupby

    from ratioflow.intake.config.document import load_config
    from ratioflow.launch import PARTIAL, call
    from ratioflow.terminal import Printer, print_json

    path = load_config(config).path
    outcome = call("check", "check", config=str(path), out=out and str(out.absolute()))
    printer = Printer(messages=True)
    printer.line(f"\n{outcome.message}.", "bold")
    for (severity, expectation), group in groupby(
        outcome.findings, lambda finding: (finding.severity, finding.expectation)
    ):
        findings = list(group)
        printer.line(f"\n{severity}: expected {expectation}", "yellow")
        shown = findings if severity == "fail_domain" else findings[:MOST_SHOWN]
        for finding in shown:
            printer.line(f"  {finding.level}:{finding.domain}  {finding}")
        if len(findings) > len(shown):
            printer.line(f"  and {len(findings) - len(shown):,} more; --json lists all")
    if as_json:
        print_json({"status": outcome.status, "findings": [vars(f) for f in outcome.findings]})
    raise typer.Exit(PARTIAL if outcome.status == "partial" else 0)
