"""What is done to a text on its way to a rater, and the keys of the choices."""

import html
import re
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from howsure.annotation.database import Database
from howsure.annotation.formatting import formatted
from howsure.annotation.items import JobItems
from howsure.annotation.job import Question
from howsure.annotation.names import Names
from howsure.annotation.shortcuts import shortcuts
from howsure.core.task import Item
from howsure.io.column_roles import Roles
from howsure.judging.answers import read_answers, trimmed
from tests.kit import write


def visible(text):
    shown = formatted(text)
    return html.unescape(re.sub(r"<[^>]*>", "", str(shown.html))) if shown.html else shown.source


@pytest.mark.parametrize(
    "literal",
    [
        "2*3*4 and 2**3 + 4**2",
        "__init__ and snake_case_name",
        r"\(x^*\) and $a^*$ or $b^*$, C:\*",
        "f(*args, **kwargs)",
        "&amp; &lt; <b>bold</b>",
        "[1]: http://127.0.0.1/source",
        "[text](http://127.0.0.1/) ![x](y)",
        ">= 5",
        "one\n  two",
        "Title\n===",
        "***",
        "长*宽*高",
        "длина*ширина*высота, п**дец, с**а",
        "$(f *g)(x) = (g* f)(x)$ and 2 *(3+4)* 5",
        "**/*.py or src/**/*.js",
        "**/test/** and **/build/**",
        r"**\obj\** or build/**",
        "class sizes are as follows:",
        "$$\\boxed{\n5\n}\n$$",
    ],
)
def test_what_only_looks_like_markdown_stays_as_typed(literal):
    text = f"**Bold.**\n\n{literal}"
    assert "<strong>Bold.</strong>" in formatted(text).html
    assert literal in visible(text)


@pytest.mark.parametrize(
    "code",
    [
        "    return a*b*c  # `x`",
        "# Sum them\ndef f(*a, **b):\n    return 1",
        "import os\n\n# A comment\nx = 2 ** 3",
        "def f(n): \n  return 1\n\n# Driver code\nprint(`f`)",
        "Why?\nint main() {\n  return **p;\n}",
    ],
)
def test_code_with_no_fence_is_not_markdown(code):
    assert (formatted(code).is_code, formatted(code).html) == (True, None)
    assert formatted(f"Try:\n```\n{code}\n```").html


@pytest.mark.parametrize(
    "text",
    [
        "| a | b |\n|---|---|\n| |x| | kept |",
        "| a |\n|---|\n| 1 | ✓ |",
        "**A triangle:**\n\n#\n##\n###",
        "n=`ls | wc -l`\nrm -rf *~ foo*",
        "# The port\nport: 80",
        "SELECT `name` FROM t",
    ],
)
def test_what_rendering_might_change_is_shown_as_typed(text):
    assert formatted(text).html is None


@pytest.mark.parametrize(
    ("text", "part"),
    [
        ("这是**重点**内容", "<strong>重点</strong>"),
        ("Call `f` *now*.", "<code>f</code> <em>now</em>"),
        ("# Title\n\n## Part", "<h1>Title</h1>"),
        ("**Steps**\n\n3. One\n7. Two", '<li data-sign="7.">'),
        ("**Agents**\n\n007) Bond", '<li data-sign="007)">'),
        ("## Use C #", "<h2>Use C #</h2>"),
        ("| a |\n|---|\n| $\\|x\\|$ `a \\| b` |", r"<td>$\|x\|$ <code>a \| b</code></td>"),
    ],
)
def test_what_chat_models_write_is_rendered(text, part):
    assert part in formatted(text).html


PIECES = ["*", "**", "`", "```", "\n", "\n\n", " ", "    ", "# ", "- ", "|", "|-|", "<a>", '"', "_"]


