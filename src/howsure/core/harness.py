"""What lm-evaluation-harness's tasks and its logs have in common: names, and their decoding."""

from collections.abc import Iterable, Mapping
from typing import Any

from howsure.core.language import Decoding
from howsure.core.values import digest

SOURCE = "lm-eval"
"""The `source` of a metric of one of its tasks, in a run."""
PREFIX = "lm-eval:"
SUBGROUP = "subgroup"
"""The label that says which member of a group holds an item's subtask."""
NO_MATCH = "[invalid]"
"""What its filters give where they find no answer."""
FEWSHOT_SEED, _MAX_TOKENS = 1234, 256
"""Its defaults."""
LIMITS = ("max_gen_toks", "max_new_tokens", "max_tokens", "max_completion_tokens")
"""Its names for the longest reply, in the order in which it takes them."""


def is_task(name: object) -> bool:
    """Whether it names one of the harness's tasks."""
    return isinstance(name, str) and name.startswith(PREFIX)


def is_sampled(settings: Mapping[str, Any]) -> bool:
    stated = settings.get("do_sample")
    return settings.get("temperature") not in (None, 0, "0", "0.0") if stated is None else stated


def decoding_of(settings: Mapping[str, Any]) -> Decoding:
    """From a task's `generation_kwargs`."""
    limit = next((settings[key] for key in LIMITS if settings.get(key) is not None), _MAX_TOKENS)
    until = settings.get("until") or ()
    return Decoding(
        max_tokens=int(limit),
        stop=tuple(filter(None, [until] if isinstance(until, str) else until)),
        temperature=float(settings.get("temperature", 1)) if is_sampled(settings) else 0.0,
        top_p=float(settings.get("top_p") or 1),
    )


def questions_hash(templates: Iterable[object]) -> str:
    """Of its subtasks' `doc_to_text`, as a log has them: a function is its source."""
    return digest(sorted({str(template or "") for template in templates}))[:6]
