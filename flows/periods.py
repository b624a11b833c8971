"""Loading one period after another from an extract that holds several."""

from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from ratiocore.errors import InputError, some
from ratiocore.methods.registry import check_methods
from ratioflow.audit.store.runs import Run, current_runs, runs_in
from ratioflow.audit.store.staging import Staging, staged
from ratioflow.flows import stages
from ratioflow.flows.progress import Clock, say
from ratioflow.intake.config.document import Config
from ratioflow.intake.load import delivery
from ratioflow.tasks import periods as tasks
from ratioflow.tasks.stage import Concealed, concealing


@dataclass(frozen=True)
class Series:
    """An extract of several periods, loaded once."""

    held: Staging

    @property
    def orders(self) -> dict[str, list[int]]:
        """By period, oldest first."""
        return {period.name: [*period.order] for period in self.held.get(tasks.PERIODS)}

    def up_to(self, last: str | None) -> list[str]:
        names = [*self.orders]
        if last is not None and last not in names:
            raise InputError(
                f"The extract has no period '{last}'. From the newest, it has {some(names[::-1])}."
            )
        return names[: names.index(last) + 1] if last is not None else names

    def run_before(self, period: str, runs: Mapping[str, Run]) -> Run | None:
        """That of the nearest earlier period, which may have left the extract since."""
        names = self.up_to(period)[:-1]
        if names:
            return runs.get(names[-1])
        order = self.orders[period]
        earlier = [run for run in runs.values() if run.manifest.period_order < order]
        return max(earlier, key=lambda run: run.manifest.period_order, default=None)

    def configured(self, period: str, runs: Mapping[str, Run]) -> tuple[Config, str]:
        """The configuration of one period, and the checksum of all that its run would rest on.

        Last period is its run among `runs`; or, without one, its records as they were delivered.
        """
        config, before = self.held.config, self.run_before(period, runs)
        previous = str(before.folder) if before else config.settings.extract.previous
        if not before and (names := self.up_to(period)[:-1]):
            previous = str(tasks.set_aside(self.held, names[-1]))
        source = config.settings.extract.model_copy(update={"previous": previous})
        settings = config.settings.model_copy(update={"extract": source})
        config = replace(config, settings=settings, period=period)
        return config, tasks.weigh(self.held, config)

    @contextmanager
    def loaded(self, config: Config, clock: Clock, records_before: int = 0) -> Iterator[Staging]:
        """As `stages.load` leaves it, for a configuration from `configured`."""
        with staged(self.held.out, config) as staging:
            with clock.stage("ingest"):
                records = tasks.take(staging, self.held)
            stages.examine(staging, records, clock, records_before)
            yield staging


@contextmanager
def series(
    out: Path, config: Config, files: list[Path], runs: Mapping[str, Run]
) -> Iterator[Series]:
    """`out` must be locked. `runs` has the current run of each period."""
    check_methods(config.settings)
    with staged(out, config) as held:
        with Clock().stage("split"):
            tasks.hold(held, files, {p: run.manifest.period_order for p, run in runs.items()})
        yield Series(held)


@contextmanager
def naming(period: str, remark: str = "") -> Iterator[None]:
    """Tell the operator, but not Prefect, which period a fault is in."""
    try:
        with concealing():
            yield
    except Concealed as error:
        error.detail = f"Period {period}: {error.detail}{remark}"
        raise


def each_loaded(out: Path, config: Config) -> Generator[Staging, None, None]:
    """A validated census of the extract, or of each of its periods in turn."""
    if not config.settings.extract.period:
        with loaded(out, config, Clock()) as staging:
            yield staging
        return
    with series(
        out, config, delivery.whole_files(config), current_runs(runs_in(out, config.path))
    ) as whole:
        for period in whole.orders:
            say(f"Period {period!r}")
            with naming(period), whole.loaded(whole.configured(period, {})[0], Clock()) as staging:
                yield staging


@contextmanager
def loaded(
    out: Path,
    config: Config,
    clock: Clock,
    records_before: int = 0,
    period: str | None = None,
    runs: Mapping[str, Run] | None = None,
    parent: Path | None = None,
) -> Iterator[Staging]:
    """A validated census: the extract, or of several periods the named or else the newest."""
    files = delivery.whole_files(config)
    if not config.settings.extract.period:
        with staged(out, config) as staging:
            stages.load(staging, files, clock, records_before, parent)
            yield staging
        return
    with series(out, config, files, runs or {}) as whole:
        own, _ = whole.configured(whole.up_to(period)[-1], runs or {})
        with whole.loaded(own, clock, records_before) as staging:
            yield staging
