"""A judge's folder in the viewer: the verdicts on some of its systems, as `judge` gives them."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from howsure.core.options import Options
from howsure.io.column_roles import Roles
from howsure.judging.analysis import check_judging, judge_result
from howsure.judging.settings import JudgeConfig
from howsure.judging.store import JudgeFolder, recorded
from howsure.judging.traces import judged_scores, stored_texts
from howsure.report.result import Result
from howsure.runs.folder import saved_notes


class Judged:
    def __init__(self, path: Path, systems: Collection[str] = ()) -> None:
        """A pair has verdicts only if both its systems are picked, so a lone one keeps them all."""
        self._folder = JudgeFolder(path)
        self.manifest = self._folder.finished_manifest()
        verdicts, _ = recorded(path, Roles(labels=self._folder.label_names()), None)
        texts = stored_texts(self._folder, verdicts)
        if len(systems) > (verdicts.mode == "pairwise"):
            rows = [row for row in verdicts.rows if set(row.systems) <= set(systems)]
            kept = [name for name in verdicts.systems if name in systems]
            verdicts = replace(verdicts, rows=rows, systems=kept) if rows else verdicts
        self.verdicts = verdicts
        self.evidence = list(judged_scores(verdicts, texts, self.manifest))

    def result(self, options: Options, items: Collection[str] | None = None) -> Result:
        """Of all its items, or only these."""
        verdicts = self.verdicts
        if items is not None:
            verdicts = replace(verdicts, rows=[row for row in verdicts.rows if row.item in items])
        given = {"baseline": options.baseline, "by": options.by, "cluster": options.cluster}
        settings = JudgeConfig.parse(given)
        check_judging(verdicts, verdicts.judges, settings)
        result = judge_result(verdicts, settings, saved_notes(self.manifest))
        return replace(result, evidence=tuple(self.evidence))
