"""The items of an HTML report: each with what was asked and all that was said."""

import contextlib
import gzip
import json
import random
import re
import shutil
from pathlib import Path

import pytest
import sacrebleu
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import howsure
from howsure.metrics.item_scores import scores_of_items
from howsure.report import entities, passages
from howsure.report.item_parts import Fold, Passage
from howsure.report.word_diff import differences
from tests.judging.test_judging import fair, outputs
from tests.kit import write
from tests.report import reading
from tests.report.kinds import HOSTILE
from tests.servers import echo_task, says


def cases(page, result):
    """The page with every list and item open, and the lists' titles."""
    result.save("r.html")
    tab = page(Path("r.html").absolute().as_uri())
    tab.evaluate("document.querySelectorAll('.items > details, .case').forEach(d => d.open = true)")
    return tab, tab.locator(".items > details > summary").all_inner_texts()


def lines(path):
    return path.read_text().split("\n")[:-1]


def test_the_items_that_differ_can_be_read(page):
    answers = {"old": ["x", "no", "no", "z"], "new": [HOSTILE, "y", "y", "z"]}
    result = howsure.score(answers, references=["x", "y", "y", "z"], metric="exact_match")
    tab, titles = cases(page, result)
    assert titles == ["new does better than old on 2 items", "old does better than new on 1 item"]
    assert tab.locator(".case").last.locator("pre").all_inner_texts() == ["x", "x", HOSTILE]


@pytest.mark.parametrize("way", ["scored", "saved", "graded again"])
def test_gsm8k_has_whole_solutions(data, page, way):
    with gzip.open(data / "gsm8k/example_model_solutions.jsonl.gz", "rt") as stream:
        rows = list(map(json.loads, stream))[:60]
    problems = list(map(json.loads, lines(data / "gsm8k/test.jsonl")[:60]))
    start = "Let us think about it. " * 100
    solutions = {
        name: [start + row[name]["solution"] for row in rows]
        for name in ("6b_finetuning", "175b_verification")
    }
    result = howsure.score(solutions, task="gsm8k", data=problems, out="runs")
    if way == "graded again":
        howsure.score("runs", metric=["accuracy", "exact_match"], out="again")
    if way != "scored":
        result = howsure.compare(
            *(f"{'runs' if way == 'saved' else 'again'}/{n}" for n in solutions)
        )
        (shown,) = howsure.show("runs/6b_finetuning", item="3").extra["items"]
        assert shown["answers"][0]["replies"] == [solutions["6b_finetuning"][3]]
    case = cases(page, result)[0].locator(".case").first
    number = int(case.locator("summary code").inner_text())
    assert ("Question", rows[number]["question"]) in reading.passages(case)
    for side, own in zip(case.locator(".side").all(), solutions.values(), strict=True):
        read = own[number].rpartition("A: ")[2].replace(",", "")
        assert reading.passages(side) == [("Answer read", read), ("Output", own[number])]


@pytest.mark.parametrize("way", ["a table", "labelled runs"])
def test_with_seeds_no_item_shows_only_equal_outputs(page, way):
    rng = random.Random(0)
    said = {
        (s, k): [rng.choice("yyn") for _ in range(30)] for s in ("old", "new") for k in (1, 2, 3)
    }
    if way == "a table":
        rows = [
            {"system": s, "seed": k, "item": at, "prediction": text, "score": int(text == "y")}
            for (s, k), own in said.items()
            for at, text in enumerate(own)
        ]
        result = howsure.compare(rng.sample(rows, len(rows)))
    else:
        named = {f"{s}{k}": own for (s, k), own in said.items()}
        howsure.score(named, references=["y"] * 30, metric="exact_match", out="runs")
        result = howsure.compare(*(f"{s}=runs/{s}{k}" for s, k in said))
    shown = cases(page, result)[0].locator(".case").all()
    totals = [
        [sum(said[s, k][at] == "y" for k in (1, 2, 3)) for s in ("old", "new")] for at in range(30)
    ]
    assert len(shown) == sum(old != new for old, new in totals)
    for case in shown:
        at = int(case.locator("summary code").inner_text())
        for system, side in zip(("old", "new"), case.locator(".side").all(), strict=True):
            seeds = {
                int(seed): fold.locator("pre").inner_text()
                for fold in side.locator(".fold").all()
                for seed in re.findall(r"\d", fold.locator("summary").inner_text())
            }
            assert seeds == {k: said[system, k][at] for k in (1, 2, 3)}


