"""Users' metrics: of the item and the output, in batches, and of the whole corpus."""

import inspect
import json
import re
import statistics
import textwrap
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import howsure
from howsure import HowsureError
from tests.kit import cli, codes, only, write

RNG = np.random.default_rng(0)
GOLD = ["x" * size for size in RNG.integers(5, 40, 80)]
SHORT = [text[: RNG.integers(2, len(text) + 1)] for text in GOLD]
LONG = [text + "x" * RNG.integers(4) for text in SHORT]
TOPICS = {"topic": ["law", "art"] * 40}
RATIO = """
import howsure
@howsure.metric(corpus=True)
def length_ratio(predictions, references):
    return sum(map(len, predictions)) / sum(map(len, references))
"""


@howsure.metric(corpus=True)
def length_ratio(predictions, references):
    return sum(map(len, predictions)) / sum(map(len, references))


@howsure.metric(bounds=(0, 1))
def mentions(prediction, *, item):
    return item.fields["keyword"] in prediction


class Ratio(howsure.Metric):
    def measure(self, predictions, references):
        return [
            [len(said), len(gold)] for said, (gold,) in zip(predictions, references, strict=True)
        ]

    def statistic(self, rows):
        return howsure.Statistic(len(rows), lambda sums: sums[:, 0] / sums[:, 1], rows)


def scored(metric=length_ratio, **options):
    systems = {"short": SHORT, "long": LONG}
    return howsure.score(systems, references=GOLD, metric=metric, meta=TOPICS, **options)


def test_a_metric_reads_a_column_and_needs_no_reference():
    write("t.csv", "prompt,keyword\na cat,cat\na dog,cat\na hen,hen\n")
    ran = howsure.run("t.csv", model=lambda text: text, metric=mentions)
    write("p.csv", "prediction,keyword\na cat,cat\na dog,cat\na hen,hen\n")
    write("meta.csv", "keyword\ncat\ncat\nhen\n")
    results = [
        ran,
        howsure.compare("runs"),
        howsure.compare("runs", metric=mentions),
        howsure.score("p.csv", metric=mentions),
        howsure.score(["a cat", "a dog", "a hen"], meta="meta.csv", metric=mentions),
        howsure.score(["a cat", "a dog", "a hen"], task="t.csv", metric=mentions),
    ]
    assert [result.estimates[0].value for result in results] == approx([2 / 3] * 6)
    assert "empty-references" not in codes(ran)
    assert mentions("a cat", item=howsure.read_run("runs").items[0])


def test_a_missing_column_is_named_and_a_systems_own_is_no_field():
    write("a.csv", "item,prediction,keywords\n1,cat,cat\n")
    with pytest.raises(HowsureError, match=r"mentions: .*did you mean keywords"):
        howsure.score("a.csv", metric=mentions)
    write("a.csv", "item,prediction,keyword\n1,cat,cat\n")
    write("b.csv", "item,prediction,keyword\n1,cat,dog\n")
    with pytest.raises(HowsureError, match="differ in column keyword"):
        howsure.score("a.csv", "b.csv", metric=mentions)


def test_a_metric_reads_the_whole_output():
    @howsure.metric
    def prompt_length(prediction, *, output):
        return len(output["prompt"])

    write("t.csv", "prompt\nab\nabcd\n")
    result = howsure.run("t.csv", model=str.upper, prompt="Q: {prompt}", metric=prompt_length)
    assert result.estimates[0].value == 6
    assert howsure.compare("runs", metric=prompt_length).estimates[0].value == 6


def test_positional_arguments_keep_their_meaning_whatever_they_are_called():
    result = howsure.score(
        ["a", "b"], references=["a", "c"], metric=lambda output, item: output == item
    )
    assert result.estimates[0].value == 0.5


def test_batches_give_the_scores_of_one_at_a_time():
    sizes = []

    def gap(prediction, reference):
        return 1 / (1 + abs(len(prediction) - len(reference)))

    @howsure.metric(name="gap", batch_size=50)
    def gaps(predictions, references):
        sizes.append(len(predictions))
        return np.array(list(map(gap, predictions, references)))

    golds = [[text, "xxxxxx"] for text in GOLD]
    expected = np.mean(
        [max(gap(said, g) for g in own) for said, own in zip(SHORT, golds, strict=True)]
    )
    assert howsure.score(SHORT, references=golds, metric=gaps).estimates[0].value == approx(
        expected
    )
    assert sizes == [50, 50, 50, 10]
    with pytest.raises(HowsureError, match="gave 1 score for a batch of 8"):
        scored(howsure.metric(lambda said, gold: [1], batch_size=8))


