"""AUROC, log loss, the Brier score and ECE, and the forms that probabilities come in."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from pytest import approx
from scipy.special import expit, logit, softmax
from sklearn import metrics as sklearn

import howsure
from howsure import HowsureError
from howsure.core.classes import Classes
from howsure.metrics.auroc import auroc
from howsure.metrics.context import MetricContext
from tests import tiny
from tests.kit import codes, note, only, write

METRICS = ["auroc", "log_loss", "brier", "ece"]
GOLD, P1 = [0, 1, 1, 0, 1], [0.2, 0.9, 0.4, 0.45, 0.7]
BRIER = (0.04 + 0.01 + 0.36 + 0.2025 + 0.09) / 5


def plain_ece(gold, chances, bins=15):
    confidence, right, total = chances.max(axis=1), chances.argmax(axis=1) == gold, 0
    for index in range(bins):
        inside = (index / bins + 1e-13 < confidence) & (confidence <= (index + 1) / bins + 1e-13)
        total += abs(confidence[inside].sum() - right[inside].sum())
    return total / len(gold)


def expected(gold, chances):
    scores = chances[:, 1] if chances.shape[1] == 2 else chances
    return [
        sklearn.roc_auc_score(gold, scores, multi_class="ovr"),
        sklearn.log_loss(gold, chances),
        sklearn.brier_score_loss(gold, scores),
        plain_ece(np.array(gold), chances),
    ]


def values(result):
    return [e.value for e in result.estimates]


def rows_of(classes):
    weights = st.lists(st.integers(0, 4), min_size=classes, max_size=classes)
    row = st.tuples(st.integers(0, classes - 1), weights.filter(any))
    return st.lists(row, min_size=2 * classes, max_size=20)


@given(st.integers(2, 4).flatmap(rows_of))
def test_they_are_scikit_learns(rows):
    gold, weights = (np.array(side) for side in zip(*rows, strict=True))
    gold[: weights.shape[1]] = range(weights.shape[1])
    chances = weights / weights.sum(axis=1, keepdims=True)
    result = howsure.score(chances, references=gold, metric=METRICS)
    assert values(result) == approx(expected(gold, chances))


@given(st.integers(2, 3).flatmap(rows_of), st.integers(1, 3))
def test_aurocs_quick_jackknife_is_the_slow_one(rows, size):
    gold, scores = (np.array(side) for side in zip(*rows, strict=True))
    assume(len(gold) > size)
    metric = auroc(MetricContext(classes=Classes.of(range(scores.shape[1]))))
    statistic = metric.statistic(metric.rows_of(scores, gold))
    clusters = np.arange(len(gold)) // size
    slow = statistic((clusters != np.unique(clusters)[:, None]).astype(float))
    assert statistic.left_out(clusters if size > 1 else None) == approx(slow, nan_ok=True)


@pytest.mark.parametrize(
    ("file", "figures"),
    [
        ("imdb", [0.895760, 0.958049, 0.300577, 0.079479, 0.040377]),
        ("20news", [0.923394, 0.991857, 0.719293, 0.192912, 0.201136]),
    ],
)
def test_the_published_files(data, file, figures):
    path = data / "probabilities" / f"{file}.csv.gz"
    assert values(howsure.score(path, metric=["accuracy", *METRICS])) == approx(figures, abs=1e-6)
    assert values(howsure.score(path, metric="accuracy")) == approx(figures[:1], abs=1e-6)


def test_aurocs_paired_error_is_delongs(data):
    table = pd.read_csv(data / "probabilities/imdb.csv.gz").sample(3000, random_state=0)
    gold, a = table.label.to_numpy(), (table.p1 / (table.p0 + table.p1)).to_numpy()
    b = expit(logit(a) + np.random.default_rng(0).normal(size=len(a)))
    won = [(np.sign(s[gold == 1][:, None] - s[gold == 0]) + 1) / 2 for s in (a, b)]
    gaps = won[1] - won[0]
    variance = sum(gaps.mean(axis=axis).var(ddof=1) / gaps.shape[1 - axis] for axis in (0, 1))
    (c,) = howsure.score({"a": a, "b": b}, references=gold, metric="auroc").comparisons
    assert (c.value, c.se) == approx((gaps.mean(), variance**0.5), rel=1e-3)
    assert c.verdict == "worse"


def test_the_forms_of_probabilities():
    both, words = [[1 - p, p] for p in P1], ["neg", "pos"]
    named = [words[label] for label in GOLD]
    objects = [{"pos": p, "neg": 1 - p} for p in P1]
    forms = [
        (P1, GOLD),
        (P1, named),
        (P1, [bool(label) for label in GOLD]),
        (both, GOLD),
        (objects, named),
        ([[{"label": k, "score": v} for k, v in own.items()] for own in objects], named),
        (write("a.txt", "\n".join(map(str, P1))), GOLD),
        (write("a.jsonl", "\n".join(json.dumps({"probs": own}) for own in objects)), named),
        (pd.DataFrame({"label": GOLD, "p1": P1, "p0": [1 - p for p in P1]}), None),
        (pd.DataFrame({"label": named, "prob_pos": P1, "prob_neg": [1 - p for p in P1]}), None),
        (pd.DataFrame({"label": GOLD, "pred": [0, 1, 0, 0, 1], "score": P1}), None),
        (pd.DataFrame({"label": GOLD, "logits": (np.log(both) + 3).tolist()}), None),
        (write("b.csv", pd.DataFrame({"label": GOLD, "prediction": both}).to_csv()), None),
    ]
    for said, gold in forms:
        result = howsure.score(said, references=gold, metric=["brier", "accuracy"])
        assert (values(result), codes(result)) == (approx([BRIER, 0.8]), set())


def test_an_order_that_no_one_stated_is_noted():
    said, gold = [[p, 1 - p] for p in P1] * 20, [["ham", "spam"][label] for label in GOLD] * 20
    guessed = howsure.score(said, references=gold, metric="brier")
    assert codes(guessed) == {"assumed-labels", "label-order"}
    stated = howsure.score(said, references=gold, metric="brier", labels="spam,ham")
    assert (values(stated), codes(stated)) == (approx([BRIER]), set())
    with pytest.raises(HowsureError, match="--positive"):
        howsure.score(P1 * 20, references=gold, metric="brier")
    single = howsure.score(
        [1 - p for p in P1] * 20, references=gold, metric="brier", positive="ham"
    )
    assert values(single) == approx([BRIER])


def test_only_auroc_takes_scores_that_are_no_probabilities():
    margins = [10 * p - 5 for p in P1]
    assert values(howsure.score(margins, references=GOLD, metric="auroc", out="runs")) == approx(
        [5 / 6]
    )
    for metric in ("brier", "accuracy"):
        with pytest.raises(HowsureError, match="no probabilities"):
            howsure.compare("runs", metric=metric)
    with pytest.raises(HowsureError, match="row 1 has a number outside 0 to 1"):
        howsure.score(margins, references=GOLD, metric="brier")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("label,p0,p1\n0,.5,.5\n1,.5,.7\n", "a.csv line 3 has probabilities that add up to 1.2"),
        ("label,p0,p1\n0,.5,.5\n1,,.7\n", "a.csv line 3 lacks some"),
        ("label,p0,p1\n0,.5,.5\n1,x,.7\n", 'a.csv line 3: "x" in column p0 is not a number'),
        ("label,p0,p1\n0,.5,.5\n1,.3,.7\n2,.3,.7\n", "has the labels"),
        ("label,score\n0,.5\n1,.3\n2,.3\n", "one number for an item"),
        ("label,score\n" + "0,.9\n1,.8\n" * 5, "never below 0.5"),
        ("label,prediction\ncat,cat\ndog,cat\n", "needs a probability for each class"),
        ('label,probs\n0,"[1, 0]"\n1,"[1, 0, 0]"\n', "a.csv line 3 has 3 numbers"),
        ("label,p0,p1\n0,.5,.5\n1,,\n", "no worst score"),
    ],
)
def test_probabilities_that_do_not_add_up(text, message):
    with pytest.raises(HowsureError, match=message):
        howsure.score(write("a.csv", text), metric="log_loss")


def test_degenerate_input_is_named():
    one_class = howsure.score(P1, references=[1] * 5, metric="auroc")
    assert (values(one_class), codes(one_class)) == ([None], {"undefined"})
    (lone,) = howsure.score(P1, references=[0, 1, 0, 0, 0], metric="auroc").estimates
    assert (lone.value, lone.low, lone.high) == (1, 0, 1)
    hard = howsure.score([1, 1, 0, 0] * 5, references=[1, 0, 0, 0] * 5, metric="log_loss")
    assert {"hard-labels", "zero-probability"} <= codes(hard)


def test_a_calibrated_system_is_not_called_miscalibrated():
    rng = np.random.default_rng(0)
    chances = rng.random(200)
    result = howsure.score(
        chances,
        references=(rng.random(200) < chances).astype(int),
        metric="ece",
        by="half",
        meta={"half": np.arange(200) % 8},
    )
    for e in (only(result.estimates), only(result.estimates, slice="macro over half")):
        assert e.value > 0.04
        assert e.low < 0.01
    assert "too high" in note(result, "biased-estimate")
    assert "Reliability: how often" in result.to_html()


@pytest.fixture
def classifier():
    """A run whose model has the classes in another order, and its probabilities in the task's."""
    import torch

    model = tiny.model(labels=["c", "a", "b"], seed=2)
    texts, gold = tiny.sentences(60), [at % 3 for at in range(60)]
    write(
        "t.csv",
        pd.DataFrame({"text": texts, "label": ["abc"[g] for g in gold]}).to_csv(index=False),
    )
    with torch.no_grad():
        logits = [model(**tiny.tokenizer()(text, return_tensors="pt")).logits[0] for text in texts]
    chances = softmax(np.array(logits, dtype=float), axis=1)[:, [1, 2, 0]]
    return f"m=hf:{tiny.save('m', model)}", approx(expected(gold, chances), abs=1e-4)


