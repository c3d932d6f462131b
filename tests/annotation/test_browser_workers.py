"""In Chromium: a worker is one person, is checked, and gets a code; and the owner's page."""

import random
import re
import shlex
from pathlib import Path

import howsure
from tests.annotation.pages import (
    PHONE,
    click,
    delay_replies,
    press,
    settled,
    started,
    twice,
)
from tests.annotation.raters import Rater, careful, exported, fetch, joined, outputs, raters, serve
from tests.kit import cli, codes
from tests.report.reading import fits

GOLD = [{"prompt": "check", "answer_a": "fine", "answer_b": "poor", "winner": "a"}]


def standing():
    return howsure.annotate_export().extra["annotation"]


def row_of(owner, name):
    return owner.locator("#raters tr", has=owner.get_by_text(name, exact=True))


def test_start_twice_on_a_slow_line_is_one_rater_whom_an_id_does_not_open(page, monkeypatch):
    delay_replies(monkeypatch, 0.4)
    with serve(outputs(3), open_link=True) as serving:
        link = serving.extra["links"]["open"]
        for address in (link, f"{link}?name=W200"):
            tab = settled(page(address, **PHONE))
            twice(tab, tab.get_by_role("button", name="Start"), 0.2)
            tab.get_by_text("Item 1 of").wait_for()
        press(tab, "a")
        other = page(f"{link}?name=w200")
        assert "carry on in the browser where you started" in other.inner_text("main")
        assert tab.url[-32:] not in other.content() + fetch(f"{link}?name=W200", {}).text
        other.goto(tab.url)
        tab.goto(f"{link}?name=W200")
        assert all("Item 2 of" in each.inner_text("header") for each in (tab, other))
    assert [(r["rater"], r["votes"]) for r in standing()["raters"]] == [("guest-1", 0), ("W200", 1)]


def test_a_share_ends_with_its_code_and_a_full_job_says_so_first(page):
    options = {"raters_per_item": 1, "items_per_rater": 6, "open_link": True}
    with serve(outputs(7), rater=["first", "late"], **options) as serving:
        links = serving.extra["links"]
        first = Rater(links["raters"]["first"])
        first.work(careful, 5)  # and holds the sixth
        reading = page(links["open"])
        tab = started(page, f"{links['open']}?name=W1")
        for told in (page(links["open"]), page(links["raters"]["late"])):
            assert ("job is full" in told.inner_text("h1"), told.locator("button").count()) == (
                1,
                0,
            )
        click(reading, "Start")
        assert "job is full" in reading.inner_text("h1")
        for at in range(6):
            assert (f"Item {at + 1} of about 6" in tab.content(), tab.is_visible(".code")) == (1, 0)
            press(tab, "t")
        row = row_of(page(links["owner"]), "W1")
        assert tab.inner_text(".code") == row.locator(".code").inner_text()
    assert [rater["rater"] for rater in standing()["raters"]] == ["first", "late", "W1"]


def test_everyone_meets_gold_and_a_crowd_at_once_is_no_more_than_the_job_needs(page):
    with serve(outputs(32), gold=GOLD, items_per_rater=5, open_link=True) as serving:
        link = serving.extra["links"]["open"]
        tab, prompts = started(page, link), []
        crowd = [joined(link) for _ in range(23)]  # four real items for each of 24: 32 × 3
        assert "job is full" in fetch(link, {}).text
        assert {len(rater.work(careful)) for rater in crowd} == {5}
        while not tab.is_visible(".code"):
            prompts.append((texts := tab.locator(".text").all_inner_texts())[0])
            press(tab, careful(texts))
        assert (len(prompts), prompts.count("check")) == (5, 1)
        owner = page(serving.extra["links"]["owner"])
        assert owner.locator('[data-head="Gold right"]').all_inner_texts() == ["1 of 1"] * 24


def test_a_coin_flipper_is_flagged_as_agree_names_him(page):
    luck = random.Random(0)
    names = ["coin", "x", "y", "z"]
    with serve(outputs(60), rater=names, raters_per_item=4, min_seconds=0) as serving:
        coin, *others = raters(serving)
        for rater in others:
            rater.work(careful)
        tab = page(coin.link)
        for _ in range(60):
            press(tab, luck.choice("ab"))
        flagged = page(serving.extra["links"]["owner"]).locator(".flagged").all_inner_texts()
    assert [(text.split()[0], "stands-apart" in text) for text in flagged] == [("coin", True)]
    exported()
    assert [r["rater"] for r in howsure.agree("labels.csv").extra["raters"] if r["apart"]] == [
        "coin"
    ]
    without = howsure.annotate_export(exclude_flagged=True).extra["annotation"]
    assert (without["votes"], without["agreement"]["value"]) == (180, 1)


