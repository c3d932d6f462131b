"""A Python function as a model."""

import copy
import inspect
import json
import time
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

from howsure.core import awaiting
from howsure.core.errors import HowsureError, cause, count, quoted
from howsure.core.imports import import_object, is_importable, qualified_name
from howsure.core.language import LanguageModel, Request
from howsure.core.messages import is_conversation
from howsure.core.model import Batch, Failure, Inputs, Model, Output, ToolStep, timed
from howsure.core.replies import answer_key, calls_of
from howsure.core.task import Item, Task
from howsure.core.values import as_text, digest, is_structured, json_value
from howsure.io.row import as_given
from howsure.models.concurrent_calls import at_once
from howsure.models.function_arguments import FunctionCall, Wanted, invoke
from howsure.models.options import FunctionOptions, ServerOptions

_OF_CLASSES = ", or every class's probability. For several labels an item, use --metric micro_f1"
Numbered = Sequence[tuple[int, FunctionCall]]


@dataclass
class FunctionModel(Model):
    call: Callable[..., Any]
    name: str
    version: str | None = None
    batch_size: int | None = None
    spec: str = ""
    """What `--model` named, if a back end made this model."""
    reference: str | None = None
    """The `module:name` that leads to it, if one does."""
    concurrency: int | None = None
    sample: int | None = None
    """Which of several tries at each item this is."""
    reads_task = False

    def identity(self) -> dict[str, Any]:
        return self._named() | ({} if self.sample is None else {"sample": self.sample})

    def _named(self) -> dict[str, Any]:
        return {"spec": self.spec or f"python:{qualified_name(self.call)}", "version": self.version}

    def fingerprint(self) -> str | None:
        return None if self.version is None else digest(self._named())

    def lending_scope(self) -> str | None:
        return "" if self.spec else self.reference

    @cached_property
    def _wanted(self) -> dict[tuple[int, bool], Wanted]:
        return {}

    def wanted(self, inputs: int, *, converses: bool) -> Wanted:
        if (inputs, converses) not in self._wanted:
            self._wanted[inputs, converses] = Wanted.of(self.call, inputs, converses=converses)
        return self._wanted[inputs, converses]

    def check(self, task: Task, item: Item) -> None:
        names = self.wanted(len(item.inputs), converses=task.type.converses).names
        if "tools" in names and "messages" not in names:
            raise HowsureError(
                f"{self.name} takes tools, so it must take messages too, which hold their results"
            )
        call = _as_call(next(self.requests(task, item)))
        try:
            inspect.signature(self.call).bind(*call.arguments, **call.keywords)
        except TypeError as error:
            raise HowsureError(
                f"{self.name} must take {count(len(item.inputs), 'argument')} for {task.name}, "
                f"one for each input of an item ({error})"
            ) from None
        except ValueError:  # some built-in functions have no signature
            pass

    def requests(self, task: Task, item: Item) -> Generator[Any, Output]:
        converses = task.type.converses
        wanted = self.wanted(len(item.inputs), converses=converses)
        if not (converses or wanted.names):
            yield item.inputs
            return
        question = Request(question="\n".join(map(as_text, item.inputs)))
        if not converses:
            yield _call_for(wanted, item, question, converses=False)
            return
        steps = task.type.requests(item, question)
        step = next(steps)
        while True:
            is_own = isinstance(step, ToolStep)
            output = yield step if is_own else _call_for(wanted, item, step, converses=True)
            try:
                step = steps.send(output)
            except StopIteration:
                return

    def content(self, request: Inputs | FunctionCall) -> Any:
        if isinstance(request, FunctionCall):
            return {"arguments": request.arguments, **request.keywords, "sample": self.sample or 0}
        return {"arguments": request, "sample": self.sample} if self.sample else request

    def answer(self, task: Task, requests: Sequence[Inputs | FunctionCall]) -> Generator[Batch]:
        kind = task.type.predicts
        for batch in self.call_on(list(map(_as_call, requests))):
            for _, output in batch if kind in ("class", "number", "program") else ():
                answer = output["prediction"] if isinstance(output, dict) else None
                if is_structured(answer) and not _can_be_read(answer, kind):
                    raise HowsureError(
                        f"{self.name} returned {quoted(answer)}; return a label, a number or a text"
                        + (_OF_CLASSES if kind == "class" else "")
                    )
            yield batch

    def call_on(self, calls: Sequence[FunctionCall]) -> Generator[Batch]:
        """An async function runs as many at once as a server does, and any other one at a time."""
        size, numbered = self.batch_size or 1, list(enumerate(calls))
        batches = (numbered[start : start + size] for start in range(0, len(calls), size))
        if awaiting.is_async(self.call):
            yield from at_once(self._start, batches, self.concurrency or ServerOptions.concurrency)
        elif (most := self.concurrency or 1) > 1:
            threads = ThreadPoolExecutor(most)
            try:
                yield from at_once(lambda batch: threads.submit(self._ask, batch), batches, most)
            finally:
                threads.shutdown(wait=False)
        else:
            yield from map(self._ask, batches)

    def _invoke(self, batch: Numbered) -> Any:
        return invoke(self.call, [call for _, call in batch], batched=self.batch_size is not None)

    def _ask(self, batch: Numbered) -> Batch:
        began = time.perf_counter()
        try:
            answers = self._listed(awaiting.settled(self._invoke(batch)))
        except (Exception, SystemExit) as error:  # an exit with status 0 would pass a gate
            return _failed(batch, error)
        return self._outputs(batch, answers, began)

    def _start(self, batch: Numbered) -> Future[Batch]:
        async def ask() -> Batch:
            began = time.perf_counter()
            try:
                answers = self._listed(await awaiting.contained(self._invoke(batch)))
            except Exception as error:
                return _failed(batch, error)
            return self._outputs(batch, answers, began)

        return awaiting.started(ask())

    def _listed(self, returned: Any) -> list[Any]:
        return [returned] if self.batch_size is None else list(returned)

    def _outputs(self, batch: Numbered, answers: Sequence[Any], began: float) -> Batch:
        if len(answers) != len(batch):
            raise HowsureError(f"{self.name} gave {len(answers)} answers to {len(batch)} items")
        pairs = zip(batch, answers, strict=True)
        outputs = [(place, self._output(call, answer)) for (place, call), answer in pairs]
        return timed(outputs, began, len(batch))

    def _output(self, call: FunctionCall, answer: Any) -> Output | Failure:
        try:
            output = {"prediction": json_value(answer)}
            calls = calls_of(output) if call.converses else []
        except ValueError as error:
            return Failure(f"it returned {error}")
        except TypeError as error:
            raise HowsureError(
                f"{self.name} returned {error}; return a label, a number, a text, or lists and "
                "dicts of those"
            ) from None
        return output | {"tool_calls": calls} if call.has_tools else output


