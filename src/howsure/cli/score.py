"""The options of `howsure score`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from howsure.cli import options, output


@options.with_statistics
def score(
    predictions: Annotated[
        list[str],
        Argument(
            metavar="[LABEL=]PREDICTIONS...",
            help="Text with a line for each item (- is standard input), a table, {id: answer} "
            "JSON, or a GLUE submission. The first is the baseline.",
        ),
    ],
    task: Annotated[
        list[str] | None, Option(metavar="NAME", help="The task that the predictions are for.")
    ] = None,
    data: options.Data = None,
    split: options.Split = None,
    metric: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="bleu, chrf, chrf++, rouge1, rouge2, rougeL, rougeLsum, exact_match, token_f1, "
            "accuracy, f1, macro_f1, mcc, spearman, pearson, or your own as module:name.",
        ),
    ] = None,
    references: Annotated[
        list[Path] | None, Option(metavar="FILE", help="The references. Repeat it for several.")
    ] = None,
    meta: Annotated[
        Path | None, Option(metavar="TABLE", help="A row for each line, for --cluster and --by.")
    ] = None,
    column: options.Column = None,
    labels: options.Labels = None,
    positive: options.Positive = None,
    normalize: Annotated[
        bool, Option("--normalize", help="exact_match: ignore case, punctuation and articles.")
    ] = False,
    lowercase: Annotated[bool, Option("--lowercase", help="BLEU and chrF: ignore case.")] = False,
    tokenize: Annotated[
        str | None,
        Option(metavar="NAME", help="BLEU: 13a (the default), zh, ja-mecab, intl, char, none."),
    ] = None,
    smooth: Annotated[
        str | None, Option(metavar="NAME", help="BLEU: exp (the default), floor, add-k or none.")
    ] = None,
    smooth_value: Annotated[
        float | None, Option(metavar="X", help="BLEU: for floor and add-k.")
    ] = None,
    bleu_order: Annotated[int | None, Option(metavar="N", help="BLEU: the longest n-gram.")] = None,
    bleu_weights: Annotated[
        str | None, Option(metavar="W,W", help="BLEU: each order's weight.")
    ] = None,
    chrf_order: Annotated[int | None, Option(metavar="N", help="chrF: the longest n-gram.")] = None,
    chrf_beta: Annotated[
        float | None, Option(metavar="X", help="chrF: the weight of recall.")
    ] = None,
    stem: Annotated[bool, Option("--stem", help="ROUGE: stem English words.")] = False,
    rouge_ascii: Annotated[
        bool,
        Option("--rouge-ascii", help="ROUGE: drop all but a-z and 0-9, as rouge-score does."),
    ] = False,
    multi_reference: Annotated[
        str | None,
        Option(metavar="best|pooled", help="ROUGE: take the best reference, or pool their counts."),
    ] = None,
    no_answer_scores: Annotated[
        list[str] | None, Option(metavar="[LABEL=]FILE", help="SQuAD 2.0: {id: no-answer score}.")
    ] = None,
    no_answer_threshold: options.NoAnswerThreshold = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Also save the scores as runs.")] = None,
    **shared: Any,
) -> None:
    """Score predictions that were made elsewhere.

    \b
    Examples:
      howsure score old.de new.de --references ref.de --metric bleu --metric chrf
      howsure score old.json new.json --task squad/v1
    """
    given = options.given(locals())
    output.call("score", *given.pop("predictions"), **given)