def test_a_functions_own_settings_keep_runs_apart():
    write(
        "lengths.py",
        "def long_enough(prediction, *, least=3):\n    return len(prediction) >= least",
    )
    for least in (3, 10):
        result = howsure.score(
            {f"s{least}": SHORT}, metric=f"lengths:long_enough(least={least})", out="runs"
        )
        assert result.estimates[0].value == np.mean([len(text) >= least for text in SHORT])
    with pytest.raises(HowsureError, match=r"different settings \(least=10; defaults\)"):
        howsure.compare("runs")


def test_a_corpus_function_is_scipys_paired_bootstrap():
    lengths = [np.array(list(map(len, texts))) for texts in (SHORT, LONG, GOLD)]

    def gap(short, long, gold, axis):
        return (long.sum(axis) - short.sum(axis)) / gold.sum(axis)

    theirs = stats.bootstrap(lengths, gap, paired=True, method="percentile", rng=1)
    (ours,) = scored().comparisons
    assert (ours.value, ours.verdict) == (approx(gap(*lengths, axis=0)), "better")
    assert (ours.low, ours.high) == approx(tuple(theirs.confidence_interval), abs=0.002)
    assert ours.se == approx(theirs.standard_error, rel=0.06)


def test_a_median_has_an_interval_and_a_function_is_called_once_for_a_resample():
    calls = []

    @howsure.metric(corpus=True)
    def median_length(predictions):
        calls.append(1)
        return statistics.median(map(len, predictions))

    estimate = scored(median_length).estimates[0]
    assert estimate.low < estimate.value == statistics.median(map(len, SHORT)) < estimate.high
    assert len(calls) <= 2 * 1002


@pytest.mark.parametrize(
    "metric", [length_ratio, Ratio(name="length_ratio")], ids=["function", "class"]
)
def test_a_corpus_metric_reopens_without_its_code(metric):
    first = scored(metric, by="topic", out="runs")
    art = only(first.estimates, system="long", slice="topic=art")
    assert art.value == approx(length_ratio(LONG[1::2], GOLD[1::2]))
    for options in ({"by": "topic"}, {}):
        reopened = howsure.compare("runs", baseline="short", **options)
        ours, theirs = only(reopened.comparisons), only(first.comparisons)
        assert (ours.value, ours.verdict) == (approx(theirs.value), theirs.verdict)
        assert (ours.low, ours.high) == approx((theirs.low, theirs.high), abs=0.003)
        assert "length_ratio" in reopened.to_html()
    with pytest.raises(HowsureError, match="give its code, as in --metric"):
        howsure.compare("runs", seed=5)
    assert only(howsure.compare("runs", seed=5, metric=metric).comparisons).p < 0.01


def test_a_run_folder_never_has_code_imported_and_the_user_may_name_it():
    write("own.py", RATIO + "open('imported', 'w').close()\n")
    for name, texts in {"short": SHORT, "long": LONG, "gold": GOLD}.items():
        write(f"{name}.txt", "\n".join(texts))
    for name in ("short", "long"):
        line = f"score {name}.txt --references gold.txt --metric own:length_ratio --out runs"
        assert cli(*line.split()).returncode == 0
    Path("imported").unlink()
    done = cli("compare", "runs", "--baseline", "short", "--json")
    assert json.loads(done.stdout)["comparisons"][0]["low"] == approx(scored().comparisons[0].low)
    refused = cli("compare", "runs", "--seed", "1")
    assert (refused.returncode, "--metric own:length_ratio" in refused.stderr) == (2, True)
    assert not Path("imported").exists()
    assert cli("compare", "runs", "--seed", "1", "--metric", "own:length_ratio").returncode == 0


def test_results_and_seeds_of_separate_calls_are_compared():
    short, long = (howsure.score(s, references=GOLD, metric=length_ratio) for s in (SHORT, LONG))
    assert howsure.compare({"short": short, "long": long}).comparisons == scored().comparisons
    for seed, texts in enumerate((SHORT, LONG)):
        howsure.score({"one": texts}, references=GOLD, metric=length_ratio, out=f"seed{seed}")
    (mean,) = howsure.compare("one=seed0", "one=seed1").estimates
    assert mean.value == approx((length_ratio(SHORT, GOLD) + length_ratio(LONG, GOLD)) / 2)