def test_a_runs_logits(classifier):
    model, figures = classifier
    howsure.run("t.csv", model=model)
    assert values(howsure.compare("runs", metric=METRICS)) == figures
    assert values(howsure.score("runs", metric=METRICS)) == figures
    manifest = Path("runs/m/t/run.json")
    stored = json.loads(manifest.read_text())
    del stored["parsing"]  # as the first release wrote it
    manifest.write_text(json.dumps(stored))
    assert values(howsure.compare("runs", metric=METRICS)) == figures
    assert values(howsure.run("t.csv", model=model, metric=METRICS, export="p.csv")) == figures
    assert values(howsure.score("p.csv", task="t.csv", metric=METRICS)) == figures


def test_a_system_with_no_probabilities_keeps_its_other_metrics(classifier):
    models = [classifier[0], "baseline:majority"]
    result = howsure.run("t.csv", model=models, metric=["accuracy", "brier"])
    assert [e.metric for e in result.estimates] == ["accuracy", "accuracy", "brier"]
    assert "majority" in note(result, "no-probabilities")
    with pytest.raises(HowsureError, match="brier needs a probability for each class"):
        howsure.run("t.csv", model=models, metric="brier")


def test_a_language_models_scored_choices():
    class Lengths(howsure.LanguageModel):
        name = "lengths"

        def loglikelihood(self, context, continuation):
            return -float(len(continuation)), False

    rows = [
        {"prompt": "?", "A": "x", "B": "xx", "C": c, "label": g} for c, g in (("", "A"), ("y", "C"))
    ]
    write("q.jsonl", "\n".join(map(json.dumps, rows)))
    result = howsure.run("q.jsonl", model=Lengths(), metric="log_loss")
    assert values(result) == approx([(np.log(2) + np.log(3)) / 2])


