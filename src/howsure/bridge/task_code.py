"""The aggregations of the tasks that `compare --task` names."""

from collections.abc import Mapping, Sequence
from functools import cached_property

from howsure.bridge import index, loading
from howsure.bridge.definitions import SUFFIXES
from howsure.bridge.scoring import Scorer
from howsure.bridge.selection import Selection, select
from howsure.core.harness import PREFIX
from howsure.metrics.aggregations import Aggregate
from howsure.metrics.precomputed import standard_name


class NamedCode:
    """A `TaskCode`. A name that the harness does not know may still be that of a run's task."""

    def __init__(self, specs: Sequence[str]) -> None:
        self._specs = specs
        self.names = {
            spec: [PREFIX + name for name in select(spec).names]
            for spec in specs
            if not _is_bare(spec)
        }
        """For each spec that is more than a name, those that it stands for."""

    @cached_property
    def _loaded(self) -> dict[str, loading.Loaded]:
        known = [s for s in self._specs if s in self.names or s[len(PREFIX) :] in index.stock()]
        selections: list[Selection] = list(map(select, known))
        for selection in selections:
            selection.check()
        return {each.name: each for chosen in selections for each in loading.load(chosen)}

    def __call__(self, task: str, metric: str) -> Mapping[str, Aggregate]:
        if task not in self._loaded:
            return {}
        scorer = Scorer(self._loaded[task], None)
        names = (
            name for name, _ in scorer.declared() if standard_name(name) == standard_name(metric)
        )
        return scorer.functions(next(names, metric))


def _is_bare(spec: str) -> bool:
    text = spec.removeprefix(PREFIX)
    return not (text.lower().endswith((*SUFFIXES, ")")) or "/" in text or text.startswith("."))
