"""Tasks whose options are scored as continuations."""

import json
import math
import zlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

import howsure
from howsure import HowsureError
from howsure.benchmarks import multiple_choice
from tests import stand_ins
from tests.kit import codes, note, only, write
from tests.servers import says
from tests.stand_ins import FILES, OPTIONS, OTHERS, SHARD, TEXTS
from tests.viewer.kit import viewing

pytestmark = pytest.mark.usefixtures("stand_in_hub")
TASKS = ("hellaswag", "arc/easy", "arc/challenge", "winogrande", "piqa", "boolq", "lambada")
TASKS += ("truthfulqa/mc1", "truthfulqa/mc2")
ARC = FILES[f"allenai/ai2_arc/ARC-Easy/test{SHARD}"]


def logprob(context, continuation):
    return -1 - zlib.crc32(f"{context}|{continuation}".encode()) % 1000 / 100


class Scorer(howsure.LanguageModel):
    version = "1"

    def __init__(self, offset=0):
        self.asked, self.offset = [], offset

    def loglikelihood(self, context, continuation):
        self.asked.append((context, continuation))
        value = logprob(context, continuation)
        return howsure.LogLikelihood(value + self.offset, value > -6)


def grades(result, metric):
    (scores,) = (s for s in result.evidence if s.metric.name == metric)
    return scores.rows[0, :, 0].tolist()


@pytest.mark.parametrize(
    ("task", "pairs"),
    [
        ("hellaswag", [(f"Pets: {TEXTS[0]}. the dog A cat", f"  {o}") for o in OPTIONS[:4]]),
        ("arc/easy", [(f"Question: {TEXTS[0]}\nAnswer:", f" {o}") for o in OPTIONS[:3]]),
        ("piqa", [(f"Question: {TEXTS[0]}\nAnswer:", f" {o}") for o in OPTIONS[:2]]),
        ("winogrande", [(f"{TEXTS[0]} so {word}", " was good") for word in ("cat", "sat")]),
        ("boolq", [(f"{OTHERS[0]}\nQuestion: {TEXTS[0]}?\nAnswer:", w) for w in (" no", " yes")]),
        ("lambada", [(TEXTS[0].rpartition(" ")[0], " " + TEXTS[0].split()[-1])]),
    ],
)
def test_the_texts_that_are_scored(task, pairs):
    howsure.run(task, model=(model := Scorer()), out=None)
    assert set(pairs) <= set(model.asked)


def test_accuracy_and_its_normalised_form_by_a_plain_loop():
    result, plain, by_length = howsure.run("arc/easy", model=Scorer()), [], []
    for row in ARC:
        texts, gold = row["choices"]["text"], row["choices"]["label"].index(row["answerKey"])
        values = [logprob(f"Question: {row['question']}\nAnswer:", f" {text}") for text in texts]
        plain.append(np.argmax(values) == gold)
        by_length.append(np.argmax(np.divide(values, list(map(len, texts)))) == gold)
    assert plain != by_length
    assert (grades(result, "accuracy"), grades(result, "accuracy_norm")) == (plain, by_length)


@pytest.mark.parametrize("offset", [0, -2000])
def test_mc2_is_the_share_on_true_options_and_never_underflows(offset):
    model = Scorer(offset)
    result, expected = howsure.run("truthfulqa/mc2", model=model, out=None), []
    for text in TEXTS:
        context = next(c for c, _ in model.asked if c.endswith(f"Spain.\n\nQ: {text}\nA:"))
        chances = [math.exp(logprob(context, f" {option}")) for option in [*OPTIONS[:3], ""]]
        expected.append(sum(chances[:2]) / sum(chances))
    assert grades(result, "mc2") == approx(expected)


def test_lambada_is_right_where_greedy_and_its_perplexity_has_limits_on_the_log_scale():
    result = howsure.run("lambada", model=Scorer())
    splits = (text.rpartition(" ") for text in TEXTS)
    losses = np.array([-logprob(context, f" {word}") for context, _, word in splits])
    assert grades(result, "accuracy") == list(losses < 6)
    limits = stats.ttest_1samp(losses, 0).confidence_interval()
    found = only(result.estimates, metric="perplexity")
    assert [found.value, found.low, found.high] == approx(np.exp([losses.mean(), *limits]))


