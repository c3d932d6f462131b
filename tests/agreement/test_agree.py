"""`agree` against published figures, scikit-learn, statsmodels and krippendorff."""

import csv
import json
from pathlib import Path

import krippendorff
import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from pytest import approx
from sklearn.metrics import cohen_kappa_score
from statsmodels.stats.inter_rater import aggregate_raters, fleiss_kappa

import howsure
from howsure import HowsureError
from howsure.agreement import distances
from howsure.agreement.coefficients import band
from howsure.agreement.kappa_alpha import Agreement, _Sums, counted
from tests.kit import cli, codes, only, write

ALPHA, SCALES = "krippendorff_alpha", ("nominal", "ordinal", "interval", "ratio")


def tables(raters, *labels):
    cell = st.sampled_from(labels or (0, 1, 2, 5, 9))
    return st.lists(st.lists(cell, min_size=raters, max_size=raters), min_size=2, max_size=25).map(
        lambda rows: np.array(rows, dtype=float)
    )


def agree(table, **options):
    """Items by raters."""
    item, rater = np.nonzero(~np.isnan(table))
    return howsure.agree({"item": item, "rater": rater, "label": table[item, rater]}, **options)


def value(result, metric, **wanted):
    return only(result.estimates, metric=metric, **wanted).value


def file(text, name="labels.csv"):
    return write(name, text.replace(" ", "\n") + "\n")


@given(tables(4, 0, 1, 2.5, 5, 9, np.nan, np.nan), st.sampled_from(SCALES))
def test_alpha_is_krippendorffs(table, scale):
    pairable = table[(~np.isnan(table)).sum(axis=1) > 1]
    assume(len(np.unique(pairable[~np.isnan(pairable)])) > 1)
    result = agree(table, scale=scale)
    assert value(result, ALPHA) == approx(
        krippendorff.alpha(table.T, level_of_measurement=scale), abs=1e-9
    )
    assert all(e.low <= e.value <= e.high > e.low for e in result.estimates if e.low is not None)
    assert max(map(len, str(result).splitlines())) <= 80


@given(tables(3))
def test_kappas_are_scikit_learns_and_statsmodels(table):
    assume(len(np.unique(table[:, :2])) > 2)
    two, three = agree(table[:, :2], scale="ordinal"), agree(table, scale="interval")
    for weights in (None, "linear", "quadratic"):
        metric = f"cohen_kappa_{weights}".removesuffix("_None")
        assert value(two, metric) == approx(
            cohen_kappa_score(*table.T[:2], weights=weights), abs=1e-9
        )
        spaced = cohen_kappa_score(*table.T[:2], weights=weights, labels=range(10))
        assert value(three, metric, slice="raters=0,1") == approx(spaced, abs=1e-9)
    assert value(three, "fleiss_kappa") == approx(
        fleiss_kappa(aggregate_raters(table)[0]), abs=1e-9
    )
    assert value(two, "agreement") == approx((table[:, 0] == table[:, 1]).mean())


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("together", [1, 3])
def test_the_quick_jackknife_is_the_slow_one(scale, together):
    rng = np.random.default_rng(0)
    table = np.clip(rng.integers(5, size=(150, 1)) + rng.integers(-1, 2, (150, 3)), 0, 4)
    steps, group = np.arange(5.0), np.arange(150) // together
    distance = {
        "nominal": distances.Nominal(),
        "interval": distances.Squared(steps),
        "ratio": distances.ratio(steps),
    }
    counts = counted(np.arange(150).repeat(3), table.ravel(), 5)
    sums = _Sums(Agreement(counts, None, distance.get(scale), replaces=False), np.ones(150))
    quick = sums.without(counted(group, np.arange(150), 150) if together > 1 else None)
    slow = [
        krippendorff.alpha(table[group != g].T, level_of_measurement=scale)
        for g in range(group[-1] + 1)
    ]
    assert quick == approx(slow, abs=0.1 * np.std(slow) if scale == "ordinal" else 1e-12)


def test_published_alphas(data):
    example = pd.read_csv(data / "agreement/krippendorff_example.csv", header=None).T
    found = [value(howsure.agree(example, scale=scale), ALPHA) for scale in SCALES]
    assert found == approx([0.7434, 0.8154, 0.8491, 0.7974], abs=5e-5)
    cebab = data / "agreement/cebab_stars_human_annotations.json"
    assert value(howsure.agree(cebab, scale="ordinal", column="rater=item"), ALPHA) == approx(
        0.6788, abs=5e-5
    )
    xsum = howsure.agree(
        data / "agreement/xsum_factuality_annotations.csv",
        column=["item=bbcid,system", "label=is_factual"],
    )
    assert (value(xsum, ALPHA), "missing-ratings" in codes(xsum)) == (
        approx(0.773606, abs=1e-6),
        True,
    )
    for path, message in (
        (cebab, "if its rows are raters"),
        (data / "agreement/krippendorff_example.csv", "give a header"),
    ):
        with pytest.raises(HowsureError, match=message):
            howsure.agree(path)


