import typer

from ratioflow.options import Json, RunFolder

PANEL = "Sign off"


def command(run: RunFolder, as_json: Json = False) -> None:
    """Check a run's checksums, and recompute its imputed values from its own tables."""
    from ratioflow.audit.read.verify import verify
    from ratioflow.audit.store.runs import Run
    from ratioflow.terminal import Printer, print_json

    opened = Run.open(run)
    values, problems = verify(opened)
    if as_json:
        print_json(
            {"run_id": opened.id, "sound": not problems, "values": values, "problems": problems}
        )
    elif problems:
        Printer().line("\n  ".join([f"Run {opened.id} is NOT as it was published.", *problems]))
    else:
        Printer().line(
            f"Run {opened.id} is sound: {len(opened.manifest.checksums)} files match their "
            f"checksums, and {values:,} imputed values were recomputed to the same bits."
        )
    raise typer.Exit(1 if problems else 0)
