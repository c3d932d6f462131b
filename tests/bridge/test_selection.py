"""Finding the harness's tasks, and refusing some before any data or model is touched."""

import pytest

import howsure
from howsure import HowsureError
from howsure.bridge import index
from howsure.bridge.selection import select
from tests.bridge.kit import Knows, group, task, yaml_file
from tests.kit import note, write


@pytest.fixture
def run(monkeypatch):
    monkeypatch.delattr("howsure.bridge.loading.load")
    return lambda *specs, **options: howsure.run(*specs, model=Knows("m", bool), **options)


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("humaneval_instruct", "no sandbox; the built-in task humaneval has"),
        ("humaneval_plus", r"the built-in task humaneval\+ has"),
        ("mbpp_plus", r"the built-in task mbpp\+ has"),
        ("cruxeval_input", "no sandbox; a task of your own"),
        ("prompt_robustness_math_algebra", "calls sympy.*parse_expr as it grades"),
        ("mmmu_val", "which is in mmmu_val, needs images"),
        ("common_voice_en", "needs sound"),
        ("code2text_go", "num_beams: 10"),
        ("arc_esy", "did you mean lm-eval:arc_easy"),
        ("arc_easy(num_fewshot=5)", "the command's --shots"),
        ("arc_easy(system=Hi)", "did you mean system_instruction"),
        ("nowhere/task.yaml", "cannot read"),
    ],
)
def test_refusals(run, name, reason):
    with pytest.raises(HowsureError, match=reason):
        run("lm-eval:arc_easy", f"lm-eval:{name}")


def test_a_users_task_that_runs_code_is_refused_though_it_does_not_say_so(run):
    stock = str(index.stock_folder() / "mbpp/mbpp.yaml")
    with pytest.raises(HowsureError, match="built-in task mbpp has"):
        run("lm-eval:" + yaml_file("mine.yaml", include=stock, task="mine", unsafe_code=False))
    code = "def docs(d):\n    return eval(d)\ndef go(c):\n    exec(c)\ndef f(d, r):\n    go(r)\n"
    write("tasks/u.py", code)
    with pytest.raises(HowsureError, match="calls exec as it grades"):
        run(task(process_results="!function u.f"))
    for safe in (
        {"process_docs": "!function u.docs"},
        {"process_results": "!function u.f", "unsafe_code": False},
    ):
        assert select(task(**safe)).definitions["sums"].refusal == ""


def test_faults_in_a_users_files(run):
    task("one")
    for spec, reason in (
        (group("g", ["one", "twp"], "acc"), 'lists "twp", which no file defines'),
        (group("h", ["h"], "acc"), "holds itself"),
        ("lm-eval:" + write("a.yaml", "task: a\n  b: ["), "a.yaml line 2 is not YAML"),
        ("lm-eval:" + write("b.yaml", "include: b.yaml"), "includes itself"),
        ("lm-eval:" + write("c.yaml", "doc_to_text: x"), "names no task"),
        ("lm-eval:" + write("d.yaml", b"task: caf\xe9"), "not YAML in UTF-8"),
    ):
        with pytest.raises(HowsureError, match=reason):
            run(spec)
    yaml_file("tasks/copy.yaml", task="one")
    with pytest.raises(HowsureError, match="both define one"):
        run("lm-eval:one(include_path=tasks)")
    for spelled in ("tasks/one.yaml", "lm_eval:tasks/one.yaml"):
        with pytest.raises(HowsureError, match=r"is written lm-eval:tasks/one\.yaml"):
            run(spelled)
    with pytest.raises(HowsureError, match="leave out --data"):
        run("lm-eval:arc_easy", data="items.csv")


def test_a_file_that_cannot_be_read_is_named_beside_those_that_can():
    task("one")
    write("tasks/two.yaml", "task: [")
    result = howsure.run("lm-eval:one(include_path=tasks)", model=Knows("m", bool), out=None)
    assert "two.yaml" in note(result, "dropped-source")


def test_the_index_is_the_harnesss_own_on_a_folder_with_groups_tags_and_templates():
    from lm_eval.tasks import TaskManager

    folder = index.stock_folder() / "bbh"
    theirs = TaskManager(include_path=str(folder), include_defaults=False).task_index
    ours = index.index_of(folder).definitions
    assert {n: (d.kind, d.file) for n, d in ours.items()} == {
        name: (entry.kind.name.lower(), str(entry.yaml_path or ""))
        for name, entry in theirs.items()
    }
    assert all(set(d.members) == theirs[n].tags for n, d in ours.items() if d.kind == "tag")


def test_names_wildcards_and_lists():
    assert len([d for d in select("lm-eval:mmlu").definitions.values() if d.kind == "task"]) == 57
    assert select("lm-eval:arc_ea?y,piqa").names == ["arc_easy", "piqa"]


def test_tasks_finds_them_and_an_unknown_name_suggests_them():
    found = howsure.tasks("arc", "easy")
    assert [row["name"] for row in found.extra["tasks"]] == ["arc/easy"]
    assert found.extra["lm_eval_tasks"][0]["name"] == "lm-eval:arc_easy"
    assert "lm-eval:sciq" in str(howsure.tasks("sciq"))
    (page,) = howsure.tasks("lm-eval:mmlu").extra["lm_eval_tasks"]
    assert (page["kind"], page["tasks"], page["metrics"]) == ("group", 57, ["acc"])
    assert "It cannot be run" in str(howsure.tasks("lm-eval:mbpp"))
    with pytest.raises(HowsureError, match=r"lm-evaluation-harness has lm-eval:triviaqa$"):
        howsure.run("TriviaQA", model="baseline:majority")
