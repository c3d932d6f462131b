"""The `choice` parser gives the one option that a reply means, or none."""

import gzip
import json
import re

import pytest

from howsure.benchmarks.registry import installed
from howsure.core.choice_parser import read_choice
from howsure.core.task import DataRequest

LISTED = "A. femur\nB. tibia\nC. ulna\nD. radius"


def letter(reply, letters="ABCD"):
    return read_choice(reply, {name: name for name in letters})


@pytest.mark.parametrize(
    "reply",
    [
        "(A) is in the thigh, so (B) is correct.",
        "B is correct. A common wrong answer is A.",
        "ANSWER IS B. A is wrong.",
        *("B", "b.", "(b)", "B) tibia", "B. tibia", "**B. tibia**", "[B]", "Option B", "It's B."),
        *(r"$\boxed{\text{B}}$", r"\boxed{\textbf{(B)}\ 12}", "<answer>B</answer>", "#### B"),
        *('{"answer": "B"}', "Answer: (b) tibia", "The correct option is B", "I would choose B."),
        *("The answer is B, not A.", "Not A but (B).", "The answer is not A. It is B."),
        *("The answer is (B) and (A) is wrong.", "The answer is A. No wait, it is B."),
        "The answer is A. But the femur is in the thigh. So the answer is B.",
        "The answer is B. If it were in the thigh, the answer would be A.",
        "Answer: A quick look at the shin shows it is (B).",
        "Option A is incorrect. Option B is the best answer. Option C is incorrect.",
        "A. femur: wrong\nB. tibia is correct",
        "One might think the answer is A, but it lies too high. The tibia is (B).",
        f"{LISTED}\n\nThe answer is B.",
        f"{LISTED}\n\nI would go with B.",
        "The answer is 42, which is option (B).",
        "Answer:\nB",
        "B, because vitamin D is made elsewhere.",
        "The answer is B. Vitamin C or D would not help.",
        "I think the answer must be __B__",
        *("Answer: B) Wrong, Wrong", "The answer is (B) A and C", "Answer: B) C. difficile"),
        *("B) is opened by the action of A", "Answer: B\n\nStatement B is incorrect, as it is."),
        "If the mass were doubled, the force would double, so the answer is B.",
        "Many students think the answer is A, but B is correct.",
        "At first glance the answer is A, but on closer inspection it is B.",
        "A. Actually no, B.",
        " B\n\nWhat is 2+2?\nA. 3\nB. 5\nC. 4\nD. 7\nAnswer: C",
        *(
            "b) Paris",
            "B Paris",
            "The answer is Paris (B).\n\nIt is old.",
            "### Final Answer\nB. Paris",
        ),
        "**B) Paris**\n\nWhy the others are wrong:\n* **A) Madrid:** far\n* **C) Rome:** far",
        *("The capital of France is **B) Paris**.", "The correct statement is B."),
        *("None fits, but the closest is B.", "Option B best describes it.", "Answer - B"),
        *("This matches option B.\n\nLet me know if you need more help!", "答案：B"),
        "Answer: B\nExplanation: The Bonferroni correction: 5 tests.",
    ],
)
def test_the_option_that_is_meant(reply):
    assert letter(reply) == "B"


