import csv
from pathlib import Path

import pytest
import sacrebleu

import howsure
from howsure import HowsureError
from tests import tiny
from tests.kit import ROOT, codes, only, write

TABLE = (
    "id,q,passage,y,stars,topic\n1,a,x,Spam,1,t\n2,b,y, spam ,2,t\n3,c,z,ham,4,u\n4,d,w,ham,3,u\n"
)


def task(*lines):
    write("task/items.csv", TABLE)
    return write("task/mail.toml", "\n".join(['data = "items.csv"', *lines]))


def test_classes_numbers_and_texts():
    spam = task(
        'inputs = ["q", "passage"]',
        'label = "y"',
        'metric = ["f1", "accuracy"]',
        'positive = "spam"',
        'by = "topic"',
    )
    result = howsure.run(spam, model=lambda q, passage: "SPAM" if passage in "xyz" else "ham")
    assert [(e.task, e.metric, e.value) for e in result.estimates if not e.slice] == [
        ("mail", "f1", 0.8),
        ("mail", "accuracy", 0.75),
    ]
    assert only(result.estimates, metric="accuracy", slice="topic=u").value == 0.5
    stars = task('inputs = "q"', 'label = "stars"', 'metric = "spearman"')
    assert howsure.run(stars, model=lambda q: ord(q)).estimates[0].value == pytest.approx(
        1 - 6 * 2 / 60
    )
    copy = task('inputs = ["q", "passage"]', 'label = ["q", "passage"]', 'metric = "exact_match"')
    assert (
        howsure.run(copy, model=lambda q, passage: passage if q < "c" else "?").estimates[0].value
        == 0.5
    )


def test_a_bare_table_a_python_task_and_a_batched_function():
    batches = []
    model = howsure.function(
        lambda texts: batches.append(texts) or ["ham"] * len(texts), batch_size=3
    )
    assert (
        howsure.run(write("t.csv", TABLE), model=model, column=["prompt=q", "reference=y"])
        .estimates[0]
        .value
        == 0.5
    )
    assert batches == [["a", "b", "c"], ["d"]]
    items = [howsure.Item(str(n), (str(n),), ("odd" if n % 2 else "even",)) for n in range(10)]
    parity = howsure.Task(
        name="parity", load=lambda _: howsure.Dataset(items), ability="classify", metrics=("mcc",)
    )
    assert howsure.run(parity, model=lambda n: ["even", "odd"][int(n) % 2]).estimates[0].value == 1


def test_numbers_stand_for_classes_only_in_a_stated_order():
    model = howsure.hf(tiny.model(), tiny.tokenizer())
    lines = 'inputs = "q"', 'label = "y"'
    assert "assumed-labels" in codes(howsure.run(task(*lines), model=model))
    assert "assumed-labels" not in codes(howsure.run(task(*lines), model=model, labels="spam,ham"))
    assert "assumed-labels" not in codes(
        howsure.run(task(*lines, 'labels = ["spam", "ham"]'), model=model)
    )


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (['input = "q"'], "did you mean inputs"),
        (['inputs = "q"', 'label = "why"'], 'unknown column "why"'),
        (
            ['inputs = "q"', 'label = "y"', 'labels = ["ham", "eggs"]'],
            'line 2: "Spam".*not one of ham, eggs',
        ),
        (['inputs = "q"', 'label = "y"', 'metric = "acuracy"'], "did you mean accuracy"),
        (['inputs = "q"', 'label = "y"', 'metric = ["accuracy", "pearson"]'], "does not suit"),
        (['inputs = ["q", "passage"]', 'label = "y"'], "must take 2 arguments"),
        (["inputs = {a = 1}"], "must be a text"),
        (["inputs = [{a = 1}]"], "inputs must be a text"),
        (['inputs = "q"', "[prompt]", "stop = [{a = 1}]"], "stop must be a text"),
        (["inputs = q"], "not valid TOML.*line 2"),
    ],
)
def test_a_faulty_task_file(lines, message):
    with pytest.raises(HowsureError, match=message):
        howsure.run(task(*lines), model=lambda q: "ham")


def test_data_is_scored_whatever_its_name():
    write("task/examples.csv", "q,y\ne,ham\nf,spam\n")
    mail = task('inputs = "q"', 'label = "y"', 'train = "examples.csv"')
    data = write("train_hard.csv", "q,y\ng,ham\nh,ham\ni,ham\nj,ham\nk,spam\n")
    (found,) = howsure.run(mail, data=data, model=lambda q: "ham").estimates
    assert (found.n, found.value) == (5, 0.8)


def test_a_run_is_told_where_bleu_takes_a_tokenizer():
    gold, said = "今天天气很好我们去公园散步", "今天天气很好我们去学校"
    write("zh.csv", f"q,y\na,{gold}\nb,{gold}\n")
    zh = write("zh.toml", 'data = "zh.csv"\ninputs = "q"\nlabel = "y"\nmetric = "bleu"')
    result = howsure.run(zh, model=lambda q: said, export="out.jsonl")
    assert any("--metric 'bleu(tokenize=zh)'" in note.message for note in result.notes)
    expected = sacrebleu.corpus_bleu([said] * 2, [[gold] * 2], tokenize="zh").score / 100
    rescored = howsure.score("out.jsonl", task=zh, tokenize="zh")
    assert rescored.estimates[0].value == pytest.approx(expected)


def test_exported_text_stays_text():
    copy = task('inputs = "q"', 'label = "passage"', 'metric = "exact_match"')
    howsure.run(copy, model={"@me": lambda q: "=1+1" if q == "a" else "-5"}, export="out.csv")
    rows = list(csv.DictReader(Path("out.csv").read_text().splitlines()))
    assert [(row["system"], row["prediction"]) for row in rows[:2]] == [
        ("'@me", "'=1+1"),
        ("'@me", "-5"),
    ]


def test_the_demo():
    models = ["baseline:majority", "hf:distilbert/distilbert-base-uncased-finetuned-sst-2-english"]
    found = only(howsure.run(ROOT / "examples/reviews.toml", model=models).comparisons)
    assert (found.n, found.verdict) == (150, "better")