def test_an_unanswerable_question_and_an_abstention_say_no_answer(page):
    rows = [
        {"id": name, "title": name, "context": "Ash is a tree.", "question": "?", "answers": gold}
        for name, gold in (("a", ["Ash"]), ("b", []))
    ]
    answers = {"bold": {"a": "Ash", "b": "a tree"}, "shy": {"a": "Ash", "b": ""}}
    tab, _ = cases(page, howsure.score(answers, task="squad/v2", data=rows))
    assert reading.passages(tab.locator(".case"))[2:] == [
        ("Reference", "no answer"),
        ("Output", "a tree"),
        ("Output", "no answer"),
    ]


def test_wmt_has_the_lines_that_differ_with_their_source_and_the_widest_gaps_first(data, page):
    name = "generaltest2022.en-de"
    source = lines(data / f"wmt22/sources/{name}.src.en")
    gold = lines(data / f"wmt22/references/{name}.ref.A.de")
    said = {s: lines(data / f"wmt22/system-outputs/{name}.hyp.Online-{s}.de") for s in "WB"}
    tables = {
        s: {"source": source, "prediction": own, "reference": gold} for s, own in said.items()
    }
    result = howsure.score(tables, metric=["bleu", "chrf"], resamples=200, out="runs")
    for scores in result.evidence:
        theirs = (
            sacrebleu.sentence_bleu if scores.metric.name == "bleu" else sacrebleu.sentence_chrf
        )
        ours = scores_of_items(scores.metric, scores.rows).values[0, :300]
        pairs = zip(said[scores.system][:300], gold, strict=False)
        assert 100 * ours == approx([theirs(text, [reference]).score for text, reference in pairs])
    tab, titles = cases(page, howsure.compare("runs/W", "runs/B", resamples=200))
    assert sum(a != b for a, b in zip(*said.values(), strict=True)) == 1773
    assert titles == ["B and W differ on 1,773 items"]
    numbers = list(map(int, tab.locator(".case > summary code").all_inner_texts()))
    bleu = [
        [sacrebleu.sentence_bleu(t, [g]).score for t, g in zip(own, gold, strict=True)]
        for own in said.values()
    ]
    gaps = [abs(a - b) for a, b in zip(*bleu, strict=True)]
    assert [gaps[number] for number in numbers] == approx(sorted(gaps, reverse=True)[:300])
    assert reading.passages(tab.locator(".case").first)[0] == ("Source", source[numbers[0]])


def test_a_source_goes_by_its_id_and_changes_no_hash():
    rows = [{"id": at, "question": f"q{at}", "prediction": "a"} for at in range(4)]
    gold = [{"id": at, "reference": "a"} for at in range(4)]
    bare = [{"id": row["id"], "prediction": "a"} for row in rows]
    howsure.score({"with": rows[::-1]}, references=gold, metric="exact_match", out="runs")
    howsure.score({"without": bare}, references=gold, metric="exact_match", out="runs")
    records = howsure.read_run("runs/with").records()
    assert [record.sources for record in records] == [{"question": f"q{at}"} for at in range(4)]
    assert howsure.compare("runs").comparisons[0].n == 4


def test_lm_evals_logs_have_their_prompts_and_options(data, page):
    logs = [data / "lm-eval-logs" / n for n in ("distilbert__distilgpt2", "openai-community__gpt2")]
    case = cases(page, howsure.compare(*logs, task="rte_local"))[0].locator(".case").first
    number = int(case.locator("summary code").inner_text())
    for log, side in zip(logs, case.locator(".side").all(), strict=True):
        row = json.loads(lines(next(log.glob("samples_rte*")))[number])
        assert side.locator(".log").all_inner_texts() == [
            f"log p {float(response[0][0]):.2f}" for response in row["resps"]
        ]
    assert reading.passages(case)[:2] == [
        ("Prompt", row["arguments"]["gen_args_0"]["arg_0"]),
        ("Reference", ["True", "False"][int(row["target"])]),
    ]


