"""Verdicts that real judges gave, and scripted ones with planted biases."""

import csv
import gzip
import json

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.special import expit
from sklearn.metrics import cohen_kappa_score

import howsure
from howsure.judging.biases import family_of
from howsure.judging.calibration import calibrate
from simulations import judges
from tests.kit import codes, only

LLMBAR = {"GPT-4": (95, 95.5), "ChatGPT": (71, 81.5), "LLaMA2": (79, 80.5), "Falcon": (52, 74)}
"""Published: the same verdict in both orders, and right on average."""


def test_llmbar(data):
    rows, human = [], []
    for judge in LLMBAR:
        for item, pair in enumerate(
            json.loads((data / f"llmbar/Natural/{judge}/result.json").read_text())
        ):
            for order, a, b in (("swap = False", "1", "2"), ("swap = True", "2", "1")):
                rows.append(
                    {
                        "item": item,
                        "judge": judge,
                        "a": a,
                        "b": b,
                        "winner": pair["results"][0][order]["winner"],
                    }
                )
            human += [{"item": item, "winner": pair["label"]}] * (judge == "GPT-4")
    result = howsure.judge_audit(rows, human=human)
    for judge, published in LLMBAR.items():
        assert [
            100 * only(result.estimates, system=judge, metric=m).value
            for m in ("consistency", "agreement")
        ] == approx(published)
    assert [note.message.split()[0] for note in result.notes if note.code == "position-bias"] == [
        "ChatGPT",
        "Falcon",
    ]
    said = [
        (row["winner"], str(human[row["item"]]["winner"]))
        for row in rows
        if row["judge"] == "Falcon"
    ]
    assert only(result.estimates, system="Falcon", metric="cohen_kappa").value == approx(
        cohen_kappa_score(*zip(*said, strict=True))
    )
    assert max(map(len, str(result).splitlines())) <= 80


def alpaca_eval(data, name):
    rows = json.loads(
        gzip.decompress((data / f"alpaca-eval/{name}.annotations.json.gz").read_bytes())
    )
    return [
        {
            "item": at,
            "a": row["generator_2"],
            "b": "reference",
            "winner": "tie"
            if row["preference"] == 1.5
            else "a"
            if row["preference"] > 1.5
            else "b",
            "expected": row["preference"] - 1,
            "length_a": len(row["output_2"]),
            "length_b": len(row["output_1"]),
        }
        for at, row in enumerate(rows)
    ]


def test_alpaca_eval(data):
    with (data / "alpaca-eval/leaderboard_rows.csv").open() as stream:
        published = {row[""]: row for row in csv.DictReader(stream)}
    controlled = {}
    for name, figures in published.items():
        rows = alpaca_eval(data, name)
        result = howsure.judge_pairwise(rows)
        plain, level = (
            only(result.estimates, system=rows[0]["a"], metric=m)
            for m in ("win_rate", "length_controlled_win_rate")
        )
        assert [100 * plain.value, 100 * plain.se] == approx(
            [float(figures[key]) for key in ("win_rate", "standard_error")]
        )
        leads = np.array([row["length_a"] - row["length_b"] for row in rows])
        style = np.tanh(leads / np.sqrt(np.mean(leads**2)))
        model = sm.GLM(
            [row["expected"] for row in rows], sm.add_constant(style), family=sm.families.Binomial()
        )
        fit = model.fit(cov_type="HC0")
        assert level.value == approx(expit(fit.params[0]))
        assert level.se == approx(fit.bse[0] * level.value * (1 - level.value), rel=0.25)
        controlled[name.rpartition("_")[2]] = level.value
        assert "extrapolated" in codes(result)
    assert abs(controlled["verbose"] - controlled["concise"]) < (0.1276 - 0.0742) / 2


@pytest.mark.parametrize("labels", [50, 200])
def test_the_corrected_interval_covers_the_crowd(data, labels):
    corrected, *_, alone, uncorrected = judges.calibration("Wins, GPT-4 on LLMFAO", labels, 1000)
    assert corrected[0] >= 0.93
    assert corrected[1] <= alone[1]
    assert uncorrected[0] < 0.5


def test_the_command_gives_ppi_plus_plus(data):
    judge, crowd = judges.llmfao()
    words, chosen = (
        {1: "a", 0.5: "tie", 0: "b"},
        np.random.default_rng(0).permutation(len(judge))[:600],
    )
    human = np.sign(crowd - 0.5) / 2 + 0.5
    tables = [
        [{"item": at, "a": "x", "b": "y", "winner": words[own[at]]} for at in items]
        for own, items in ((judge, range(len(judge))), (human, chosen))
    ]
    found = only(
        howsure.judge_pairwise(tables[0], human=tables[1]).estimates,
        system="x",
        metric="calibrated_win_rate",
    )
    y, f, rest = human[chosen], judge[chosen], np.delete(judge, chosen)
    trust = np.cov(y, f)[0, 1] / (1 + len(y) / len(rest)) / f.var(ddof=1)
    assert found.value == approx(y.mean() + trust * (rest.mean() - f.mean()), abs=1e-4)
    assert found.se == approx(
        np.sqrt((y - trust * f).var() / len(y) + trust**2 * rest.var() / len(rest)), rel=0.01
    )