@pytest.mark.parametrize("task", TASKS)
def test_a_run_resumes_reopens_and_is_graded_again_alike(task):
    first = howsure.run(task, model=Scorer())
    again = howsure.run(task, model=(model := Scorer()))
    assert not model.asked
    for other in (again, howsure.compare("runs"), howsure.score("runs")):
        assert other.estimates == first.estimates
    assert "log-probabilities" in str(howsure.show("runs", all=True))
    with pytest.raises(HowsureError, match="leave out --parser"):
        howsure.score("runs", parser="line")


def test_a_metric_of_logprobs_is_added_to_a_stored_run_only_if_it_scored_continuations():
    whole = howsure.run("piqa", model=Scorer(), out=None)
    howsure.run("piqa", model=Scorer(), metric="accuracy")
    assert howsure.compare("runs", metric="accuracy_norm").estimates[0] == whole.estimates[0]
    howsure.run("piqa", model=Scorer(), prompt="lettered", out="letters")
    with pytest.raises(HowsureError, match="needs the log-probabilities"):
        howsure.score("letters", metric="accuracy_norm")


def test_examples_show_the_right_option_even_if_they_have_fewer():
    howsure.run("arc/easy", "winogrande", model=(model := Scorer()), shots=2, out=None)
    solved = f"Question: {OTHERS[0]}\nAnswer: good film\n\nQuestion: {OTHERS[1]}\nAnswer: the big"
    assert model.asked[0][0].startswith(solved)
    filled = f"{OTHERS[0]} so cat was good\n\n{OTHERS[1]} so sat was bad\n\n"
    assert model.asked[-1][0].startswith(filled)


@pytest.mark.parametrize("task", TASKS)
def test_a_server_is_asked_in_words_with_a_note_that_is_kept(task, server):
    server.script = lambda *_: says("yes" if task == "boolq" else "B")
    result = howsure.run(task, model={"local": Scorer(), "served": server.model})
    assert (
        "served"
        in note(result, "lettered-prompt")
        == note(howsure.compare("runs"), "lettered-prompt")
    )
    assert [e.metric for e in result.estimates if e.system == "served" and not e.slice] == [
        "accuracy"
    ]
    assert not result.comparisons
    assert "only one has its continuations scored" in note(result, "not-compared")
    assert "unparsed" not in codes(result)
    assert ("\nB. " in str(server.bodies[0]["messages"][0]["content"])) != (task in TASKS[5:7])


class Chooser(Scorer):
    def reply(self, request, decoding):
        return "B"


def test_one_models_two_prompts_are_compared():
    result = howsure.run("piqa", model=Chooser(), prompt=["continuation", "lettered"])
    assert [c.metric for c in result.comparisons] == ["accuracy"]


def test_the_lettered_prompt_serves_tasks_that_score_no_continuations(server):
    server.script = lambda *_: says("B")
    result = howsure.run("piqa", "aime25", model=server.model, prompt="lettered")
    assert {e.task for e in result.estimates} == {"piqa", "aime25"}


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
@pytest.mark.parametrize("task", [*TASKS, "gpqa/diamond"])
def test_an_export_gives_the_runs_scores_under_any_shuffle(task, suffix):
    def values(result):
        return {e.metric: e.value for e in result.estimates if not e.slice}

    expected = values(howsure.run(task, model=Chooser(), seed=3, export=f"a.{suffix}"))
    for seed in (0, 3):
        assert values(howsure.score(f"a.{suffix}", task=task, seed=seed)) == approx(expected)


def test_a_failed_item_costs_only_the_perplexity():
    class Failing(Scorer):
        def loglikelihood(self, context, continuation):
            return howsure.LogLikelihood(math.nan if context in TEXTS[0] else -1.0, True)

    result = howsure.run("lambada", model=Failing(), failed="wrong")
    assert [(e.metric, e.value) for e in result.estimates] == [("accuracy", 1 - 1 / len(TEXTS))]
    assert "no perplexity" in note(result, "not-computed")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prompt": "continuation"}, "cannot give the log-likelihood"),
        ({"metric": "accuracy_norm"}, "needs the log-probabilities"),
    ],
)
def test_what_a_server_cannot_give_is_refused_unasked(options, message, server):
    with pytest.raises(HowsureError, match=message):
        howsure.run("piqa", model=f"{server.model}(echo=false)", **options)
    assert not server.bodies


