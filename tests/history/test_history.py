import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from sklearn.linear_model import Ridge

import howsure
from howsure import HowsureError
from howsure.history import regression
from tests.kit import codes, note, only, write

N = 600
RNG = np.random.default_rng(0)
EASE = RNG.normal(size=N) * 2.5
ALL = pd.DataFrame(
    {f"m{at}": (RNG.logistic(size=N) < EASE + at / 8 - 1).astype(int) for at in range(16)},
    index=pd.Index([f"q{at}" for at in range(N)], name="item"),
)
HISTORY = ALL.drop(columns=["m0", "m15"]).reset_index()


def sample(*systems, n=100, seed=0):
    return ALL[list(systems)].sample(n, random_state=seed).reset_index()


def plain(system, drawn):
    """The sample's own interval for the whole benchmark."""
    known = ALL[system].where(ALL.index.isin(drawn["item"]))
    return howsure.compare(known.rename("score").reset_index(), finite=True).estimates[0]


def test_one_ridge_regression_equals_scikit_learns_with_each_item_left_out(monkeypatch):
    monkeypatch.setattr(regression, "_PENALTIES", np.array([4.0]))
    features = regression.predictors(HISTORY.drop(columns="item").to_numpy(float).T)
    values, seen = ALL["m0"].to_numpy(float)[:40], features[:40]

    def predicted(rows, of):
        return Ridge(alpha=4).fit(seen[rows], values[rows]).predict(of).clip(0, 1)

    errors = [values[at] - predicted(np.arange(40) != at, seen[[at]])[0] for at in range(40)]
    unseen = predicted(slice(None), features[40:]) + np.mean(errors)
    found = regression.mean_of_all(values, np.arange(40), features, (0, 1), 0.95)
    assert found.value == approx((values.sum() + unseen.sum()) / N)
    assert found.se == approx(np.std(errors, ddof=1) * np.sqrt(1 / 40 - 1 / N))


@given(st.integers(0, 10**6), st.integers(10, 80), st.sampled_from([0.0, 0.03, 0.5, 1.0]))
def test_the_p_value_inverts_the_interval(seed, n, rate):
    rng = np.random.default_rng(seed)
    features = regression.predictors(rng.random((3, 100)))
    values = (rng.random(n) < rate).astype(float)
    found = regression.mean_of_all(values, np.arange(n), features, (0, 1), 0.95)
    assert 0 <= found.low <= found.value <= found.high <= 1
    assert found.low < found.high
    for limit in (x for x in (found.low, found.high) if 1e-6 < x < 1 - 1e-6):
        assert found.inverse(limit) == approx(0.05)


def test_the_estimate_is_narrower_and_says_what_the_sample_was_worth():
    drawn = sample("m0")
    result = howsure.compare(drawn, history=HISTORY)
    (e,), own = result.estimates, plain("m0", drawn)
    assert e.low < ALL["m0"].mean() < e.high
    gain = ((own.high - own.low) / (e.high - e.low)) ** 2
    assert e.details["history_gain"] == approx(gain)
    assert gain > 1.2
    worth = e.details["items_worth"]
    assert 1 / worth - 1 / N == approx((1 / 100 - 1 / N) / gain, rel=0.01)
    assert f"100 items were worth {worth} plain ones" in note(result, "history")
    assert f"the {N} items" in note(result, "finite")
    shuffled = howsure.compare(drawn[::-1], history=HISTORY.sample(frac=1, random_state=1))
    assert shuffled.estimates[0].low == approx(e.low)


def test_a_history_of_noise_leaves_the_samples_own_interval():
    noise = pd.DataFrame(RNG.integers(0, 2, (N, 8)), ALL.index, list("abcdefgh")).reset_index()
    drawn = sample("m0")
    (e,), own = howsure.compare(drawn, history=noise).estimates, plain("m0", drawn)
    assert (e.low, e.high) == approx((own.low, own.high))


def test_a_perfect_fit_still_allows_for_unseen_errors():
    (e,) = howsure.compare(sample("m0"), history=ALL[["m0"]].reset_index()).estimates
    assert e.value == approx(ALL["m0"].mean(), abs=0.001)
    assert e.value - e.low >= 3 / 100 * np.sqrt(1 - 100 / N) * 0.99


def test_differences():
    truth = (ALL["m15"] - ALL["m0"]).mean()
    same = howsure.compare(sample("m0", "m15"), history=HISTORY, fail_on="unproven")
    apart = howsure.compare(
        {"m0": sample("m0"), "m15": sample("m15", seed=1)}, history=HISTORY
    ).comparisons[0]
    (c,) = same.comparisons
    assert (c.paired, apart.paired, c.verdict, same.gate.passed) == (True, False, "better", True)
    assert c.low < truth < c.high
    assert apart.low < truth < apart.high


def test_a_baseline_from_the_history_is_exact():
    result = howsure.compare({"new": sample("m15")}, history=HISTORY, baseline="m1")
    new, known = (only(result.estimates, system=name) for name in ("new", "m1"))
    (c,) = result.comparisons
    assert known.low == known.high == approx(ALL["m1"].mean())
    assert (c.low, c.high) == approx((new.low - known.value, new.high - known.value))
    assert not codes(result) & {"different-items", "missing-items"}


def test_signs_that_the_sample_is_no_random_one():
    easiest = ALL[["m0"]].iloc[np.argsort(EASE)[-100:]].reset_index()
    for drawn, sign in ((ALL[["m0"]][:100].reset_index(), "one stretch"), (easiest, "far easier")):
        assert sign in note(howsure.compare(drawn, history=HISTORY), "sample-not-random")
    assert "sample-not-random" not in codes(howsure.compare(sample("m0"), history=HISTORY))


