"""Seeded random tables and rule systems, through the library."""

import numpy as np
import pandas as pd
import pytest

import ratiocore

CORRECT = {"correct": True}
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def small_table(rng):
    """10 to 60 sound records, whose columns may be of any scale, or tell nothing."""
    records = rng.integers(10, 61)
    size = rng.lognormal(rng.uniform(2, 12), rng.uniform(0.3, 1.5), records)
    ways = {
        "usual": lambda: size * rng.lognormal(rng.normal(), rng.uniform(0.05, 0.6), records),
        "often 0": lambda: size * rng.lognormal(0, 0.5, records) * (rng.random(records) < 0.4),
        "zero": lambda: np.zeros(records),
        "blank": lambda: np.full(records, np.nan),
        "constant": lambda: np.full(records, 120.0),
    }
    kinds = rng.choice(list(ways), rng.integers(2, 5), p=[0.6, 0.1, 0.1, 0.1, 0.1])
    frame = pd.DataFrame({f"x{n}": ways[kind]() for n, kind in enumerate(kinds)})
    return frame.round(rng.choice([0, 2])).mask(rng.random(frame.shape) < 0.1)


@pytest.mark.parametrize("seed", range(40))
def test_a_small_sound_table_is_not_corrected_wildly(seed):
    rng = np.random.default_rng(seed)
    amounts = small_table(rng)
    if amounts.x0.isna().all():  # a target must have been reported once
        amounts.iloc[0, 0] = 100
    names = list(amounts.dropna(axis=1, how="all"))[: rng.choice([1, 9])]
    targets = {name: [other for other in amounts if other != name] for name in names}
    frame = amounts.assign(id=amounts.index, code=rng.choice(["A", "B"], len(amounts)))
    result = ratiocore.impute(frame, "id", ["code"], targets=targets, errors=CORRECT)
    moved = (result.completed[names] - amounts[names]).abs().sum()
    assert (moved <= 0.05 * amounts[names].sum()).all()
    assert result.doubts.probability.between(0, 1).all()
    assert np.isfinite(result.domains.expected_share).all()
    assert list(result.calls["rank"]) == list(range(1, len(result.calls) + 1))


def ruled_table(rng):
    """True records, and rules that they pass: (factors, comparison, tolerance, only where live)."""
    size = rng.lognormal(7, 1, (80, 1))
    true = pd.DataFrame(np.round(size * rng.lognormal(0, 0.5, (80, 6))), columns=list("abcdez"))
    rules = []
    for total in "stuv":
        parts = rng.choice(true.columns.drop("z"), rng.integers(2, 4), replace=False)
        factors = {str(part): int(rng.choice([1, 1, 2])) for part in parts}
        true[total] = sum(times * true[part] for part, times in factors.items())
        rules.append((factors | {total: -1}, "=", int(rng.choice([0, 0, 2])), rng.random() < 0.2))
    for _ in range(3):
        above, below = map(str, rng.choice(true.columns.drop("z"), 2, replace=False))
        most = int(np.ceil((true[above] / true[below]).max()))
        rules.append(({above: 1, below: -most}, "<=", 0, rng.random() < 0.3))
    return true, rules


def stated(factors, comparison, tolerance, conditional):
    left, right = (
        " + ".join(f"{abs(times)} * {name}" for name, times in factors.items() if times * side > 0)
        for side in (1, -1)
    )
    rule = {"holds": f"{left} {comparison} {right}", "tolerance": tolerance}
    return rule | {"when": "status = 'live'"} if conditional else rule


def failing(frame, factors, comparison, tolerance, conditional):
    terms = frame[list(factors)] * pd.Series(factors)
    off = terms.sum(axis=1, skipna=False)
    off = off.abs() if comparison == "=" else off
    applies = (frame.status == "live") | (not conditional)
    return applies & (off > tolerance + 1e-13 * terms.abs().sum(axis=1))


@pytest.mark.parametrize("seed", range(12))
def test_under_random_rules_every_record_is_corrected_until_it_passes(seed):
    """Only the first record cannot pass, as a person has set two cells that break a rule."""
    rng = np.random.default_rng(seed)
    true, rules = ruled_table(rng)
    names, luck = list(true.columns.drop("z")), rng.random(true.shape)
    given = true.mask(luck < 0.04, np.round(true * rng.normal(1, 3, true.shape)))
    given = given.mask(luck < 0.01, 99_999_999).mask(luck > 0.8)
    frame = given.assign(id=given.index.astype(str), z=true.z)
    frame["status"] = np.where(frame.index % 3, "dead", "live")
    above, below = rules[-1][0]
    decisions = [ratiocore.Decision("0", c, "set", "asked", v) for c, v in [(above, 9), (below, 0)]]
    result = ratiocore.impute(
        frame,
        "id",
        targets={
            n: {"by": ["z"], "round": int(rng.choice([0, 2])), "signed": False} for n in names
        },
        rules=[stated(*rule) for rule in rules],
        errors=CORRECT,
        decisions=decisions,
    )
    completed = result.completed
    assert (completed[names][1:] >= 0).all().all()
    fails = np.any([failing(completed, *rule) for rule in rules], axis=0)
    assert set(completed.id[fails]) == set(result.inconsistencies.id) == {"0"}
    assert stated(*rules[-1])["holds"] in " ".join(result.inconsistencies.rule)


@pytest.mark.parametrize("seed", range(4))
def test_the_quick_look_changes_no_doubt(forms, doubt, monkeypatch, seed):
    rng, frame = np.random.default_rng(seed), forms(3000, seed)
    targets = ["wages", "goods", "other", "profit"]
    for factor in (1000, 10, 3, 0.1, 0, -1, np.nan, np.nan):
        frame[targets] *= np.where(rng.random((3000, 4)) < 0.01, factor, 1)
    frame.loc[rng.integers(0, 3000, 30), "wages"] = 999_999
    frame = frame.round().assign(**({"weight": rng.choice([1.0, 40.0], 3000)} if seed % 2 else {}))
    previous = forms(3000, seed) if seed > 1 else None
    given = frame, targets, [({"goods": 1}, 0, 2e7)], ["profit"], previous
    quick = doubt(*given)
    monkeypatch.setattr("ratiocore.doubts.judging.allowed_misfit", lambda _: 0.0)
    full = doubt(*given)
    assert len(full.cells) > 200
    pd.testing.assert_frame_equal(quick.cells, full.cells)
    pd.testing.assert_frame_equal(quick.readings, full.readings)
