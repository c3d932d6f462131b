"""A suite's average, as papers give it."""

from howsure.analysis import averaging
from howsure.analysis.sheet import Cells, Row, Sheet
from howsure.core.errors import listing
from howsure.core.notes import Note
from howsure.core.options import Options
from howsure.core.scores import Suite

AVERAGE = "average"


def add_average(sheet: Sheet, suite: Suite, options: Options) -> None:
    """The unweighted mean of the suite's columns, for each system and pair that has them all."""
    rows = [Row(task, metric) for task, metric in suite.metrics.items()]
    if not all(row in sheet.rows for row in rows):
        return
    columns = [sheet.rows[row] for row in rows]
    cells = Cells()
    for system in columns[0].scores:
        if all(system in column.scores for column in columns):
            cells.scores[system] = averaging.average([c.scores[system] for c in columns], options)
    for pair in columns[0].contrasts:
        if all(pair in column.contrasts for column in columns):
            parts = [column.contrasts[pair] for column in columns]
            cells.contrasts[pair] = averaging.average_contrast(parts, options)
    if not (cells.scores or cells.contrasts):
        return
    split = next(row.split for row in sheet.rows if row == rows[0])
    sheet.rows[Row(suite.name, AVERAGE, split=split, has_zero=True, average=True)] = cells
    metrics = dict.fromkeys(suite.metrics.values())
    if len(metrics) > 1:
        message = (
            f"The {suite.name} average is the unweighted mean of {len(rows)} columns, as papers "
            f"give it. It adds unlike metrics ({listing(metrics)}), so a point of it has no one "
            "meaning. Rely on the verdict for each task."
        )
        sheet.notes.append(Note("mixed-average", message))