def test_two_positives_prove_nothing_of_two_aurocs():
    gold, old = [1, 1] + [0] * 998, [0.9, 0.8, *(at / 2000 for at in range(998))]
    said = {"old": old, "new": [*old[:-1], 0.85]}
    result = howsure.score(said, references=gold, metric="auroc", margin=0.1)
    assert result.comparisons[0].verdict == "inconclusive"


def test_auroc_parts_scores_that_are_all_but_certain():
    logits = write("a.csv", "logit,reference\n60,1\n50,1\n45,0\n40,0\n")
    assert howsure.score(logits, metric="auroc").estimates[0].value == 1
    tiny_ones = {"prediction": [1e-18, 1e-19, 1e-20, 1e-21], "reference": list("aabb")}
    assert howsure.score(tiny_ones, metric="auroc", positive="a").estimates[0].value == 1


def test_columns_like_probabilities_leave_a_tables_own_labels_alone():
    table = {"prediction": [0, 1, 2, 1] * 5, "reference": [0, 1, 1, 1] * 5}
    for others in (
        {"p0": [0.2] * 20, "p1": [0.5] * 20, "p2": [0.3] * 20},
        {"p50": "x", "p95": "y"},
    ):
        columns = {name: list(own) * (20 // len(own)) for name, own in others.items()}
        result = howsure.score(table | columns, metric="macro_f1")
        assert (
            result.estimates[0].value == howsure.score(table, metric="macro_f1").estimates[0].value
        )


def test_an_average_of_log_losses_allows_for_an_unseen_mistake():
    table = {"prediction": [0.001, 0.999] * 50, "reference": [0, 1] * 50, "s": list("aabb") * 25}
    whole, macro, *_ = howsure.score(table, metric="log_loss", by="s").estimates
    assert macro.slice == "macro over s"
    assert macro.high >= whole.high > 0.02 * 6.9


def log_loss(said, **options):
    return howsure.score(said, metric="log_loss", **options).estimates[0].value


@pytest.mark.parametrize("metric", ["auroc", "accuracy"])
def test_a_shuffled_frame_beside_one_in_order(metric):
    rows = [f"{at},{at // 2},{at // 2},{at / 4}\n" for at in range(4)]
    head = ",label,prediction,probability\n"
    files = write("b.csv", head + "".join(rows[::-1])), write("a.csv", head + "".join(rows))
    assert [e.value for e in howsure.score(*files, metric=metric).estimates] == [1, 1]


@pytest.mark.parametrize(
    "text",
    [
        "label,cat,dog\ncat,0.8,0.2\ndog,0.2,0.8\n",
        "y_true,dog_prob,cat_prob\ncat,0.2,0.8\ndog,0.8,0.2\n",
        "label,0,1\n0,0.8,0.2\n1,0.2,0.8\n",
        "label,prob_1\n0,0.2\n1,0.8\n",
        "label,probs\n0,[0.8 0.2]\n1,[0.2 0.8]\n",
        'label,probs\n0,"[np.float32(0.8), np.float32(0.2)]"\n1,"[0.2, 0.8]"\n',
        "label,p0,p1\n-1,0.8,0.2\n1,0.2,0.8\n",
        'label,probs\n-1,"[0.8, 0.2, 0]"\n0,"[0, 0.8, 0.2]"\n1,"[0, 0.2, 0.8]"\n',
    ],
)
def test_more_forms_of_probabilities(text):
    assert log_loss(write("a.csv", text)) == approx(-np.log(0.8))


def test_arrays_as_other_libraries_give_them():
    import torch

    chances, expected = np.array([[0.75, 0.25], [0.25, 0.75]]), approx(-np.log(0.75))
    assert log_loss(chances, references=["b", "a"], labels=np.array(["b", "a"])) == expected
    assert log_loss(torch.tensor(chances, dtype=torch.bfloat16), references=[0, 1]) == expected
    assert log_loss(chances[:, 1:], references=[0, 1]) == expected


def test_classes_whose_order_is_in_doubt():
    chances = np.array([[0.8, 0.1, 0.1], [0.1, 0.8, 0.1]])
    result = howsure.score(chances, references=[1, 2], metric="log_loss")
    assert "count from 1" in note(result, "assumed-labels")
    assert log_loss(chances, references=[1, 2], labels="1,2,3") == approx(-np.log(0.8))
    with pytest.raises(HowsureError, match="may be in the order"):
        log_loss(np.eye(2), references=["Zoo", "ant"])


def test_an_export_names_its_classes():
    data = {"text": ["b", "a"], "label": ["b", "a"]}
    for name in ("out.csv", "out.jsonl"):
        model = {"m": lambda text: [0.8, 0.2] if text == "b" else [0.2, 0.8]}
        howsure.run(data, model=model, metric="log_loss", labels="b,a", export=name)
        result = howsure.score(name, references=data["label"], metric="log_loss")
        assert result.estimates[0].value == approx(-np.log(0.8))
        assert "assumed-labels" not in codes(result)
