"""What a task is called when its sources give it no name, and sentences that then leave it out."""

UNNAMED_TASKS = "scores", "data", "outputs", "verdicts"
UNNAMED_TASK, UNNAMED_DATA, UNNAMED_OUTPUTS, UNNAMED_VERDICTS = UNNAMED_TASKS


def is_named(task: str) -> bool:
    return task not in ("", *UNNAMED_TASKS)


def on_task(task: str, word: str = "on") -> str:
    """Such as ` on gsm8k`."""
    return f" {word} {task}" if is_named(task) else ""


def under_task(task: str, text: str) -> str:
    return f"{task}: {text}" if is_named(task) else text
