"""`rank` against published ratings, statsmodels' logistic regression, and planted truths."""

import csv
import json

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.special import expit

import howsure
from howsure import HowsureError
from tests.kit import cli, codes, only, write
from tests.ranking.arena import arena_votes

POINTS = 400 / np.log(10)
STRENGTHS = np.array([0.8, 0.3, 0.0, -0.4, -0.7])
NAMES = np.array(["ash", "birch", "cedar", "elm", "fir"])


def simulated(n, seed=0, length=0.0):
    rng = np.random.default_rng(seed)
    a = rng.integers(5, size=n)
    b = (a + rng.integers(1, 5, n)) % 5
    x, y = (np.exp(0.4 * side + rng.normal(5, 0.5, n)) for side in (a, b))  # the weak write more
    p, luck = expit(STRENGTHS[a] - STRENGTHS[b] + length * (x - y) / (x + y)), rng.random(n)
    tie = 0.4 * np.minimum(p, 1 - p)
    winner = np.where(luck < tie, "tie", np.where(luck < p + tie / 2, "a", "b"))
    columns = {
        "a": NAMES[a],
        "b": NAMES[b],
        "winner": winner,
        "prompt": rng.integers(n // 8, size=n),
    }
    return {**columns, "length_a": x, "length_b": y}


def table(rows, header="a,b,winner"):
    return write("votes.csv", "\n".join([header, *rows.split()]) + "\n")


def ratings(result, key="value", place=None):
    return {e.system: getattr(e, key) for e in result.estimates if e.slice == place}


def regression(votes, control, **errors):
    """With fir as the reference."""
    x = (votes["a"][:, None] == NAMES[:4]) * 1.0 - (votes["b"][:, None] == NAMES[:4])
    style = (votes["length_a"] - votes["length_b"]) / (votes["length_a"] + votes["length_b"])
    y = (votes["winner"] == "a") + 0.5 * (votes["winner"] == "tie")
    x = np.column_stack([x, style]) if control else x
    return sm.GLM(y, x, family=sm.families.Binomial()).fit(tol=1e-12, **errors)


@given(st.integers(0, 10**6), st.booleans(), st.booleans())
def test_ratings_and_errors_are_a_logistic_regressions(seed, control, clustered):
    votes = simulated(1500, seed, length=1.0)
    options = {"control": "length" if control else None, "cluster": "prompt" if clustered else None}
    result = howsure.rank(votes, anchor="fir=0", **options)
    plain = regression(votes, control, cov_type="HC0")
    errors = plain.bse
    if clustered:
        groups = {"groups": votes["prompt"]}
        errors = np.maximum(
            errors, regression(votes, control, cov_type="cluster", cov_kwds=groups).bse
        )
    assert [ratings(result)[name] for name in NAMES[:4]] == approx(
        POINTS * plain.params[:4], abs=1e-4
    )
    assert [ratings(result, "se")[name] for name in NAMES[:4]] == approx(
        POINTS * errors[:4], rel=0.03
    )
    if control:
        assert result.extra["controls"][0]["value"] == approx(POINTS * plain.params[4] / 3)


def test_a_planted_length_effect_is_taken_out():
    votes, truth = (
        simulated(40_000, length=2.0),
        dict(zip(NAMES, 1000 + POINTS * STRENGTHS, strict=True)),
    )
    assert abs(ratings(howsure.rank(votes))["ash"] - truth["ash"]) > 80
    result = howsure.rank(votes, control=["length", "position"], level=0.999)
    assert all(e.low < truth[e.system] < e.high < e.low + 40 for e in result.estimates)
    length, position = result.extra["controls"]
    assert (
        length["low"] < POINTS * 2 / 3 < length["high"],
        position["low"] < 0 < position["high"],
    ) == (True, True)
    assert "Twice the other answer's length is worth +1" in str(result)


@pytest.mark.parametrize("cluster", [None, "prompt"])
def test_the_bootstrap_agrees_with_the_sandwich_whatever_the_order(cluster):
    votes = simulated(3000)
    drawn, plain = (
        howsure.rank(votes, method=m, cluster=cluster) for m in ("bootstrap", "sandwich")
    )
    for key in ("low", "high"):
        assert ratings(drawn, key) == approx(ratings(plain, key), abs=3)
    backwards = {name: column[::-1] for name, column in votes.items()}
    assert howsure.rank(backwards, method="bootstrap", cluster=cluster).estimates == drawn.estimates


def test_chatbot_arena(data):
    result = howsure.rank(arena_votes(data), anchor="mixtral-8x7b-instruct-v0.1=1114")
    names = "chatgpt-4o-latest", "gpt-4o-2024-05-13", "claude-3-5-sonnet-20240620"
    assert [ratings(result)[name] for name in names] == approx([1315.2, 1285.8, 1271.0], abs=0.05)
    assert (result.comparisons[0].n, len(result.comparisons)) == (1_670_250, 129 * 64)
    assert max(map(len, str(result).splitlines())) <= 80


def test_llmfao_as_it_is(data):
    with (data / "llmfao/evalica-golden.csv").open() as stream:
        published = {
            r["item"]: float(r["score"])
            for r in csv.DictReader(stream)
            if r["algorithm"] == "bradley_terry"
        }
    result = howsure.rank(data / "llmfao/crowd-comparisons.csv")
    assert list(ratings(result)) == sorted(published, key=published.get, reverse=True)
    ratios = {
        name: 10 ** ((value - result.estimates[0].value) / 400)
        for name, value in ratings(result).items()
    }
    assert ratios == approx(
        {name: score / published["GPT 4"] for name, score in published.items()}, rel=1e-4
    )
    assert "few-prompts" in codes(result)
    by_rater = howsure.rank(data / "llmfao/crowd-comparisons.csv", cluster="rater")
    assert by_rater.estimates[0].clusters == 124


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("model_a,model_b,winner", "x,y,model_a x,y,model_a y,x,model_b y,x,model_a x,y,tie"),
        ("left,right,winner", "x,y,left x,y,LEFT y,x,right y,x,left x,y,draw"),
        ("a,b,winner", "x,y,x x,y,x y,x,X y,x,y x,y,tie"),
        ("a,b,winner,count", "x,y,a,2 y,x,b,1 x,y,b,1 x,y,tie,1 x,y,a,0"),
        ("a,b,wins_a,wins_b,ties", "x,y,2,0,1 y,x,1,1,0"),
        ("a,b,winner", "x,y,a x,y,a x,y,a x,y,b x,y,tie x,x,a x,y,"),
        ("winner,loser,count", "x,y,7 y,x,3"),
        ("winner,loser,draw", "x,y,no x,y,no x,y,no y,x,no y,x,yes"),
        ("a,b,wins_a,wins_b,tied,both_bad,tie_rate,winner", "x,y,6,2,1,1,0.2,x"),
        ("a,b,winner_model_a,winner_model_b,winner_tie,count", "x,y,1,0,0,7 x,y,0,1,0,3"),
        ("a,b,winner,count", "x,y,a,7.000e+02 x,y,b,300 x,y,NULL,5"),
    ],
)
def test_layouts(header, rows):
    result = howsure.rank(table(rows, header))
    gap = 400 * np.log10(3.5 / 1.5)
    assert ratings(result) == approx({"x": 1000 + gap / 2, "y": 1000 - gap / 2})
    assert result.comparisons[0].details["win_rate"] == approx(0.7)


