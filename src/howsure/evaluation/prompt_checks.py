"""Refusing a prompt that cannot grade a task's items, before any model is asked."""

from dataclasses import replace

from howsure.core.errors import HowsureError, quoted, users_code
from howsure.core.language import Request
from howsure.core.number_parser import gold_number
from howsure.core.prompt import Prompt, fill, lettered
from howsure.evaluation.prepare import PreparedTask
from howsure.io.row import Row
from howsure.models.options import GenerationOptions
from howsure.models.prompting import Prompted

_FIRST_ITEMS = 20


def check_golds(prepared: PreparedTask, prompt: Prompt | None) -> None:
    """A user's own metric may make more of a reference than the parser can."""
    built_in = any(spec.built_in for spec in prepared.specs)
    numbers = prompt and prompt.parser == "number" and prepared.task.type.predicts != "number"
    if not (numbers and built_in and prepared.metrics):
        return
    for item in prepared.items:
        golds = [text for text in map(str, item.references or ()) if text.strip()]
        if golds and not any(map(gold_number, golds)):
            place = item.fields.place if isinstance(item.fields, Row) else f"item {item.id}"
            raise HowsureError(
                f"{place}: the right answer {quoted(golds[0])} is no number, so the number parser "
                "cannot grade it; mend or remove the item, or use another parser"
            )


def check_options_shown(prepared: PreparedTask, prompt: Prompt) -> None:
    """A model cannot know the letter of an option that it has not seen."""
    if not prepared.classes or prompt.words:
        return
    for item in prepared.items[:_FIRST_ITEMS]:
        inputs = prepared.named_inputs(item)
        shown = prompt.system + fill(prompt.header, inputs) + fill(prompt.template, inputs)
        options = lettered(inputs)
        marked = {name: f"\0{name}" for name in options}
        placed = fill(prompt.header + prompt.template, inputs | marked)
        for name, text in options.items():
            written_out = str(text) in shown and name in shown
            if name in prepared.classes.names and not (marked[name] in placed or written_out):
                raise HowsureError(
                    f"{prepared.task.name} is graded by the letters of its options, and the prompt "
                    f"never shows option {name}; put {{choices}} in its template"
                )


def check_requests(
    prepared: PreparedTask, model: Prompted, options: GenerationOptions, *, prompt_chosen: bool
) -> None:
    """Refuse options that a task type's own requests would leave without effect."""
    task, item = prepared.task, prepared.items[0]
    if not task.type.has_own_requests or not (first := next(model.requests(task, item), None)):
        return
    if first.continuations and (options.samples > 1 or options.temperature):
        raise HowsureError(
            f"{task.name}'s continuations are scored, not sampled; leave out --samples and "
            "--temperature"
        )
    if prompt_chosen or options.shots:
        with users_code(f"{task.name}: building the requests of item {item.id}"):
            unprompted = next(task.type.requests(item, Request(question="?")))
        if replace(unprompted, seed=first.seed) == first:
            raise HowsureError(
                f"{task.name} writes its own requests, and takes no prompt; leave out --prompt and "
                "--shots"
            )
