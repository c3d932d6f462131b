"""What holds for every metric, and agreement with scikit-learn and SciPy."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats
from sklearn import metrics as sklearn

import howsure
from howsure.core.classes import Classes
from howsure.metrics import registry
from howsure.metrics.context import MetricContext
from howsure.testing import check_metric
from tests.kit import codes
from tests.tiny import sentences

RNG = np.random.default_rng(0)
TEXTS = sentences(30)
SAMPLES = {
    "class": (list("110100110101101001011100101101"), list("100101110101001001111100101100")),
    "number": (RNG.integers(6, size=30).tolist(), RNG.normal(size=30).tolist()),
    "text": ([text if at % 3 else text[4:] + " cat" for at, text in enumerate(TEXTS)], TEXTS),
}
OF_PREDICTIONS = [
    name for name in registry.names() if name not in registry.USAGE and "bert" not in name
]
"""BERTScore's own tests check it, with a small encoder."""
OF_PREDICTIONS.remove("checks")  # which is of a task's checks: see tests/applications
EVERY = [*OF_PREDICTIONS, "rouge3_recall", "rougeL_precision", "pass@10", "bleu(smooth=floor)"]
NO_COMMA = ([{"kind": "punctuation:no_comma"}],)
OF_OPTIONS = (
    ["A"] * 30,
    [howsure.Item(str(at), (text, "x", "yy"), ("AB"[at % 2],)) for at, text in enumerate(TEXTS)],
    [{"prediction": "A", "logprobs": pair} for pair in (-RNG.gamma(2, size=(30, 2))).tolist()],
)
OF_INSTRUCTIONS = (
    [text + "," * (at % 3) for at, text in enumerate(TEXTS)],
    [howsure.Item(str(at), (text,), NO_COMMA) for at, text in enumerate(TEXTS)],
)
OWN_CASES = {
    "accuracy_norm": OF_OPTIONS,
    "mc2": OF_OPTIONS,
    "answer_perplexity": (
        *OF_OPTIONS[:2],
        [{**output, "logprobs": output["logprobs"][:1]} for output in OF_OPTIONS[2]],
    ),
    **{name: OF_INSTRUCTIONS for name in EVERY if name.endswith(("_strict", "_loose"))},
}
OWN_CASES |= dict.fromkeys(("wer", "cer"), ())
SCORED = [
    name
    for name in EVERY
    if registry.parse_metric(name).takes in SAMPLES and "(" not in name and name not in OWN_CASES
]
"""Those that `score` takes with bare references."""


@pytest.mark.parametrize("name", EVERY)
def test_every_metric_keeps_the_contract(name):
    assert len(check_metric(name, *OWN_CASES.get(name, ()))) == 9


@pytest.fixture(params=SCORED)
def case(request):
    spec = registry.parse_metric(request.param)
    return spec.build(MetricContext(classes=Classes(("0", "1")))), *SAMPLES[spec.takes]


def test_a_missing_prediction_is_worse_than_a_right_one(case):
    metric, _, gold = case
    perfect, lacking = (
        metric.statistic(metric.measure(said, [(g,) for g in gold])).value()
        for said in (gold, [None, *gold[1:]])
    )
    assert lacking < perfect == approx(1)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"test": "permutation"},
        {"test": "bootstrap"},
        {"test": "t"},
        {"method": "bca"},
        {"cluster": "doc"},
    ],
    ids=str,
)
def test_a_system_against_itself(case, options):
    metric, said, gold = case
    meta = {"doc": [at // 2 for at in range(30)]}
    result = howsure.score(
        {"a": said, "b": said},
        references=gold,
        metric=metric.name,
        meta=meta,
        resamples=200,
        **options,
    )
    assert (result.comparisons[0].value, result.comparisons[0].p) == (0, 1)
    assert result.estimates[0].low < result.estimates[0].high


def test_perfection_has_an_interval_and_survives_saving(case):
    metric, _, gold = case
    (found,) = howsure.score(gold, references=gold, metric=metric.name, out="runs").estimates
    assert found.low < 0.999 < found.high
    assert howsure.compare("runs").estimates == (found,)


@given(
    st.integers(2, 4).flatmap(
        lambda k: st.lists(st.tuples(st.integers(0, k - 1), st.integers(0, k - 1)), min_size=4)
    )
)
def test_class_metrics_are_scikit_learns(pairs):
    said, gold = map(list, zip(*pairs, strict=True))
    assume(len(set(gold)) > 1 and set(said) <= set(gold))
    expected = {
        "accuracy": sklearn.accuracy_score(gold, said),
        "macro_f1": sklearn.f1_score(gold, said, average="macro"),
        "mcc": sklearn.matthews_corrcoef(gold, said),
        "f1": sklearn.f1_score(gold, said, labels=[gold[0]], average="macro"),
    }
    result = howsure.score(
        said, references=gold, metric=list(expected), positive=str(gold[0]), resamples=80
    )
    assert {e.metric: e.value for e in result.estimates} == approx(expected)


@given(
    st.lists(st.tuples(st.integers(0, 5), st.integers(-50, 50)), min_size=3),
    st.sampled_from([0, 1e9]),
)
def test_correlations_are_scipys(pairs, offset):
    said, gold = np.array(pairs, dtype=float).T
    assume(np.ptp(said) and np.ptp(gold))
    result = howsure.score(
        said + offset, references=gold, metric=["spearman", "pearson"], resamples=80
    )
    assert [e.value for e in result.estimates] == approx(
        [stats.spearmanr(said, gold)[0], stats.pearsonr(said, gold)[0]], abs=1e-9
    )


def test_constant_predictions():
    result = howsure.score([1] * 6, references=[1, 1, 0, 1, 0, 1], metric="mcc")
    assert (result.estimates[0].value, codes(result)) == (0, {"constant-prediction"})
    result = howsure.score([2.5] * 6, references=[1, 2, 3, 4, 5, 6], metric=["spearman", "pearson"])
    assert [e.value for e in result.estimates] == [None, None]
    assert "undefined" in codes(result)


def test_f1_is_of_a_known_class():
    said, gold = ["spam", "ham", "ham"], ["spam", "spam", "ham"]
    with pytest.raises(howsure.HowsureError, match="--positive"):
        howsure.score(said, references=gold, metric="f1")
    assert howsure.score(said, references=gold, metric="f1", positive="Spam").estimates[
        0
    ].value == approx(2 / 3)


def test_short_answers():
    said, gold = (
        ["The Eiffel Tower!", "in Paris France", "42"],
        ["eiffel tower", ["Paris", "Lyon"], "42"],
    )
    found = howsure.score(said, references=gold, metric=["exact_match", "token_f1"]).estimates
    assert [e.value for e in found] == approx([1 / 3, (1 + 0.5 + 1) / 3])
    assert howsure.score(said, references=gold, metric="exact_match", normalize=True).estimates[
        0
    ].value == approx(2 / 3)