def test_systems_called_a_and_b():
    assert list(ratings(howsure.rank(table("A,B,B B,A,B A,B,A B,C,C B,C,B")))) == ["B", "C", "A"]
    with pytest.raises(HowsureError, match=r"line 3.*a side or a system's name"):
        howsure.rank(table("A,B,A B,A,A"))


@pytest.mark.parametrize("method", ["sandwich", "bootstrap"])
def test_an_unbeaten_system(method):
    result = howsure.rank(
        table("ash,birch,a ash,cedar,a" + " birch,cedar,a" * 3 + " birch,cedar,b"), method=method
    )
    ash, birch, cedar = result.estimates
    assert [ash.system, birch.system, cedar.system] == ["ash", "birch", "cedar"]
    assert 3000 > ash.high > ash.value > birch.value + 50 > cedar.value + 100
    assert "ash is unbeaten" in result.notes[0].message
    assert (ash.details["rank_low"], ash.details["rank_high"]) == (1, 3)


@given(
    st.lists(
        st.tuples(
            st.integers(0, 5),
            st.integers(1, 5),
            st.sampled_from(["a", "b", "tie"]),
            st.sampled_from([1, 2, 5000]),
        ),
        min_size=1,
        max_size=12,
    )
)
def test_any_votes_get_finite_ratings_and_an_interval(rows):
    votes = [
        {"a": a, "b": (a + step) % 6, "winner": winner, "count": n} for a, step, winner, n in rows
    ]
    result = howsure.rank(votes)
    assert all(e.low < e.value < e.high for e in result.estimates)
    assert np.mean([e.value for e in result.estimates]) == approx(1000)
    assert json.loads(result.to_json())["estimates"][0]["rank_low"] == 1
    assert max(map(len, str(result).splitlines())) <= 80


