import pytest

from howsure.core.language import until_stop
from howsure.core.parsers import read_reply
from howsure.core.prompt import Prompt, fill


def read(text, parser, words=(), **options):
    return read_reply(
        text, Prompt(template="", parser=parser), {word: word for word in words}, **options
    )


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("The ferry pass costs $1,340.00.", "1340"),
        ("She keeps 58 beads, I think...", "58"),
        ("#### 14\nNo, I miscounted.\n#### 23", "23"),
        ("#### 14\n\nQuestion: What is 20 + 3?\nAnswer:\n#### 23", "14"),
        ("Total: 48", "48"),
        ("It is 14.\n\nHuman: And 20 + 3?\n#### 23", "14"),
        ("**Given:** 16 eggs, $2 each.\n**Question:** How much?\n**Answer: $18**", "18"),
        ("It is 12", "12"),
        ("It falls to −$12.", "-12"),
        ("So 20-8", None),
        ("From 200 seeds, the share that sprouted is 65%", "65"),
        ("The answer is 5 + 3 = 8 apples in 2 days.", "8"),
        ("So it is \\boxed{1{,}200} after 3 years.", "1200"),
        ("\\boxed{\\frac{1}{2}}", "0.5"),
        ("The items are 1,2,3", None),
        ("<think>Could be 16, or perhaps", None),
        ("<think>16?</think>It is 27.", "27"),
        ("I cannot tell.", None),
        ("#### 1. Eggs\nShe has 9.\n#### 2. Money\nShe makes $18.", "18"),
        ("So \\boxed{18} dollars, as 1 egg = $2.", "18"),
        ("The answer is 18 (1 dozen = 12).", "18"),
        ("Answer: Janet has 16 eggs.\nShe makes $18.", "18"),
        ("The answer is **-18**.\nIf the answer is wrong, check step 2.", "-18"),
        ("Sure.\n\n**Question:** how much?\n\n#### 18", "18"),
    ],
)
def test_numbers(text, number):
    assert read(text, "number") == number


def test_an_unfinished_reply_needs_a_stated_answer():
    assert (
        read("First 3 + 4 = 7, then", "number", cut=True),
        read("#### 7\nAlso", "number", cut=True),
    ) == (None, "7")


@pytest.mark.parametrize(
    ("text", "letter"),
    [
        ("C) basalt", "C"),
        ("Answer: C", "C"),
        ("A quick check shows it is (C).", "C"),
        ("I cannot tell.", None),
        (" c.", "C"),
        ("**B**\nA is wrong.", "B"),
        ("A looks right, but the answer is **D**.", "D"),
        ("The answer is A because it melts.", "A"),
        ("Answer: A mitochondria", "A"),
        ("The answer is c", "C"),
        ("The answer is a rock.", None),
        ("Either B or C.", None),
        ("A rock of some kind.", None),
    ],
)
def test_letters(text, letter):
    assert read(text, "choice", "ABCD") == letter


def test_words_patterns_and_lines():
    for words in (["-1", "0", "1"], ["C", "C++", "C#"]):
        assert [
            read(form.format(w), "choice", words)
            for form in ("{}", "The answer is {}.")
            for w in words
        ] == words * 2
    assert read("Let us see. Option C says z, which", "choice", "ABCD", cut=True) is None
    assert read("Yes, it does not ramble.", "choice", ["yes", "no"]) == "yes"
    assert (
        read("They are not equivalent.", "choice", ["equivalent", "not equivalent"])
        == "not equivalent"
    )
    assert read("Label: x\nLabel: y", r"Label: (\w)") == "y"
    assert read("\n Paris \nIt is in France.", "line") == "Paris"


def test_stops_apply_after_the_thinking():
    assert until_stop("<think>a\n\nb</think>\n\n27\n\nmore", ["\n\n"]) == (
        "<think>a\n\nb</think>\n\n27",
        True,
    )
    assert until_stop("<think>a\n\nb", ["\n\n"])[1] is False


@pytest.mark.parametrize("parser", ["number", "choice"])
@pytest.mark.parametrize(
    "unit",
    ["#", "#### ", " ", "\n", "1 ", "1,", "A ", "(A) or ", "answer is ", "\\boxed{", "</think>"],
)
def test_a_long_run_of_one_mark_is_no_answer(parser, unit):
    """Reading that is not linear stalls here. `make bench` measures how it grows."""
    assert read(unit * 5_000 + "\nThe answer is unknown.", parser, "ABCD") is None


def test_an_items_braces_stay_text():
    assert fill(r"\frac{1}{2} \boxed{{N}}", {}) == r"\frac{1}{2} \boxed{N}"
    assert fill('{q} {"json": 1}', {"q": "{a}", "a": "secret"}) == '{a} {"json": 1}'
