"""`openai:` models, against loopback servers: a scripted one, and a real `transformers serve`."""

import json
import math
import time
from pathlib import Path

import pytest

import howsure
from howsure import HowsureError
from tests.kit import cli, codes, write
from tests.programs import transformers_serve
from tests.servers import KEY, echo_task, error, says


def run(server, **options):
    return howsure.run(echo_task(), model=server.spec, metric="exact_match", **options)


def test_nothing_is_lost_graded_or_asked_twice(server):
    troubles = {
        "q3": error(500),
        "q5": says(""),
        "q6": says(None, refusal="I won't"),
        "q7": (200, "<html>"),
        "q8": None,
    }

    def script(question, _):
        if question == "q2" and server.asked[question] == 1:
            server.limited = time.monotonic()
            return error(429, Retry_After=1.2)
        if question == "q2":
            server.waited = time.monotonic() - server.limited
        return troubles.get(question, says(question)) or time.sleep(2.5) or says("late")

    server.script = script
    command = (
        "run",
        echo_task(),
        "--model",
        server.spec,
        "--metric",
        "exact_match",
        "--timeout",
        "2",
        "--retries",
        "1",
        "--json",
    )
    first = cli(*command)
    assert (first.returncode, json.loads(first.stdout)["estimates"]) == (3, [])
    assert "failed on 5 items" in first.stdout
    assert server.waited >= 1.2
    before, failed = server.asked.copy(), set(troubles)
    troubles.clear()
    second = json.loads(cli(*command).stdout)
    assert (second["estimates"][0]["value"], second["complete"]) == (1, True)
    assert server.asked - before == dict.fromkeys(failed, 1)
    assert (second["runs"][0]["prompt_tokens"], second["runs"][0]["output_tokens"]) == (120, 24)
    assert not any(KEY in path.read_text() for path in Path("runs").rglob("*.json*"))


@pytest.mark.parametrize(
    ("reply", "mend"),
    [
        (error(401, f"bad key {KEY}"), "OPENAI_API_KEY"),
        (error(404), "model's name"),
        (error(400, "Unknown model"), "model's name"),
    ],
)
def test_a_bad_key_or_model_stops_at_once(server, reply, mend):
    server.script = lambda *_: reply
    with pytest.raises(HowsureError, match=mend) as caught:
        run(server)
    assert (len(server.bodies), KEY in str(caught.value)) == (1, False)


def test_concurrency_is_bounded_and_used(server):
    busy, most = set(), []

    def script(question, _):
        busy.add(question)
        time.sleep(0.2)
        most.append(len(busy))
        busy.remove(question)
        return says(question)

    server.script = script
    assert (run(server, concurrency=4).estimates[0].value, max(most)) == (1, 4)


def test_a_reasoning_model_that_refuses_settings(server):
    def script(question, body):
        for name in ("max_tokens", "temperature"):
            if name in body:
                return error(400, f"Unsupported parameter: '{name}'")
        if body["max_completion_tokens"] < 1000:
            return says("", "length", reasoning_content="Let me see")
        return says(f"<think>one\n\ntwo</think>\n\n{question}\n\nand more")

    server.script = script
    result = run(server, prompt={"p": {"template": "{prompt}", "stop": "\n\n"}})
    assert (result.estimates[0].value, codes(result), len(server.bodies)) == (
        1,
        {"refused-settings"},
        12 + 3,
    )


def test_reasoning_gets_room_that_fits_the_window(server):
    def script(question, body):
        if body["max_tokens"] < 1000:
            return error(
                400,
                "Could not finish the message because max_tokens or model output limit was reached",
            )
        if body["max_tokens"] > 4000:
            return error(400, "This model's maximum context length is 4096 tokens")
        return says(question)

    server.script = script
    assert run(server).estimates[0].value == 1


def test_a_reply_that_is_broken_off_is_no_answer(server):
    server.script = lambda question, _: says(question, "abort" if question == "q3" else "stop")
    result = run(server, retries=1)
    assert (result.complete, result.estimates, server.asked["q3"]) == (False, (), 2)


def test_a_spent_quota_stops_a_run_or_a_judge_at_once(server):
    spent = 429, {"error": {"message": "Over quota", "code": "insufficient_quota"}}
    server.script = lambda question, _: says(question) if len(server.bodies) < 3 else spent
    options = {"model": server.spec, "metric": "exact_match", "out": "runs"}
    result = howsure.run(echo_task(200), **options, retries=0, concurrency=1)
    assert (result.complete, len(server.bodies) < 10) == (False, True)
    outputs = write("old.csv", "item,prompt,prediction\n1,a,b\n")
    done = cli("judge", "rate", outputs, "--judge", server.spec, "--retries", "0")
    assert (done.returncode, "quota" in done.stderr) == (3, True)
    server.script = lambda question, _: says(question)
    assert howsure.run(echo_task(200), **options).extra["runs"][0]["reused"] == 2


