import numpy as np
import pytest
from pytest import approx
from scipy import stats

import howsure
from tests.kit import codes, note, paired

Z = stats.norm.ppf(0.975) + stats.norm.ppf(0.8)


def plan(*sources, **options):
    return howsure.power(*sources, **options).extra["power"]


def test_textbook_sizes():
    assert plan(effect=0.03, sd=0.5)["n"] == 4361
    assert plan(effect=0.03, sd=0.333333, paired=True)["n"] == 969
    stricter = stats.norm.isf(0.025 / 10) + stats.norm.ppf(0.9)
    assert plan(effect=0.03, sd=0.5, comparisons=10, power=0.9)["n"] == np.ceil(
        stricter**2 * 0.5 / 0.03**2
    )


def test_power_from_agreement():
    # Card et al. (2020), "With little power comes great responsibility".
    assert plan(n=2000, effect=0.02, agreement=0.9)["power"] == approx(0.79, abs=0.005)
    assert plan(n=500, effect=0.02, agreement=0.9)["power"] == approx(0.25, abs=0.005)


@pytest.mark.parametrize(
    "noise", [{"sd": 0.4}, {"agreement": 0.85}, {"agreement": 0.85, "margin": 0.01}]
)
def test_the_three_questions_agree(noise):
    n = plan(effect=0.02, **noise)["n"]
    assert plan(n=n, effect=0.02, **noise)["power"] == approx(0.8, abs=0.002)
    assert plan(n=n, power=0.8, **noise)["effect"] == approx(0.02, abs=1e-4)


def test_a_margin():
    found = plan(margin=0.01, sd=0.3, paired=True)
    assert found["n"] == np.ceil((Z * 30) ** 2)
    assert found["n_for_equivalence"] == np.ceil(
        ((stats.norm.ppf(0.975) + stats.norm.ppf(0.9)) * 30) ** 2
    )
    hopeless = howsure.power(margin=0.01, effect=-0.02, sd=0.3)
    assert (hopeless.extra["power"]["n"], codes(hopeless)) == (None, {"undefined"})


def test_pilots():
    found = plan(paired(800, 60, 40, 100), effect=0.02)
    assert found["n"] == approx(plan(effect=0.02, agreement=0.9)["n"], abs=1)
    assert found["n_low"] < found["n"] < found["n_high"]
    a, b = np.random.default_rng(0).normal(5, 1, (2, 200))
    alone = plan({"a": a, "b": b}, effect=0.1)["n"]
    assert alone == np.ceil(Z**2 * (b - a).var(ddof=1) / 0.01)
    copies = {
        "item": range(1000),
        "a": a.repeat(5),
        "b": b.repeat(5),
        "doc": np.arange(200).repeat(5),
    }
    clustered = plan(copies, effect=0.1, cluster="doc")
    assert (clustered["n"], clustered["clusters"]) == approx((5 * alone, alone), rel=0.005)
    assert plan(a, effect=0.1)["n"] == np.ceil(Z**2 * 2 * a.var(ddof=1) / 0.01)