def test_a_system_of_the_history_that_lacks_items_is_left_out():
    gapped = HISTORY.assign(m1=HISTORY["m1"].where(HISTORY.index > 3))
    result = howsure.compare(sample("m0"), history=gapped)
    without = howsure.compare(sample("m0"), history=HISTORY.drop(columns="m1"))
    assert result.estimates == without.estimates
    assert "m1" in note(result, "dropped-source")


def answering(system, calls=None):
    def answer(question):
        if calls is not None:
            calls.append(question)
            if len(calls) == 30:
                raise KeyboardInterrupt
        return "yes" if ALL[system][question] else "no"

    return howsure.function(answer, name=system, version="1")


@pytest.fixture
def task():
    rows = "".join(f"{item},{item},yes\n" for item in ALL.index)
    return write("quiz.csv", f"id,question,reference\n{rows}")


def test_a_run_with_a_limit_resumes_among_its_own_history(task):
    howsure.run(task, model=[answering(f"m{at}") for at in range(4, 10)], metric="exact_match")
    options = {"metric": "exact_match", "limit": 100, "history": "runs", "baseline": "m4"}
    with pytest.raises(KeyboardInterrupt):
        howsure.run(task, model=answering("m0", []), **options)
    first, again = (howsure.run(task, model=answering("m0"), **options) for _ in range(2))
    e = only(first.estimates, system="m0")
    assert (e.n, e.details["history_gain"] > 1.2) == (100, True)
    assert e.low < ALL["m0"].mean() < e.high
    assert first.estimates == again.estimates
    assert only(howsure.compare("runs/m0", history="runs").estimates).low == e.low


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"history": HISTORY.assign(item="x" + HISTORY["item"])}, "history lacks 50 items"),
        ({"history": HISTORY.drop(columns="item")}, "item's id"),
        ({"history": HISTORY.assign(task="other")}, "has no quiz"),
        ({"history": "nowhere.csv"}, "--history: "),
        ({"metric": "bleu"}, "bounded means"),
        ({"by": "question"}, "leave out --by"),
    ],
)
def test_what_cannot_work_is_refused_before_any_model_is_asked(task, options, message):
    calls, usual = [], {"metric": "exact_match", "limit": 50, "history": HISTORY}
    with pytest.raises(HowsureError, match=message):
        howsure.run(task, model=answering("m0", calls), **usual | options)
    assert not calls


def test_a_blank_in_each_system_keeps_the_pairing_and_widens_the_interval():
    whole = sample("m0", "m15").astype({"m0": float, "m15": float})
    gapped = whole.copy()
    gapped.loc[0, "m0"] = gapped.loc[1, "m15"] = np.nan
    (c,), (usual,) = (howsure.compare(s, history=HISTORY).comparisons for s in (gapped, whole))
    assert (c.paired, c.n) == (True, 98)
    assert c.high - c.low == approx(usual.high - usual.low + 2 * 0.02, abs=0.015)


def test_a_gate_does_not_pass_on_items_that_are_missing():
    drawn = sample("m0", n=200).assign(new=lambda rows: rows["m0"].astype(float))
    options = {"history": HISTORY, "margin": 0.03, "fail_on": "unproven"}
    assert howsure.compare(drawn, **options).gate.passed
    drawn.loc[drawn.index[drawn["m0"] == 1][:20], "new"] = np.nan
    assert not howsure.compare(drawn, **options).gate.passed


def test_a_gate_against_a_baseline_from_the_history():
    options = {"history": HISTORY, "baseline": "m1", "fail_on": "unproven"}
    assert howsure.compare({"new": sample("m15")}, **options).gate.passed
    assert not howsure.compare({"new": sample("m0")}, **options).gate.passed


def test_a_column_that_is_mostly_blank_is_a_sample_with_a_note():
    drawn = sample("m0")
    blanks = ALL["m0"].where(ALL.index.isin(drawn["item"])).reset_index()
    result = howsure.compare(blanks, history=HISTORY)
    assert result.estimates[0].low == howsure.compare(drawn, history=HISTORY).estimates[0].low
    assert "100 of 600" in note(result, "sampled")


def test_the_items_from_a_day_on_are_no_sample_of_all():
    rows = "".join(f"{item},{item},yes,202{at % 2}-01-01\n" for at, item in enumerate(ALL.index))
    dated, calls = write("quiz.csv", f"id,question,reference,date\n{rows}"), []
    options = {"metric": "exact_match", "after": "2021-01-01", "limit": 20}
    with pytest.raises(HowsureError, match="the same --after"):
        howsure.run(dated, model=answering("m0", calls), history=HISTORY, **options)
    assert not calls
    howsure.run(dated, model=answering("m0"), **options)
    howsure.run(dated, model=answering("m1"), metric="exact_match")
    with pytest.raises(HowsureError, match="the same --after"):
        howsure.compare("runs", finite=True)


def test_further_metrics_are_kept_and_a_curve_can_stand_on_one():
    drawn = sample("m0", "m15").melt("item", var_name="system", value_name="score")
    drawn["cost"] = np.where(drawn["system"] == "m0", 1, 5) + np.arange(200) % 2
    (curve,) = howsure.compare(drawn, history=HISTORY, x="cost").extra["curves"]
    assert [point["x"] for point in curve["points"]] == [1.5, 5.5]