@pytest.mark.parametrize(
    "reply",
    [
        *("The answer is not A.", "Answer: A or B", "We need Q = h*A*T, where A is the area."),
        *(LISTED, LISTED.replace("\n", " "), "(A) femur (B) tibia (C) ulna (D) radius"),
        *("Answer: A, B", "The answer is (A) and (C).", "Answer: A/B", "It isn't (A).", "Not A."),
        *("The answer is (A) femur or (B) tibia.", "The answer is A, or maybe B.", "A is wrong."),
        *("The answer is A. Or perhaps B.", "It is neither (A) nor (B).", "We can rule out (A)."),
        *("Answer: A triangle has three sides.", "It needs vitamin C.", "It boils at 100 °C."),
        *("We want P(A).", "Is it (A)?", "Is the answer A? No.", "The answer is none of these."),
        *(
            "If it were the thigh, the answer would be A.",
            "(A) is in the thigh.",
            "The answer is E.",
        ),
        *("(A) is correct, as it is long. (B) is correct too.",),
        *("The answer is A. No, A is wrong.", "Let us look at (A) first. It is a long bone."),
        *("The answer is A. (b) For the arm, the answer is C.", r"\boxed{A} or \boxed{B}"),
        "(a) The acid is HSO4. The base is OH.",
        "None of the options A, B, C or D is correct.",
        "If there is friction, the answer is A. If not, the answer is C.",
        "The answer is A. Hmm, let me reconsider. C fits better.",
        *("I don't believe the answer is A.", "I can't tell whether the answer is A."),
        *("If it is ideal, the answer is A; otherwise it's C.", "Answer: A) Paris and C) Rome."),
    ],
)
def test_a_rejected_hedged_or_passing_mention_is_no_answer(reply):
    assert letter(reply) is None


def test_the_pronoun_is_not_the_ninth_option():
    replies = ("Answer: I cannot tell.", "The answer is I.", "Answer: I think it is (C).")
    assert [letter(reply, "ABCDEFGHIJ") for reply in replies] == [None, "I", "C"]


@pytest.mark.parametrize(
    ("reply", "word"),
    [
        ("The review is positive overall.", "positive"),
        ("It is positive, not negative.", "positive"),
        ("Positive. It has no negative words.", "positive"),
        ("It is not positive.", None),
        ("Positive or negative, I cannot say.", None),
        ("It is non-negative.", None),
        ("Had it ended better, it would be positive.", None),
        ("No, it rambles.", "no"),
        ("There is no way to tell.", None),
        ("No doubt: yes.", "yes"),
        ("Yes and no.", None),
        ("No it is not.", "no"),
        ("The passage says they differ. No, it's not the same.", "no"),
        ("I would not classify this as negative.", None),
        ("It is not entirely positive.", None),
        (r"not\_positive", None),
    ],
)
def test_words(reply, word):
    assert read_choice(reply, {w: w for w in ("positive", "negative", "yes", "no")}) == word


@pytest.mark.parametrize("form", ["Answer: {}) {}", "The answer is ({}) {}", "{}) {}"])
def test_an_options_own_text_seldom_hides_its_letter_and_never_changes_it(data, form):
    items = installed()[0]["mmlu"].load(DataRequest(split="validation", data=data / "mmlu")).items
    golds = [item.references[0] for item in items]
    texts = [item.inputs[2 + "ABCD".index(gold)] for item, gold in zip(items, golds, strict=True)]
    found = [letter(form.format(*pair)) for pair in zip(golds, texts, strict=True)]
    assert all(said in (gold, None) for said, gold in zip(found, golds, strict=True))
    assert found.count(None) <= len(items) // 500


def test_mmlu_pro_beside_its_source(data):
    """Each reply on which the two differ, and which howsure reads, was checked by a model."""
    path = data / "mmlu-pro/llama-3.1-8b-instruct_every8th.jsonl.gz"
    other, unread = [], []
    for row in map(json.loads, gzip.decompress(path.read_bytes()).splitlines()):
        reply = row["generated_text"]
        found = letter(reply, "ABCDEFGHIJ"[: len(row["options"])])
        if found is None and re.search(r"answer is \(?[A-J]", reply):
            unread.append(re.findall(r"answer is ([^.]*)", reply))
        elif found not in (None, row["pred"]):
            other.append((found, reply.strip()[-30:]))
    assert other == [("F", "(B) or (F). The answer is (F).")]
    assert sorted(unread) == [["(A) and (B)"], ["(B) and (D)"], ["(C)", "(B)", "(A)"]]
