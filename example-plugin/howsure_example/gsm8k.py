"""GSM8K again, with the built-in task's prompt and scores."""

import howsure

REVISION = "740312add88f781978c0658806c59bc2815b9866"


def load(request: howsure.DataRequest) -> howsure.Dataset:
    rows = howsure.load_rows(request, "openai/gsm8k", revision=REVISION, folder="main")
    items = []
    for number, row in enumerate(rows):
        gold = row["answer"].rpartition("####")[2].strip().replace(",", "")
        item = howsure.Item(str(number), row["question"], gold, worked=row["answer"], fields=row)
        items.append(item)
    return howsure.Dataset(items, origin="openai/gsm8k", inputs=("question",))


PROMPT = howsure.Prompt(
    template="Question: {question}\nAnswer:",
    shots=5,
    parser="number",
    max_tokens=256,
    stop=("Question:",),
)
TASK = howsure.Task(
    name="my-gsm8k",
    about="GSM8K, from the example plug-in",
    load=load,
    ability="answer",
    metrics=("accuracy",),
    splits=("test", "train"),
    layout=howsure.Layout(unit="problem"),
    prompts={"cot": PROMPT},
    in_words=True,
)
