"""Each mode in headless Chromium."""

import gzip
import json

import krippendorff
from pytest import approx

import howsure
from tests.annotation.pages import PHONE, answered, click, first_link, press
from tests.annotation.raters import exported, outputs, serve
from tests.kit import cli, write
from tests.report.reading import fits


def test_three_raters_finish_a_job_on_real_summaries(data, page):
    """They follow a rule, the longer summary, and the third dissents on every third item."""
    for name, model in (("pointer", "M8"), ("bart", "M22")):
        with gzip.open(data / f"summeval/{model}_outputs_annotations.jsonl.gz", "rt") as lines:
            rows = [
                {"item": row["id"], "prompt": row["text"], "prediction": row["decoded"]}
                for row in map(json.loads, lines)
            ]
        write(f"{name}.jsonl", "\n".join(map(json.dumps, rows)))
    with serve("pointer.jsonl", "bart.jsonl", limit=9) as serving:
        for who, link in enumerate(serving.extra["links"]["raters"].values()):
            tab = page(link, **(PHONE if who == 2 else {}))
            click(tab, "Start") if who else press(tab, "Enter")
            for at in range(9):
                assert f"Item {at + 1} of about 9" in tab.inner_text("header")
                assert fits(tab)
                a, b = tab.locator(".answer .text").all_text_contents()
                side = "AB"[(len(b) > len(a)) ^ (who == 2 and at % 3 == 0)]
                click(tab, f"{side} is better") if who else press(tab, side.lower())
            assert "Thank you" in tab.inner_text("h1")
        owner = page(serving.extra["links"]["owner"], **PHONE)
        assert "9 of 9 pairs have their 3 raters" in owner.inner_text("#progress")
        assert ("bar of 0.6" in owner.inner_text("#agreement"), fits(owner)) == (True, True)
        assert owner.locator("#leaderboard svg").count() == 2
    assert cli("annotate", "export", "annotations.db", "--export", "v.csv").returncode == 0
    votes = {}
    for row in exported():
        won = row["a" if row["winner"] == "left" else "b"]
        votes.setdefault(row["rater"], []).append(int(won == "bart"))
    ranked, agreed = (json.loads(cli(verb, "v.csv", "--json").stdout) for verb in ("rank", "agree"))
    share = sum(map(sum, votes.values())) / 27
    assert ranked["comparisons"][0]["win_rate"] == approx(max(share, 1 - share))
    both_ways = [own + [1 - vote for vote in own] for own in votes.values()]
    assert agreed["estimates"][0]["value"] == approx(
        krippendorff.alpha(both_ways, level_of_measurement="nominal"), abs=0.03
    )


def test_what_models_and_raters_write_stays_text(page):
    script = "<script>alert(1)</script><img src=x onerror=alert(2)></div></textarea>"
    sources = outputs(2, ("<b>one</b>", "=two"))
    sources["=two"]["prediction"] = [script] * 2
    with serve(sources, rater="<i>x</i>", guidelines=write("g.md", script)) as serving:
        tab = page(first_link(serving))
        assert script in tab.inner_text("main")
        press(tab, "Enter")
        assert script in tab.locator(".answer .text").all_text_contents()
        tab.keyboard.press("c")
        tab.keyboard.type("=a+b")  # its letters are no shortcuts here
        tab.keyboard.insert_text(script)
        tab.keyboard.press("Escape")
        press(tab, "t")
        press(tab, "z")
        assert tab.input_value("textarea") == f"=a+b{script}"
        owner = page(serving.extra["links"]["owner"])
        assert all(text in owner.inner_text("main") for text in (script, "<b>one</b>", "<i>x</i>"))
    (row,) = exported()
    assert (row["comment"], "'=two" in (row["a"], row["b"])) == (f"'=a+b{script}", True)


def test_a_rating_with_a_change_of_mind_and_a_break(page):
    with serve(outputs(1), bounds="1,10", guidelines=write("g.txt", "Mind the facts.")) as serving:
        tab = page(first_link(serving))
        press(tab, "Enter")
        assert not tab.get_by_text("Mind the facts.").is_visible()
        tab.keyboard.press("g")
        assert tab.get_by_text("Mind the facts.").is_visible()
        press(tab, "3")
        tab.keyboard.type("cdraft")
        tab.keyboard.press("Escape")
        press(tab, "z")
        assert tab.inner_text(".chosen").strip() == "3"
        tab.keyboard.type("cadded")
        tab.keyboard.press("Escape")
        press(tab, "x")
        assert tab.input_value("textarea") == "draft"
        tab.keyboard.press("Escape")
        press(tab, "z")
        press(tab, "0")
        later = page(first_link(serving), java_script_enabled=False, **PHONE)
        assert "Item 2 of about 2" in later.inner_text("header")
        click(later, "7")
    assert [(row["rating"], row["comment"]) for row in exported()] == [("10", "added"), ("7", "")]


def test_a_checklist_by_keyboard(page):
    with serve(outputs(2, ["only"]), checklist=["True?", "Short?", "Kind?"]) as serving:
        tab = page(first_link(serving))
        press(tab, "Enter")
        tab.keyboard.type("yn")
        tab.keyboard.press("Enter")  # one point is still open
        tab.keyboard.type("y")
        press(tab, "Enter")
    found = [(row["criterion"], row["passed"]) for row in exported()]
    assert found == [("True?", "1"), ("Short?", "0"), ("Kind?", "1")]


def test_class_labels_from_the_open_link_with_tab_alone(page):
    with serve(write("t.txt", "lovely\nawful\n"), labels="good,bad", open_link=True) as serving:
        tab = page(serving.extra["links"]["open"])
        tab.keyboard.press("Tab")
        press(tab, "Enter")
        text = tab.inner_text(".prompt .text")
        for _ in range(4):  # the guidelines, the comment, good, bad
            tab.keyboard.press("Tab")
        press(tab, "Space")
        tab.goto(serving.extra["links"]["open"])
        assert "Item 2 of" in tab.inner_text("header")
    assert [(row["prompt"], row["label"]) for row in exported()] == [(text, "bad")]


def test_the_arena_with_two_real_models(page):
    names = ["HuggingFaceTB/SmolLM2-135M-Instruct", "distilbert/distilgpt2"]
    with serve(model=[f"hf:{name}" for name in names], max_tokens=12, device="cpu") as serving:
        tab = page(first_link(serving))
        press(tab, "Enter")
        tab.get_by_role("textbox").fill("The capital of France is")
        press(tab, "Control+Enter")
        answered(tab)
        assert not any(word in tab.content().lower() for word in ("smollm", "gpt2"))
        right = ["Paris" in text for text in tab.locator(".answer .text").all_text_contents()]
        press(tab, "ab"[right.index(True)])
        assert tab.locator(".name").all_text_contents()[right.index(True)] == names[0]
    assert howsure.annotate_export().estimates[0].system == names[0]
