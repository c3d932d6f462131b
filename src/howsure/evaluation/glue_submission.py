"""The GLUE leaderboard's zip: a TSV of `index` and `prediction` for each set."""

import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from howsure.benchmarks import glue
from howsure.core.errors import HowsureError, cause, listing
from howsure.core.names import fold
from howsure.core.notes import Note
from howsure.core.task import Item
from howsure.core.values import digest
from howsure.io.files import File, readable
from howsure.io.table_reader import TABLE_SUFFIXES
from howsure.io.writing import replacing
from howsure.runs.predictions import Predictions

SETS = {glue_set.name: glue_set for glue_set in glue.SETS}
_LARGEST_MEMBER = 200_000_000
_MARK = b"howsure inputs "
_SIMILARITY = (0.0, 5.0)


def inputs_mark(items: Sequence[Item]) -> bytes:
    """Kept as a member's comment, so that test predictions are never scored on other items."""
    return _MARK + digest([["".join(text.split()) for text in i.inputs] for i in items]).encode()


def write_zip(path: Path, tasks: Sequence[Predictions], repeat: str) -> list[Note]:
    notes: list[Note] = []
    with replacing(path) as stream, zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for predicted in tasks:
            glue_set = SETS[predicted.task]
            predictions = predicted.by_repeat.get(repeat) or predicted.by_repeat[""]
            if None in predictions:
                raise HowsureError(
                    f"{predicted.system} has no usable prediction for {predictions.count(None):,} "
                    f"items of {predicted.task}, and the leaderboard takes only whole sets"
                )
            if glue_set.classes is None:
                predictions, rescaled = _within_range(predictions, predicted.system)
                notes += rescaled
            elif glue_set.submits_ids:
                predictions = [glue_set.classes.names.index(name) for name in predictions]
            member = zipfile.ZipInfo(f"{glue_set.title}.tsv")
            member.comment, member.external_attr = inputs_mark(predicted.items), 0o644 << 16
            lines = (f"{index}\t{value}\n" for index, value in enumerate(predictions))
            archive.writestr(member, "index\tprediction\n" + "".join(lines), zipfile.ZIP_DEFLATED)
    present = {predicted.task for predicted in tasks}
    if absent := [glue_set.title for name, glue_set in SETS.items() if name not in present]:
        message = f"{path} lacks {listing(absent)}; the leaderboard takes all eleven test files."
        notes.append(Note("partial-submission", message))
    return notes


def _within_range(values: Sequence[float], system: str) -> tuple[Sequence[float], list[Note]]:
    """A straight-line rescaling, which unlike clipping leaves both correlations as they were."""
    low, high = min(_SIMILARITY[0], *values), max(_SIMILARITY[1], *values)
    if (low, high) == _SIMILARITY:
        return values, []
    message = (
        f"{system}'s STS-B predictions were rescaled to lie within 0 to 5. No correlation moves."
    )
    rescaled = [(value - low) / (high - low) * _SIMILARITY[1] for value in values]
    return rescaled, [Note("rescaled", message)]


def task_of(name: str) -> str | None:
    """The task that a submission's file is named for."""
    file = PurePosixPath(name).name
    stem = fold(file.partition(".")[0])
    tasks = (task for task, s in SETS.items() if stem in (fold(s.title), fold(s.key)))
    return next(tasks, None) if File(file).suffix in TABLE_SUFFIXES else None


def read_submission(path: Path) -> dict[str, tuple[File, bytes | None]]:
    """Each task's file in a zip or folder, with its `inputs_mark` if howsure wrote it."""
    members = list(_folder_members(path) if path.is_dir() else _zip_members(path))
    files = {task: (file, mark) for task, file, mark in members}
    if len(files) < len(members):
        raise HowsureError(f"{path} has two files for one task; give each submission on its own")
    if not files:
        raise HowsureError(f"{path} holds no GLUE submission file, such as CoLA.tsv or RTE.tsv")
    return files


def _folder_members(path: Path) -> list[tuple[str, File, None]]:
    children = sorted(path.iterdir())
    return [(task, File(str(child)), None) for child in children if (task := task_of(child.name))]


def _zip_members(path: Path) -> Iterator[tuple[str, File, bytes | None]]:
    try:
        with readable(str(path)), zipfile.ZipFile(path) as archive:
            for member in archive.infolist():
                if not (task := task_of(member.filename)):
                    continue
                if member.file_size > _LARGEST_MEMBER:
                    raise HowsureError(f"{member.filename} in {path} is past the limit of 200 MB")
                mark = member.comment if member.comment.startswith(_MARK) else None
                yield task, File(f"{path}:{member.filename}", archive.read(member)), mark
    except (zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise HowsureError(f"cannot read {path} as a zip: {cause(error)}") from None
