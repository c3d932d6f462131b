"""A judge's folder, `OUT/judge-MODE/TASK/`. docs/judges.md describes its files."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

from howsure.core.errors import HowsureError, listing
from howsure.core.task import Item
from howsure.core.task_names import UNNAMED_VERDICTS
from howsure.io.column_roles import Roles
from howsure.io.source_names import table_name
from howsure.io.table_reader import is_path
from howsure.io.writing import write_lines
from howsure.judging.answers import SystemAnswers
from howsure.judging.verdict_tables import VALUES, read_verdicts
from howsure.judging.verdicts import Judgment, Mode, Verdicts
from howsure.runs.folder import JUDGE_MANIFEST, RunFolder
from howsure.runs.output_store import OutputStore

VERDICTS, ANSWERS = "verdicts.jsonl", "answers.jsonl"
_WINNERS = {1.0: "model_a", 0.0: "model_b", 0.5: "tie"}


@dataclass(frozen=True)
class JudgeFolder(RunFolder):
    manifest_name: ClassVar[str] = JUDGE_MANIFEST
    result_files: ClassVar[tuple[str, ...]] = (ANSWERS, VERDICTS)

    def start(self, description: Mapping[str, Any]) -> None:
        """An earlier command's verdicts stay until this one has all of its own."""
        if not (self.path / self.manifest_name).exists():
            self.write_manifest(description, complete=False)

    def keep(
        self, description: Mapping[str, Any], verdicts: Verdicts, answers: SystemAnswers
    ) -> Path | None:
        """It returns where any other verdicts that it held were put."""
        copy = self.reopen(description)
        shown = (
            {
                "item": i.id,
                "system": system,
                "prompt": i.inputs[0],
                "reference": (i.references or [None])[0],
                "prediction": own[i.id],
            }
            for i in answers.items
            for system, own in answers.texts.items()
            if i.id in own
        )
        write_lines(self.path / ANSWERS, shown)
        labels = {item.id: item.labels for item in answers.items}
        rows = (_cells(row, verdicts.mode, labels[row.item]) for row in verdicts.rows)
        write_lines(self.path / VERDICTS, rows)
        self.write_manifest(description, complete=True)
        return self.settle(copy)

    def label_names(self) -> list[str]:
        """Those that its verdicts were stored with, which follow the `reply`."""
        names = list(next(self.rows(VERDICTS), ()))
        return names[names.index("reply") + 1 :] if "reply" in names else []

    def with_replies(self, verdicts: Verdicts) -> Verdicts:
        """Its verdicts, with what the judges wrote."""
        stored = zip(verdicts.rows, self.rows(VERDICTS), strict=True)
        return replace(verdicts, rows=[replace(row, reply=own.get("reply")) for row, own in stored])

    def answers(self) -> SystemAnswers:
        items: dict[str, Item] = {}
        texts: dict[str, dict[str, str]] = {}
        for row in self.rows(ANSWERS):
            references = () if row["reference"] is None else (row["reference"],)
            items[row["item"]] = Item(row["item"], (row["prompt"],), references)
            texts.setdefault(row["system"], {})[row["item"]] = row["prediction"]
        return SystemAnswers(self.manifest()["task"], list(items.values()), texts)


@contextmanager
def asking(folder: JudgeFolder | None, store: OutputStore | None) -> Iterator[None]:
    """Be the folder's only writer, with its journal open."""
    if not (folder and store):
        yield
        return
    with folder.locked():
        store.begin()
        with store.writing():
            yield


def _cells(row: Judgment, mode: Mode, labels: Mapping[str, str]) -> dict[str, Any]:
    cells: dict[str, Any] = {"item": row.item, "judge": row.judge}
    if row.lengths:
        cells.update(a=row.a, b=row.b, winner=None if row.said is None else _WINNERS[row.said])
        cells["length_a"], cells["length_b"] = row.lengths
    else:
        cells |= {"system": row.a, VALUES[mode]: row.said}
    if mode == "checklist":
        cells.update(criterion=row.criterion, weight=row.weight, group=row.group)
    cells.update(expected=row.expected, texts=row.texts, reply=row.reply)
    return cells | {name: value for name, value in labels.items() if name not in cells}


def recorded(source: Any, roles: Roles, mode: Mode | None) -> tuple[Verdicts, JudgeFolder | None]:
    """From a judge's folder, a folder above one, its file of verdicts, or any table."""
    path = Path(source).expanduser() if is_path(source) else None
    if path is None or not (
        path.is_dir()
        or (path.name == VERDICTS and path.with_name(JudgeFolder.manifest_name).exists())
    ):
        return read_verdicts(source, table_name(source, UNNAMED_VERDICTS), roles, mode), None
    top = path if path.is_dir() else path.parent
    folders = JudgeFolder.all_under(top)
    folders = [folder for folder in folders if mode in (None, folder.manifest()["mode"])]
    if not folders:
        raise HowsureError(
            f"{path} holds no {mode or 'stored'} verdicts; to judge outputs, name a --judge"
        )
    if len(folders) > 1:
        raise HowsureError(
            f"{path} holds several sets of verdicts; name one of "
            f"{listing((f.path for f in folders), most=3)}"
        )
    (folder,) = folders
    manifest, labels_only = folder.finished_manifest(), Roles(labels=roles.labels)
    try:
        verdicts = read_verdicts(
            folder.file(VERDICTS), manifest["task"], labels_only, manifest["mode"]
        )
    except HowsureError as error:
        mend = (
            ". For --by and --cluster, add them to the command that judged; it asks nothing twice"
        )
        raise HowsureError(f"{error}{mend if roles.labels else ''}") from None
    systems = [name for name in manifest["systems"] if name in verdicts.systems]
    if len(systems) == len(verdicts.systems):
        verdicts = replace(verdicts, systems=systems)
    # Where a folder has failures and does not say, nothing shows that they are harmless.
    could_turn = manifest.get("could_turn", "failures" in manifest)
    asked_by = [criterion["text"] for criterion in manifest["criteria"]]
    return replace(verdicts, could_turn=could_turn, asked_by=asked_by), folder