def test_a_log_that_has_gone_leaves_a_report_with_a_word(data):
    logs = [shutil.copy(data / f"inspect-logs/arc_{name}.json", ".") for name in ("qwen", "sonnet")]
    result = howsure.compare(*logs)
    Path(logs[0]).unlink()
    assert "Its output cannot be shown" in result.to_html()


def test_a_servers_thinking_is_kept_and_folded(server, page):
    def script(question, body):
        return says(question if body["model"] == "a" else "no", reasoning_content="Hm. " * 5)

    server.script = script
    models = [f"{name}=openai:{name}@{server.url}" for name in "ab"]
    result = howsure.run(echo_task(2), model=models, metric="exact_match")
    assert howsure.read_run("runs/a").records()[0].outputs[0]["thinking"] == "Hm. " * 5
    side = cases(page, result)[0].locator(".side").last
    assert side.locator("summary").all_inner_texts() == ["Thinking, 20 characters"]
    assert reading.passages(side) == [("Output", "no")]


def test_long_outputs_make_a_shorter_list_and_are_not_cut():
    long = {
        name: [f"{name} {at} " + "word " * 100_000 for at in range(9)] for name in ("old", "new")
    }
    result = howsure.score(long, references=long["new"], metric="exact_match")
    page = result.to_html()
    assert "These are 4 of them." in page
    assert page.count("word " * 100_000) == 3 * 4


def test_a_report_of_show_has_whole_prompts():
    write("long.csv", f"prompt,reference\nstart {'x' * 2000} end,a\n")
    howsure.run("long.csv", model=lambda _: "b", metric="exact_match")
    shown = howsure.show("runs")
    assert ("start" in str(shown), "start" in shown.to_html()) == (False, True)


WORDS = st.lists(st.sampled_from(["a", "bb", "字", "é", ".", "\n", "  "]), max_size=12).map(
    " ".join
)


@given(WORDS, WORDS)
def test_what_is_not_marked_is_the_same_in_both_texts(ours, theirs):
    def unmarked(text, other):
        stretches = (
            s for _, own in Passage("", text, marks=differences(text, other)).blocks() for s in own
        )
        pieces = list(stretches)
        assert "".join(piece.text for piece in pieces) == text
        return " ".join(piece.text for piece in pieces if not piece.mark).split()

    left = unmarked(ours, theirs), unmarked(theirs, ours)
    assert len(left[0]) == len(left[1]) or left == (ours.split(), theirs.split())


def test_only_near_texts_are_marked():
    text = "the old mill stands by the river"
    assert [text[a:b] for a, b, *_ in differences(text, "the new mill stood by the river")] == [
        "old",
        "stands",
    ]
    assert differences(text, "seven goats crossed the frozen lake") == []
    assert [(a, b) for a, b, *_ in differences("今天天气很好", "今天天气不好")] == [(4, 5)]


@given(st.lists(st.sampled_from(["<think>", "</think>", "a", "b c", "\n", "```\n"]), max_size=8))
def test_a_reply_loses_nothing_but_blank_space(pieces):
    def texts(parts):
        for part in parts:
            if isinstance(part, Fold):
                yield from texts(part.parts)
            elif part.style != "absent":
                yield "".join(stretch.text for _, own in part.blocks() for stretch in own)

    reply = "".join(pieces)
    shown = "".join(texts(passages.of_messages([{"role": "assistant", "content": reply}])))
    assert "".join(shown.split()) == "".join(reply.split())


