"""Refusing a prompt that cannot grade a task's items, before any model is asked."""

from howsure.benchmarks.exam import Exam
from howsure.core.errors import HowsureError, quoted
from howsure.core.number_replies import gold_number
from howsure.core.prompt import Prompt, fill, lettered

_FIRST_ITEMS = 20


def check_golds(exam: Exam, prompt: Prompt | None) -> None:
    """A user's own metric may make more of a reference than the parser can."""
    built_in = any(isinstance(metric, str) for metric in exam.task.metrics)
    numbers = prompt and prompt.parser == "number" and exam.task.ability != "regress"
    if not (numbers and built_in and exam.metrics):
        return
    for item in exam.items:
        golds = [text for text in map(str, item.references or ()) if text.strip()]
        if golds and not any(map(gold_number, golds)):
            place = item.source[0].place(item.source[1]) if item.source else f"item {item.id}"
            raise HowsureError(
                f"{place}: the right answer {quoted(golds[0])} is no number, so the number parser "
                "cannot grade it; mend or remove the item, or use another parser"
            )


def check_options_shown(exam: Exam, prompt: Prompt) -> None:
    """A model cannot know the letter of an option that it has not seen."""
    if not exam.classes or prompt.words:
        return
    for item in exam.items[:_FIRST_ITEMS]:
        inputs = dict(zip(exam.input_names, item.inputs, strict=True))
        shown = prompt.system + fill(prompt.header, inputs) + fill(prompt.template, inputs)
        options = lettered(inputs)
        marked = {name: f"\0{name}" for name in options}
        placed = fill(prompt.header + prompt.template, inputs | marked)
        for name, text in options.items():
            written_out = text in shown and name in shown
            if name in exam.classes.names and not (marked[name] in placed or written_out):
                raise HowsureError(
                    f"{exam.task.name} is graded by the letters of its options, and the prompt "
                    f"never shows option {name}; put {{choices}} in its template"
                )
