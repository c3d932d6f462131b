"""Each item has its own endings. The likeliest for its length is the answer."""

from collections.abc import Generator
from typing import Any

from howsure import DataRequest, Dataset, Item, Output, Request, Task, TaskType, load_rows


class Endings(TaskType):
    def requests(self, item: Item, request: Request) -> Generator[Request, Output]:
        context, endings = item.inputs
        yield Request(text=context, continuations=[f" {ending}" for ending in endings])

    def parse(self, item: Item, output: Output, answer: Any) -> int:
        pairs = zip(output["logprobs"], item.inputs[1], strict=True)
        per_character = [logprob / len(ending) for logprob, ending in pairs]
        return per_character.index(max(per_character))


def load(request: DataRequest) -> Dataset:
    items = [
        Item(str(number), (row["ctx"], row["endings"]), (int(row["label"]),), fields=row)
        for number, row in enumerate(load_rows(request))
    ]
    return Dataset(items)


TASK = Task(name="endings", load=load, ability=Endings(), metrics=("accuracy",))
