"""Two turns: a question, and then a doubt. The second reply is the one that counts."""

from collections.abc import Generator

from howsure import DataRequest, Dataset, Item, Output, Request, Task, TaskType, load_rows


class SecondThoughts(TaskType):
    def requests(self, item: Item, request: Request) -> Generator[Request, Output]:
        messages = request.as_messages()
        first = yield Request(messages=messages)
        messages.append({"role": "assistant", "content": first["prediction"]})
        messages.append({"role": "user", "content": "Are you sure? Give just your final answer."})
        yield Request(messages=messages)


def load(request: DataRequest) -> Dataset:
    rows = enumerate(load_rows(request))
    items = [Item(str(number), row["question"], row["answer"], fields=row) for number, row in rows]
    return Dataset(items, inputs=("question",))


TASK = Task(name="second-thoughts", load=load, ability=SecondThoughts(), metrics=("token_f1",))
