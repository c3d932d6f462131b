"""In the viewer, a task's run and its log both show the answer that the chosen metric graded."""

import pytest

import howsure
from tests.bridge.kit import Knows, choice_task, harness_log, task
from tests.viewer.kit import viewing


def opened(kind, spec, name, model):
    if kind == "log":
        harness_log(model, [name], "logs")
    else:
        howsure.run(spec, model=model)
    return viewing(f"{kind}s")


@pytest.mark.parametrize("kind", ["run", "log"])
def test_each_filter_has_its_own_answers(kind):
    def regex(name, pattern):
        steps = [{"function": "regex", "regex_pattern": pattern}, {"function": "take_first"}]
        return {"name": name, "filter": steps}

    spec = task(filter_list=[regex("strict", r"(\d\d)"), regex("loose", r"(\d+)")])
    with opened(kind, spec, "sums", Knows("m", lambda _: True)) as viewer:
        for name, unread in (("strict", 9), ("loose", 0)):
            picked = {"run": viewer.runs(), "metric": f"exact_match:{name}"}
            assert viewer.counts(**picked)["Unparsed"] == unread
        assert viewer.exported(**picked)[0]["prediction"] == "1"


@pytest.mark.parametrize("kind", ["run", "log"])
def test_normalised_accuracy_has_the_option_that_is_likeliest_for_its_length(kind):
    """Where "no" has -1 and "certainly" -2, the second has more for each character."""
    metrics = [{"metric": "acc"}, {"metric": "acc_norm"}]
    spec, model = choice_task(doc_to_choice=["no", "certainly"], metric_list=metrics), Knows("m", 0)
    model.loglikelihood = lambda _, option: (-1.0, True) if option == " no" else (-2.0, False)
    with opened(kind, spec, "picks", model) as viewer:
        for metric, chosen in (("accuracy", "no"), ("acc_norm", "certainly")):
            rows = viewer.exported(run=viewer.runs(), metric=metric)
            assert {row["prediction"].strip() for row in rows} == {chosen}
            assert all(float(row["score"]) == (row["reference"] == chosen) for row in rows)


def test_mutual_information_is_shown_with_its_prompt():
    """After the prompt "no" is the likelier, but "yes" gains more from it."""
    scores = {
        (True, " no"): -2.0,
        (True, " yes"): -3.0,
        (False, " no"): -1.0,
        (False, " yes"): -9.0,
    }
    model = Knows("m", 0)
    model.loglikelihood = lambda context, option: (scores[bool(context), option], False)
    spec = choice_task(size=3, metric_list=[{"metric": "acc_mutual_info"}])
    assert howsure.run(spec, model=model).estimates[0].value == pytest.approx(1 / 3)
    output = howsure.read_run("runs").records()[0].outputs[0]
    assert (output["options"], output["prediction"]) == ([" no", " yes"], " no")
    assert (output["prompt"], output["logprobs"]) == ("Say picks q0", [-2, -3, -1, -9])
    assert "Say picks q0" in str(howsure.show("runs", all=True))