@given(
    st.lists(st.tuples(*[st.sampled_from([0, 0.5, 1])] * 2), min_size=5, max_size=30),
    st.integers(0, 25),
)
def test_a_calibrated_interval_holds_its_value_and_has_width(rows, hidden):
    judge, human = np.array(rows, dtype=float).T
    human[5 : 5 + hidden] = np.nan
    found = calibrate(judge, human, (0, 1), 0.95).found
    assert 0 <= found.low <= found.value <= found.high <= 1
    assert found.high - found.low > 0.05


@pytest.mark.parametrize(
    ("leaning", "code"),
    [("first", "position-bias"), ("longer", "length-bias"), ("own", "self-preference")],
)
def test_a_planted_bias_is_found_and_no_other(leaning, code):
    found = judges.flagged(200, 10, **{leaning: 1.0})
    assert found[code] == 1
    assert all(found[other] <= 0.2 for other in judges.BIASES - {code})


def test_fair_judges_are_seldom_flagged():
    assert judges.flagged(40, 200)["any"] <= 0.05


def test_a_taste_for_length_that_people_share_is_no_bias():
    table = judges.verdicts(np.random.default_rng(0), 300, longer=1.5)
    rows = [dict(zip(table, cells, strict=True)) for cells in zip(*table.values(), strict=True)]
    alike, unlike = (
        [{**row, "judge": "person"} for row in rows if row["judge"] == judge][:300]
        for judge in ("acme-judge", "other")
    )
    assert "length-bias" not in codes(howsure.judge_audit(rows[:600], human=alike))
    assert "length-bias" in codes(howsure.judge_audit(rows[:600], human=unlike))


def test_length_control_recovers_a_planted_rate():
    assert judges.length_control(100, 300) >= 0.92


def duels(system, winners, **more):
    return [
        {"item": at, "a": system, "b": "base", "winner": winner, **more}
        for at, winner in enumerate(winners)
    ]


def test_no_gate_passes_on_what_was_not_compared():
    good, bad = duels("good", "a" * 200), duels("bad", "b" * 200)
    options = {"baseline": "base", "fail_on": "worse"}
    assert howsure.judge_pairwise(good, human=good[:40], **options).gate.passed
    assert not howsure.judge_pairwise(good + bad, human=good[:40] + bad[:4], **options).gate.passed
    assert not howsure.judge_pairwise(good + duels("mute", [None] * 200), **options).gate.passed
    half = duels("good", ["a", None] * 100)
    assert not howsure.judge_pairwise(half, baseline="base", fail_on="unproven").gate.passed


def test_people_speak_for_the_pairs_that_the_judge_left_unread():
    result = howsure.judge_pairwise(
        duels("new", ["a", None, None] * 100), human=duels("new", "abb" * 100)[::2]
    )
    found = only(result.estimates, system="new", metric="calibrated_win_rate")
    assert (found.value, found.n) == (approx(1 / 3), 300)


def test_orders_weigh_alike_and_one_swap_hides_no_bias():
    swapped = [{**row, "a": "base", "b": "new"} for row in duels("new", "a" * 50)]
    assert howsure.judge_pairwise(2 * duels("new", "a" * 50) + swapped).comparisons[0].value == 0
    assert "position-bias" in codes(howsure.judge_audit(duels("new", "a" * 50) + swapped[:1]))


def test_kappa_does_not_depend_on_names():
    def kappa(other):
        said, truth = (
            duels("aa", own) + duels(other, own) for own in ("aaab" * 10, "aaaaaabb" * 5)
        )
        return only(howsure.judge_audit(said, human=truth).estimates, metric="cohen_kappa").value

    assert kappa("ab") == approx(kappa("zz"))


def test_items_that_one_judge_saw_leave_the_panels_interval_alone():
    shared = duels("new", "aab" * 5, judge="x") + duels("new", "aab" * 5, judge="y")
    more = duels("new", "a" * 200, judge="x")[15:]
    plain, wider = (
        only(howsure.judge_audit(rows).estimates, metric="krippendorff_alpha")
        for rows in (shared, shared + more)
    )
    assert wider.low == approx(plain.low)


def test_families():
    assert family_of("x", {"x": "team-a"}) != family_of("y", {"y": "team-b"})
    names = [
        "openai/gpt-4o",
        "o3-mini",
        "ChatGPT",
        "Meta-Llama-3",
        "llama2",
        "acme-2",
        "Acme",
        "ours",
    ]
    assert [family_of(name, {"ours": "llama"}) for name in names] == [
        *["gpt"] * 3,
        "llama",
        "llama",
        "acme",
        "acme",
        "llama",
    ]
