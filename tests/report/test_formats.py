"""Reports: what they say, and that names and outputs stay text in each."""

import hashlib
import json
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from pytest import approx

import howsure
from howsure import HowsureError
from howsure.core.errors import printable
from howsure.report import latex, markdown
from tests import tiny
from tests.judging.test_judging import fair, outputs
from tests.kit import cli, paired, write

HOSTILE = "<script>alert(1)</script><img src=http://example.org/x> $\\frac{ 模型"
GITHUB = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def three():
    """`near` differs from `top` on 9 + 7 items, and `far` on 40 + 0."""
    top = np.arange(200) < 150
    near = top ^ np.isin(np.arange(200), range(141, 157))
    return {"far": (np.arange(200) < 110) * 1, "top": top * 1, "near": near * 1}


def classified():
    tiny.sst2()
    models = {HOSTILE: lambda text: 1, "short": lambda text: int(len(text) < 30)}
    return howsure.run("glue/sst2", data="sst2.tsv", model=models, margin=0.05)


def dated():
    rows = [
        {"item": at, "system": name, "date": f"2024-{at % 6 + 1:02}-05", "score": int(at % 6 < k)}
        for name, k in ((HOSTILE, 3), ("b", 5))
        for at in range(90)
    ]
    return howsure.compare(rows, split_date="2024-04-01")


def studied(verb):
    write("s.csv", "a,b\n" + "1,0\n1,1\n0,0\n" * 20)
    write(
        "s.toml",
        f"title = '{HOSTILE}'\n[systems.a]\nscores = 's.csv'\n[systems.b]\nscores = 's.csv'\n"
        f"[[hypothesis]]\nstatement = '{HOSTILE}'\nsystem = 'a'\nbaseline = 'b'\ntask = 't'\n"
        "metric = 'score'\nmargin = 0.1\n",
    )
    return verb("s.toml")


def scanned():
    texts = [
        " ".join(f"w{at}x{word}" for word in range(15)) + HOSTILE * (at < 1) for at in range(30)
    ]
    table = {"prompt": texts, "reference": ["x"] * 30}
    return howsure.overlap(table, texts[:5], scores={"a": [1] * 15 + [0] * 15})


KINDS = {
    "classes": (classified, 3),
    "field": (lambda: howsure.compare(three()), 2),
    "texts": (
        lambda: howsure.score(
            {"a": [HOSTILE, "a b c d e"] * 5, "b": ["a b c d", "a b c d e"] * 5},
            references=["a b c d e"] * 10,
            metric="bleu",
        ),
        2,
    ),
    "dates": (dated, 2),
    "ratings": (
        lambda: howsure.rank([(HOSTILE, "b", "a"), ("b", "c", "a"), ("c", HOSTILE, "tie")] * 9),
        1,
    ),
    "agreement": (lambda: howsure.agree({HOSTILE: [1, 2, 1, 2] * 9, "b": [1, 2, 2, 2] * 9}), 1),
    "power": (lambda: howsure.power(effect=0.03, agreement=0.9), 1),
    "judged": (lambda: howsure.judge_pairwise(outputs(), judge=fair), 3),
    "overlap": (scanned, 2),
    "audit": (lambda: howsure.audit({**three(), HOSTILE: np.arange(200) % 2}), 2),
    "checklist": (lambda: studied(howsure.study_check), 0),
    "study": (lambda: studied(howsure.study_run), 1),
    "items": (lambda: classified() and howsure.show("runs/short"), 0),
    "tasks": (howsure.tasks, 0),
}


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_opens_offline_with_its_figures(kind, page):
    make, figures = KINDS[kind]
    result = make()
    result.save("r.html")
    opened = page(Path("r.html").absolute().as_uri(), viewport={"width": 400, "height": 800})
    assert opened.locator("figure svg").count() == figures
    assert opened.locator("script, img").count() == 0
    assert opened.evaluate("document.documentElement.scrollWidth") <= 400
    assert f"howsure {howsure.__version__}" in opened.inner_text(".repeat")
    assert not re.search("<(script|img|a )", GITHUB.render(result.to_markdown()))
    tex = re.sub(r"(?m)^%.*|\\[{}%]", "", result.to_latex())
    assert (tex.count("{"), "\\frac" in tex, "%" in tex) == (tex.count("}"), False, False)


def test_the_items_that_differ_can_be_read(page):
    answers = {"old": ["x", "no", "no", "z"], "new": [HOSTILE, "y", "y", "z"]}
    howsure.score(answers, references=["x", "y", "y", "z"], metric="exact_match", report="r.html")
    opened = page(Path("r.html").absolute().as_uri())
    titles = opened.locator(".items > details > summary").all_inner_texts()
    assert [title.partition(": ")[2] for title in titles] == [
        "new does better than old on 2 items",
        "old does better than new on 1 item",
    ]
    opened.get_by_text("old does better").click()
    opened.locator(".case summary").last.click()
    assert opened.locator(".case").last.locator("pre").all_inner_texts() == ["x", HOSTILE, "x"]