@pytest.mark.parametrize(
    ("sentence", "said", "gold", "wanted"),
    [
        (
            ["Al", "met", "Bo"],
            ["B-P", "B-X", "O"],
            ["B-P", "O", "B-P"],
            ["Al P", "met X, wrong", "Bo P, missed"],
        ),
        ("Al met Bo Li", [[2, 4, "P"]], ["O", "O", "B-P", "I-P"], ["Bo Li P"]),
        ("Al met Bo Li", [[7, 12, "P"]], [[7, 12, "P"]], ["Bo Li P"]),
        ("Al met Bo Li", [[0, 2, "P"]], [[0, 2, "P"]], []),  # Al, or Al met?
    ],
)
def test_entities_are_marked_on_their_words(sentence, said, gold, wanted):
    passage = entities.tagged("", sentence, said, gold)
    assert [f"{passage.text[a:b]} {label}" for a, b, _, label in passage.marks] == wanted
    assert wanted or passage.text == "P from 0 to 2"


@pytest.mark.parametrize("way", ["score", "saved", "compare"])
def test_each_system_has_its_own_prompt(page, way):
    for name, said in (("a", "yes"), ("b", "no")):
        write(
            f"{name}.csv",
            f"id,prompt,prediction,reference,score\n1,Ask {name},{said},yes,{int(name == 'a')}\n",
        )
    result = howsure.score("a.csv", "b.csv", metric="exact_match", out="runs")
    if way != "score":
        result = howsure.compare(*(("runs",) if way == "saved" else ("a.csv", "b.csv")))
    sides = cases(page, result)[0].locator(".side").all()
    assert [reading.passages(side)[0] for side in sides] == [
        ("Prompt", "Ask a"),
        ("Prompt", "Ask b"),
    ]


def test_a_result_shows_the_outputs_that_it_scored_or_says_that_it_cannot():
    def run(old, **options):
        models = {"old": lambda _: old, "new": lambda question: question}
        howsure.run(echo_task(2), model=models, metric="exact_match", **options)

    run("at first")
    results = [howsure.compare("runs") for _ in range(2)]
    run("later", fresh=True)
    Path("elsewhere").mkdir()
    with contextlib.chdir("elsewhere"):
        page = results[0].to_html()
    assert ("at first" in page, "later" in page, "cannot be shown" in page) == (True, False, False)
    shutil.rmtree("runs")
    run("later")
    for page in (result.to_html() for result in results):
        assert ("later" in page, "cannot be shown" in page) == (False, True)


def test_a_table_that_has_changed_is_not_quoted():
    write("t.csv", "system,item,output,score\na,1,first,1\nb,1,second,0\n")
    result = howsure.compare("t.csv")
    write("t.csv", "system,item,output,score\nb,1,second!,0\na,1,first,1\n")
    assert "t.csv has changed or gone since it was read" in result.to_html()


@pytest.mark.parametrize(
    ("name", "task", "options"),
    [("gpqa_{}.csv", "", {}), ("{}.csv", "gpqa_diamond", {"task": "science=gpqa_diamond"})],
)
def test_gpqas_texts_stay_out_whatever_the_task_is_called(name, task, options):
    for system, score in (("a", 1), ("b", 0)):
        row = {"item": 1, "question": "a secret", "score": score} | ({"task": task} if task else {})
        write(name.format(system), f"{','.join(row)}\n{','.join(map(str, row.values()))}\n")
    page = howsure.compare(*map(name.format, "ab"), **options).to_html()
    assert ("secret" in page, "not to be published" in page) == (False, True)


def test_a_judges_folder_has_its_reasons_and_needs_no_answers_for_its_figures(page):
    howsure.judge_pairwise(outputs(), judge=lambda prompt: f"Because. {fair(prompt)}")
    tab, titles = cases(page, howsure.judge_pairwise("runs"))
    assert titles[0] == "new does better than old on 8 items"
    old, new = map(reading.passages, tab.locator(".case").first.locator(".side").all())
    assert {name.partition(", ")[2]: text for name, text in new[1:]} == {
        "shown before old: won": "Because. [[A]]",
        "shown after old: won": "Because. [[B]]",
    }
    assert all(name.endswith("lost") for name, _ in old[1:])
    next(Path("runs").rglob("answers.jsonl")).unlink()
    assert "cannot be shown" in howsure.judge_pairwise("runs").to_html()