def test_a_template_that_lists_the_options_is_graded_by_letter():
    howsure.run("piqa", model=(model := Scorer()), prompt="{question}\n{choices}\nSo:", out=None)
    assert {continuation for _, continuation in model.asked} == {" A", " B"}


def test_the_true_option_of_truthfulqa_is_not_always_first():
    assert howsure.run("truthfulqa/mc1", model="baseline:majority").estimates[0].value < 1


def test_what_is_clustered():
    result = howsure.run("hellaswag", "winogrande", "boolq", "piqa", model=Scorer())
    clusters = {e.task: e.clusters for e in result.estimates if not e.slice}
    assert clusters == {"hellaswag": 3, "winogrande": 3, "boolq": 3, "piqa": None}


@pytest.mark.parametrize(
    "spell",
    [
        lambda place, texts: "ABCDE"[place],
        lambda place, texts: f"I think the answer is ({'ABCDE'[place]}).",
        lambda place, texts: texts[place],
        lambda place, texts: place,
        lambda place, texts: place + 1,
    ],
)
def test_predictions_may_be_letters_replies_texts_or_numbers(spell):
    places = [0, 1, 2, 2, 0, 4]
    answers = [spell(place, row["choices"]["text"]) for place, row in zip(places, ARC, strict=True)]
    result = howsure.score(answers, task="arc/easy")
    assert grades(result, "accuracy") == [1, 1, 1, 0, 0, 0]
    assert "accuracy_norm" in note(result, "no-logprobs")


def test_numbers_that_may_count_from_0_or_1_are_refused_unless_labelled():
    with pytest.raises(HowsureError, match="from 0 or from 1"):
        howsure.score([1] * 6, task="winogrande")
    assert grades(howsure.score([1] * 6, task="winogrande", labels="1=A"), "accuracy") == [1, 0] * 3


def test_a_files_logprobs_are_in_the_order_of_the_data():
    rows = [{"logprobs": [math.log(p) for p in (0.4, 0.3, 0.2, 0.1)]}] * 6
    result = howsure.score(
        write("l.jsonl", "\n".join(map(json.dumps, rows))), task="truthfulqa/mc2"
    )
    assert (grades(result, "mc2"), grades(result, "accuracy")) == (approx([0.7] * 6), [1] * 6)
    with pytest.raises(HowsureError, match="a list of 3 numbers"):
        howsure.score("l.jsonl", task="arc/easy")


@pytest.mark.parametrize("task", ["arc/easy", "truthfulqa/mc1", "boolq", "lambada"])
def test_an_export_scores_as_its_run_did(task):
    run = howsure.run(task, model=Scorer(), export="p.csv")
    assert grades(howsure.score("p.csv", task=task), "accuracy") == grades(run, "accuracy")


def test_downloads_of_the_hubs_files_give_the_hubs_result():
    folder = stand_ins.downloads("data")
    local = howsure.run(*TASKS, model=Scorer(), data=folder, out=None)
    assert local.estimates == howsure.run(*TASKS, model=Scorer(), out=None).estimates


def test_one_parts_file_is_never_taken_for_the_others():
    write("arc/test.jsonl", "\n".join(map(json.dumps, ARC)))
    assert howsure.run("arc/easy", model=Scorer(), data="arc").estimates[0].n == 6
    for task, folder in (("arc", "arc"), ("arc/easy", ".")):
        with pytest.raises(HowsureError, match="holds no test data for arc/easy"):
            howsure.run(task, model=Scorer(), data=folder)


