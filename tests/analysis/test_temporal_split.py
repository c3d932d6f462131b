"""`compare --split-date` and `run --after`."""

import gzip
import json

import numpy as np
import pytest
import scipy.stats
from pytest import approx

import howsure
from howsure import HowsureError
from tests.kit import codes, only, write

LATER, EARLIER = "date>=2023-09-01", "date<2023-09-01"


def test_deepseek_coder_falls_on_problems_from_after_its_training(data):
    with gzip.open(data / "livecodebench/performances_generation.json.gz") as stream:
        rows = [row for row in json.load(stream)["performances"] if row["platform"] == "leetcode"]
    result = howsure.compare(rows, split_date="2023-09-01")
    for system, before, after, verdict in (
        ("DSCoder-33b-Ins", 53.671, 17.745, "worse"),
        ("GPT-4-0613", 34.684, 36.863, "inconclusive"),
    ):
        parts = [only(result.estimates, system=system, slice=s) for s in (EARLIER, LATER)]
        assert [(round(e.value, 3), e.n) for e in parts] == [(before, 79), (after, 102)]
        change = only(result.comparisons, system=system, baseline=system, slice=LATER)
        assert (change.value, change.verdict) == (approx(after - before, abs=1e-3), verdict)
    relative = only(
        result.comparisons, system="DSCoder-33b-Ins", baseline="the others", slice=LATER
    )
    assert relative.verdict == "worse"


def table(**scores):
    size = len(next(iter(scores.values())))
    days = ["31.08.2023"] * (size // 2) + ["1.9.2023"] * (size // 2)
    return {"item": list(range(size)), "posted": days, **scores}


def split(source, **options):
    return howsure.compare(source, **{"split_date": "2023-09", "column": "date=posted", **options})


def test_the_relative_change_takes_out_a_shift_in_difficulty():
    rng, later = np.random.default_rng(0), np.arange(200) >= 100
    difficulty = rng.normal(0, 3, 200) + 4 * later
    scores = {name: rng.normal(10, 1, 200) - difficulty for name in ("x", "y", "leaky")}
    scores["leaky"] += 1.5 * ~later
    result = split(table(**scores), baseline="x", fail_on="worse")
    own = [c for c in result.comparisons if c.system == c.baseline]
    assert [c.verdict for c in own] == ["worse"] * 3
    fair, leaky = (
        only(result.comparisons, system=s, baseline="x", slice=LATER) for s in ("y", "leaky")
    )
    lead = scores["leaky"] - scores["x"]
    limits = scipy.stats.ttest_ind(lead[later], lead[~later], equal_var=False).confidence_interval()
    assert (leaky.low, leaky.high) == approx(tuple(limits), abs=0.005)
    assert (fair.verdict, leaky.verdict, len(result.gate.failures)) == ("inconclusive", "worse", 1)
    assert "leaky's lead over x is smaller on items from 2023-09-01" in " ".join(
        str(result).split()
    )


def test_a_seeds_own_level_is_no_part_of_its_change():
    base = table(score=np.random.default_rng(0).normal(size=60).tolist())
    rows = [
        {"item": i, "posted": day, "seed": seed, "score": score + 100 * seed}
        for seed in range(3)
        for i, day, score in zip(*base.values(), strict=True)
    ]
    assert split(rows).comparisons[0].se == approx(split(base).comparisons[0].se)


def test_run_after_uses_only_newer_items_and_a_run_keeps_its_dates():
    rows = [f"{at},text {at},{at % 2},2024-0{1 + at // 10}-15\n" for at in range(40)]
    path = write("t.csv", "id,text,label,timestamp\n" + "".join(rows) + "40,undated,0,\n")
    asked = []
    newer = howsure.run(
        path, model=lambda text: asked.append(text) or 1, after="2024-03-15", out=None
    )
    assert (asked, codes(newer) & {"newer-items", "sampled"}) == (
        [f"text {at}" for at in range(20, 40)],
        {"newer-items"},
    )
    howsure.run(path, model={"m": lambda text: int(text[-1] in "13579" and len(text) == 6)})
    result = howsure.compare("runs", split_date="2024-02-01")
    assert [(e.value, e.n) for e in result.estimates] == [(1, 10), (0.5, 30)]
    assert "undated-items" in codes(result)
    with pytest.raises(HowsureError, match="its last is of 2024-04-15"):
        howsure.run(path, model=len, after="2025")


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({}, {"split_date": "2030-01-01"}, "run from 2023-08-31 to 2023-09-01"),
        ({}, {"split_date": "3/4/2023"}, "no clear date"),
        ({}, {"column": "score=x"}, "needs each item's date"),
        ({"posted": ["2023-08", "2023-09"]}, {"split_date": "2023-09-15"}, "may be before"),
    ],
)
def test_what_cannot_be_split_is_refused(changes, options, message):
    with pytest.raises(HowsureError, match=message):
        split(table(x=[0, 1]) | changes, **options)


def test_systems_whose_dates_differ_or_that_lack_a_part():
    def rows(system, items, first_late):
        return [
            {
                "system": system,
                "item": n,
                "score": n % 2,
                "date": "2024" if n >= first_late else "2022",
            }
            for n in items
        ]

    whole = rows("a", range(40), 20) + rows("b", range(40), 20)
    result = howsure.compare(whole + rows("late", range(20, 40), 20), split_date="2023-01-01")
    assert ("b", "a") in [(c.system, c.baseline) for c in result.comparisons]
    assert "different-dates" not in codes(result)
    result = howsure.compare(whole + rows("shifted", range(40), 15), split_date="2023-01-01")
    assert "put 5 items on different sides" in " ".join(note.message for note in result.notes)
