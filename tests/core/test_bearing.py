"""A rerun fills only some gaps. Those of its scope must come out as in a whole run."""

import numpy as np
import pandas as pd
import pytest

from ratiocore import pipeline
from ratiocore.library.frames import census_of
from ratiocore.library.given import Given
from ratiocore.methods.bearing import blocks_bearing_on
from ratiocore.results.tables import decoded, imputations_table
from ratiocore.settings.parsing import parse
from ratiocore.settings.plan import Plan

GROUPS = {"011": 90, "012": 90, "013": 9, "014": 9, "021": 90, "022": 90, "02": 40, "031": 90}
"""013 and 014 borrow their division's fits, and the records of 02 have no finer code."""


def prepared(seed, **settings):
    rng = np.random.default_rng(seed)
    group = np.repeat(list(GROUPS), list(GROUPS.values()))
    staff = np.ceil(rng.lognormal(2, 1, len(group)))
    a, b = np.round(staff * rng.lognormal(4, 0.3, (2, len(group))))
    frame = pd.DataFrame({"a": a, "b": b, "total": a + b})
    frame = frame.mask(rng.random(frame.shape) < 0.01, frame * 1000)
    frame = frame.mask(rng.random(frame.shape) < 0.3)
    frame = frame.assign(id=frame.index, staff=staff, group=group, division=[g[:2] for g in group])
    frame["group"] = frame.group.where(frame.group != "02")
    targets = [{"target": t, "by": ["staff"], **settings} for t in ("a", "b", "total")]
    rules = {"balance": [{"total": "total", "parts": ["a", "b"]}], "errors": {"correct": True}}
    plan = parse(Plan, {"impute": targets, **rules}, "impute")
    census = census_of(Given(frame, ""), ["id"], ["division", "group"], plan)
    decided = pipeline.Prepared(plan, census, [])
    return pipeline.edit(decided, pipeline.doubt(decided).cells)


def positions_in(census, label):
    finest = np.repeat(census.finest, np.diff(census.bounds))
    return np.flatnonzero([census.label(domain) == label for domain in finest])


def wanted(whole, fits, positions):
    return np.any([blocks_bearing_on(f, whole.edits, positions) for f in fits.values()], axis=0)


def cells_at(job, completed, positions):
    parts = []
    for name, imputed in completed.imputed.items():
        cells = imputed.imputations
        table = decoded(imputations_table(job.census, ["staff"], cells, job.edits)).to_pandas()
        parts.append(table[np.isin(cells.positions, positions)].assign(target=name))
    return pd.concat(parts, ignore_index=True)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "settings",
    [{}, {"max_imputed_share": 0.33}, {"method": "donor"}, {"last_resort": "median"}],
    ids=str,
)
def test_each_domain_alone_gets_the_cells_of_a_whole_run(seed, settings):
    whole = prepared(seed, **settings)
    completed = pipeline.complete(whole)
    for label in map(whole.census.label, np.unique(whole.census.finest)):
        positions = positions_in(whole.census, label)
        part = whole.within(wanted(whole, completed.fits, positions))
        pd.testing.assert_frame_equal(
            cells_at(part, pipeline.complete(part), positions),
            cells_at(whole, completed, positions),
            check_exact=True,
        )


@pytest.mark.parametrize(
    ("scope", "filled"),
    [
        ("group:011", ["group:011"]),
        ("group:013", ["group:011", "group:012", "group:013", "group:014"]),
        ("division:02", ["division:02", "group:021", "group:022"]),
    ],
)
def test_only_the_domains_that_bear_on_it_are_filled(scope, filled):
    whole = prepared(0)
    census = whole.census
    blocks = wanted(whole, pipeline.complete(whole).fits, positions_in(census, scope))
    assert sorted(map(census.label, census.finest[blocks])) == filled