def test_the_confusion_matrix_has_the_counts():
    truth = [at % 3 % 2 for at in range(40)]
    tiny.sst2()
    html = howsure.run("glue/sst2", data="sst2.tsv", model=lambda text: 1).to_html()
    cells = re.findall(r">(\d+)</text>", html.rpartition("<svg")[2])
    assert cells == ["0", str(truth.count(0)), "0", str(truth.count(1))]


@given(st.text(st.sampled_from("\\`*_[]()<>!|~$&#;:/@.-+=1a w\n"), min_size=1, max_size=14))
@example("[1](2)")
@example("[1]: 2")
@example("---")
@example("123. a")
def test_markdown_shows_any_text_as_it_is(text):
    wanted, inert = printable(text).strip(), markdown.escaped(text)
    for source in (inert, f"|a|\n|-|\n| {inert} |", f"## {inert}", f"> {inert}", f"- {inert}"):
        tokens = [t for t in GITHUB.parse(source) if t.type == "inline"]
        children = tokens[-1].children if tokens else []
        assert {child.type for child in children} <= {"text"}
        assert "".join(child.content for child in children).replace("\u2060", "") == wanted


def test_github_makes_no_mention_or_link():
    assert not re.search(r"@\w|://|www\.|#12", markdown.escaped("@all #12 http://a.b www.a.b"))


def test_latex_spells_out_what_is_special():
    assert latex.escaped("a_b 5% & #$") == r"a\_b 5\% \& \#\$"
    assert latex.escaped("[-1.5, -0.5]") == "{[}$-$1.5, $-$0.5]"
    assert latex.escaped("\\input{x}^^5c") == (
        r"\textbackslash{}input\{x\}\textasciicircum{}\textasciicircum{}5c"
    )


@pytest.mark.parametrize("baseline", [None, "far"])
def test_bold_is_for_all_that_cannot_be_told_from_the_best(baseline):
    tex = howsure.compare(three(), baseline=baseline).to_latex()
    assert re.findall(r"(?m)^(\w+) & \\textbf\{([\d.]+)", tex) == [
        ("top", "75.0"),
        ("near", "74.0"),
    ]
    assert "far & 55.0" in tex


def test_seeds_are_given_as_mean_and_sd():
    rows = [
        {"system": "a", "seed": seed, "item": at, "score": int(at < right)}
        for seed, right in enumerate((60, 70, 80))
        for at in range(100)
    ]
    assert r"a & 70.0 {\scriptsize $\pm$ 10.0}" in howsure.compare(rows).to_latex()


def test_the_methods_say_what_was_done():
    def methods(**options):
        return howsure.compare(three(), **options).to_markdown().partition("### Methods")[2]

    usual, other = methods(), methods(correction="none", test="permutation", level=0.9, seed=7)
    for words in ("95% intervals", "exact McNemar", "Holm's method over the 3 main"):
        assert (words in usual, words in other) == (True, False)
    for words in ("90% intervals", "permutation", "not corrected", "seed 7"):
        assert (words in usual, words in other) == (False, True)


def test_a_report_says_how_to_repeat_it_and_keeps_no_password(server):
    tiny.sst2()
    spec = server.spec.replace("://", "://me:secret@")
    done = cli(
        *f"run glue/sst2 --data sst2.tsv --model {spec} --dry-run --json".split(),
        *["--report", "a b.md", "--report", "r.tex"],
    )
    assert json.loads(done.stdout)["reports"] == ["a b.md", "r.tex"]
    text = Path("a b.md").read_text()
    assert "--dry-run --json --report 'a b.md'" in text
    assert hashlib.sha256(Path("sst2.tsv").read_bytes()).hexdigest()[:16] in text
    assert "secret" not in text + Path("r.tex").read_text()


def test_only_a_report_is_replaced_and_that_is_checked_first():
    write("paper.tex", "\\documentclass{article}")
    for name, message in (("paper.tex", "no report of howsure's"), ("r.pdf", "end the name")):
        with pytest.raises(HowsureError, match=message):
            howsure.compare("nowhere.csv", report=name)
    for only_a in (5, 9):
        howsure.compare(paired(50, only_a, 0, 50 - only_a), report="r.md")
    assert "59.0" in Path("r.md").read_text()


def test_a_result_in_a_notebook_and_as_frames():
    result = howsure.compare(three())
    assert ("<svg" in result._repr_html_(), "<html" in result._repr_html_()) == (True, False)
    assert result.to_frame().set_index("system")["value"].to_dict() == approx(
        {"far": 0.55, "top": 0.75, "near": 0.74}
    )
    assert len(result.to_frame("comparisons")) == 3
    assert result.to_frame("scores").groupby("system")["score"].sum()["near"] == 148