@pytest.mark.parametrize(
    ("function", "references", "message"),
    [
        (lambda said, gold: float("nan"), ["a", "b"], "gave nan for the whole set"),
        (lambda said, gold: said, ["a", "b"], "TypeError"),
        (lambda said, gold: 1 / 0, ["a", "b"], "ZeroDivisionError"),
        (lambda said, gold: 1, [["a", "c"], "b"], "has 2 references"),
    ],
)
def test_a_faulty_corpus_function(function, references, message):
    with pytest.raises(HowsureError, match=message):
        howsure.score(
            ["a", "b"], references=references, metric=howsure.metric(function, corpus=True)
        )


def test_a_function_that_is_often_undefined_gets_no_interval():
    rare = howsure.metric(lambda said, gold: said.count("y") / gold.count("y"), corpus=True)
    result = howsure.score(["y"] + ["n"] * 19, references=["y"] + ["n"] * 19, metric=rare)
    assert (result.estimates[0].value, result.estimates[0].low) == (1, None)
    assert "undefined" in codes(result)


def test_fields_that_a_run_did_not_keep_are_never_taken_for_empty():
    write("p.csv", "prediction,reference,keyword\na cat,a cat,cat\na dog,a hen,hen\n")
    howsure.score("p.csv", metric="token_f1", out="runs")
    with pytest.raises(HowsureError, match="did not keep its items' fields, such as keyword"):
        howsure.compare("runs", metric=lambda said, *, item: item.fields.get("keyword", "") in said)
    assert (
        howsure.compare("runs", metric=lambda said, *, item: item.id == "0").estimates[0].value
        == 0.5
    )


def test_a_default_is_never_written_or_replaced_and_any_other_setting_is_signed():
    def graded(said, gold, *, key="secret-key", weights=None, output="f"):
        return (weights or {}).get("a", 1) * (output == "f")

    write("weighted.py", textwrap.dedent(inspect.getsource(graded)))
    for system, spec in {"a": "weighted:graded", "b": 'weighted:graded(weights={"a": 5})'}.items():
        result = howsure.score({system: SHORT}, references=GOLD, metric=spec, out="runs")
        assert "secret" not in result.to_json() + Path(f"runs/{system}/data/run.json").read_text()
    assert howsure.compare("runs/a").estimates[0].value == 1
    with pytest.raises(HowsureError, match="different settings"):
        howsure.compare("runs")
    assert howsure.compare("runs", metric="weighted:graded").comparisons[0].value == 0


def test_two_corpus_functions_with_one_name_are_not_compared():
    results = {
        name: howsure.score(
            {name: SHORT},
            references=GOLD,
            out="runs",
            metric=howsure.metric(function, name="m", corpus=True),
        )
        for name, function in {"a": lambda said: len(said[0]), "b": lambda said: 99}.items()
    }
    for source in ("runs", results):
        with pytest.raises(HowsureError, match="different functions that are both called m"):
            howsure.compare(source)


def test_a_corpus_function_may_not_change_its_arguments():
    @howsure.metric(corpus=True, takes="json")
    def padded(predictions):
        predictions[0].append("O")
        return 1

    with pytest.raises(HowsureError, match="work on a copy"):
        howsure.score([["O"], ["O", "O"]], metric=padded)


def test_show_gives_no_score_for_an_item_of_a_corpus_metric():
    scored(out="runs")
    assert "length_ratio" not in str(howsure.show("runs/short"))


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        (lambda said, gold: None, "gave None for the prediction"),
        (lambda said, gold: {"f1": 1}, "gave {'f1': 1} for the prediction"),
        (howsure.metric(lambda said, gold: dict(enumerate(said)), batch_size=2), "list of scores"),
    ],
)
def test_what_is_no_score_is_refused(metric, message):
    with pytest.raises(HowsureError, match=re.escape(message)):
        scored(metric)


def test_a_function_that_does_not_get_what_it_seems_to_expect_is_noted():
    def of_lists(predictions, references):
        return len(predictions) / len(references)

    def of_item(prediction, reference, item=None):
        return item is None

    def noted(metric):
        return "doubtful-score" in codes(howsure.score(SHORT, references=GOLD, metric=metric))

    assert noted(of_lists)
    assert noted(of_item)
    assert not noted(lambda prediction, reference, *, item=None: item is None)
