"""The options of `howsure score`."""

from functools import cached_property
from pathlib import Path
from typing import Any

import click

from howsure.cli import options, output
from howsure.cli.options import option, topic
from howsure.cli.topics import Command, flag_for
from howsure.core import defaults


class _Score(Command):
    """The metrics declare their own flags. They import NumPy, so only this command asks them."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self._declared = vars(self).pop("params")

    @cached_property
    def params(self) -> list[click.Parameter]:  # type: ignore[override]
        from howsure.metrics.registry import built_in_flags

        flags: list[click.Parameter] = []
        for parameter, owners in built_in_flags().values():
            flags.append(flag := flag_for(parameter, f"{' and '.join(owners)}: "))
            flag.topic = "Metrics (also in brackets)"
        return [*self._declared, *flags]


@click.command(cls=_Score)
@options.argument("predictions", metavar="[LABEL=]PREDICTIONS...", nargs=-1, required=True)
@topic(
    "Items",
    option("--task", "NAME", "The task that the predictions are for.", many=True),
    options.data,
    option("--references", "FILE", "The references. Repeat it for several.", Path, many=True),
    option("--meta", "TABLE", "A row for each line, for --cluster and --by.", Path),
    options.column,
)
@topic(
    "Scoring",
    option(
        "--metric",
        "NAME",
        "bleu, chrf, chrf++, rouge1, rouge2, rougeL, rougeLsum, bertscore, exact_match, token_f1, "
        "wer, cer, accuracy, f1, macro_f1, micro_f1, mcc, auroc, log_loss, brier, ece, span_f1, "
        "map, mrr, ndcg@K, precision@K, recall@K, spearman, pearson, pass@K, or your own as "
        "module:name. Settings follow in brackets, as in 'bleu(tokenize=zh)'.",
        many=True,
    ),
    option(
        "--parser",
        "NAME",
        "Read the replies with this: a parser's name, a regular expression or python:module:name.",
    ),
    options.failed,
    options.scoring,
    option("--no-answer-scores", "[LABEL=]FILE", "SQuAD 2.0: {id: no-answer score}.", many=True),
)
@topic("Code", options.code, options.fresh)
@topic("Statistics", options.statistics)
@topic(
    "Output",
    option(
        "--out",
        "DIR",
        f"Also save the scores as runs. Code's are always saved; in {defaults.OUT} by default.",
        Path,
    ),
    options.output,
)
def score(predictions: tuple[str, ...], **flags: Any) -> None:
    """Score predictions that were made elsewhere, or a stored run again.

    They are text with a line for each item (- is standard input), a table, {id: answer} JSON, a
    CoNLL file, a TREC run, a GLUE submission, or run folders. Each is compared with those
    before it.

    \b
    Examples:
      howsure score old.de new.de --references ref.de --metric bleu --metric chrf
      howsure score old.json new.json --task squad/v1
      howsure score samples.jsonl --task humaneval --metric pass@10
      howsure score runs/old runs/new --parser 'Answer: (.+)'
    """
    output.call_resumable("score", *predictions, **flags)
