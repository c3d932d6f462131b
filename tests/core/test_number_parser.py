"""The `number` parser gives one whole number, or none."""

from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from howsure.core.number_parser import final_number, gold_number

WHOLE = {
    "7400": [
        *("The answer is 7 400", r"\boxed{\mathbf{7400}\text{ m}^2}", "It is 7\u202f400."),
        *(r"$\boxed{7\,400}$", "7'400", "7.4e3", "7.4 × 10³", r"\boxed{7.4 \times 10^{3}}"),
        *("$7.4k", "7.4 thousand people", "7.400,00 €", "７４００", "答案是7400元。"),
    ],
    "25": [
        *("The area is 25 m^2.", "The area is 25 m².", "25cm^{2}", r"\boxed{25^\circ}", "25th"),
        *("It is twenty-five.", "The answer is twenty-five, after 3 steps.", "x = 25", "Rs.25"),
        *(r"\boxed{x = 25}", r"\boxed{20 + 5 = 25}", "**Final Answer:** 25", '{"answer": 25}'),
        *("<answer>25</answer>", "He earns $25/hour.", "The answer is 25!", "*25*", "- 25 cows"),
        *("The answer is 25, not 24.", "It is 25, not 24.", "The answer is not 24, it is 25."),
        *("The answer is 25. A common wrong answer is 24.", "It rose from 20 to 25."),
        "The answer is 25. If she had sold one more, the answer would be 26.",
        "The answer is 25. If we round up, the answer is 30.",
        "If she sells 5 at $5, the answer is 25.",
        "The answer is 24. No wait, it is 25.",
        "Is the answer 24? No. There are 25.",
        "The answer is 25, 5 more than before.",
        "The answer is 25 minutes, or 1500 seconds.",
        "That is 2500 cents, or 25 dollars.",
        "She has 5 * 5 = <<5*5=25>>25 of them.",
        r"I put the answer in \boxed{}. So \boxed{25}",
        "The answer is 5 bags * 5 apples = 25 apples.",
        "The answer is:\n\n25",
        "So it takes 25 times as long.",
        "Each one has 25.",
        "It emits 25 tons of CO2.",
        *("The answer is 25 (or 25.0).", "The answer is $25, or 2500 cents."),
        r"After 3 days she would have $\boxed{25}$ apples in 2 baskets.",
        r"If he had 27 and spent 2, he has \boxed{25} left after 3 days.",
        "If there were 27 and 2 left, the answer is 25.",
        *("Out of 40 questions, he got 25 wrong.", "The answer is 25. Tom got 25 wrong."),
        "The answer is 16. Wait, that's not right. 5 × 5 = 25. So she makes $25.",
        "The answer is 25. Wait, let me check: 5 * 5 = 25, for 2 days.",
        *("The answer is 20% of 125 = 25.", "The answer is 27 dollars - 2 dollars = 25 dollars"),
        "Here is how to get the answer:\n\n1. **Eggs:** 5\n2. She makes **$25**",
        "#### 1) Eggs\nShe has 5.\n#### 2) Money\nShe makes $25.",
        "Answer: 5 eggs are laid each day. So 5 * 5 = $25.",
        "**Final Answer:** After 3 days she has 25.\n\nThat took 2 steps.",
        *("### Final Answer:\n> **$25**", "5 * 5 => 25", "-> 25", "<b>25</b>", "__25__", "25kJ"),
        *(r"\boxed{25} \pmod{7}", r"\boxed{25} four-digit numbers", r"\boxed{25\,\Omega}"),
        *(r"\boxed{25€}", r"\boxed{\approx 25}", r"\boxed{{25}}", r"\boxed{\color{blue}{25}}"),
    ],
    "3000000": ["$3 million", "$3M", "The answer is three million.", "30,00,000", "3.000.000"],
    "3.25": ["The answer is 3 1/4", "3¼", r"\boxed{3\frac{1}{4}}", r"\dfrac{13}{4}", "13 / 4"],
    "-0.5": [r"\boxed{-\frac12}", r"\boxed{\frac{-1}{2}}", "negative 0.5", "$-.50", "–0.5", "-½"],
    "30000": [r"\boxed{3 \times 10^4}", "3 x 10^4"],
    "12345678901.7": ["12345678901.7"],
    "0.000000000001": ["1e-12"],
}
PARTS = [
    *("The answer is 3 or 4", r"\boxed{3\sqrt{2}}", r"\boxed{3^{4}}", r"So \boxed{2\sqrt{5}}"),
    *("3√2", "3π", r"3\pi", "3 pi", "3x", "3x + 1", "x + 3", "2^3", "3²", "3**4", "3 squared"),
    *("sqrt(3)", r"\sqrt3", r"\sqrt[3]{27}", r"\frac{x}{3}", r"\frac{3}{x}", "f(3)", "3(x+1)"),
    *("3:4", "3-4 hours", "3 to 4", "between 3 and 4 hours", "3 ± 1", r"\pm 3", "x > 3", "3,5"),
    *(r"\boxed{3, 4}", r"\boxed{(3,4)}", r"\boxed{3!}", r"\boxed{3} or \boxed{4}", "1.2.3"),
    *(r"5 - 2 is \boxed{x}", r"1 and \boxed{\pi}", r"0.\overline{3}", "3/4/2024", "3/0", "1e999"),
    *("3 hours 20 minutes", "3 dollars and 50 cents", "3 and a half", "two thirds", "half of 3"),
    *("It is not 3.", "5 - 2 is odd. The answer is not 3.", "From 3, the answer is unknown."),
    *("The answer is 3. Or maybe 4.", "The answer is 3, but it could also be 4", "3 or four"),
    *("The answer is 3. Wait, 3 is wrong.", "3 apples or 4 apples", "I do not know which one."),
    *("x = 3 or x = 4", "The answer is 3 or the answer is 4", "3 times the square root of 2"),
    *("If it were odd, the answer would be 3.", "It is 16. No wait, I cannot tell."),
    *("She makes $18. If she sold 16 she would have made $32.", "Is it 18? I'm not sure."),
    "The answer is 16. Hmm, let me recheck. 9 * 2 = 18.",
    *(r"\boxed{x = 3 \text{ or } x = 4}", r"\boxed{x=3, x=4}", r"\boxed{x^2 + y^2 = 25}"),
    *(f"The answer is {part}." for part in ("$3a$", "3 - a", r"[3, \infty)", r"(-\infty, 3]")),
    *(f"The answer is {part}." for part in ("3M", "3 kg 200 g", "three quarters", "one half")),
    *("The answer is three point five.", "**Final Answer:** She earns $18 for 9 eggs."),
    "The answer is 3 apples, or 4 if the green one counts.",
    "9" * 5000,
]