def test_a_name_that_is_taken_or_left_out_gets_a_message(page):
    with serve(outputs(2), rater=["ada", "bo"]) as serving:
        owner = page(serving.extra["links"]["owner"])
        click(owner, "Leave out", row_of(owner, "bo"))
        for name, told in (("Ada", '"ada", who has a link'), ("bo", '"bo", who is left out')):
            owner.get_by_label("A new rater's name").fill(name)
            click(owner, "Add a rater")
            assert told in owner.inner_text("h1")
            press(owner, "Enter")
        click(owner, "Add a rater")
        assert row_of(owner, "rater-1").count() == 1
    with serve(rater="bo") as serving:
        assert "closed-links" in codes(serving)


def test_a_leaked_link_is_replaced_and_the_votes_and_code_stay(page):
    with serve(outputs(3), rater="ada", open_link=True) as serving:
        links, (ada,) = serving.extra["links"], raters(serving)
        ada.work(careful, 2)
        owner, code = page(links["owner"]), standing()["raters"][0]["code"]
        for part in ("#raters table", "#open-link", "#owner-link"):
            owner.locator(part).get_by_text("New link").click()
            click(owner, "Close this link", owner.locator(part))
        closed = [fetch(old) for old in (ada.link, links["open"], links["owner"])]
        assert [reply.status for reply in closed] == [403, 404, 404]
        assert "has been replaced" in closed[0].text
        assert "Before you start" in fetch(owner.input_value("#open-link .link")).text
        tab = page(owner.get_by_label("The link for ada").input_value())
        assert "Item 3 of" in tab.inner_text("header")
        press(tab, "t")
        assert tab.inner_text(".code") == code
    assert [row["rater"] for row in exported()] == ["ada"] * 3


def test_a_browser_is_led_back_under_each_id_and_never_past_a_new_link(page):
    with serve(outputs(9), open_link=True) as serving:
        links = serving.extra["links"]
        tab, owner, homes = page(links["owner"]), page(links["owner"]), {}
        for query in ("?name=team-7", "?name=team"):
            tab.goto(links["open"] + query)
            click(tab, "Start")
            homes[query] = tab.url
        fetch(f"{links['owner']}/new-link", {"link": "open"})
        link = page(links["owner"]).input_value("#open-link .link")
        for query in ("?name=team-7", "?name=team"):
            assert tab.goto(link + query).url == homes[query]
        assert tab.goto(link).url == homes["?name=team"]
        fetch(f"{links['owner']}/new-link", {"rater": "team"})
        with serve(outputs(1), open_link=True, db="other.db") as other:
            tab.goto(other.extra["links"]["open"])
            click(tab, "Start")
        for query in ("", "?name=team"):
            assert "has been replaced" in tab.goto(link + query).text()
        assert "should have put your id" in owner.goto(link + "?name={{%PID%}}").text()
    assert [rater["rater"] for rater in standing()["raters"]] == ["team-7", "team"]


def test_the_owner_is_told_when_it_takes_a_new_rater(page):
    with serve(outputs(20)) as serving:
        everyone = raters(serving)
        everyone[0].work(careful)
        owner = page(serving.extra["links"]["owner"])
        assert "40 more will finish the job." in owner.inner_text("#progress")
        for rater in everyone[1:]:
            rater.work(careful)
        click(owner, "Leave out", row_of(owner, "rater-2"))
        assert "but that takes at least 1 new rater" in owner.inner_text("#progress")
        assert standing()["raters_needed"] == 1
        click(owner, "Add a rater")
        assert "20 more will finish the job." in owner.inner_text("#progress")


def test_the_owners_page_on_a_phone_with_its_advice_and_its_command(page):
    sources = outputs(1, ("organisation/a-model-with-a-very-long-name-8B-Instruct-v0.1", "other"))
    db = Path("my job; it's $HOME.db")
    with serve(sources, db=db, rater=["x" * 70, "y"]) as serving:
        for rater in raters(serving):
            rater.vote(rater.look(), "tie", comment="word " * 99)
        owner = page(serving.extra["links"]["owner"], **PHONE)
        right = "(all) => Math.max(...all.map((each) => each.getBoundingClientRect().right))"
        assert (fits(owner), owner.locator("td, button:visible").evaluate_all(right) <= 360) == (
            True,
            True,
        )
        command, text = owner.inner_text("main > p > code"), owner.inner_text("main")
    assert ("inconclusive" in text, re.findall(r"--[a-z-]+", text)) == (True, ["--export"])
    assert cli(*shlex.split(command)[1:]).returncode == 0
    assert "--margin" in str(howsure.rank("labels.csv", verbose=True))