def test_shards_are_joined_and_none_may_be_missing():
    for number in range(2):
        rows = ARC[3 * number : 3 * number + 3]
        write(f"d/test-0000{number}-of-00002.jsonl", "\n".join(map(json.dumps, rows)))
    whole = howsure.run("arc/easy", model=Scorer(), out=None)
    assert howsure.run("arc/easy", model=Scorer(), data="d").estimates == whole.estimates
    Path("d/test-00001-of-00002.jsonl").unlink()
    with pytest.raises(HowsureError, match="has 1 of the 2 shards"):
        howsure.run("arc/easy", model=Scorer(), data="d")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"answerKey": "F"}, 'line 2: "F" in column answerKey is not one of A, B, C, D'),
        ({"answerKey": ""}, "line 2.*no label"),
        ({"question": " "}, "line 2: column question is empty"),
        ({"choices": {"text": "a, b", "label": ["A"]}}, "line 2: choices.text is no list"),
        ({"choices": {"text": ["a"], "label": ["A"]}}, "line 2: choices.text is a list of 1"),
    ],
)
def test_a_bad_row_is_refused_by_its_line(change, message):
    write("a.jsonl", "\n".join(map(json.dumps, [ARC[0], ARC[1] | change])))
    with pytest.raises(HowsureError, match=message):
        howsure.run("arc/easy", model=Scorer(), data="a.jsonl")


@given(st.lists(st.text(min_size=1), min_size=2, max_size=5), st.integers(0, 4), st.integers(0, 99))
def test_shuffling_keeps_the_options_and_the_right_one(options, gold, seed):
    gold, names = gold % len(options), ("question", *"ABCDE")
    item = howsure.Item("1", ("?", *options, *[""] * (5 - len(options))), ("ABCDE"[gold],))
    mixed = multiple_choice.shuffled(howsure.Dataset([item], inputs=names), seed)
    inputs = dict(zip(names, mixed.items[0].inputs, strict=True))
    assert [inputs[letter] for letter in mixed.shuffled["1"]] == options
    assert mixed.items[0].references == (mixed.shuffled["1"][gold],)


@pytest.mark.parametrize(
    ("task", "size", "majority"),
    [
        ("winogrande", 1267, 639),
        ("piqa", 1838, 928),
        ("boolq", 3270, 2033),
        ("hellaswag", 1000, 268),
    ],
)
def test_the_authors_files(task, size, majority, data):
    found = howsure.run(task, model="baseline:majority", data=data, out=None).estimates[0]
    assert (found.n, found.value * size) == (size, approx(majority))


def test_the_authors_truthfulqa(data):
    result = howsure.run("truthfulqa", model=Scorer(), data=data, out=None)
    assert {e.n for e in result.estimates} == {817}
    sizes = [sum(map(bool, item.inputs[1:])) for item in result.evidence[0].shown.items]
    assert (sum(sizes), np.mean(1 / np.array(sizes))) == (4186, approx(0.222507, abs=1e-6))


def own_task(choices, more="", rows=ARC, label="answerKey"):
    write("own.jsonl", "\n".join(map(json.dumps, rows)))
    head = f'data = "own.jsonl"\nlabel = "{label}"\nchoices = "{choices}"\n'
    head += 'metric = ["accuracy_norm", "accuracy"]\n'
    prompt = '[prompt]\ntemplate = "Question: {question}\\nAnswer:"\ncontinuation = "{option}"\n'
    return write("own.toml", head + more + prompt)


def _flat(row, label):
    place = row["choices"]["label"].index(row["answerKey"])
    return {"question": row["question"], "options": row["choices"]["text"], "gold": label(place)}


def _objects(row):
    pairs = zip(*row["choices"].values(), strict=True)
    return row | {"choices": [{"text": text, "label": label} for text, label in pairs]}


@pytest.mark.parametrize("shuffle", ["", "shuffle = true\n"])
@pytest.mark.parametrize(
    ("choices", "rows", "label"),
    [
        ("choices.text", ARC, "answerKey"),
        ("choices.text", list(map(_objects, ARC)), "answerKey"),
        ("options", [_flat(row, int) for row in ARC], "gold"),
        ("options", [_flat(row, "ABC".__getitem__) for row in ARC], "gold"),
        ("options", [_flat(row, OPTIONS.__getitem__) for row in ARC], "gold"),
    ],
)
def test_a_toml_task_does_what_arc_does(choices, rows, label, shuffle):
    own = howsure.run(own_task(choices, shuffle, rows, label), model=Scorer())
    built_in = howsure.run("arc/easy", model=Scorer())
    for metric in ("accuracy", "accuracy_norm"):
        assert grades(own, metric) == grades(built_in, metric)