def counted(rows, **options):
    return howsure.rank(table(rows, "a,b,wins_a,wins_b,ties"), **options)


@pytest.mark.parametrize(("wins", "losses"), [(40, 10), (40, 1), (9, 3), (5, 5)])
def test_two_systems_get_the_likelihood_ratios_limits(wins, losses):
    (found,) = counted(f"x,y,{wins},{losses},0").comparisons

    def fit(rate):
        return 2 * (wins * np.log(rate) + losses * np.log1p(-rate))

    # The sandwich adds each vote's leverage, 1/n.
    limit = 1.959964**2 * (1 + 1 / (wins + losses))
    drops = [
        fit(wins / (wins + losses)) - fit(found.details[f"win_rate_{end}"])
        for end in ("low", "high")
    ]
    assert drops == approx([limit, limit], rel=0.1)


def test_more_wins_never_weaken_a_verdict():
    p = [counted(f"new,old,9,{losses},0").comparisons[0].p for losses in (4, 2, 1, 0)]
    assert p == sorted(p, reverse=True)
    assert not counted("new,old,0,9,0", baseline="old", fail_on="worse").gate.passed


def test_an_added_tie_shows_no_system_to_be_worse():
    result = counted("top,mid,970,30,0 mid,low,970,30,0 new,low,10,0,0")
    found = only(result.comparisons, system="top", baseline="new")
    assert (
        found.verdict,
        found.low <= 0,
        only(result.estimates, system="new").details["rank_low"],
    ) == ("inconclusive", True, 1)


def test_one_tie_is_little_evidence_even_to_the_bootstrap():
    new = only(counted("x,y,900,600,0 new,x,0,0,1", method="bootstrap").estimates, system="new")
    assert new.high - new.low > 500


def test_a_long_ladder_has_a_fit():
    rows = " ".join(f"s{at},s{at + 1},95,5,0" for at in range(11))
    assert next(iter(ratings(counted(f"{rows} s0,s11,1,0,0")))) == "s0"


def test_sides_that_are_turned_round_and_a_prompts_id():
    file = table(
        "new,old,model_a,1 new,old,model_a,2 new,old,b,3", "model_a,model_b,winner,question_id"
    )
    result = howsure.rank(file, column=["a=model_b", "b=model_a"], cluster="prompt")
    assert (result.comparisons[0].system, result.comparisons[0].clusters) == ("new", 3)


def test_groups_that_never_met_share_no_scale():
    result = howsure.rank(table("p,q,a p,q,b q,r,tie y,z,a y,z,a y,z,b"), anchor={"y": 50})
    assert (set(ratings(result, place="group=1")), ratings(result, place="group=2")["y"]) == (
        {"p", "q", "r"},
        50,
    )
    assert "group=1 is p, q, r; group=2 is y, z" in result.notes[0].message
    assert (ratings(result), len(result.comparisons), "not-anchored" in codes(result)) == (
        {},
        4,
        True,
    )