def test_degenerate_tables():
    same = howsure.agree({"x": ["pass"] * 7, "y": ["pass"] * 7})
    assert (value(same, "cohen_kappa"), value(same, "agreement"), "undefined" in codes(same)) == (
        None,
        1,
        True,
    )
    assert only(same.estimates, metric="agreement").low < 0.7
    assert value(howsure.agree(file("x,y 1,3 2,2 3,1 2,2")), "fleiss_kappa") == approx(0.2)
    gaps = howsure.agree(file("x,y,z 0,0, 1,1,1 1,,1 ,0,0")).estimates[0]
    assert (gaps.value, gaps.high, gaps.low < 0.6) == (1, 1, True)


LONG = "item,rater,label 1,x,low 1,y,Low 2,x,mid 2,y,high 3,x,high 3,y,high 4,x,low 4,y,mid 5,x,low"


@pytest.mark.parametrize(
    "text",
    [
        LONG,
        f"{LONG} 4,y,mid 5,y,",
        "id,x,y,comment 1,low,low,ok 2,mid,high,hard 3,high,high, 4,low,mid, 5,low,,",
        "text,x,y a,low,low b,mid,high c,high,high d,low,mid e,low,NULL",
        "x,y low,low mid,high high,high low,mid",
        "item,model,judge,final 1,low,low,low 2,mid,high,mid 3,high,high,high 4,low,mid,low",
        "id,turn,judge,vote 1,1,x,low 1,1,y,low 1,2,z,mid 1,2,w,high 2,1,x,high 2,1,y,high "
        "2,2,z,low 2,2,w,mid",
        "rater,i1,i2,i3,i4 x,low,mid,high,low y,low,high,high,mid",
        "item,label 1,low 1,low 2,mid 2,high 3,high 3,high 4,low 4,mid",
        "id,model,annotator,rating 1,p,x,low 1,p,y,low 1,q,x,mid 1,q,y,high 2,p,x,high "
        "2,p,y,high 2,q,x,low 2,q,y,mid",
    ],
)
def test_layouts(text):
    expected = krippendorff.alpha([[0, 1, 2, 0], [0, 2, 2, 1]], level_of_measurement="ordinal")
    (main, *_) = howsure.agree(file(text), order="low,mid,high").estimates
    assert (main.value, main.n) == (approx(expected), 4)


def test_every_measure_that_numbers_allow_is_shown():
    result = howsure.agree(np.array([[1, 2], [2, 2], [3, 3], [5, 4.0]]))
    assert [e.metric for e in result.estimates] == [
        *("cohen_kappa", "cohen_kappa_linear", "cohen_kappa_quadratic", "fleiss_kappa", ALPHA),
        *(f"{ALPHA}_{scale}" for scale in SCALES[1:]),
        "agreement",
    ]
    assert "assumed-scale" in codes(result)


def test_labels_stay_text():
    result = howsure.agree(file("x,y NA,NA 007,7 A-,A A,A"))
    assert (value(result, "agreement"), "doubtful-label" in codes(result)) == (0.5, True)
    assert value(howsure.agree(file("x,y NA,1 1.0,1 2,2.0"), missing="NA"), "agreement") == 1


def test_spellings_of_a_number_are_one_label():
    stray = howsure.agree(file("x,y" + " 3,3.0 1,1.0" * 4 + " skip,1.0"))
    assert (value(stray, "agreement"), "doubtful-label" in codes(stray)) == (approx(8 / 9), True)
    assert value(howsure.agree(file("x,y 1,True 0,False 1,-99.0"), missing="-99"), "agreement") == 1


def test_series_pair_by_their_index():
    first = pd.Series({"q1": "yes", "q2": "no"})
    assert value(howsure.agree({"x": first, "y": first[::-1]}), "cohen_kappa") == 1


def test_a_list_for_each_rater_is_not_read_as_items():
    with pytest.raises(HowsureError, match="2 rows and 40 columns; turn it round"):
        howsure.agree([[0, 1] * 20, [0, 1] * 20])


def test_a_label_that_goes_uncounted_leaves_the_interval_alone():
    rows = "item,x,y" + "".join(f" {at},{at % 5},{at % 5 + at % 2}" for at in range(30))
    plain, stray = (
        howsure.agree(file(text), scale="interval").estimates[0]
        for text in (rows, f"{rows} 99,55,")
    )
    assert (stray.low, stray.high) == approx((plain.low, plain.high))