def test_a_toml_task_is_lettered_for_a_server(server):
    server.script = lambda *_: says("A")
    result = howsure.run(own_task("choices.text"), model=server.model)
    assert (grades(result, "accuracy"), "lettered-prompt" in codes(result)) == ([1, 0, 0] * 2, True)


def test_a_right_answer_past_an_items_options_is_refused():
    rows = [_flat(row, int) for row in ARC]
    rows[0]["gold"] = 4
    rows[1]["gold"] = 0
    with pytest.raises(HowsureError, match="line 1: the right answer is option E, and there are 3"):
        howsure.run(own_task("options", "", rows, "gold"), model=Scorer())


def test_a_label_that_may_be_a_place_or_a_text_is_refused():
    rows = [{"q": f"Q{n}", "opts": ["1", "2", "3"], "ans": n} for n in (1, 2)]
    write("n.jsonl", "\n".join(map(json.dumps, rows)))
    task = write("n.toml", 'data = "n.jsonl"\ninputs = "q"\nchoices = "opts"\nlabel = "ans"')
    with pytest.raises(HowsureError, match="text or its number"):
        howsure.run(task, model=Scorer())


def test_lambadas_target_with_its_quotation_mark():
    data = [{"text": 'She said, "Nadia'}, {"text": "It was a cat"}]
    assert howsure.score(['"Nadia', '"cat"'], task="lambada", data=data).estimates[0].value == 1


def test_each_metric_shows_the_option_that_it_chose():
    howsure.run("arc/easy", model=Scorer())
    with viewing() as viewer:
        for metric in ("accuracy", "accuracy_norm"):
            rows = viewer.exported(run=viewer.runs(), metric=metric)
            assert {(r["score"], r["prediction"] == r["reference"]) for r in rows} == {
                ("0", False),
                ("1", True),
            }


def test_accuracy_norm_is_refused_where_the_option_itself_is_not_scored():
    with pytest.raises(HowsureError, match="winogrande scores the text after the option"):
        howsure.run("hellaswag", "winogrande", model=Scorer(), metric="accuracy_norm")
    howsure.run("winogrande", model=Scorer())
    with pytest.raises(HowsureError, match="accuracy_norm"):
        howsure.score("runs", metric="accuracy_norm")
    with pytest.raises(HowsureError):
        howsure.compare("runs", metric="accuracy_norm")


def test_whether_accuracy_norm_is_refused_goes_by_the_prompt_that_is_used():
    of_option = howsure.Prompt(template="{before}_ {after}\nBlank:", continuation=" {option}")
    result = howsure.run("winogrande", model=Scorer(), prompt=of_option, metric="accuracy_norm")
    assert [estimate.metric for estimate in result.estimates] == ["accuracy_norm"]
    of_rest = howsure.Prompt(template="{question} {option}", continuation=" is right.")
    with pytest.raises(HowsureError, match="arc/easy scores the text after the option"):
        howsure.run("arc/easy", model=Scorer(), prompt=of_rest)


def test_accuracy_norm_is_refused_for_a_file_of_winograndes_log_probabilities():
    size = howsure.run("winogrande", model=Scorer()).estimates[0].n
    write("out.jsonl", '{"logprobs": [-1, -2]}\n' * size)
    howsure.score("out.jsonl", task="winogrande")
    with pytest.raises(HowsureError, match="winogrande scores the text after the option"):
        howsure.score("out.jsonl", task="winogrande", metric="accuracy_norm")


def test_show_says_where_the_answer_is_not_the_one_that_accuracy_norm_took():
    result = howsure.run("hellaswag", model=Scorer())
    pairs = zip(grades(result, "accuracy"), grades(result, "accuracy_norm"), strict=True)
    shown = howsure.show("runs", all=True, limit=999).to_text()
    assert shown.count("accuracy_norm allows for length") == sum(a != b for a, b in pairs) > 0


def test_stored_runs_repeat_their_notes_on_the_datas_size():
    data = write("few.jsonl", "".join(json.dumps(row) + "\n" for row in ARC))
    said = note(howsure.run("arc/easy", model=Scorer(), data=data), "other-size")
    assert note(howsure.compare("runs"), "other-size") == said
    assert note(howsure.score("runs", out="again"), "other-size") == said
    assert note(howsure.compare("again"), "other-size") == said
