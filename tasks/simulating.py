"""The tasks of a simulation. Like a run's, they pass only counts through Prefect."""

from pathlib import Path

from ratiocore.simulation.protocols import Scenario, scenarios_of
from ratiocore.simulation.tables import result_tables
from ratiocore.simulation.tally import Tally
from ratiocore.simulation.trials import Experiment
from ratioflow.audit.simulation import folder
from ratioflow.audit.store import slots
from ratioflow.audit.store.staging import Staging
from ratioflow.tasks.stage import stage


def _experiment(staging: Staging) -> Experiment:
    return Experiment(staging.get(slots.PREPARED), staging.get(slots.DESIGN))


def _scenarios(staging: Staging) -> list[Scenario]:
    return [staging.get(slots.SCENARIO, str(n)) for n in range(staging.get(slots.SCENARIO_COUNT))]


@stage("choose what may be hidden")
def prepare(staging: Staging) -> int:
    """Gives the number of repeats that an interrupted attempt has done."""
    experiment, tallies = _experiment(staging), []
    for number, scenario in enumerate(
        scenarios_of(experiment.census, experiment.plan, experiment.design)
    ):
        staging.put(slots.SCENARIO, scenario, str(number))
        tallies.append(Tally.empty(len(scenario.contenders), len(scenario.sizes)))
    staging.put(slots.SCENARIO_COUNT, len(tallies))
    if folder.checkpoint(staging).exists():
        done = folder.load_tallies(staging)[0].repeats
        if done <= experiment.design.repeats_wanted:
            return done
    folder.save_tallies(staging, tallies)
    return 0


@stage("repeats {start} to {stop}")
def repeat(staging: Staging, slot: int, start: int, stop: int) -> None:
    """Each round of tasks reuses the slots, so the staging folder does not grow."""
    experiment, scenarios = _experiment(staging), _scenarios(staging)
    terms = {number: list(experiment.repeat(scenarios, number)) for number in range(start, stop)}
    staging.put(slots.TERMS, terms, str(slot))


@stage("add up the repeats")
def add_up(staging: Staging, tasks: int) -> int:
    """In the order of the repeats, however they were shared out. Gives the number done."""
    tallies = folder.load_tallies(staging)
    for slot in range(tasks):
        for number, terms in staging.get(slots.TERMS, str(slot)).items():
            for tally, own in zip(tallies, terms, strict=True):
                if number == tally.repeats:  # a retry must not count a repeat twice
                    tally.add(own)
    folder.save_tallies(staging, tallies)
    return tallies[0].repeats


@stage("write the tables and the report")
def publish(staging: Staging) -> Path:
    scenarios, tallies = _scenarios(staging), folder.load_tallies(staging)
    remarks = [remark for scenario in scenarios for remark in scenario.remarks]
    about = folder.simulation_table(staging, tallies[0].repeats, remarks)
    tables = result_tables(_experiment(staging), scenarios, tallies)
    return folder.publish(staging, {"simulation": about, **tables})
