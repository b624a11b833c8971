"""The tasks that split an extract into its periods. `held` is the staging folder of all of them."""

from dataclasses import replace
from pathlib import Path

from ratiocore.census.decisions import standing
from ratiocore.census.edits import Decision
from ratiocore.errors import InputError
from ratiocore.names import NEXT
from ratioflow.audit.store import slots
from ratioflow.audit.store.runs import DATABASE
from ratioflow.audit.store.staging import Slot, Staging
from ratioflow.intake.config.document import Config
from ratioflow.intake.database import Connection, literal
from ratioflow.intake.load import periods
from ratioflow.intake.load.basis import basis_of
from ratioflow.intake.load.decisions import decided_periods, read_decisions
from ratioflow.intake.load.next_period import add_next_period
from ratioflow.intake.sources.extract import Period
from ratioflow.tasks.loading import decide_on, judged_decisions, load_extract, start_draft
from ratioflow.tasks.stage import stage

PERIODS = Slot[list[Period]]("periods")
BASIS = Slot[Period]("basis")  # by period: with the checksum of all that its run rests on


def _standing(held: Staging, connection: Connection, period: str) -> list[Decision]:
    config = replace(held.config, period=period)
    to_come = {NEXT + column for column in config.settings.later_columns}
    stated = read_decisions(config, held.scratch)
    given = {place: d for place, d in stated.items() if d.column not in to_come}
    return [*standing(judged_decisions(config, held.out, connection, given)).values()]


@stage("ingest all periods")
def hold(held: Staging, files: list[Path], published: dict[str, list[int]]) -> None:
    """`published` has the order of each period with a run, even if it has left the extract."""
    start_draft(held)
    config = held.config
    with held.connect() as connection:
        extract = load_extract(held, files, connection)
        found = periods.find_periods(connection, config, extract, published)
        names = [period.name for period in found]
        for place, period in decided_periods(config, held.scratch).items():
            if period not in {*names, *published}:
                raise InputError(
                    f"{place}: no record has this period. Write it as the extract does."
                )
        if config.settings.later_columns:
            decisions = {name: _standing(held, connection, name) for name in names}
            add_next_period(connection, config, extract, decisions, held.scratch)
        held.put(PERIODS, periods.with_checksums(connection, config, found))
    held.put(slots.EXTRACT, extract)


@stage("compare with the period's run")
def weigh(held: Staging, config: Config) -> str:
    """Gives the checksum of all that the run of `config.period` would rest on."""
    [period] = [period for period in held.get(PERIODS) if period.name == config.period]
    with held.connect() as connection:
        checksum = basis_of(connection, config, period, held.scratch)
    held.put(BASIS, replace(period, checksum=checksum), period.name)
    return checksum


@stage("ingest one period")
def take(staging: Staging, held: Staging) -> int:
    """Gives the number of records."""
    start_draft(staging)
    config, whole = staging.config, held.get(slots.EXTRACT)
    period = held.get(BASIS, config.period or "")
    with staging.connect() as connection:
        extract = periods.take_period(connection, config, held.draft / DATABASE, whole, period)
        staging.put(slots.EXTRACT, decide_on(staging, connection, extract))
    return extract.rows


@stage("set a period aside")
def set_aside(held: Staging, period: str) -> Path:
    """A period's records as a file, to be last period where no run is made of it."""
    file = held.scratch / "last period.parquet"
    own = f"FROM records WHERE {periods.in_period(held.config, period)} ORDER BY __row"
    with held.connect() as connection:
        connection.execute(f"COPY ({own}) TO {literal(str(file))}")
    return file
