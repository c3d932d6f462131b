"""A suite goes on without a task whose data is gated, or is not in the folder that was given."""

from collections.abc import Callable, Container, Sequence

from howsure.core.errors import NoDataError, listing
from howsure.core.notes import Note
from howsure.core.task import Task
from howsure.evaluation.prepare import PreparedTask

_MOST_MENDS = 2


def with_data(
    tasks: Sequence[Task], optional: Container[str], prepare: Callable[[Task], PreparedTask]
) -> tuple[list[PreparedTask], list[Note]]:
    """The tasks that can be prepared, and a note on those of the `optional` ones that cannot."""
    prepared, errors = [], {}
    for task in tasks:
        try:
            prepared.append(prepare(task))
        except NoDataError as error:
            if task.name not in optional:
                raise
            errors[task.name] = error
    if not prepared:
        raise next(iter(errors.values()))
    if not errors:
        return prepared, []
    reasons = [str(error) for error in errors.values()]
    if len(reasons) > _MOST_MENDS:  # each error ends in its mend
        reasons = [reason.partition(";")[0] for reason in reasons]
        reasons.append("Run one alone to see how to give its data")
    message = f"The suite lacks {listing(errors, most=10)}: {'. '.join(reasons)}."
    return prepared, [Note("missing-tasks", message)]
