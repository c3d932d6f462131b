"""What is refused of a system on an application's cases, before any request."""

import re

from howsure.applications.cases import Case
from howsure.applications.placeholders import OUTPUT
from howsure.core.errors import HowsureError
from howsure.core.messages import is_conversation
from howsure.core.model import Model
from howsure.core.prompt import Prompt, placeholders
from howsure.core.values import as_text
from howsure.evaluation.prepare import PreparedTask
from howsure.evaluation.prompts import default_prompt
from howsure.models.functions import FunctionModel
from howsure.models.majority import Majority
from howsure.models.prompted_function import PromptedFunction
from howsure.models.prompting import Prompted
from howsure.runs.check_scores import no_checks


def check_application(
    prepared: PreparedTask, system: str, model: Model, prompt: Prompt | None
) -> None:
    task = prepared.task
    if not prepared.has_checks and any(s.built_in and s.source == "checks" for s in prepared.specs):
        raise no_checks(task.name)
    if not task.type.converses:
        return
    if prepared.grades_samples and not (prepared.has_checks or prepared.items[0].references):
        raise no_checks(task.name)
    if prompt and isinstance(model, Prompted):
        _check_prompt(prepared, prompt)
    if not isinstance(model.engine, FunctionModel | PromptedFunction):
        _check_needs_no_dict(prepared, system)
    if isinstance(model, Majority) and not all(item.references for item in prepared.items):
        raise HowsureError(f"{task.name} has no commonest answer; leave out baseline:majority")


def _check_prompt(prepared: PreparedTask, prompt: Prompt) -> None:
    name = prepared.task.name
    if prompt.continuation or prompt.parser == "choice":
        raise HowsureError(
            f"the replies to {name} are generated; leave out continuation and choice"
        )
    for column in prepared.input_names:
        is_doubled = re.search(rf"{{{{\s*{re.escape(column)}\s*}}}}", prompt.template)
        if is_doubled and column not in placeholders(prompt.template):
            raise HowsureError(
                f"in the template of {name}, {{{{{column}}}}} is plain braces; for the value of "
                f"{column}, write {{{column}}}"
            )
    has_template = set(placeholders(prompt.template)) != set(prepared.input_names) or (
        prompt.template not in (default_prompt(prepared).template, "{messages}")
    )
    if is_conversation(prepared.items[0].inputs[0]) and (
        has_template or prompt.header or prompt.shots
    ):
        raise HowsureError(
            f"the conversations of {name} are sent as they are, with no template, header or "
            'examples; give a prompt in TOML with system = "…"'
        )


def _check_needs_no_dict(prepared: PreparedTask, system: str) -> None:
    cases = (item for item in prepared.items if isinstance(item, Case) and prepared.has_checks)
    for case in cases:
        for check in case.checks:
            for name in placeholders(as_text([check.value, dict(check.arguments)])):
                if name.startswith(OUTPUT) and name not in case.fields:
                    raise HowsureError(
                        f"the check {check.name} names {{{name}}}, which only a Python function "
                        f"can return, and {system} is none; put it in a column"
                    )
