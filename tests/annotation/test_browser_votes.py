"""In Chromium: a vote is what the rater meant."""

import time

import pytest

from tests.annotation.pages import (
    PHONE,
    click,
    delay_replies,
    first_link,
    press,
    settled,
    started,
    twice,
)
from tests.annotation.raters import exported, outputs, serve
from tests.kit import write

POINTS = ["True?", "Short?", "Kind?"]


def texts(count=9):
    return write("texts.txt", "".join(f"text {at}\n" for at in range(count)))


def ticks(tab):
    return tab.locator(".point").evaluate_all(
        "points => points.map((point) => point.querySelector(':checked')?.value ?? '')"
    )


@pytest.mark.parametrize("delay", [0, 0.15])
def test_twice_is_one_vote(page, monkeypatch, delay):
    delay_replies(monkeypatch, delay)
    tries = [("tap", 0.12), ("tap", 0.25), ("key", 0.12), ("key", 0.25), ("click", 0.2)]
    with serve(texts(), labels="good,bad") as serving:
        tab = started(page, first_link(serving), **PHONE)
        for done, (how, gap) in enumerate(tries, 1):
            twice(tab, tab.get_by_role("button", name="bad"), gap, how)
            time.sleep(0.45)  # or the next tap would be a third
            tab.get_by_text(f"Item {done + 1} of").wait_for(timeout=5000)
            settled(tab)
    assert [row["label"] for row in exported(everything=True)] == ["bad"] * len(tries)


def test_a_second_tap_on_start_answers_nothing_and_the_buttons_then_open(page):
    with serve(texts(), labels="good,bad") as serving:
        tab = settled(page(first_link(serving)))
        with tab.expect_navigation():
            tab.keyboard.press("Enter")
        tab.evaluate("document.getAnimations().forEach((each) => (each.currentTime = 0))")
        tab.keyboard.press("1")
        time.sleep(0.6)
        with tab.expect_navigation():
            tab.keyboard.press("2")
    assert [row["label"] for row in exported(everything=True)] == ["bad"]


def test_a_slow_double_click_answers_one_item(page):
    with serve(outputs(5)) as serving:
        tab = started(page, first_link(serving))
        box = tab.get_by_role("button", name="Tie").bounding_box()
        tab.mouse.move(box["x"] + 9, box["y"] + 9)
        for clicks in (1, 2):  # the next item's buttons have opened by the second
            tab.mouse.down(click_count=clicks)
            tab.mouse.up(click_count=clicks)
            tab.get_by_text("Item 2 of").wait_for()
            settled(tab)
        time.sleep(0.3)
    assert len(exported(everything=True)) == 1


@pytest.mark.parametrize(("labels", "keys"), [("0,1", "10"), ("A,B,C,D", "cad")])
def test_a_labels_key_is_its_own_name(page, labels, keys):
    with serve(texts(), labels=labels) as serving:
        tab = started(page, first_link(serving))
        for key in keys:
            press(tab, key)
    assert [row["label"] for row in exported()] == list(keys.upper())


def test_ticks_outlast_a_reload_and_a_look_back_and_no_other_key_ticks(page):
    with serve(outputs(2, ["only"]), checklist=POINTS) as serving:
        tab = started(page, first_link(serving))
        tab.keyboard.type("yyyn")  # one too many
        click(tab, "Save")
        tab.keyboard.type("y")
        for key in ("Enter", "ArrowUp", "ArrowDown", "ArrowDown", "Space", "ArrowUp", "ArrowRight"):
            tab.keyboard.press(key)
        assert ticks(tab) == ["1", "", ""]
        tab.locator(".point").nth(2).get_by_text("No").click()
        tab.keyboard.press("ArrowUp")
        tab.reload()
        assert (ticks(tab), "Short?" in tab.inner_text(".current")) == (["1", "", "0"], True)
        press(tab, "z")
        assert (ticks(tab), tab.is_visible("#unsaved")) == (["1"] * 3, False)
        press(tab, "x")
        assert (ticks(tab), tab.is_visible("#unsaved")) == (["1", "", "0"], True)
        tab.keyboard.type("y")
        press(tab, "Enter")
    assert [row["passed"] for row in exported(everything=True)] == list("111110")