def test_ranks_and_next_pairs_follow_what_is_settled():
    rows = "top,mid,a,900 top,mid,b,100 top,twin,a,900 top,twin,b,100 mid,twin,a,3 mid,twin,b,2"
    result = howsure.rank(table(rows, "a,b,winner,count"))
    assert [(e.details["rank_low"], e.details["rank_high"]) for e in result.estimates] == [
        (1, 1),
        (2, 3),
        (2, 3),
    ]
    assert result.extra["next_pairs"] == [{"a": "mid", "b": "twin", "slice": None, "votes": 5}]
    assert codes(result) == set()


def test_a_cycle_fits_badly_and_a_loud_rater_is_named():
    rows = " ".join(
        f"{a},{b},{w},{n},{r}"
        for a, b in ("xy", "yz", "zx")
        for w, n, r in (("a", 80, "r0"), ("b", 20, a))
    )
    assert codes(howsure.rank(table(rows, "a,b,winner,count,rater"))) == {"poor-fit", "few-raters"}
    assert "poor-fit" not in codes(howsure.rank(simulated(20_000)))


def test_a_board_for_each_category_and_the_gate():
    rows = "x,y,a,90,code x,y,b,10,code x,y,a,30,chat x,y,b,70,chat"
    file = table(rows, "a,b,winner,count,kind")
    result = howsure.rank(file, by="kind", baseline="y")
    assert only(result.comparisons, slice="kind=code").value == approx(400 * np.log10(9))
    assert [c.verdict for c in result.comparisons] == ["better", "worse", "better"]
    gated = [
        cli("rank", file, "--baseline", name, "--fail-on", "worse").returncode for name in "yx"
    ]
    assert gated == [0, 1]


@pytest.mark.parametrize(
    ("header", "rows", "options", "message"),
    [
        ("a,b,winner", "x,y,a x,y,z", {}, 'line 3: "z" in column winner is no winner'),
        ("a,b,winner", "x,y,1 x,y,0", {}, "is no winner"),
        ("a,b,winner", "x,,a", {}, "line 2: column b is empty"),
        ("a,b,winner,count", "x,y,a,1.5", {}, "no count of votes"),
        ("a,b,winner,count", "x,y,a,", {}, "no count of votes"),
        ("a,b,wins_a,wins_b", "x,y,0.625,0.375", {}, "no count of votes"),
        ("a,b,wins_a,wins_b", "x,y,6,3 y,x,3,6", {}, "counts twice"),
        ("a,b,winner", "x,y,a", {"anchor": "z=1"}, 'unknown system "z"'),
        ("a,b,winner", "x,y,a", {"anchor": "x"}, "NAME=1000"),
        ("a,b,winner", "x,y,a", {"control": "length"}, "needs columns length_a and length_b"),
        ("a,b,winner,n_a,n_b", "x,y,a,5,3 y,x,a,3,5", {"control": "n"}, "cannot tell the effect"),
        ("a,b,winner,n_a,n_b", "x,y,a,5,3 x,y,b,3,5", {"control": "n"}, "cannot tell the effect"),
    ],
)
def test_refusals(header, rows, options, message):
    with pytest.raises(HowsureError, match=message):
        howsure.rank(table(rows, header), **options)


@pytest.mark.parametrize(
    ("name", "systems", "doubted"),
    [("GPT 4.1", 2, False), ("gpt 4.1.", 3, True), ("gpt4.1", 3, True), ("gpt 41", 3, False)],
)
def test_names_that_differ_by_a_slip(name, systems, doubted):
    result = howsure.rank([*[("gpt 4.1", "llama", "tie")] * 5, (name, "llama", "tie")])
    assert (len(result.estimates), "doubtful-label" in codes(result)) == (systems, doubted)
