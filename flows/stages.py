"""The stages that the flows share, in their order."""

from itertools import product
from pathlib import Path

from ratiocore.estimators.excluding import exclude_domains
from ratiocore.methods.registry import check_methods
from ratiocore.names import ALL
from ratioflow.audit.store.staging import Staging
from ratioflow.flows.progress import Clock, say
from ratioflow.flows.runners import mapping
from ratioflow.intake.load import delivery
from ratioflow.tasks import arranging, doubting, imputing, loading, publishing, reporting


def _never_compiled() -> bool:
    cache = exclude_domains.stats.cache_path  # type: ignore[attr-defined]
    return cache is not None and not any(Path(cache).glob("*exclude_domains*.nbi"))


def load(
    staging: Staging,
    files: list[Path],
    clock: Clock,
    records_before: int = 0,
    parent: Path | None = None,
) -> None:
    """From the files to a validated census."""
    examine(staging, ingest(staging, files, clock, parent), clock, records_before)


def ingest(staging: Staging, files: list[Path], clock: Clock, parent: Path | None = None) -> int:
    """Gives the number of records."""
    check_methods(staging.config.settings)
    with clock.stage("ingest"):
        return loading.ingest(staging, files, parent)


def examine(staging: Staging, records: int, clock: Clock, records_before: int) -> None:
    delivery.check_size(staging.config, records, records_before)
    if _never_compiled():
        say("  Compiling the numerical loops, for a minute or two. Only the first run does that.")
    with clock.stage("validate"):
        loading.validate(staging)
    with clock.stage("arrange"):
        arranging.arrange(staging)


def doubt(staging: Staging, clock: Clock, parent: Path | None = None) -> None:
    with clock.stage("doubt"):
        doubting.doubt(staging, parent)


def impute(staging: Staging, dask: str | None, clock: Clock, parent: Path | None = None) -> None:
    """From a validated census to its completed cells. `parent` is that of a rerun."""
    doubt(staging, clock, parent)
    settings = staging.config.settings
    targets, levels = map(
        list, zip(*product(settings.targets, [ALL, *settings.level_names]), strict=True)
    )
    with mapping(staging, dask) as map_task:
        with clock.stage("exclude"):
            imputing.recall_fits(staging, parent)
            map_task(imputing.exclude, target=targets, level=levels)
        with clock.stage("fit"):
            map_task(imputing.fit, target=targets, level=levels)
        with clock.stage("impute"):
            if parent:
                imputing.narrow(staging)
            map_task(imputing.impute, target=list(settings.targets))
        with clock.stage("adjust"):
            map_task(imputing.adjust, target=[group[0] for group in settings.groups])


def publish(staging: Staging, origin: publishing.Origin, clock: Clock) -> Path:
    with clock.stage("tabulate"):
        publishing.tabulate(staging, origin)
    with clock.stage("report"):
        reporting.report(staging, origin.before, clock.seconds)
    with clock.stage("publish"):
        return publishing.publish(staging)
