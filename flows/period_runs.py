"""The production run of an extract that holds several periods: a run for each that needs one."""

from dataclasses import replace
from pathlib import Path

from ratiocore.wording import count
from ratioflow.audit.store.runs import (
    Run,
    current_runs,
    records_to_expect,
    rejection_note,
    runs_in,
)
from ratioflow.flows import stages
from ratioflow.flows.outcome import Outcome, PeriodRun, published
from ratioflow.flows.periods import naming, series
from ratioflow.flows.progress import PUBLISHED_SO_FAR, Clock, say
from ratioflow.intake.config.document import Config
from ratioflow.tasks.publishing import Origin


def _records_to_expect(earlier: list[Run], order: list[int]) -> int:
    """As many as the period had; or, for a new one, as the last that had a run before it."""
    known = [run for run in earlier if run.manifest.period and run.manifest.period_order <= order]
    nearest = max((run.manifest.period_order for run in known), default=None)
    return records_to_expect([run for run in known if run.manifest.period_order == nearest])


def _outcome(done: list[PeriodRun], later: int) -> Outcome:
    made = sum(each.change != "unchanged" for each in done)
    partial = sum(each.status == "partial" for each in done)
    newest = done[-1]
    if not made:
        message = f"Nothing has changed since run {newest.run_id}, which is {newest.status}."
        return Outcome("skipped", message, newest.folder, periods=done)
    if later:
        say(
            f"Not looked at: {count(later, 'later period')}. Without --period, `run` revises those."
        )
    outcome = published(newest.folder)
    message = f"{outcome.message} Of {count(len(done), 'period')}, {made} had a new run"
    message += f"; in {partial} a domain failed." if partial else "."
    return replace(
        outcome, status="partial" if partial else "complete", message=message, periods=done
    )


def produce_periods(
    config: Config,
    out: Path,
    files: list[Path],
    last: str | None,
    accept_shrink: bool,
    dask: str | None,
) -> Outcome:
    """Bring every period up to `last` up to date, oldest first. `out` must be locked."""
    earlier = runs_in(out, config.path)
    runs, done = current_runs(earlier), list[PeriodRun]()
    with series(out, config, files, runs) as whole:
        for period in whole.up_to(last):
            made = any(each.change != "unchanged" for each in done)
            with naming(period, PUBLISHED_SO_FAR * made):
                own, checksum = whole.configured(period, runs)
                old = runs.get(period)
                asked_whole = period == last and old and old.manifest.parent_run_id
                if old and old.manifest.period_checksum == checksum and not asked_whole:
                    done.append(PeriodRun.of(old, "unchanged"))
                    continue
                say(f"Period {period!r}")
                before = old or whole.run_before(period, runs)
                origin = Origin(before.folder if before else None, False, accept_shrink)
                expected = _records_to_expect(earlier, whole.orders[period])
                clock = Clock()
                with whole.loaded(own, clock, 0 if accept_shrink else expected) as staging:
                    stages.impute(staging, dask, clock)
                    runs[period] = Run.open(stages.publish(staging, origin, clock))
                done.append(PeriodRun.of(runs[period], "revised" if old else "new", old))
        later = len(whole.orders) - len(done)
    rejection_note(out, config.path).unlink(missing_ok=True)
    return _outcome(done, later)
