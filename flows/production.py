"""The production run, from an extract to a published folder. stages.py has its tasks in order."""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from prefect import flow
from prefect.runtime import deployment
from prefect.states import State

from ratiocore.errors import InputError
from ratioflow.audit.store import slots
from ratioflow.audit.store.links import check_latest
from ratioflow.audit.store.lock import check_place, locked
from ratioflow.audit.store.runs import Run, records_to_expect, rejection_note, runs_in
from ratioflow.audit.store.staging import staged
from ratioflow.flows import stages
from ratioflow.flows.outcome import Outcome, as_state, attempt, named_for_config, published
from ratioflow.flows.period_runs import produce_periods
from ratioflow.flows.progress import Clock, say
from ratioflow.intake.checksum import sha256
from ratioflow.intake.config.document import Config, load_config
from ratioflow.intake.load import delivery
from ratioflow.tasks.publishing import Origin


def _is_unchanged(run: Run, config: Config, checksums: list[str]) -> bool:
    return (
        run.configuration == config.text
        and [*run.manifest.extract.values()] == checksums
        and [*run.manifest.side_inputs.values()] == [*delivery.side_inputs(config).values()]
    )


def _skipped(last: Run, config: Config) -> Outcome:
    rejection_note(last.folder.parent, config.path).unlink(missing_ok=True)
    message = f"Nothing has changed since run {last.id}, which is {last.manifest.status}."
    return Outcome("skipped", message, last.folder)


def _produce(
    config: Config,
    out: Path,
    scheduled: bool,
    accept_shrink: bool,
    dask: str | None,
    period: str | None,
) -> Outcome:
    if period is not None and not config.settings.extract.period:
        raise InputError(f"--period needs `period` under [extract] in {config.path}.")
    check_place(out)
    check_latest(out, config.path)
    with locked(out, say):
        files = delivery.settled_files(config, say) if scheduled else delivery.whole_files(config)
        if config.settings.extract.period:
            return produce_periods(config, out, files, period, accept_shrink, dask)
        earlier = runs_in(out, config.path)
        last = earlier[-1] if scheduled and earlier else None
        if last and files and _is_unchanged(last, config, [*map(sha256, files)]):
            return _skipped(last, config)
        records_before = 0 if accept_shrink else records_to_expect(earlier)
        origin = Origin(earlier[-1].folder if earlier else None, False, accept_shrink)
        clock = Clock()
        with staged(out, config) as staging:
            records = stages.ingest(staging, files, clock)
            checksums = [file.sha256 for file in staging.get(slots.EXTRACT).files]
            if last and _is_unchanged(last, config, checksums):  # a database shows it only now
                return _skipped(last, config)
            stages.examine(staging, records, clock, records_before)
            stages.impute(staging, dask, clock)
            folder = stages.publish(staging, origin, clock)
    return published(folder)


def leave_word(out: Path, config: Path, outcome: Outcome) -> None:
    """Nobody reads an unattended run's terminal, so `status` finds the cause in the folder."""
    if outcome.detail:
        say(f"Error: {outcome.detail}")
        with suppress(OSError, InputError):
            check_place(out)
            out.mkdir(mode=0o700, exist_ok=True)
            (note := rejection_note(out, config)).touch(mode=0o640)
            now = datetime.now(UTC)
            note.write_text(f"{now:%Y-%m-%d %H:%M} UTC, {config.name}: {outcome.detail}\n", "utf-8")


@flow(name="ratioflow-run", flow_run_name=named_for_config, persist_result=False)
def production(
    config: str,
    out: str | None = None,
    scheduled: bool = False,
    accept_shrink: bool = False,
    dask: str | None = None,
    period: str | None = None,
) -> State[Any]:
    """Impute the extract of a configuration file, and publish the run.

    Args:
        config: The configuration file.
        out: The folder of runs. By default `runs`, beside the configuration.
        scheduled: Wait for a whole delivery, refuse an old one, and skip an unchanged one.
        accept_shrink: Take an extract that has far fewer records than the last.
        dask: The address of a Dask scheduler, or `local`.
        period: Of an extract that holds several periods, the last to run. By default the newest.
    """
    runs = Path(out) if out else Path(config).parent / "runs"
    outcome = attempt(
        lambda: _produce(load_config(Path(config)), runs, scheduled, accept_shrink, dask, period)
    )
    if scheduled or deployment.id:
        leave_word(runs, Path(config), outcome)
    return as_state(outcome)
