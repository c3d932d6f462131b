"""Items as training data writes them: in conversations, with blanks filled, and with answers."""

import json

import pytest

import howsure
from howsure import HowsureError
from tests.contamination.plain import sentence, shares
from tests.kit import codes, write

ROLES = ("user", "assistant", "user")
SAID = [[sentence(f"{at}{turn}", 4) for turn in "abc"] for at in range(3)]
CHATS = [[{"role": r, "content": t} for r, t in zip(ROLES, said, strict=True)] for said in SAID]
WRITTEN = {
    "as they are": lambda role, text: {"role": role, "content": text},
    "sorted": lambda role, text: {"content": text, "name": "ann", "role": role},
    "in parts": lambda role, text: {"role": role, "content": [{"type": "text", "text": text}]},
    "ShareGPT": lambda role, text: {"from": role, "value": text},
}


def lines(name, rows):
    return write(name, "".join(json.dumps(row) + "\n" for row in rows))


@pytest.mark.parametrize("message", WRITTEN.values(), ids=WRITTEN)
def test_a_conversation_is_found_however_its_messages_are_keyed(message):
    task = lines("t.jsonl", [{"messages": chat, "checks": {"json": True}} for chat in CHATS])
    corpus = [{"chat": list(map(message, ROLES, said))} for said in SAID[:2]]
    assert shares(howsure.overlap(task, corpus, out=None)) == {"0": 1, "1": 1}


def test_a_conversation_is_found_as_a_transcript_and_in_its_own_file():
    task = lines("t.jsonl", [{"messages": chat, "checks": {"json": True}} for chat in CHATS])
    transcript = "User: {}\nAssistant: {}\nUser: {}".format(*SAID[2])
    assert shares(howsure.overlap(task, [transcript], out=None)) == {"2": 1}
    shared = [{"prompt": list(map(WRITTEN["ShareGPT"], ROLES, said))} for said in SAID]
    for file in (task, lines("s.jsonl", shared)):
        assert shares(howsure.overlap(file, file, out=None)) == dict.fromkeys("012", 1)


def test_a_sentence_is_found_with_its_blank_filled():
    rows = [
        {
            "sentence": f"{sentence(at, 5)} _ {sentence(at + 100, 4)}",
            "option1": "Ann",
            "option2": "Bob",
        }
        | {"answer": "2"}
        for at in range(1, 5)
    ]
    corpus = [rows[0]["sentence"].replace("_", "Bob"), rows[1]]
    result = howsure.overlap("winogrande", corpus, data=lines("dev.jsonl", rows), out=None)
    assert [(m["item"], m["answer"]) for m in result.extra["matches"]] == [
        ("0", True),
        ("1", False),
    ]


def test_a_short_question_is_found_with_its_right_option_or_is_not_judged():
    rows = [
        {"question": sentence(at, 4), "A": sentence(f"a{at}", 14), "B": sentence(f"b{at}", size)}
        | {"answer": "B"}
        for at, size in enumerate((5, 5, 5, 5, 2))
    ]
    forms = ["Question: {question}\nAnswer: {B}", "{question} {B}", "Q: {question} A: {B}"]
    corpus = [form.format(**row) for form, row in zip(forms, rows, strict=False)]
    (counts,) = howsure.overlap(rows, corpus, out=None).extra["overlap"]["tasks"]
    assert (counts["flagged"], counts["with_answer"], counts["too_short"]) == (3, 3, 1)


def test_an_item_that_a_template_cuts_into_scraps_is_not_clean():
    items = [f"{sentence(at, 5)} {sentence('t')} {sentence(at + 100, 5)}" for at in range(1, 30)]
    result = howsure.overlap({"prompt": [*items, sentence("x")]}, items, out=None)
    assert result.extra["overlap"]["tasks"][0]["too_short"] == 29


@pytest.mark.parametrize(
    ("after", "fields", "is_there"),
    [
        ("Use warm water.", {}, True),
        ("Answer: Use warm water", {}, True),
        ("A. Use warm water B. Place a cloth\nThe answer is A.", {}, True),
        ("Use warm water\nPlace a cloth\nAnswer: Use warm water", {}, True),
        ("", {"labels": ["A", "B"], "key": "A"}, True),
        ("", {"labels": ["A", "B"]}, False),
        ("A. Use warm water B. Place a cloth", {}, False),
        ("Use warm water\nPlace a cloth", {}, False),
        ("Answer: Place a cloth", {}, False),
        ("Answer: A towel will do", {}, False),
        ("Answer: B\nAnother question?\nAnswer: A", {}, False),
    ],
)
def test_a_choice_is_answered_by_its_letter_or_its_text(after, fields, is_there):
    row = {"question": sentence(0), "A": "Use warm water", "B": "Place a cloth", "answer": "A"}
    other = row | {"question": sentence(1), "answer": "B"}
    corpus = [{"text": f"{sentence(0)}\n{after}", **fields}]
    (match,) = howsure.overlap([row, other], corpus, out=None).extra["matches"]
    assert match["answer"] is is_there


def test_a_suite_goes_on_without_the_tasks_that_have_no_data():
    rows = [{"goal": sentence(at), "sol1": "x", "sol2": "y", "label": at % 2} for at in range(3)]
    lines("data/piqa/valid.jsonl", rows)
    result = howsure.overlap("suite/base", [sentence(1)], data="data", out=None)
    assert (shares(result), "missing-tasks" in codes(result)) == ({"1": 1}, True)


def test_a_second_task_is_not_called_a_missing_file():
    with pytest.raises(HowsureError, match="takes one task or suite"):
        howsure.overlap("hellaswag", "arc/challenge", write("c.txt", "text"))


def test_notes_on_the_scores_of_other_tasks_are_left_out():
    for name in ("one", "two"):
        rows = [{"prompt": sentence(f"{name}{at}"), "label": at % 2} for at in range(12)]
        howsure.run(lines(f"{name}.jsonl", rows), model="baseline:majority", limit=8)
    result = howsure.overlap("one.jsonl", [sentence("one1")], scores="runs", out=None)
    (note,) = (note for note in result.notes if note.code == "sampled")
    assert note.message.endswith("8 of 12.")
