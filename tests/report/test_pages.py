"""Every kind of HTML report in a browser: its figures, its tables, on a phone and on paper."""

import re
import unicodedata
from pathlib import Path

import numpy as np
import pypdfium2
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import howsure
from howsure.report import columns
from howsure.report.axes import Axis
from tests.kit import only
from tests.ranking.arena import arena_votes
from tests.report.kinds import KINDS, LONG, three
from tests.report.reading import along, check_page, figures_of, fits, smallest_text

PHONE = {"width": 390, "height": 800}
ROWS = """() => [...document.querySelectorAll("tr")].filter((row) => row.checkVisibility())
  .map((row) => [...row.cells].filter((cell) => !cell.rowSpan || cell.rowSpan < 2)
  .map((cell) => cell.textContent).join(""))"""


def opened(page, result, **options):
    result.save("r.html")
    return page(Path("r.html").absolute().as_uri(), **options)


def bare(text):
    """Fonts may lack a script, and join letters."""
    return re.sub(
        r"[^!-~]", "", unicodedata.normalize("NFKC", text).replace("\ufffe", "-")
    ).replace("-", "")


def printed(tab):
    """The text within the edges of each sheet."""
    margin = dict.fromkeys(("top", "left", "right", "bottom"), "2cm")
    with pypdfium2.PdfDocument(tab.pdf(format="A4", margin=margin)) as document:
        return [bare(sheet.get_textpage().get_text_bounded()) for sheet in document]


def check_printing(tab):
    sheets = printed(tab)
    assert [row for row in map(bare, tab.evaluate(ROWS)) if row not in "".join(sheets)] == []
    return sheets


def points_in(found):
    """What each kind's chart must have: the words of a point's title, its x and its y."""
    if "curves" in found:
        return [
            (p["system"], p["x"], 100 * p["value"]) for c in found["curves"] for p in c["points"]
        ]
    if "power" in found:
        sizes = {p["n"]: p["power"] for p in (*found["power"]["curve"], found["power"])}
        return [(f"{n:,} items", n, 100 * power) for n, power in sizes.items()]
    return None


def check_chart(figure, found):
    y_at, y_pixel = along(figure["y"], figure["axes"][1])
    if figure["bars"]:
        assert list(map(y_at, figure["bars"])) == approx(
            found["audit"]["difficulty"], abs=2 * y_pixel
        )
        return
    if periods := found.get("contrast", {}).get("periods"):
        for row in periods:
            (y,) = (
                y
                for t, _, y in figure["points"]
                if t.startswith(f"{row['system']}, {row['period']}:")
            )
            assert y_at(y) == approx(100 * row["value"], abs=2 * y_pixel)
        assert len(periods) == len(figure["points"])
        return
    x_at, x_pixel = along(figure["x"], figure["axes"][0])
    wanted = points_in(found) or calibration()
    assert len(wanted) == len(figure["points"])
    for words, x, y in wanted:
        near = {"rel": 2 * x_pixel} if "log" in figure["axes"][0] else {"abs": 2 * x_pixel}
        assert any(
            words in title and x_at(left) == approx(x, **near) and abs(y_at(top) - y) < 2 * y_pixel
            for title, left, top in figure["points"]
        ), (words, x, y)


def calibration():
    """The JSON has no bins, so those of `kinds.chances` are worked out here."""
    p1 = np.random.default_rng(0).random(300)
    sure, right = np.maximum(p1, 1 - p1), (p1 > 0.5) == (np.arange(300) % 10 < 10 * p1)
    bins = [np.floor(sure * 15) == number for number in range(7, 15)]
    return [("confidence", 100 * sure[own].mean(), 100 * right[own].mean()) for own in bins]


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_shows_its_json_on_a_screen_on_a_phone_and_on_paper(kind, page):
    make, number = KINDS[kind]
    result = make()
    tab, found = opened(page, result), result.to_dict()
    assert (tab.locator("figure").count(), tab.locator("script, img").count()) == (number, 0)
    assert f"howsure {howsure.__version__}" in tab.inner_text(".repeat")
    assert all(text.strip() for text in tab.locator("thead th").all_text_contents())
    assert tab.locator("table:not(:has(thead th))").count() == 0
    assert not re.search(r"\bon (scores|data|outputs|verdicts)\b", tab.inner_text("article"))
    assert not re.search(r"\bp [=<]|\[\d", " ".join(tab.locator(".verdict").all_inner_texts()))
    check_printing(tab)
    for size in (tab.viewport_size, PHONE):
        tab.set_viewport_size(size)
        check_page(tab, found)
        for figure in figures_of(tab):
            if figure["points"] or figure["bars"]:
                check_chart(figure, found)
    assert (fits(tab), smallest_text(tab) >= 11) == (True, True)


def test_a_confusion_matrix_has_the_counts(page):
    said, gold = list("aabbbcac"), list("aaabbccc")
    result = howsure.score(said, references=gold, metric="macro_f1")
    (cells,) = (figure["cells"] for figure in figures_of(opened(page, result)) if figure["cells"])
    assert cells == [[["2", "1", "0"], ["0", "2", "0"], ["1", "0", "2"]]]


def test_a_page_is_dark_for_a_reader_who_wants_that_and_light_on_paper(page):
    def lightness(selector, part):
        colour = tab.locator(selector).evaluate(f"e => getComputedStyle(e).{part}")
        return sum(map(int, re.findall(r"\d+", colour)[:3])) / 765

    tab = opened(page, howsure.compare(three()), color_scheme="dark")
    assert lightness("html", "backgroundColor") < 0.15 < 0.85 < lightness("h1", "color")
    tab.emulate_media(media="print")
    assert lightness("html", "backgroundColor") > 0.85 > 0.15 > lightness("h1", "color")