def test_a_server_that_gives_few_logprobs(server):
    def script(_, body):
        if body["top_logprobs"] > 5:
            return error(400, "Invalid value for 'top_logprobs': must be less than or equal to 5.")
        return says("B", logprobs=CHAT_SHAPED)

    server.script = script
    result = howsure.run(write("quiz.csv", "question,A,B,answer\none,x,y,B\n"), model=server.spec)
    assert (result.estimates[0].value, "generated-choice" in codes(result)) == (1, False)


@pytest.mark.parametrize(
    "refusal",
    [
        "This model's maximum context length is 9",
        "Input tokens exceed the configured limit of 272000 tokens",
        "The prompt is longer than the maximum model length of 9",
        "`inputs` tokens + `max_new_tokens` must be <= 4096",
    ],
)
def test_a_prompt_that_is_too_long_drops_examples(server, refusal):
    server.script = lambda q, body: says(q) if len(body["messages"]) < 4 else error(400, refusal)
    examples = [{"prompt": f"e{at}", "answer": f"e{at}"} for at in range(3)]
    result = run(server, prompt={"p": {"template": "{prompt}", "examples": examples}})
    assert (result.estimates[0].value, codes(result)) == (1, {"dropped-examples"})


CHAT_SHAPED = {
    "content": [
        {"top_logprobs": [{"token": " B", "logprob": math.log(0.6)}, {"token": "A", "logprob": -2}]}
    ]
}
OLD_SHAPED = {"top_logprobs": [{" B": math.log(0.6), "A": -2}]}
OFF_TOPIC = {"top_logprobs": [{"The": math.log(0.9), "A": -3}]}


@pytest.mark.parametrize("chat", [True, False])
@pytest.mark.parametrize(
    ("logprobs", "generated"),
    [(CHAT_SHAPED, False), (OLD_SHAPED, False), (OFF_TOPIC, True), (None, True)],
)
def test_choices_use_logprobs_only_where_they_are_usable(server, chat, logprobs, generated):
    server.script = lambda *_: says("The answer is B." if generated else "B", logprobs=logprobs)
    table = write("quiz.csv", "question,A,B,answer\none,x,y,B\ntwo,x,y,B\n")
    result = howsure.run(table, model=server.spec, chat=chat)
    assert (result.estimates[0].value, "generated-choice" in codes(result)) == (1, generated)


def test_an_article_is_no_choice_and_answers_are_not_offered(server):
    server.script = lambda *_: says(
        "A look shows it is (B).", logprobs={"top_logprobs": [{"A": -0.1}]}
    )
    assert (
        howsure.run(write("quiz.csv", "question,A,B,answer\none,x,y,B\n"), model=server.spec)
        .estimates[0]
        .value
        == 1
    )
    server.script = lambda question, _: says(question)
    assert howsure.run(echo_task(3), model=server.spec, prompt="{prompt}").estimates[0].value == 1
    assert "q0" not in json.dumps(next(body for body in server.bodies if "q2" in json.dumps(body)))


def test_a_real_server(data, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    with transformers_serve(name) as (spec, _):
        options = {
            "model": f"m={spec}",
            "limit": 2,
            "shots": 1,
            "concurrency": 2,
        }
        chosen = howsure.run("mmlu/management", data=data / "mmlu", **options)
        solved = howsure.run("gsm8k", data=data / "gsm8k", max_tokens=16, **options)
        questions = (data / "mt-bench/question.jsonl").read_text().splitlines(keepends=True)
        models = [options["model"], f"here=hf:{name}"]
        howsure.run(write("mt.jsonl", "".join(questions[:3])), model=models, max_tokens=8)
    assert (chosen.estimates[0].n, solved.estimates[0].n, "generated-choice" in codes(chosen)) == (
        2,
        2,
        True,
    )
    here = howsure.run(
        "gsm8k", data=data / "gsm8k", max_tokens=16, **{**options, "model": f"here=hf:{name}"}
    )
    shown = howsure.show("runs/m/gsm8k", "runs/here/gsm8k", all=True).extra["items"]
    assert all(
        len({answer["outputs"][0]["prediction"].strip() for answer in item["answers"]}) == 1
        for item in shown
    )
    assert here.extra["runs"][0]["prompt_tokens"] == solved.extra["runs"][0]["prompt_tokens"]
    for system in ("m", "here"):
        for record in howsure.read_run(f"runs/{system}/mt").records():
            (first,), second = record.outputs[0]["earlier"], record.outputs[0]["prompt"]
            held = second if system == "here" else second[1]["content"]
            assert first["prediction"].strip() in held != ""
    rated = howsure.judge_rate("runs/m/mt", "runs/here/mt", judge=lambda _: "[[5]]")
    assert [(e.value, e.n) for e in rated.estimates] == [(5, 3)] * 2
