"""Every usual marking of thinking is taken off, and a mark that is only spoken of is not."""

import pytest

from howsure.core.language import until_stop
from howsure.core.thinking import after_thinking, opening_think_tag

CHANNEL = "<|channel|>{}<|message|>"
MARKS = [
    ("<think>", "</think>", ""),
    ("[THINK]", "[/THINK]", ""),
    ("<thinking>", "</thinking>\n\n", ""),
    ("<Thought>\n", "\n</Thought>\n", ""),
    ("<reasoning>", "</reasoning>", ""),
    ("<seed:think>", "</seed:think>", ""),
    ("◁think▷", "◁/think▷", ""),
    ("<|channel>thought\n", "<channel|>", ""),
    ("<|START_THINKING|>", "<|END_THINKING|><|START_RESPONSE|>", "<|END_RESPONSE|>"),
    ("<|begin_of_thought|>", "<|end_of_thought|>\n<|begin_of_solution|>\n", "<|end_of_solution|>"),
    (
        CHANNEL.format("analysis"),
        "<|end|><|start|>assistant" + CHANNEL.format("final"),
        "<|return|>",
    ),
    ("analysis", "assistantfinal", ""),
]
THOUGHT = "The answer is 30?\n\nNo."


@pytest.mark.parametrize(("start", "end", "tail"), MARKS)
def test_markings(start, end, tail):
    assert after_thinking(f"{start}{THOUGHT}{end}There are 31.{tail}") == "There are 31."
    assert after_thinking(f"{THOUGHT}{end}There are 31.{tail}") == "There are 31."
    assert after_thinking(f"{start}{THOUGHT}") is None
    assert until_stop(f"{start}{THOUGHT}{end}31\n\nMore", ["\n\n"]) == (
        f"{start}{THOUGHT}{end}31",
        True,
    )


@pytest.mark.parametrize(
    "answer",
    [
        'Call reply.split("</think>") and keep the end.',
        "Call reply.split('</think>') and keep the end.",
        "Use `</think>` to end it.",
        "The tag </think> ends it.",
        "Put it between <think> and </think>.",
        "<think> tags hold the working.",
        're.sub(r"<think>.*?</think>", "", reply)',
        "Like this:\n```\n<think>\nworking\n</think>\n```\nThat is all.",
        "analysis is hard",
        "    return 1\n",
    ],
)
def test_a_mark_that_is_only_spoken_of(answer):
    assert after_thinking(answer) == answer
    assert after_thinking(f'<think>Split on "</think>"?</think>\n{answer}') == answer.rstrip()


def test_blocks_among_other_text():
    assert after_thinking("<think>a</think>3\n<think>b</think>4") == "3\n4"
    assert after_thinking("<answer>B</answer>\n<reasoning>A?</reasoning>Done.") == (
        "<answer>B</answer>\nDone."
    )
    assert after_thinking("<think>a</think>3\n<think>but") is None


@pytest.mark.parametrize("thought", ["I could write ```python now.", "Use <think> tags. OK."])
def test_thinking_with_no_start_may_hold_anything(thought):
    assert after_thinking(f"{thought}\n</think>\n\nParis") == "Paris"


def test_ollamas_command_line():
    assert after_thinking("Thinking...\nLyon?\n...done thinking.\n\nParis") == "Paris"


def test_a_template_that_begins_the_thinking():
    prompts = ("user: hi\nassistant: <think>\n", "[INST]hi[/INST][THINK]", "<think></think>", "hi")
    assert list(map(opening_think_tag, prompts)) == ["<think>", "[THINK]", "", ""]
