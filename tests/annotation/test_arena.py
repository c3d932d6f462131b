import asyncio
import signal
import threading
import time
from collections import Counter
from pathlib import Path

import pytest
from pytest import approx

import howsure
from howsure import HowsureError
from howsure.annotation.arena import pair_chances
from howsure.annotation.contestants import Contestant
from howsure.core.language import Decoding
from howsure.judging.judges import language_models
from tests.annotation.raters import Rater, careful, exported, fetch, raters, running, serve
from tests.kit import write
from tests.servers import drip, error, hang, says

MODELS = {"sys-north": lambda p: f"fine: {p}", "sys-south": lambda p: f"poor, says sys-south: {p}"}


def test_names_appear_only_after_the_vote_which_then_stands():
    with serve(model=MODELS) as serving:
        (rater,) = raters(serving)
        shown = rater.ask("Which of you is sys-south?")
        assert "sys-" not in shown.text.replace(shown.texts[0], "", 1)
        assert rater.ask(shown.texts[0]).form == shown.form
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
        assert "fine: kept" in rater.answers().texts


def test_pairs_are_drawn_where_a_vote_tells_most():
    assert pair_chances(list("abc"), {}) == approx([1 / 3] * 3)
    # a and b are close, and c is far behind both.
    tally = Counter({("a", "b", 1.0): 50, ("a", "b", 0.0): 50})
    tally.update({(x, "c", won): 95 if won else 5 for x in "ab" for won in (0.0, 1.0)})
    ab, ac, bc = pair_chances(list("abc"), tally)
    assert (ab > 0.7, min(ac, bc) > 0.05) == (True, True)
    ab, ac, ad, bc, bd, cd = pair_chances(list("abcd"), tally)
    assert ad + bd + cd > 0.8  # d is new


def test_ctrl_c_ends_a_server_whose_models_hang(server):
    server.script = lambda word, _: says("hi") if word == "Hello" else drip
    write(
        "stuck.py",
        "import time\ndef reply(p):\n    return 'hi' if p == 'Hello' else time.sleep(99)",
    )
    with running("--port=0", "--model", server.spec, "--model=python:stuck:reply") as (
        process,
        links,
    ):
        rater = Rater(links["raters"]["rater-1"])
        fetch(f"{rater.link}/ask", {"prompt": "wait"})
        assert "up to 100 seconds" in rater.look().text
        process.send_signal(signal.SIGINT)
        assert process.wait(20) == 0
    assert [path.name for path in Path().glob("annotations*")] == ["annotations.db"]  # no -wal


def test_a_server_that_hangs_at_the_start_is_named(server):
    server.script = lambda *_: hang
    with pytest.raises(HowsureError, match="m gave no answer: no whole reply"):
        serve(model=[server.spec, server.spec.replace("m=", "n=", 1)], timeout=0.2)


def test_giving_up_uses_the_hour_and_a_late_answer_is_not_shown():
    release = threading.Event()
    slow = {**MODELS, "sys-south": lambda prompt: prompt == "Hello" or release.wait(30)}
    with serve(model=slow, prompts_per_hour=1) as serving:
        (rater,) = raters(serving)
        fetch(f"{rater.link}/ask", {"prompt": "slow"})
        assert "are answering" in rater.look().text
        fetch(f"{rater.link}/give-up", {})
        release.set()
        assert (rater.ask("more").status, rater.look().form) == (429, {})


def test_prompts_that_a_model_refuses_rest_it_only_when_they_come_in_a_row():
    (model,) = language_models({"m": lambda prompt: prompt}, {}, "model").values()
    contestant = Contestant("m", model, Decoding(max_tokens=9), 1)
    rests = []
    for prompt in (" ", " ", "fine", " ", " ", " ", "fine"):
        asyncio.run(contestant.answer(prompt, time.monotonic() + 30))
        rests.append(bool(contestant.rests_until))
    assert rests == [False] * 5 + [True, False]


def test_one_prompt_that_no_model_takes_rests_none_and_a_stranger_ends_no_battle():
    models = {name: lambda prompt: str(1 / (prompt != "bad")) for name in ("p", "q", "r")}
    with serve(model=models, rater="x", open_link=True, hold_minutes=0.001) as serving:
        (rater,), links = raters(serving), serving.extra["links"]
        assert "could not answer" in rater.ask("bad").text
        assert fetch(links["owner"]).text.count("takes part") == 3
        shown = rater.ask("good")
        time.sleep(0.1)
        assert fetch(links["open"], {}).status == 303
        assert rater.look().form == shown.form != {}


def test_a_queue_is_not_taken_for_a_model_that_hangs():
    release = threading.Event()
    (model,) = language_models({"m": lambda _: release.wait(30)}, {}, "model").values()
    contestant = Contestant("m", model, Decoding(max_tokens=9), 1)

    async def two_prompts():
        first = asyncio.create_task(contestant.answer("long", time.monotonic() + 30))
        await asyncio.sleep(0.2)
        await contestant.answer("queued", time.monotonic() + 0.1)
        assert ("busy" in contestant.problem, contestant.rests_until) == (True, None)
        release.set()
        return await first

    assert asyncio.run(two_prompts()).text == "True"