def test_a_pilot_of_any_metric_delivers_its_power():
    rng = np.random.default_rng(0)

    def experiment(n):
        gold = rng.random(n) < 0.4
        said = {
            name: gold ^ (rng.random(n) < errors) for name, errors in (("a", 0.25), ("b", 0.15))
        }
        return howsure.score(said, references=gold, metric="mcc", resamples=400)

    pilot = experiment(5000)
    n = plan(pilot, effect=0.2)["n"]
    assert np.mean(
        [experiment(n).comparisons[0].verdict == "better" for _ in range(150)]
    ) == approx(0.8, abs=0.1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"effect": 0.1}, "give one of"),
        ({"sd": 1}, "give --effect"),
        ({"sd": 1, "n": 9, "effect": 1, "power": 0.8}, "leave out one"),
        ({"agreement": 0.99, "effect": 0.02}, "cannot differ"),
        ({"agreement": 90, "effect": 0.02}, "fraction"),
        ({"sd": 1, "effect": 1, "power": 80}, "such as 0.8"),
        ({"sd": 1, "margin": "2%"}, "needs a pilot"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(howsure.HowsureError, match=message):
        howsure.power(**options)


def test_sizes_are_for_the_intervals_that_compare_uses():
    rng = np.random.default_rng(0)

    def close_scores(n):
        old = rng.uniform(0.2, 0.8, n)
        return {"a": old, "b": old + rng.normal(0.01, 0.02, n)}

    n = plan(close_scores(2000), effect=0.01)["n"]
    assert np.mean(
        [howsure.compare(close_scores(n)).comparisons[0].p < 0.05 for _ in range(200)]
    ) == approx(0.8, abs=0.1)
    n = plan(margin=0.02, agreement=0.99)["n"]
    draws = (paired(*rng.multinomial(n, [0.5, 0.005, 0.005, 0.49])) for _ in range(200))
    assert np.mean(
        [howsure.compare(d, margin=0.02, fail_on="unproven").gate.passed for d in draws]
    ) == approx(0.8, abs=0.08)
    assert plan(effect=0.0001, agreement=0.5)["n"] == approx(Z**2 * 0.5 / 1e-8, rel=1e-4)


def test_no_answer_lies_outside_the_range():
    with pytest.raises(howsure.HowsureError, match="from 1 to 5"):
        howsure.power(sd=1, paired=True, effect=7, bounds=(1, 5))
    assert (plan(sd=1, paired=True, n=3, bounds=(1, 5))["effect"] or 0) < 4


def test_an_error_rate_of_equal_lengths_is_sized_as_the_mean_that_it_is():
    errors = np.random.default_rng(0).binomial(20, [[0.12], [0.1]], (2, 400))
    said = [[" ".join("x" * k + "a" * (20 - k)) for k in own] for own in errors]
    gold = [" ".join("a" * 20)] * 400
    pilot = howsure.score(dict(zip("ab", said, strict=True)), references=gold, metric="wer")
    rates = {"a": errors[0] / 20, "b": errors[1] / 20}
    found = plan(pilot, effect=0.02)
    assert found["method"] == "padded jackknife"
    assert found["n"] == approx(plan(rates, effect=0.02)["n"], abs=1)
    assert found["n"] > (Z * np.std(rates["a"] - rates["b"], ddof=1) / 0.02) ** 2


def test_the_size_for_ece_allows_for_its_bias_whichever_system_is_first():
    rng = np.random.default_rng(0)
    chances = rng.random(1000)
    gold = (rng.random(1000) < chances).astype(int)
    systems = [("a", chances), ("b", chances**3 / (chances**3 + (1 - chances) ** 3))]
    pilots = [howsure.score(dict(systems[::way]), references=gold, metric="ece") for way in (1, -1)]
    first, second = (plan(pilot, effect=0.1)["n"] for pilot in pilots)
    assert first == second > 1.5 * 1000 * (Z * pilots[0].comparisons[0].se / 0.1) ** 2


def test_what_a_pilot_of_error_rates_cannot_plan():
    said = {"a": ["a x", "a b", "x x", "a b"] * 10, "b": ["a b", "a b", "a x", "x b"] * 10}
    meta = {"doc": [at // 5 for at in range(40)], "all": [0] * 40}
    pilot = howsure.score(said, references=["a b"] * 40, metric="wer", meta=meta, by=list(meta))
    assert "truly worse by 0.01" in str(howsure.power(pilot, margin=0.05, effect=-0.01))
    assert "at least the margin" in note(
        howsure.power(pilot, margin=0.05, effect=-0.1), "undefined"
    )
    assert "at most 0.375" in note(howsure.power(pilot, effect=0.4), "impossible-effect")
    assert plan(pilot, cluster="doc", n=5, effect=0.3)["power"] == 0
    with pytest.raises(howsure.HowsureError, match="rests on one cluster"):
        plan(pilot, cluster="all", effect=0.1)


def test_the_seeds_that_would_reach_the_power_are_those_of_the_two_sample_t_test():
    scores = np.random.default_rng(0).normal(5, 0.1, (2, 40))
    rows = [
        {"system": system, "seed": seed, "item": item, "score": score + 0.02 * seed}
        for system, own in zip("ab", scores, strict=True)
        for seed in range(3)
        for item, score in enumerate(own)
    ]

    def power(seeds):  # their SD is the margin
        df = 2 * seeds - 2
        return stats.nct.sf(stats.t.ppf(0.975, df), df, np.sqrt(seeds / 2))

    fewest = next(seeds for seeds in range(2, 99) if power(seeds) >= 0.8)
    said = str(note(howsure.power(rows, margin=0.02), "undefined"))
    assert f"at least about {fewest} seeds of each system" in said
    assert f"with {2 * fewest}, it takes" in said


def test_a_pilot_says_what_it_leaves_open():
    text = " ".join(str(howsure.power(paired(30, 1, 9, 10), effect=0.16)).split())
    assert "leaves the n at most" in text
    assert "--paired" in str(howsure.power({"a": [0, 1, 1] * 20}, effect=0.1, paired=True))
