"""In Chromium: a text is what the model wrote, and can be read."""

import csv
from pathlib import Path

import howsure
from tests.annotation.pages import PHONE, first_link, press, started
from tests.annotation.raters import exported, outputs, serve
from tests.kit import codes, write
from tests.report.reading import fits

PLACE = """(element, text) => {
    const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
    while (!walker.nextNode().data.includes(text));
    const range = new Range(), at = walker.currentNode.data.indexOf(text);
    range.setStart(walker.currentNode, at);
    range.setEnd(walker.currentNode, at + text.length);
    return {...range.getBoundingClientRect().toJSON(), lines: range.getClientRects().length};
}"""
CHAT = """## Steps

Use **sorted**, as 2*3*4 is `24`. <img src=x onerror=alert(1)> ![a](http://127.0.0.1:1/a.png)

| Method | Time |
|---|--:|
| sorted | WIDE |

```python
def f(x):
    return x
```""".replace("WIDE", "long_" * 30)


def answers(*texts, prompt="Why?", systems=("one", "two")):
    return {
        name: {"item": ["q1"], "prompt": [prompt], "prediction": [text]}
        for name, text in zip(systems, texts, strict=False)
    }


def place(element, text):
    """Where a text is drawn."""
    return element.evaluate(PLACE, text)


def font(element):
    return element.evaluate("(element) => getComputedStyle(element).fontFamily")


def test_code_keeps_the_indent_of_its_first_line(page):
    code = {
        "one": "    for x in xs:\n        n = 2*x*x  # `twice`\n    return n",
        "two": "    pass",
    }
    for name, text in code.items():
        with Path(f"{name}.csv").open("w", newline="") as file:
            csv.writer(file).writerows([("item", "prompt", "prediction"), ("q1", "  f(xs)", text)])
    with serve("one.csv", "two.csv") as serving:
        tab = started(page, first_link(serving))
        assert set(tab.locator(".answer .text").all_inner_texts()) == set(code.values())
        shown = tab.locator(".answer .text", has_text="return")
        assert place(shown, "for")["x"] == place(shown, "return")["x"]
        assert "monospace" in font(shown)
        press(tab, "t")
    (row,) = exported()
    assert (row["length_a"], row["length_b"]) == tuple(str(len(code[row[s]])) for s in "ab")
    asked = []
    howsure.judge_pairwise(
        "one.csv", "two.csv", judge=lambda text: asked.append(text) or "[[A]]", human="labels.csv"
    )
    assert all(f"\n{code['one']}\n" in text for text in asked)
    with serve(write("t.txt", "    return 1\n"), labels="good,bad", db="b.db") as serving:
        press(started(page, first_link(serving)), "1")
    assert exported("b.csv", db="b.db")[0]["prompt"] == "    return 1"


def test_only_a_name_is_hidden_and_the_owner_is_told(page):
    said = "let us model a system", "model_b = Model(), says Llama 3"
    with serve(answers(*said, systems=("model_a", "model_b"))) as serving:
        tab = started(page, first_link(serving))
        assert set(tab.locator(".answer .text").all_inner_texts()) == set(said)
        assert "hidden-names" not in codes(serving)
    with serve(answers(*said, systems=("model_a", "llama3")), db="b.db") as serving:
        assert "says [name hidden]" in started(page, first_link(serving)).inner_text("main")
        told = '"Llama 3" in 1 answer (as to item "q1")'
        assert told in page(serving.extra["links"]["owner"]).inner_text("main")
        assert told in " ".join(str(serving).split())


def test_each_paragraph_has_its_own_direction(page):
    question = "لماذا يفشل؟\nint main() {\n    f(x);\n}"
    mixed = "In short:\nأولا Python ثانيا"
    with serve(
        answers(mixed, f"**Yes.**\n{mixed}\n```\n// سطر\ng(y);\n```", prompt=question)
    ) as job:
        tab = started(page, first_link(job))
        prompt = tab.locator(".prompt .text")
        assert place(prompt, "لماذا")["x"] > place(prompt, "يفشل")["x"]
        assert place(prompt, "main")["x"] < place(prompt, "{")["x"]
        assert place(prompt, "}")["x"] == place(prompt, "int")["x"] < place(prompt, ";")["x"]
        for shown in tab.locator(".answer > div:visible").all():
            assert (
                place(shown, "أولا")["x"] > place(shown, "Python")["x"] > place(shown, "ثانيا")["x"]
            )
            assert place(shown, "short")["x"] < place(shown, ":")["x"]
        code = tab.locator(".rendered pre")
        assert place(code, "//")["x"] == place(code, "g(")["x"]


def test_markdown_is_rendered_safely_with_its_source_one_key_away(page):
    with serve(answers(CHAT), mode="rate") as serving:
        tab = started(page, first_link(serving), **PHONE)
        answer = tab.locator(".answer")
        assert answer.locator("strong, th").all_inner_texts() == ["sorted", "Method", "Time"]
        assert CHAT.splitlines()[2].replace("**", "").replace("`", "") in answer.inner_text()
        assert (answer.locator("img, a").count(), fits(tab)) == (0, True)
        assert "def f(x):\n    return x" in answer.locator("pre").inner_text()
        assert ["monospace" in font(answer.locator(tag)) for tag in ("pre code", "p")] == [1, 0]
        tab.keyboard.press("s")
        assert answer.locator("> div:visible").inner_text() == CHAT
        press(tab, "3")
    assert exported()[0]["rating"] == "3"


def test_a_long_number_that_starts_a_line_is_whole_on_a_phone(page):
    with serve(answers("**Cost:**\n\n1250000. Long\n2. Short"), mode="rate") as serving:
        shown = started(page, first_link(serving), **PHONE).locator(".rendered")
        signs = shown.locator("li").evaluate_all(
            "(items) => items.map((item) => getComputedStyle(item, '::before').content)"
        )
        assert signs == ['"1250000."', '"2."']
        digit = place(shown, "o")["width"]
        assert place(shown, "Long")["x"] - place(shown, "Cost")["x"] > 6 * digit


def test_guidelines_with_a_table_and_long_labels_fit_a_phone(page):
    guide = write("g.md", f"| Score | Meaning |\n|---|---|\n| 1 | {'a poor answer, ' * 12} |\n")
    words = ["Unacceptable", "Poor", "Acceptable", "Commendable", "Outstanding"]
    for mode in ("rate", "label"):
        with serve(outputs(1), mode=mode, labels=words, guidelines=guide, db=mode) as serving:
            tab = page(first_link(serving), **PHONE)
            table = tab.locator("table")
            assert fits(tab)
            assert table.evaluate("(table) => table.scrollWidth <= table.clientWidth")
            press(tab, "Enter")
            tab.keyboard.press("g")
            assert [place(tab.locator(".choices"), word)["lines"] for word in words] == [1] * 5
            assert fits(tab)


def test_space_skips_no_line_behind_the_buttons(page):
    lines = "\n".join(f"line {at}." for at in range(200))
    with serve(answers(lines, "short")) as serving:
        tab = started(page, first_link(serving), reduced_motion="reduce")
        tab.keyboard.type("c")  # which makes the buttons' bar taller
        tab.keyboard.press("Escape")
        tab.locator(".prompt").click()
        before, seen = tab.evaluate("scrollY"), tab.locator("#ballot").bounding_box()["y"]
        tab.keyboard.press("Space")
        tab.wait_for_timeout(600)
        assert seen / 2 < tab.evaluate("scrollY") - before <= seen
