"""BERTScore (Zhang et al., 2020), with no idf weights and no rescaling."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any

import numpy as np

from howsure.core.arrays import Floats
from howsure.core.metric import Caution, References
from howsure.core.settings import Setting, Settings
from howsure.core.values import digest
from howsure.io.value_cache import ValueCache
from howsure.metrics.context import MetricContext
from howsure.metrics.mean import Mean

_VERSION = 1
"""Raise this when a change can move a stored score."""
_PARTS = {"bertscore_precision": 0, "bertscore_recall": 1, "bertscore": 2}
_TUNED_LAYERS = {
    **dict.fromkeys(("bert-base-uncased", "bert-base-multilingual-cased", "xlm-roberta-base"), 9),
    **dict.fromkeys(("distilbert-base-uncased", "distilbert-base-multilingual-cased"), 5),
    **dict.fromkeys(("roberta-large", "xlm-roberta-large"), 17),
    "roberta-base": 10,
    "distilroberta-base": 5,
    "bert-large-uncased": 18,
    "bert-base-chinese": 8,
    "roberta-large-mnli": 19,
    "deberta-large-mnli": 18,
    "deberta-xlarge-mnli": 40,
}
"""Those that its authors found best on WMT16."""
_PAIRS_AT_ONCE = 256


@dataclass(frozen=True, kw_only=True)
class BertScoreOptions(Settings):
    model: Annotated[str, Setting("the encoder, as hf:NAME.")] = "hf:FacebookAI/roberta-large"
    layer: Annotated[int | None, Setting("whose states are compared.", within=(0, 1000))] = None
    prefix_space: Annotated[bool, Setting("a space before each text, for RoBERTa.")] = True
    device: Annotated[str | None, Setting("where the encoder runs.")] = None


class Scorer:
    """Precision, recall and F of pairs of texts. The encoder is loaded only for a new pair."""

    def __init__(self, options: BertScoreOptions) -> None:
        self.options, self.name = options, options.model.removeprefix("hf:")
        self.short_name = self.name.rstrip("/").rpartition("/")[2]
        self.layer = _TUNED_LAYERS.get(self.short_name) if options.layer is None else options.layer
        self._matcher: Any = None

    @property
    def matcher(self) -> Any:
        from howsure.models.hf.token_matching import TokenMatcher

        options = self.options
        self._matcher = self._matcher or TokenMatcher(
            self.name, self.layer, options.prefix_space, options.device
        )
        return self._matcher

    def signature(self) -> str:
        is_folder = os.path.isdir(os.path.expanduser(self.name))  # noqa: PTH111
        model = self.short_name + (f"@{self.matcher.fingerprint[:8]}" if is_folder else "")
        layer = "last" if self.layer is None else self.layer
        return f"model:{model}|layer:{layer}|space:{'yes' if self.options.prefix_space else 'no'}"

    def scores(self, predictions: Sequence[Any], references: Sequence[References]) -> Floats:
        """Items × (precision, recall, F, whether a text was cut), each at its best reference."""
        pairs = [
            [((said or "").strip(), gold.strip()) for gold in golds or ("",)]
            for said, golds in zip(predictions, references, strict=True)
        ]
        how = [_VERSION, self.matcher.fingerprint, self.layer, self.options.prefix_space]
        keys = {pair: digest([how, pair]) for own in pairs for pair in own}
        with ValueCache("bertscore") as cache:
            known = cache.get(keys.values())
            new = [pair for pair, key in keys.items() if key not in known]
            for start in range(0, len(new), _PAIRS_AT_ONCE):
                batch = new[start : start + _PAIRS_AT_ONCE]
                values = dict(zip(map(keys.get, batch), self.matcher.match(batch), strict=True))
                cache.put(values)
                known |= values
        return np.array([np.max([known[keys[pair]] for pair in own], axis=0) for own in pairs])


@dataclass(frozen=True, kw_only=True)
class BertScore(Mean):
    scorer: Scorer = field(compare=False, repr=False)
    column: int

    def measure(self, predictions: Sequence[Any], references: Sequence[References]) -> Floats:
        return self.scorer.scores(predictions, references)[:, self.column, None]

    def cautions(
        self, predictions: Sequence[Any], references: Sequence[References]
    ) -> Iterator[Caution]:
        if cut := int(self.scorer.scores(predictions, references)[:, 3].sum()):
            gist = "BERTScore read only the start of texts that are too long for its encoder: {}."
            yield Caution("truncated", gist, cut)


def bertscore(context: MetricContext, options: BertScoreOptions) -> BertScore:
    scorer = context.shared.setdefault(options, Scorer(options))
    return BertScore(
        name=context.name,
        label=f"BERTScore {context.name.partition('_')[2] or 'F'}",
        signature=f"{context.nrefs}|{scorer.signature()}",
        bounds=(0.0, 1.0),
        percent=True,
        takes="text",
        scorer=scorer,
        column=_PARTS[context.name],
    )
