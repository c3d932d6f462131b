import threading
from collections import Counter

import pytest
from pytest import approx

import howsure
from howsure import HowsureError
from howsure.annotation.arena import pair_chances
from tests.annotation.raters import careful, exported, fetch, raters, serve
from tests.servers import error, says

MODELS = {"sys-north": lambda p: f"fine: {p}", "sys-south": lambda p: f"poor, says sys-south: {p}"}


def test_names_appear_only_after_the_vote_which_then_stands():
    with serve(model=MODELS) as serving:
        (rater,) = raters(serving)
        shown = rater.ask("Which of you is sys-south?")
        assert "sys-" not in shown.text.replace(shown.texts[0], "", 1)
        assert rater.ask("A second click").form == shown.form
        assert rater.look("/back").status == 303
        assert rater.vote(shown, careful(shown.texts)).status == 303
        revealed = rater.look("/back").text
        first = "sys-north" if careful(shown.texts) == "a" else "sys-south"
        assert f"A was <strong>{first}</strong>" in revealed
        shown.text = shown.text.replace('name="revision" value="0"', 'name="revision" value="1"')
        assert rater.vote(shown, "tie").status == 409
    (row,) = exported(everything=True)
    assert (row["a"], row["prompt"]) == (first, "Which of you is sys-south?")
    assert row["answer_a" if first == "sys-north" else "answer_b"] == f"fine: {row['prompt']}"
    assert howsure.rank("labels.csv").estimates[0].system == "sys-north"


def test_prompts_have_a_size_limit_and_a_rate_limit():
    with serve(model=MODELS, max_prompt=20, prompts_per_hour=2, rater=["x", "y"]) as serving:
        one, other = raters(serving)
        long = one.ask("é" * 21)
        assert (long.status, "é" * 21 in long.text, one.ask(" ").status) == (413, True, 422)
        for _ in range(2):
            assert one.vote(one.ask("é" * 20), "tie").status == 303
        assert (one.ask("more").status, other.ask("more").status) == (429, 200)
    with serve(model=MODELS, port=None):
        assert one.ask("more").status == 429


def test_a_failed_request_is_no_answer_and_names_nobody(server, caplog):
    server.script = lambda word, _: error(400, "fake is sad") if word == "break" else says("fine")
    with serve(model=[server.spec, server.spec.replace("m=", "n=", 1)], retries=0) as serving:
        (rater,) = raters(serving)
        shown = rater.ask("break")
        assert ("could not answer" in shown.text, "fake" in shown.text) == (True, False)
        assert ("fake is sad" in caplog.text, shown.form) == (True, {})
        assert rater.ask("again").texts == ["again", "fine", "fine"]
    with pytest.raises(HowsureError, match="not the model that had that name"):
        serve(model=[server.spec.replace("fake", "other"), server.spec.replace("m=", "n=", 1)])


def test_a_battle_that_a_restart_cut_short_is_taken_up():
    release = threading.Event()
    slow = {**MODELS, "sys-south": lambda prompt: prompt == "Hello" or release.wait(30)}
    with serve(model=slow) as serving:
        (rater,) = raters(serving)
        fetch(f"{rater.link}/ask", {"prompt": "kept"})
        assert "are answering" in rater.look().text
    release.set()
    with serve(model=MODELS, port=None):
        assert "fine: kept" in rater.ask("ignored").texts


def test_pairs_are_drawn_where_a_vote_tells_most():
    assert pair_chances(list("abc"), {}) == approx([1 / 3] * 3)
    # a and b are close, and c is far behind both.
    tally = Counter({("a", "b", 1.0): 50, ("a", "b", 0.0): 50})
    tally.update({(x, "c", won): 95 if won else 5 for x in "ab" for won in (0.0, 1.0)})
    ab, ac, bc = pair_chances(list("abc"), tally)
    assert (ab > 0.7, min(ac, bc) > 0.05) == (True, True)
    ab, ac, ad, bc, bd, cd = pair_chances(list("abcd"), tally)
    assert ad + bd + cd > 0.8  # d is new
