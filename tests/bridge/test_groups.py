"""Groups whose score is not simply that of all their items."""

from statistics import fmean

from pytest import approx
from scipy import stats

import howsure
from tests.bridge.kit import Knows, choice_task, group, number_in, task
from tests.kit import note, only, write


class BySubtask(Knows):
    """It is right on the first few items of each subtask."""

    def loglikelihood(self, context, continuation):
        number, subtask = number_in(context), int(context.split()[1][1:])
        says_yes = (number % 3 == 0) == (number < self.is_right[subtask])
        return (-1.0, True) if says_yes == (continuation == " yes") else (-2.0, False)


def test_subtasks_as_clusters_give_a_t_interval_on_their_scores():
    sizes, old, new = (
        (20, 60, 30, 30, 30, 30),
        (2, 12, 3, 6, 27, 24),
        (18, 54, 24, 27, 15, 18),
    )
    for at, size in enumerate(sizes):
        choice_task(f"s{at}", size)
    spec = group("all", [f"s{at}" for at in range(6)], "acc", by_size=False)
    fixed = howsure.run(spec, model=[BySubtask("old", old), BySubtask("new", new)])
    assert only(fixed.comparisons).verdict == "better"
    gaps = [(ours - theirs) / size for ours, theirs, size in zip(new, old, sizes, strict=True)]
    test = stats.ttest_1samp(gaps, 0)
    gap = only(howsure.compare("runs/old", "runs/new", cluster="subtask").comparisons)
    assert (gap.value, gap.low, gap.high) == approx((fmean(gaps), *test.confidence_interval()))
    assert (gap.p, gap.verdict) == (approx(test.pvalue), "inconclusive")
    for unpaired in (False, True):
        named = howsure.compare("runs", test="t", unpaired=unpaired)
        assert "has the default test" in note(named, "not-computed")


def test_items_with_no_value_that_shift_the_weights_are_noted():
    code = "def f(doc, _): return {'acc': float('nan') if doc['gap'] else doc['score']}"
    write("tasks/own.py", code)
    metrics = [{"metric": "acc", "aggregation": "nanmean", "higher_is_better": True}]
    for name, score in (("ones", 1.0), ("zeros", 0.0)):
        rows = [{"q": f"q{n}", "a": "", "score": score, "gap": n * score >= 10} for n in range(40)]
        task(name, rows, process_results="!function own.f", metric_list=metrics)
    result = howsure.run(group("all", ["ones", "zeros"], "acc"), model=Knows("a", bool))
    assert only(result.estimates).value == approx(10 / 50)
    assert "items that have a value" in note(result, "group-total")


def test_subtasks_at_both_ends_allow_for_an_unseen_item_in_each():
    for at in range(3):
        choice_task(f"s{at}", 10)
    spec = group("all", ["s0", "s1", "s2"], "acc", by_size=False)
    score = only(howsure.run(spec, model=BySubtask("a", (0, 10, 10))).estimates)
    # A subtask that is right 18% of the time still shows none of ten in one run of seven.
    assert score.low < (0 + 0.82 + 1) / 3 < (0.18 + 1 + 1) / 3 < score.high
