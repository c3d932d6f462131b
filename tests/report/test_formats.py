"""Reports: what they say, and that names and outputs stay text in each."""

import hashlib
import json
import re
from pathlib import Path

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
from tests.kit import cli, paired, write
from tests.report.kinds import KINDS, three

GITHUB = MarkdownIt("commonmark").enable(["table", "strikethrough"])


@pytest.mark.parametrize("kind", KINDS)
def test_names_stay_text_in_markdown_and_latex(kind):
    result = KINDS[kind][0]()
    assert not re.search("<(script|img|a )", GITHUB.render(result.to_markdown()))
    tex = re.sub(r"(?m)^%.*|\\[{}%]", "", result.to_latex())
    assert (tex.count("{"), "\\frac" in tex, "%" in tex) == (tex.count("}"), False, False)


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
