"""In Chromium: the arena outlasts its models."""

import threading

import pytest

import howsure
from howsure.annotation import contestants
from tests.annotation.pages import (
    PHONE,
    answered,
    click,
    first_link,
    in_view,
    press,
    send,
    settled,
    started,
)
from tests.annotation.raters import exported, serve
from tests.kit import codes
from tests.servers import drip, error, hang, says

MODELS = {"gpt-4o-mini": lambda prompt: f"One: {prompt}", "other": lambda prompt: f"Two: {prompt}"}


def served(server, *names):
    return [f"openai:{name}@{server.url}" for name in names]


def failing(fault):
    """A script in which the model called bad starts well."""
    return lambda word, body: fault if body["model"] == "bad" and word != "Hello" else says(word)


def test_a_visitor_can_give_up_and_has_the_prompt_back(page, server):
    server.script = failing(hang)
    with serve(model=served(server, "good", "bad")) as serving:
        tab = started(page, first_link(serving), **PHONE)
        send(tab, "first")
        # The page's own reload may overtake the form's, and leads to the same place.
        tab.get_by_role("button", name="Give up").click(no_wait_after=True)
        assert tab.input_value("textarea") == "first"


def test_answers_wait_until_the_visitor_has_stopped_typing(page):
    is_typing = threading.Event()

    def slow(prompt):
        is_typing.wait(0 if prompt == contestants.GREETING else 60)
        return "Late"

    with serve(model={**MODELS, "other": slow}) as serving:
        tab = started(page, first_link(serving))
        send(tab, "first")
        tab.keyboard.type("x")
        is_typing.set()
        tab.keyboard.type("aaaa", delay=450)
        assert "are answering" in tab.inner_text("h1")
        assert "Late" in answered(tab)
    assert howsure.annotate_export().extra["annotation"]["stored"] == 0


@pytest.mark.parametrize("fault", [hang, drip])
def test_a_model_that_hangs_or_drips_ends_in_a_message(page, server, fault):
    server.script = failing(fault)
    with serve(model=served(server, "good", "bad"), timeout=2) as serving:
        tab = started(page, first_link(serving))
        send(tab, "why")
        assert "could not answer" in tab.get_by_role("alert").inner_text(timeout=15_000)
        assert settled(tab).input_value("textarea") == "why"
        assert "no whole reply" in page(serving.extra["links"]["owner"]).inner_text("#models")


def test_the_others_carry_on_without_a_model_whose_key_fails(page, server):
    server.script = failing(error(401, "bad key"))
    with serve(model=served(server, "bad", "one", "two"), prompts_per_hour=40) as serving:
        tab, owner = started(page, first_link(serving)), page(serving.extra["links"]["owner"])

        def battle(prompt):
            send(tab, prompt)
            assert answered(tab) == [prompt] * 2
            press(tab, "t")
            names = tab.locator(".name").all_inner_texts()
            press(tab, "Enter")
            owner.reload()
            return names

        while "resting" not in owner.inner_text("#models"):
            assert "bad" not in battle("early")
        assert "401" in owner.inner_text("#models .problem")
        assert ("bad" in battle("late"), server.asked["late"]) == (False, 2)
        server.script = lambda word, _: says(word)

        serving._server.arena.contestants["bad"].rests_until -= contestants.REST_SECONDS
        while "bad" not in battle("again"):
            pass


@pytest.mark.parametrize(
    "reply", [says("<think>hm", "length"), says("<think>hm</think>"), says("", "length")]
)
def test_thinking_with_no_answer_is_a_failure_that_costs_no_prompt(page, server, reply):
    server.script = failing(reply)
    with serve(model=served(server, "good", "bad"), prompts_per_hour=1) as serving:
        tab = started(page, first_link(serving))
        send(tab, "why")
        assert "could not answer" in tab.get_by_role("alert").inner_text()
        assert "--max-tokens" in page(serving.extra["links"]["owner"]).inner_text("#models")
        server.script = lambda word, _: says(word)
        click(tab, "Send")
        assert answered(tab) == ["why"] * 2


def test_no_prompt_is_lost_between_two_tabs_or_by_a_look_back(page):
    with serve(model=MODELS) as serving:
        tab = started(page, first_link(serving))
        second = tab.context.new_page()
        second.goto(tab.url)
        send(tab, "first")
        send(second, "second")
        assert "Not sent" in second.get_by_role("alert").inner_text()
        second.get_by_role("link", name="Finish that one").click()
        assert "One: first" in answered(second)
        press(second, "t")
        press(second, "Enter")
        assert second.input_value("textarea") == "second"
        second.get_by_role("textbox").fill("second, at length")
        second.get_by_role("link", name="Back").click()
        settled(second).get_by_role("link", name="Next").click()
        click(second, "Send")
        assert "One: second, at length" in answered(second)
        press(second, "t")
        press(second, "Enter")
        assert second.input_value("textarea") == ""


@pytest.mark.parametrize("screen", [{}, PHONE])
def test_after_a_vote_on_long_answers_the_names_and_next_are_in_view(page, screen):
    with serve(model=MODELS) as serving:
        tab = started(page, first_link(serving), **screen)
        send(tab, "a line\n" * 90)
        answered(tab)
        click(tab, "A is better")
        shown = [*tab.locator(".ballot strong").all(), tab.get_by_role("link", name="Next")]
        assert [in_view(tab, element) for element in shown] == [True] * 3
        assert tab.locator(".answer h2").first.inner_text() == f"Answer A: {shown[0].inner_text()}"


def test_a_model_that_names_itself_is_marked_and_a_comment_has_its_battle(page):
    with serve(model=MODELS) as serving:
        tab = started(page, first_link(serving))
        for prompt, comment in (("I am ChatGPT", ""), ("Two and two?", "Both just echo")):
            send(tab, prompt)
            answered(tab)
            tab.keyboard.type(f"c{comment}")
            click(tab, "Tie")
            press(tab, "Enter")
        assert [row["self_named"] for row in exported()] == ["1", "0"]
        assert "self-named" in codes(howsure.annotate_export())
        assert [row["prompt"] for row in exported(exclude_self_named=True)] == ["Two and two?"]
        owner = page(serving.extra["links"]["owner"])
        beside = owner.inner_text("#comments")
        assert all(
            t in beside for t in ("just echo", "One: Two and", "Two: Two and", "gpt-4o-mini")
        )

        def statuses():
            return [row["vote_status"] for row in exported(everything=True)]

        click(owner, "Leave out all")
        assert statuses() == ["left_out", "counted"]
        click(owner, "Leave out this vote")
        click(owner, "Restore this vote", owner.locator("#self-named"))
        assert (statuses(), "1 vote." in owner.inner_text("#progress")) == (
            ["counted", "left_out"],
            1,
        )
