"""Copying a run's outputs to another folder, so that a result which is saved there is whole."""

from howsure.runs.folder import OUTPUTS, RunFolder
from howsure.runs.journal import JournalIndex, open_journal
from howsure.runs.predictions import Keys
from howsure.runs.run import Run


def copy_outputs(run: Run, keys: Keys, folder: RunFolder) -> None:
    """The caller must hold the folder's lock. What it has already is not written again."""
    if not run.manifest.models:
        return
    source, target = run.journal, JournalIndex(folder.path / OUTPUTS)
    with open_journal(folder.path / OUTPUTS, target) as journal:
        for repeat, samples in keys.items():
            wanted = (key for sample in samples for calls in sample.values() for key in calls)
            entries = (source.latest(key, repeat) for key in dict.fromkeys(wanted))
            for row in source.rows(filter(None, entries)):
                if dict(target.outputs([row["key"]], repeat)) != {row["key"]: row["output"]}:
                    # It must outrank any other output of its key there.
                    rival = target.latest(row["key"], repeat)
                    refresh = {"refresh": rival.refresh} if rival and rival.refresh else {}
                    journal.append([{**row, "repeat": repeat, **refresh}])