def _as_call(request: Inputs | FunctionCall) -> FunctionCall:
    return request if isinstance(request, FunctionCall) else FunctionCall(request)


def _call_for(wanted: Wanted, item: Item, request: Request, *, converses: bool) -> FunctionCall:
    """Where an item's input is a conversation, that is the messages so far."""
    supplied = supplied_by(request)
    if "row" in wanted.names:
        cells = as_given(item.fields)
        if converses:  # so that a change to them asks for nothing again
            cells.pop("checks", None)
        supplied["row"] = json.loads(json.dumps(cells, default=as_text))
    is_chat = converses and is_conversation(item.inputs[0])
    inputs = [supplied["messages"]] if is_chat else item.inputs
    return wanted.call(inputs, supplied, converses=converses)


def supplied_by(request: Request) -> dict[str, Any]:
    tools = list(request.tools)
    return {"messages": request.as_messages(), "tools": tools, "schema": request.schema}


def _failed(batch: Numbered, error: BaseException) -> Batch:
    return [(place, Failure(f"{type(error).__name__}: {cause(error)}")) for place, _ in batch]


def _can_be_read(answer: Any, kind: str) -> bool:
    return kind != "program" and bool(
        answer_key(answer) or (kind == "class" and _are_numbers(answer))
    )


def _are_numbers(answer: Any) -> bool:
    """Whether it may be the classes' probabilities: a list or an object, or a pipeline's scores."""
    values = list(answer.values()) if isinstance(answer, dict) else answer
    scores = [value.get("score") if isinstance(value, dict) else value for value in values]
    return len(scores) > 1 and all(type(score) in (int, float) for score in scores)


def function(
    call: Callable[..., Any],
    *,
    name: str | None = None,
    version: str | None = None,
    batch_size: int | None = None,
    concurrency: int | None = None,
) -> Model:
    """A model from a function of an item's inputs, such as `f(premise, hypothesis)`.

    After a `*` it may ask for the item's `row`, its `messages`, and its `tools` and `schema`. It
    may return a dict, whose `answer` is the reply. It may be async, and then runs 8 at once; a
    plain function runs on several threads only if `concurrency` allows that.

    With `batch_size` it gets a list for each input and returns a list. Its outputs are reused,
    and a broken run resumed, only under a `version` (or the function's own `version` attribute):
    change that whenever its answers may change.
    """
    if not callable(call):
        raise HowsureError(f"howsure.function takes a function, not {quoted(call)}")
    if batch_size is not None and batch_size < 1:
        raise HowsureError(f"batch_size is {batch_size}; give 1 or more")
    FunctionOptions(concurrency=concurrency)
    version = getattr(call, "version", None) if version is None else version
    name = name or getattr(call, "__name__", type(call).__name__).strip("<>")
    version = None if version is None else str(version)
    reference = qualified_name(call) if is_importable(call) else None
    return FunctionModel(
        call, name, version, batch_size, reference=reference, concurrency=concurrency
    )


def imported(reference: str, options: FunctionOptions) -> Model | LanguageModel:
    """The `python:` back end: `module:name`, and perhaps `@version`."""
    path, _, version = reference.partition("@")
    model = import_object(path)
    if inspect.isclass(model) and issubclass(model, LanguageModel):
        raise HowsureError(f"python:{path} is a class; name an instance of it")
    if not isinstance(model, Model | LanguageModel):
        if not callable(model):
            raise HowsureError(f"python:{path} is a {type(model).__name__}; name a function")
        model = function(model, name=path.rpartition(":")[2])
    if isinstance(model, FunctionModel):
        most = options.concurrency or model.concurrency
        return replace(model, version=version or model.version, reference=path, concurrency=most)
    if version and isinstance(model, LanguageModel):
        model = copy.copy(model)
        object.__setattr__(model, "version", version)
    if isinstance(model, LanguageModel):
        object.__setattr__(model, "_reference", path)
    return cast(Model | LanguageModel, model)
