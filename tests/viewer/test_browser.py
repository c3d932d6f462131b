"""The viewer in headless Chromium, on real runs and logs. Its figures are those of `compare`."""

import gzip
import json
import re

import pytest

import howsure
from tests.applications.kit import ADD, calls, task
from tests.kit import only, write
from tests.report.reading import check_page, fits, passages, smallest_text
from tests.servers import says
from tests.viewer.kit import BOTH, adder, address, run_sums, sums

PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}


def json_lines(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as lines:
        return list(map(json.loads, lines))


def follow(tab, name):
    with tab.expect_navigation():
        tab.get_by_role("link", name=name).first.click()


def press(tab, key):
    with tab.expect_navigation():
        tab.keyboard.press(key)


def compared(page, viewer, names, *sources, **options):
    """Tick the runs, check every page against `compare --json`, and return the one of items."""
    found, tab = howsure.compare(*sources, **options).to_dict(), page(viewer.extra["url"])
    for name in names:
        tab.get_by_label(name, exact=True).check()
    with tab.expect_navigation():
        tab.get_by_role("button", name=f"Compare {len(names)}").click()
    rows = check_page(tab, found)
    assert {e["system"] for e in found["estimates"]} <= {
        *(r["name"] for r in rows),
        *(r["series"] for r in rows),
    }
    assert any(row["said"] for row in rows)
    for name in ("Cost and settings", "Items"):
        follow(tab, name)
        tab.set_viewport_size(PHONE["viewport"])
        assert (fits(tab), smallest_text(tab) >= 11) == (True, True)
        tab.set_viewport_size({"width": 1300, "height": 900})
    assert len(check_page(tab, found)) == len(names) + 1
    return tab


def first_card(tab):
    card = tab.locator(".card").first
    return card.get_attribute("data-item"), card.locator(".question"), card.locator(".side").all()


class Replay(howsure.LanguageModel):
    version = "1"

    def __init__(self, name, rows):
        self.name, self.solutions = name, {row["question"]: row[name]["solution"] for row in rows}

    def reply(self, request, decoding):
        question = request.as_text().rpartition("Question: ")[2].removesuffix("\nAnswer:")
        return self.solutions[question]


def test_gsm8k(data, page):
    rows = json_lines(data / "gsm8k/example_model_solutions.jsonl.gz")
    old, new = "6b_finetuning", "175b_verification"
    howsure.run("gsm8k", data=data / "gsm8k", model={n: Replay(n, rows) for n in (old, new)})
    broken = [n for n, row in enumerate(rows) if row[old]["is_correct"] > row[new]["is_correct"]]
    with howsure.view(port=0) as viewer:
        tab = compared(
            page, viewer, [f"{n} on gsm8k" for n in (old, new)], f"runs/{old}", f"runs/{new}"
        )
        follow(tab, f"Broken {len(broken)}")
        item, question, sides = first_card(tab)
        row = rows[broken[0]]
        gold = row["ground_truth"].rpartition("A: ")[2]
        assert item == str(broken[0])
        assert passages(question) == [("Question", row["question"]), ("Reference", gold)]
        assert [side.locator(".score").inner_text() for side in sides] == ["right", "wrong"]
        assert passages(sides[0]) == [("Answer read", gold), ("Output", row[old]["solution"])]
        question.get_by_text("The prompt as sent").click()
        assert passages(question)[1][1].count("Question: ") == 6
        with tab.expect_download() as download:
            tab.get_by_role("link", name="JSON Lines").click()
        exported = json_lines(download.value.path())
    assert [(r["item"], r["system"], r["score"], r["output"]) for r in exported] == [
        (str(n), name, name == old, rows[n][name]["solution"])
        for n in broken
        for name in (old, new)
    ]


def test_mmlu(data, page):
    model = "hf:distilbert/distilgpt2"
    models = [f"none={model}(shots=0)", f"one={model}(shots=1)"]
    howsure.run("mmlu", data=data / "mmlu", model=models, limit=20)
    record = howsure.read_run("runs/one").records()[0]
    with howsure.view("runs", port=0) as viewer:
        tab = compared(page, viewer, ["none on mmlu", "one on mmlu"], "runs/none", "runs/one")
        item, question, sides = first_card(tab)
        options = question.locator(".options li")
        assert item == record.item.id
        assert options.locator(".name").all_inner_texts() == list("ABCD")
        assert options.locator(".text").all_inner_texts() == list(record.item.inputs[-4:])
        assert question.locator(".right .name").inner_text() == record.item.references[0]
        chances = [float(text[:-1]) for text in sides[1].locator(".chance").all_inner_texts()]
        weights = [2.718281828**logprob for logprob in record.outputs[0]["logprobs"]]
        assert chances == pytest.approx([100 * w / sum(weights) for w in weights], abs=0.051)
        assert sides[1].locator(".fold pre").text_content() == record.outputs[0]["prompt"]

        tab.get_by_label("category").select_option("category=STEM")
        with tab.expect_navigation():
            tab.get_by_role("button", name="Apply").click()
        sliced = howsure.compare("runs/none", "runs/one", by="category").to_dict()
        alone = {
            key: [{**r, "slice": None} for r in sliced[key] if r["slice"] == "category=STEM"]
            for key in ("estimates", "comparisons")
        }
        assert [row["said"] for row in check_page(tab, alone)] == [""] * 3
        assert "A slice that is found by looking is no test" in tab.inner_text(".caution")
        assert all("STEM" in text for text in tab.locator(".card h2").all_inner_texts())
        follow(tab, "Test every category")
        assert "category=STEM" in [row["name"] for row in check_page(tab, sliced) if row["said"]]
        follow(tab, "Cost and settings")
        assert tab.locator(".settings > .made tbody th").all_inner_texts()[:2] == [
            "prompt's hash",
            "shots",
        ]
        timed = howsure.compare("runs/none", "runs/one", metric="latency").to_dict()
        assert len(check_page(tab, timed)) == 3


def test_humaneval(data, page, sandbox):
    chosen = [f"HumanEval/{n}" for n in (0, 1, 2, 141)]
    problems = [
        p for p in json_lines(data / "humaneval/HumanEval.jsonl.gz") if p["task_id"] in chosen
    ]
    samples = {
        name: [
            {"task_id": row["task_id"], "completion": row.get("completion") or row["solution"]}
            for row in json_lines(
                data / f"evalplus/wizardcoder-33b-v1.1{ending}.humaneval.jsonl.gz"
            )
            if row["task_id"] in chosen
        ]
        for name, ending in (("hf", ""), ("vllm", "-vllm"))
    }
    howsure.score(samples, task="humaneval", data=problems)
    with howsure.view("runs", port=0) as viewer:
        tab = compared(
            page, viewer, ["hf on humaneval", "vllm on humaneval"], "runs/hf", "runs/vllm"
        )
        follow(tab, "Fixed 1")
        item, question, (failing, passing) = first_card(tab)
        (outcome, error), (_, code) = passages(failing)
        assert (item, passages(question)[0][1]) == ("HumanEval/141", problems[-1]["prompt"])
        assert (outcome, "Error" in error) == ("tests: error", True)
        assert code == next(s["completion"] for s in samples["hf"] if s["task_id"] == item)
        font = passing.locator("pre").last.evaluate("e => getComputedStyle(e).fontFamily")
        assert "monospace" in font


def test_a_translation(data, page):
    def lines(folder, name):
        return (data / f"wmt22/{folder}/generaltest2022.en-de.{name}").read_text().split("\n")[:-1]

    source, gold = lines("sources", "src.en"), lines("references", "ref.A.de")
    said = {s: lines("system-outputs", f"hyp.Online-{s}.de") for s in "WB"}
    tables = {
        s: {"source": source, "prediction": own, "reference": gold} for s, own in said.items()
    }
    howsure.score(tables, metric="bleu", out="runs")
    with howsure.view("runs", port=0) as viewer:
        tab = compared(page, viewer, ["W on data", "B on data"], "runs/W", "runs/B")
        follow(tab, "Different 1,773")
        tab.get_by_label("Search the text").fill("HEAVY OR BULKY")
        press(tab, "Enter")
        item, question, sides = first_card(tab)
        assert tab.locator(".card").count() == sum("heavy or bulky" in line for line in source) == 1
        assert passages(question) == [("Source", source[int(item)]), ("Reference", gold[int(item)])]
        assert [side.locator("mark").all_inner_texts() for side in sides] == [
            ["Sendungen"],
            ["Artikel"],
        ]


def test_a_conversation_with_tools(page, server):
    def script(_, body):
        last, size = body["messages"][-1], int(body["messages"][0]["content"].split()[1])
        if last["role"] == "tool":
            return says(f"It is {size + 5}.")
        if "double" in last["content"]:
            return says(f"<think>Twice that.</think>\n{2 * size + 10 + (body['model'] == 'small')}")
        return calls(("add", {"a": size, "b": 5}))

    write("tools.json", json.dumps([ADD]))
    write("adding.py", "def add(a, b):\n    return {'sum': a + b}")
    rows = [
        {"turns": [f"Add {n} and 5.", "Now double it."], "checks": {"contains": str(2 * n + 10)}}
        for n in range(8)
    ]
    server.script, prices = script, {"small": [1, 2], "large": [100, 200]}
    models = [f"{name}=openai:{name}@{server.url}(price={own})" for name, own in prices.items()]
    howsure.run(task(rows, 'tools = "tools.json"\nfunctions = "adding.py"'), model=models)
    with howsure.view("runs", port=0) as viewer:
        tab = compared(page, viewer, ["small on app", "large on app"], "runs/small", "runs/large")
        _, question, (small, _) = first_card(tab)
        assert passages(question) == [("User", "Add 0 and 5.")]
        assert passages(small) == [
            ("Tool call", "add(a=0, b=5)"),
            ("Tool's result", '{"sum": 5}'),
            ("Assistant", "It is 5."),
            ("User", "Now double it."),
            ("Assistant", "11"),
            ("contains", 'the reply lacks "10"'),
            ("finished", ""),
        ]
        small.get_by_text("Thinking").click()
        assert ("", "<think>Twice that.</think>") in passages(small)
        follow(tab, "Cost and settings")
        # Three requests an item, each of 10 tokens in and 2 out
        assert tab.locator(".cost tbody tr").nth(1).inner_text().split() == [
            "large",
            "8",
            "240",
            "48",
            "0.034",
        ]
        metrics = ["latency", "output_tokens", "cost"]
        each = [howsure.compare("runs/small", "runs/large", metric=m).to_dict() for m in metrics]
        found = {key: [r for own in each for r in own[key]] for key in ("estimates", "comparisons")}
        assert len(check_page(tab, found)) == 9


def test_lm_evals_logs(data, page):
    logs = [
        data / "lm-eval-logs" / name
        for name in ("distilbert__distilgpt2", "openai-community__gpt2")
    ]
    row = json_lines(next(logs[1].glob("samples_mmlu_anatomy*")))[0]
    with howsure.view(data / "lm-eval-logs", port=0) as viewer:
        names = [
            f"{name} on mmlu3_local" for name in ("distilbert/distilgpt2", "openai-community/gpt2")
        ]
        tab = compared(page, viewer, names, *logs, task="mmlu3_local")
        item, question, sides = first_card(tab)
        assert item == "mmlu_anatomy_local/0"
        assert passages(question) == [
            ("Prompt", row["arguments"]["gen_args_0"]["arg_0"]),
            ("Reference", "A"),
        ]
        logprobs = [f"log p {float(response[0][0]):.2f}" for response in row["resps"]]
        assert sides[1].locator(".log").all_inner_texts() == logprobs
        rte = [name.replace(" on mmlu3_local", "/rte_local") for name in names]
        chips = page(address(viewer, "items", run=rte)).locator(".chips a").all_inner_texts()
        assert chips[2:6] == ["Fixed 10", "Broken 12", "Both wrong 118", "Both right 137"]
        generated = page(address(viewer, "items", run="gemma3:12b-u1/gsm8k", item="16"))
        read, (_, output) = passages(first_card(generated)[2][0])
        assert (read, output.endswith("#### 230")) == (("Answer read", "230"), True)
        assert passages(first_card(generated)[1])[0][0] == "User: the rest"


def test_inspects_logs(data, page):
    logs = [data / f"inspect-logs/arc_{name}.json" for name in ("qwen", "sonnet")]
    samples = [json.loads(log.read_text())["samples"][0] for log in logs]
    with howsure.view(data / "inspect-logs", port=0) as viewer:
        models = "ollama/qwen2.5:0.5b", "anthropic/claude-sonnet-4-0"
        tab = compared(
            page, viewer, [f"{name} on inspect_evals/arc_easy" for name in models], *logs
        )
        _, question, sides = first_card(tab)
        assert question.locator(".options .text").all_inner_texts() == samples[0]["choices"]
        assert passages(sides[1])[:2] == [
            ("Answer read", "A"),
            ("Output", samples[1]["messages"][1]["content"][0]["text"]),
        ]
        assert "not in this run" in tab.locator(".card").last.inner_text()
        graded = page(address(viewer, "items", run="openai/gpt-4o-mini/security_guide"))
        name, why = passages(first_card(graded)[2][0])[-1]
        assert (name, why.startswith("To evaluate the submission")) == (
            "model_graded_fact: C",
            True,
        )
        tab.goto(viewer.extra["url"])
        archives = tab.locator("[data-task=squad] a, [data-task$=mmlu_0_shot] a").all()
        for link in [each.get_attribute("href") for each in archives]:
            tab.goto(viewer.extra["url"] + link[1:])
            assert passages(first_card(tab)[2][0])
        assert len(archives) == 2


def test_by_keyboard_alone_and_by_a_link_that_was_sent(page):
    run_sums()
    with howsure.view(port=0) as viewer:
        tab = page(viewer.extra["url"])
        for key in ["j", "j", "Space", "k", "Space"]:  # new is above old
            tab.keyboard.press(key)
        tab.keyboard.press("Enter")
        tab.wait_for_url("**/compare?run=old/data&run=new/data")
        press(tab, "3")
        press(tab, "n")
        assert "Showing 21 to 40 of 40" in tab.inner_text("[role=status]")
        tab.keyboard.press("/")
        tab.keyboard.type("1 + ")
        press(tab, "Enter")
        for key in "jj":
            tab.keyboard.press(key)
        assert tab.evaluate("document.activeElement.dataset.item") == "11"
        tab.get_by_label("topic").focus()
        tab.keyboard.press("ArrowDown")
        press(tab, "Enter")
        assert tab.url.endswith("&search=1+%2B+&where=topic%3Dx&baseline=old")
        other = page(tab.url, color_scheme="dark", **PHONE)
        assert other.locator(".card h2 a").all_inner_texts() == ["Item 21"]
        assert (
            other.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(21, 24, 28)"
        )
        press(tab, "1")
        assert tab.locator("[name=run]:checked").count() == 2


def test_the_table_keeps_up_with_the_disk_and_keeps_what_is_ticked(page):
    run_sums()
    with howsure.view(port=0) as viewer:
        tab = page(viewer.extra["url"], **PHONE)
        tab.get_by_label("Every system on data").check()
        result = howsure.run(sums(), model={"third": adder(4)}, metric="exact_match")
        tab.get_by_label("third on data").wait_for()
        e = only(result.estimates)
        assert f"75.0 [{100 * e.low:.1f}, {100 * e.high:.1f}]" in tab.inner_text(
            "tbody tr:last-child"
        )
        ticked = tab.locator("[name=run]:checked").evaluate_all("all => all.map(box => box.value)")
        assert (sorted(ticked), fits(tab)) == (sorted(BOTH), True)


def test_names_and_outputs_stay_text(page):
    hostile = (
        '"><script>alert(1)</script><img src=http://example.org/x onerror=alert(1)>&run=#\u202e'
    )
    rows = [
        {"id": f"{hostile}{n}", "prompt": hostile, "reference": "x", "topic": f"{hostile}{n % 2}"}
        for n in range(4)
    ]
    models = {hostile: lambda _: f"{hostile}\ud800", "b": lambda _: "x"}
    howsure.run(rows, model=models, metric="exact_match", by="topic")
    with howsure.view(port=0) as viewer:
        tab = page(viewer.extra["url"])
        tab.get_by_label("Every system on data").check()
        with tab.expect_navigation():
            tab.get_by_role("button", name="Compare 2").click()
        for name in ("Cost and settings", "Items", re.compile("^Item .*script")):
            assert tab.locator("main script, img").count() == 0
            follow(tab, name)
        assert tab.locator(".card").count() == 1
        assert f"{hostile[:-1]}\\u202e\\ud800" in tab.locator("pre").all_inner_texts()