def test_the_judges_agreement_with_each_other_is_not_that_with_people(page):
    rows = [
        {"item": at, "judge": name, "a": "x", "b": "y", "winner": "xy"[at % k == 0]}
        for name, k in (("panel", 2), ("j", 3))
        for at in range(30)
    ]
    text = opened(page, howsure.judge_audit(rows)).inner_text("article")
    assert ("people" in text, "agree with each other on 50.0%" in text) == (False, True)


def test_llmfao_shows_no_difference_and_its_headline_claims_none(data):
    result = howsure.judge_pairwise(
        data / "llmfao/gpt4-crowd-comparisons.csv", column={"item": "prompt"}
    )
    assert [c.verdict for c in result.comparisons] == ["inconclusive"] * 927
    text = result.to_markdown()
    assert "not shown to be better than any of the other 58" in text
    assert "cannot be told from 55" in text
    assert "was not compared with 3" in text


def test_arena_has_whole_names_and_an_axis_on_every_sheet(data, page):
    result = howsure.rank(arena_votes(data), baseline="gpt-4-0613")
    tab = opened(page, result)
    assert [row["name"] for row in check_page(tab, result.to_dict())] == [
        e.system for e in result.estimates
    ]
    assert "…" not in tab.inner_text("article")
    against = re.findall(r"(?m)^  (\S+) +vs gpt-4-0613", str(result))
    assert len(set(against)) == len(against) == 128
    sheets = check_printing(tab)
    assert bare(result.estimates[9].system) in sheets[0]
    assert all("BradleyTerryrating8001,000" in sheet for sheet in sheets[:3])


def test_each_of_humanevals_systems_has_its_rank(data, page):
    result = howsure.compare(data / "humaneval/per_problem_results_humaneval.jsonl.gz")
    tab = opened(page, result)
    ranks = {row["name"]: row["said"] for row in check_page(tab, result.to_dict())}
    best = only(result.estimates, system="claude-3-opus-20240229")
    assert ranks[best.system] == f"1-{best.details['rank_high']}"
    assert len(ranks) == 49
    assert all(re.fullmatch(r"\d+(-\d+)?", rank) for rank in ranks.values())
    assert "1,176 comparisons" in tab.inner_text(".left-out")


@pytest.mark.parametrize(
    ("options", "wanted"),
    [
        ({}, "new is better than old in wins, by 20.0 points. With 95% confidence, the true gap"),
        ({"lower_is_better": True}, "new is worse than old in wins (lower is better), by 20.0"),
        ({"margin": 0.4}, "new is within 40.0 points of old in wins. As measured, it is 20.0"),
        ({"finite": True}, "by 20.0 points. That is exact, for these items."),
    ],
)
def test_a_headline_names_the_metric_and_the_way_that_is_better(options, wanted):
    rows = [
        {"system": name, "item": at, "wins": int(at < right)}
        for name, right in (("old", 50), ("new", 70))
        for at in range(100)
    ]
    assert wanted in howsure.compare(rows, metric="wins", **options).to_markdown()


def test_an_unsettled_headline_says_how_far_either_may_be_ahead():
    result = howsure.compare(
        {"old": [1, 0, 0, 0] * 5, "new": [0, 1, 1, 0] * 5}, lower_is_better=True
    )
    (gap,) = result.comparisons
    assert (
        f"As measured, new is 25.0 points behind. With 95% confidence, it is truly between "
        f"{100 * gap.high:.1f} points behind and {-100 * gap.low:.1f} ahead."
    ) in result.to_markdown()
    assert "p = 0.302" in result.to_latex()


def test_a_page_says_which_figures_it_has_no_room_for():
    rows = [
        {"system": f"s{s}", "task": f"t{t}", "score": 0.3 + s / 20, "n": 300}
        for s in range(7)
        for t in range(18)
    ]
    page = howsure.compare(rows, metric="accuracy").to_html()
    assert (page.count("<figure"), "2 more figures" in page) == (16, True)
    assert "The figure of differences" in page
    assert "6 more tasks" in page


@given(st.lists(st.text("ab-", min_size=1, max_size=30), max_size=8), st.integers(10, 20))
def test_names_that_are_shortened_stay_apart(names, most):
    short = columns.shortened_apart([*names, f"{LONG}"], most)
    assert len(set(short)) == len({*names, LONG})
    assert len(short[-1]) == most


@given(st.floats(-1e12, 1e12), st.floats(0, 1e12))
def test_an_axis_holds_its_values_and_has_a_few_distinct_ticks(low, size):
    axis = Axis.linear("", [low, low + size])
    assert 0 <= axis.place(low) <= axis.place(low + size) <= 100
    assert 2 <= len({tick.label for tick in axis.ticks}) == len(axis.ticks) <= 5
    assert all(0 <= tick.place <= 100 for tick in axis.ticks)


def test_a_top_score_is_not_called_better_than_those_within_the_margin():
    scores = {f"s{k}": (np.arange(5000) < 2500 + 20 * k) * 1 for k in range(4)}
    result = howsure.compare(scores, margin=0.05)
    assert {c.verdict for c in result.comparisons} == {"equivalent"}
    assert "any of the other 3. It is within the margin of 3" in result.to_markdown()
