from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from ratiocore import pipeline
from ratiocore.census.stand_ins import StandIns
from ratiocore.library.frames import census_of
from ratiocore.library.given import Given
from ratiocore.methods.recalling import fit_checksums, fits_to_keep, recall
from ratiocore.settings.parsing import parse
from ratiocore.settings.plan import Plan

FIRST = np.array([0])  # a position in group 011


def plan(**settings):
    return parse(Plan, {"impute": [{"target": "y", "by": ["x", "z"], **settings}]}, "impute")


def records():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.lognormal(3, 1, (400, 4)), columns=["x", "y", "z", "w"])
    frame = frame.assign(id=frame.index, group=np.repeat(["011", "012", "021", "022"], 100))
    frame["division"] = frame.group.str[:2]
    return census_of(Given(frame, ""), ["id"], ["division", "group"], plan(), weight="w")


def configured(census, settings):
    return pipeline.Prepared(settings, census, []).configured(settings.targets["y"])


def doubled(census, column):
    values = census.amounts[column].copy()
    values[FIRST] *= 2
    changed = census.with_amounts({column: values})
    return replace(changed, weight=changed.amounts["w"])


CHANGES = {
    **{f"a value of {c}": lambda census, c=c: (doubled(census, c), plan()) for c in "xyzw"},
    "a bar": lambda census: (replace(census, barred={"z": FIRST}), plan()),
    "a doubt": lambda census: (replace(census, likely={"y": StandIns(FIRST, np.ones(1))}), plan()),
    "a doubted weight": lambda c: (replace(c, likely={"w": StandIns(FIRST, np.ones(1))}), plan()),
}


def refitted(census, settings):
    """The domains that cannot be recalled. Their fits must be those of a fresh start."""
    before, now = configured(records(), plan()), configured(census, settings)
    kept = fits_to_keep(before.fit_every_level(), fit_checksums([before])["y"])
    recalled = recall(now, fit_checksums([now])["y"], kept)
    fits = replace(now, recalled=recalled).fit_every_level().fits
    assert fits.tobytes() == now.fit_every_level().fits.tobytes()
    return [census.label(domain) for domain in np.flatnonzero(~recalled.known)]


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_only_the_domains_above_a_changed_record_are_fitted_again(change):
    assert refitted(*change(records())) == ["all:all", "division:01", "group:011"]


@pytest.mark.parametrize(
    "setting",
    [{"method": "wada"}, {"gamma": 1.0}, {"min_donors": 200}, {"ratio": 2.0}, {"by": ["z", "x"]}],
)
def test_a_changed_setting_is_fitted_again_where_it_holds(setting):
    settings = plan(override=[{"domain": "division:02", **setting}])
    assert refitted(records(), settings) == ["division:02", "group:021", "group:022"]


def test_a_gate_changes_no_fit():
    assert refitted(records(), plan(max_imputed_share=0.5)) == []
