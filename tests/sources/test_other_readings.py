"""Sources that could be read in another way, or are asked for by another name."""

import json

import pytest
from pytest import approx

import howsure
from howsure import HowsureError
from howsure.sources import inspect_files, lm_eval
from tests.kit import codes, write


def assumed(result):
    return " ".join(note.message for note in result.notes if note.code == "assumed-column")


def test_folds_totals_say_that_they_are_not_paired_and_what_to_give():
    rows = [(m, s, f, 0.7 + (f + s) / 50) for m in "ab" for s in (1, 2) for f in range(3)]
    one_seed = "".join(f"{m},{f},{x}\n" for m, s, f, x in rows if s == 1)
    note = assumed(howsure.compare(write("cv.csv", f"model,fold,accuracy\n{one_seed}")))
    assert "not paired" in note
    assert "out-of-fold" in note
    seeded = "".join("{},{},{},{}\n".format(*row) for row in rows)
    note = assumed(howsure.compare(write("s.csv", f"model,seed,fold,accuracy\n{seeded}")))
    assert "Each fold is taken for one item" in note


def test_predictions_in_folds_that_divide_the_items_are_one_run():
    rows = "".join(
        f"{at},{at % 3},{at % 2},{at % 2 if at < 9 else 1 - at % 2}\n" for at in range(12)
    )
    result = howsure.score(write("cv.csv", f"id,fold,label,prediction\n{rows}"), metric="accuracy")
    assert [(e.value, e.n, e.repeats) for e in result.estimates] == [(approx(0.75), 12, 1)]


def test_names_in_an_unnamed_first_column_may_be_systems():
    rows = "ash,0.7\nbirch,0.6\ncedar,0.4\n"
    assert "head the first column system" in assumed(
        howsure.compare(write("a.csv", f",f1\n{rows}"))
    )
    assert "assumed-column" not in codes(howsure.compare(write("b.csv", f"item,f1\n{rows}")))


@pytest.mark.parametrize(
    ("name", "is_log"),
    [
        ("inspect-logs/log_formats.json", inspect_files.is_log),
        (
            "lm-eval-logs/gsm8k-gemma3/results_2025-09-09T13-31-53.431753.json",
            lm_eval.is_results_file,
        ),
    ],
)
def test_a_log_is_known_with_its_keys_sorted(data, tmp_path, name, is_log):
    path = tmp_path / "results.json"
    path.write_text(json.dumps(json.loads((data / name).read_text()), sort_keys=True))
    assert is_log(path)
    path.write_text(json.dumps({"eval": {"loss": 1}, "z": "padding" * 20, "results": {}}))
    assert not is_log(path)


@pytest.fixture
def checked_runs():
    write("evals/cases.jsonl", "".join(f'{{"prompt": "case {at}"}}\n' for at in range(8)))
    write("evals/support.toml", 'data = "cases.jsonl"\nchecks = [{ json = true }]\n')
    models = {
        f"m{most}": howsure.function(lambda p, most=most: "{}" if int(p[-1]) < most else "no")
        for most in (2, 4, 7)
    }
    howsure.run("evals/support.toml", model=models)


@pytest.mark.usefixtures("checked_runs")
def test_a_check_is_no_metric():
    with pytest.raises(HowsureError, match=r"json is a check.*--by check"):
        howsure.compare("runs/m2", "runs/m4", metric="json")
    with pytest.raises(HowsureError, match="json is a check"):
        howsure.run("evals/support.toml", model=str, metric="json")
    with pytest.raises(HowsureError, match="json is a check"):
        howsure.score(["{}"] * 8, task="evals/support.toml", metric="json")
    with pytest.raises(HowsureError, match='unknown metric "jsno"'):
        howsure.run("evals/support.toml", model=str, metric="jsno")
    claim = 'system = "b"\nbaseline = "a"\ntask = "evals/support.toml"\nmetric = "json"\n'
    for key, a, b in (("scores", "runs/m2", "runs/m4"), ("model", "openai:a", "openai:b")):
        systems = f'[systems.a]\n{key} = "{a}"\n[systems.b]\n{key} = "{b}"\n'
        with pytest.raises(HowsureError, match="json is a check"):
            howsure.study_check(write("s.toml", f"{systems}[[hypothesis]]\n{claim}"))


@pytest.mark.usefixtures("checked_runs")
def test_an_audit_takes_a_tasks_file_and_counts_no_answers_where_there_are_none():
    result = howsure.audit("runs", task="evals/support.toml")
    assert result.extra["audit"]["task"] == "support"
    assert "commonest_answer" not in {e.metric for e in result.estimates}