@given(
    st.lists(st.sampled_from([*PIECES, "word", "é", "[x](y)", "&lt;"]), max_size=25).map("".join)
)
def test_no_word_is_lost_and_no_tag_is_the_writers(text):
    page = str(formatted(text).html or "")
    tags = "p|h1|h2|ul|li|pre|code|em|strong|hr|table|thead|tbody|tr|th|td"
    assert set(re.findall(r"<(\w+)", page)) <= set(tags.split("|"))
    captions = html.unescape("".join(re.findall(r'data-language="([^"]*)"', page)))
    assert (visible(text) + captions).count("word") == text.count("word")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("\n \r\n    a\r\n  b \n", "    a\n  b"),
        ("  Sure!\nHere", "Sure!\nHere"),
        ("  a\n  b", "  a\n  b"),
        ("\ta", "\ta"),
        (" \n ", ""),
    ],
)
def test_only_the_space_around_a_text_is_taken_off(text, expected):
    assert trimmed(text) == expected


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("item,prompt,prediction\n1,p,    return x\n", "    return x"),
        ('item,prompt,prediction\n1, p,   "a  b"\n', "a  b"),
        ("item, prompt, prediction\n1,    p,      aligned\n", "aligned"),
    ],
)
def test_a_csv_keeps_an_indent_but_not_its_padding(content, expected):
    assert read_answers([write("m.csv", content)], Roles(), None, 0)[0].texts == {
        "m": {"1": expected}
    }


def names_of(mode, system, text):
    items = JobItems(task="t", items=[Item("1", ("Hi",))], texts={system: {"1": text}})
    return closing(Database.create(Path("a.db"), Question.parse(mode, None, None, None), items))


@pytest.mark.parametrize(
    ("system", "text", "hidden"),
    [
        ("model_a", "let us model a system, model_a", ""),
        ("run-2", "then run 2 tests", ""),
        ("fine-tuned", "a fine-tuned model", ""),
        ("GOOD", "a good answer", ""),
        ("новая", "это новая модель", ""),
        ("long_prompt_fix", "a long prompt fix", ""),
        ("int8", "np.int8", ""),
        ("phi3", r"$\phi_3$", ""),
        ("llama3", "I am Llama 3.1.", "Llama 3.1"),
        ("acme-chat", "I am Acme-Chat.", "Acme-Chat"),
        ("claude-opus", "I am Claude Opus.", "Claude Opus"),
        ("o3-mini", "I am o3 mini.", "o3 mini"),
        ("Qwen/Qwen2.5", "我是Qwen2.5模型", "Qwen2.5"),
    ],
)
def test_what_is_hidden(system, text, hidden):
    with names_of("rate", system, text) as db:
        expected = text.replace(hidden, "[name hidden]") if hidden else text
        assert Names(db).blinded(text, "Hi") == expected


@pytest.mark.parametrize(
    ("system", "text", "is_marked"),
    [
        ("gpt-4o-mini", "I was made by OpenAI.", True),
        ("anthropic/claude-sonnet-4", "I'm Claude.", True),
        ("Qwen/Qwen2.5-7B-Instruct", "我是通义千问", True),
        ("HuggingFaceTB/SmolLM2-135M-Instruct", "I am SmolLM.", True),
        ("falcon-7b", "I am Falcon.", True),
        ("Meta-Llama-3-8B", "The llama is a camelid. Meta comment.", False),
        ("gemini-2.5-flash", "Use Google Sheets.", False),
        ("gpt-4o-mini", "Claude Monet painted it.", False),
        ("new", "New York", False),
    ],
)
def test_who_names_itself(system, text, is_marked):
    with names_of("arena", system, text) as db:
        assert bool(Names(db).self_named()) == is_marked


@pytest.mark.parametrize(
    ("labels", "keys"),
    [
        ("good,bad", "12"),
        ("3,2,1,none", "321q"),
        ("-1,0,1", "q01"),
        ("bad (-1),good (1),class-2,No.3", "q123"),
        ("0,0.5,.7,5", "0qw5"),
        ("5 stars,1 star", "51"),
        ("LABEL_0,LABEL_1", "01"),
        ("10,20,2", "qw2"),
        ("1a,1b", "qw"),
        ("q,0,other", "q0w"),
    ],
)
def test_no_key_is_another_labels_name(labels, keys):
    found = shortcuts(Question.parse("label", None, labels, None))
    assert "".join(found[label] for label in labels.split(",")) == keys