def test_what_is_typed_as_a_comment_is_no_vote(page):
    with serve(outputs(3)) as serving:
        tab = started(page, first_link(serving))
        for words in ("both ", "are bad"):
            tab.get_by_text("Add a comment").click()
            tab.keyboard.type(words)
        tab.locator(".prompt").click()
        tab.keyboard.type("b")
        tab.reload()
        settled(tab).keyboard.type("a")
        click(tab, "Tie")
        tab.keyboard.type("oh, both bad")  # with no box open
        click(tab, "Tie")
    assert [(row["winner"], row["comment"]) for row in exported()] == [
        ("tie", "both are badba"),
        ("tie", ""),
    ]


@pytest.mark.parametrize(
    ("options", "typed", "expected"),
    [
        ({"bounds": "0,10"}, "10 1 0", "10,1,0"),
        ({"bounds": "1,10"}, "0 10", "10,10"),
        ({"bounds": "-2,2"}, "-1 1 0", "-1,1,0"),
        ({"bounds": "5,15"}, "5 12", "5,12"),
        ({"mode": "label", "labels": "0,0.5,5"}, "0.5 0,5 0 5", "0.5,0.5,0,5"),
        ({"mode": "label", "labels": "1 star,10 stars"}, "10 1", "10 stars,1 star"),
    ],
)
def test_a_number_can_be_typed_whole(page, options, typed, expected):
    with serve(outputs(2), **options) as serving:
        tab = started(page, first_link(serving))
        for keys in typed.split():
            with settled(tab).expect_navigation():
                tab.keyboard.type(keys)
    assert [row.get("rating") or row["label"] for row in exported()] == expected.split(",")


def test_a_minus_waits_for_its_digit_and_a_number_that_is_no_label_is_no_vote(page):
    with serve(texts(), labels="-1,0,1,2") as serving:
        tab = started(page, first_link(serving))
        tab.keyboard.type("-2", delay=450)
        tab.context.new_cdp_session(tab).send(  # where AZERTY has it
            "Input.dispatchKeyEvent", {"type": "keyDown", "key": "-", "code": "Digit6"}
        )
        time.sleep(0.8)
        assert tab.locator(".begun bdi").all_inner_texts() == ["-1"]
        press(tab, "1")
    assert [row["label"] for row in exported(everything=True)] == ["-1"]


def test_a_comment_from_a_stale_tab_is_plainly_not_saved(page):
    with serve(outputs(3)) as serving:
        tab = started(page, link := first_link(serving))
        stale = settled(page(link))
        press(tab, "t")
        stale.keyboard.type("c<b>late")
        click(stale, "Tie")
        assert "not saved: “<b>late”" in stale.inner_text("h1")
    assert [row["comment"] for row in exported(everything=True)] == [""]


def test_a_comment_on_an_earlier_item_is_saved_or_plainly_not(page):
    with serve(outputs(3)) as serving:
        tab = started(page, link := first_link(serving))
        press(tab, "a")
        press(tab, "z")
        tab.keyboard.type("clate")
        assert "Not saved" in tab.inner_text("main")
        tab.goto(link)
        press(tab, "z")
        assert (tab.input_value("textarea"), "Not saved" in tab.inner_text("main")) == (
            "late",
            True,
        )
        assert [row["comment"] for row in exported()] == [""]
        click(tab, "Save and carry on")
        press(tab, "z")
        assert (tab.input_value("textarea"), tab.is_visible("#unsaved")) == ("late", False)
    assert [row["comment"] for row in exported()] == ["late"]


@pytest.mark.parametrize(
    ("options", "strokes", "column", "expected"),
    [
        # Russian; then AZERTY, whose A is where others have Q.
        ({}, [("ф", "KeyA"), ("И", "KeyB"), ("a", "KeyQ")], "winner", ["left", "right", "left"]),
        # AZERTY's digits without Shift, and Persian's.
        ({"mode": "rate"}, [("é", "Digit2"), ("۴", "Digit4")], "rating", ["2", "4"]),
    ],
)
def test_keys_on_other_layouts(page, options, strokes, column, expected):
    with serve(outputs(3), **options) as serving:
        tab = started(page, first_link(serving))
        session = tab.context.new_cdp_session(tab)
        for key, code in strokes:
            with settled(tab).expect_navigation():
                session.send(
                    "Input.dispatchKeyEvent", {"type": "keyDown", "key": key, "code": code}
                )
    assert [row[column] for row in exported()] == expected