@pytest.mark.parametrize(("reply", "number"), [(r, n) for n, own in WHOLE.items() for r in own])
def test_a_whole_answer(reply, number):
    assert final_number(reply) == number


@pytest.mark.parametrize("reply", PARTS, ids=lambda reply: reply[:40])
def test_part_of_an_answer_is_no_answer(reply):
    assert final_number(reply) is None


def test_a_reply_that_is_cut_within_its_number():
    replies = ("The answer is 12", "The answer is 12,", "The answer is 12 eggs, as")
    assert [final_number(reply, cut=True) for reply in replies] == [None, None, "12"]


@pytest.mark.parametrize(
    ("gold", "number"),
    [
        *[(gold, "1100") for gold in ("1,100", "$1100.00", "1100 m^2", "1 + 2 is 3.\n#### 1,100")],
        *[(gold, "0.25") for gold in (r"\frac{1}{4}", "1/4", "x = 0.25", "It is 0.25 kg.")],
        ("025", "25"),
        *[(gold, None) for gold in (r"2\sqrt{2}", "(3, 4)", "3 cats, 4 dogs", "5!", "x+3", "red")],
        *[(gold, None) for gold in ("", "3:30", r"\text{(B)}", "[3]", "2^5", "3i", "B2")],
    ],
)
def test_a_gold_is_read_whole_or_not_at_all(gold, number):
    assert gold_number(gold) == number


def grouped(mark):
    return lambda number: f"{number:,f}".replace(",", mark)


SPELLINGS = [
    *map(grouped, ("", ",", " ", "\u00a0", r"\,", "{,}")),
    lambda number: f"{number:.4f}",
    lambda number: f"{'-' * (number < 0)}${abs(number):,f}",
    lambda number: f"{number:f}".replace("-", "−"),
    lambda number: f"{number:e}",
    lambda number: rf"\mathbf{{{number:f}}}",
    lambda number: "{}/{}".format(*number.as_integer_ratio()),
    lambda number: r"\frac{{{}}}{{{}}}".format(*number.as_integer_ratio()),
    lambda number: f"{number.scaleb(-6):f} million",
]
SENTENCES = [
    *("@", "@.", "The answer is @.", "Answer: @", "Final answer: **@**", "#### @", "So it is @"),
    *(r"\boxed{@}", r"Thus $\boxed{@}$ after 3 steps.", "<answer>@</answer>", "Total: @ apples"),
    *("First 2 + 5 = 7.\nSo she has @ left, I think.", "The answer is @ because 2 were left."),
    *(r"The final answer is \(@\).", "Step 1 gives 12. Therefore x = @", "THE ANSWER IS @"),
]
ADDITIONS = [
    *(r"@\sqrt{2}", "@√3", r"@\pi", "@x", "@^2", r"@^{3}", r"@ \times 10^4", "@ * 7", r"@ \cdot y"),
    *("@ 1/4", "@½", r"@\frac{1}{3}", "@/7", "@ and a half", r"\sqrt{@}", "7 × @", r"\frac{@}{y}"),
    *("@ or #", "# or @", "@ (or maybe #)", "either @ or #", "@, or possibly #", "@ to #"),
    *(r"@ \text{ or } #", "@ ± 2", "@ and #"),
]
NUMBERS = st.builds(
    lambda digits, places: Decimal(digits).scaleb(-places),
    st.integers(-(10**13), 10**13) | st.integers(-2000, 2000),
    st.sampled_from([0, 0, 1, 2, 4]),
)


@settings(max_examples=400)
@given(NUMBERS, st.sampled_from(SPELLINGS), st.sampled_from(SENTENCES))
def test_any_number_in_any_spelling_is_read(number, spell, sentence):
    assert Fraction(final_number(sentence.replace("@", spell(number)))) == number


@settings(max_examples=1000)
@given(
    NUMBERS.filter(bool),
    st.sampled_from(SPELLINGS),
    st.sampled_from(SENTENCES),
    st.sampled_from(ADDITIONS),
)
def test_with_a_factor_a_fraction_or_a_second_option_it_never_is(number, spell, sentence, added):
    said = added.replace("#", spell(number + 1)).replace("@", spell(number))
    found = final_number(sentence.replace("@", said))
    assert found is None or Fraction(found) != number