def test_raters_of_hard_items_do_not_stand_apart():
    rng = np.random.default_rng(0)
    table = np.full((300, 5), np.nan)
    table[:200, :3], table[200:, 3:] = (
        rng.integers(3, size=(200, 1)),
        rng.integers(3, size=(100, 2)),
    )
    assert not any(rater["apart"] for rater in agree(table, scale="nominal").extra["raters"])


def test_bands():
    words = [
        "poor",
        "slight",
        "slight",
        "fair",
        "moderate",
        "substantial",
        "substantial",
        "almost perfect",
    ]
    assert list(map(band, [-0.01, 0, 0.2, 0.4, 0.6, 0.601, 0.8, 0.801])) == words


def test_the_gate_reads_the_lower_limit():
    few, many = (file("x,y" + (" a,a b,b" * 9 + " a,b b,a") * n, f"{n}.csv") for n in (1, 10))
    done = [cli("agree", name, "--min-agreement", 0.6, "--json") for name in (few, many)]
    found = [json.loads(each.stdout)["estimates"][0] for each in done]
    assert [each.returncode for each in done] == [1, 0]
    assert [(e["value"], e["clears_bar"]) for e in found] == [
        (approx(0.8), False),
        (approx(0.8), True),
    ]


def test_what_to_do_next():
    rng = np.random.default_rng(0)
    table = rng.integers(4, size=(200, 1)).repeat(5, axis=1).astype(float)
    table[:, 4] = rng.integers(4, size=200)
    table[(table == 2) & (rng.random(table.shape) < 0.4)] = 3
    table[7] = 0, 1, 2, 3, 0
    extra = agree(table, scale="nominal").extra
    assert [rater["rater"] for rater in extra["raters"] if rater["apart"]] == ["4"]
    assert extra["raters"][0]["value"] == approx((table[:, :4] == table[:, 4:]).mean())
    both = ((table == 2).any(axis=1) & (table == 3).any(axis=1)).sum()
    assert extra["confusions"][0] == {"labels": ["2", "3"], "items": both}
    assert extra["disputed"][0] == {"item": "7", "labels": {"0": 2, "1": 1, "2": 1, "3": 1}}
    assert not any(rater["apart"] for rater in agree(table[:, :4], scale="nominal").extra["raters"])


def test_a_rare_class_is_noted():
    assert "rare-class" in codes(
        howsure.agree(file("x,y" + " ok,ok" * 40 + " bad,ok ok,bad bad,bad"))
    )
    assert "rare-class" not in codes(howsure.agree(file("x,y" + " ok,ok bad,bad" * 20)))


def test_slices_and_clusters():
    rows = " ".join(
        f"{at},{at // 5},{kind},{at % 2},{at % 2 if kind == 'easy' else at // 5 % 2}"
        for at in range(40)
        for kind in ("easy", "hard")
    )
    result = howsure.agree(file(f"item,doc,kind,x,y {rows}"), by="kind", cluster="doc")
    assert [value(result, "cohen_kappa", slice=f"kind={k}") for k in ("easy", "hard")] == approx(
        [1, 0.2]
    )
    assert (
        result.estimates[0].n,
        result.estimates[0].clusters,
        "few-clusters" in codes(result),
    ) == (80, 8, True)


def test_majority_labels_are_exported_as_text():
    howsure.agree(file("item,x,y,z 1,=a,=a,b 2,=a,b, 3,b,,"), export="out.csv")
    with Path("out.csv").open(newline="") as stream:
        assert list(csv.reader(stream)) == [
            ["item", "label", "votes", "ratings", "tie", "tied"],
            ["1", "'=a", "2", "3", "False", ""],
            ["2", "", "1", "2", "True", "'=a | b"],
            ["3", "b", "1", "1", "False", ""],
        ]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (f"{LONG} 1,x,high", {}, 'line 11: item "1" is also on line 2'),
        (LONG, {"scale": "ordinal"}, "give the labels' --order"),
        (LONG, {"order": "low,high"}, 'line 4: "mid" is not in --order'),
        (LONG, {"export": "labels.csv"}, "would replace the labels"),
        (LONG, {"min_agreement": 60}, "give a fraction"),
        (LONG, {"metric": "cohen_kappa_linear"}, "no --order"),
        ("x,y 1,2 -1,3", {"scale": "ratio"}, "line 3: a ratio scale"),
        ("item,rater,label 1,x,a 2,y,a", {}, "no item of labels has two ratings"),
        ("a,b a,a b,b", {}, "no header"),
        (
            "x,y,seconds" + "".join(f" a,a,{at}.5" for at in range(9)),
            {},
            "column seconds holds other values",
        ),
    ],
)
def test_refusals(text, options, message):
    with pytest.raises(HowsureError, match=message):
        howsure.agree(file(text), **options)
