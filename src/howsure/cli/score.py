"""The options of `howsure score`."""

from pathlib import Path
from typing import Any

import click

from howsure.cli import options, output
from howsure.cli.options import flag, option
from howsure.core import defaults


@click.command()
@options.argument("predictions", metavar="[LABEL=]PREDICTIONS...", nargs=-1, required=True)
@option("--task", "NAME", "The task that the predictions are for.", many=True)
@option(
    "--metric",
    "NAME",
    "bleu, chrf, chrf++, rouge1, rouge2, rougeL, rougeLsum, exact_match, token_f1, accuracy, f1, "
    "macro_f1, mcc, spearman, pearson, pass@K, or your own as module:name.",
    many=True,
)
@option("--references", "FILE", "The references. Repeat it for several.", Path, many=True)
@option("--meta", "TABLE", "A row for each line, for --cluster and --by.", Path)
@option(
    "--out",
    "DIR",
    f"Also save the scores as runs. Code's are always saved; in {defaults.OUT} by default.",
    Path,
)
@options.task_data
@option("--no-answer-scores", "[LABEL=]FILE", "SQuAD 2.0: {id: no-answer score}.", many=True)
@flag("--normalize", "exact_match: ignore case, punctuation and articles.")
@flag("--lowercase", "BLEU and chrF: ignore case.")
@option("--tokenize", "NAME", "BLEU: 13a (the default), zh, ja-mecab, intl, char, none.")
@option("--smooth", "NAME", "BLEU: exp (the default), floor, add-k or none.")
@option("--smooth-value", "X", "BLEU: for floor and add-k.", float)
@option("--bleu-order", "N", "BLEU: the longest n-gram.", int)
@option("--bleu-weights", "W,W", "BLEU: each order's weight.")
@option("--chrf-order", "N", "chrF: the longest n-gram.", int)
@option("--chrf-beta", "X", "chrF: the weight of recall.", float)
@flag("--stem", "ROUGE: stem English words.")
@flag("--rouge-ascii", "ROUGE: drop all but a-z and 0-9, as rouge-score does.")
@option("--multi-reference", "best|pooled", "ROUGE: take the best reference, or pool their counts.")
@options.code
@options.statistics
def score(predictions: tuple[str, ...], **given: Any) -> None:
    """Score predictions that were made elsewhere.

    They are text with a line for each item (- is standard input), a table, {id: answer} JSON, or a
    GLUE submission. Of several, the first is the baseline.

    \b
    Examples:
      howsure score old.de new.de --references ref.de --metric bleu --metric chrf
      howsure score old.json new.json --task squad/v1
      howsure score samples.jsonl --task humaneval --metric pass@10
    """
    output.call_resumable("score", *predictions, **given)
