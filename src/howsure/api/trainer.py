"""`howsure.trainer_callback`: a run at each of a Trainer's saves."""

import logging
from typing import Any

from howsure.api.arguments import TaskLike
from howsure.api.run import run
from howsure.core.errors import HowsureError, require_extra
from howsure.evaluation.prompts import parse_prompts
from howsure.models.hf.back_end import name_of
from howsure.models.hf.models import hf, randomness_kept
from howsure.report.result import Result

_PREFIX = "eval_howsure/"
_OF_SEVERAL = ("model", "vary", "pick_best", "until_decided", "x", "fail_on", "dry_run")
_OF_THE_MODEL = ("batch_size", "max_length")


def trainer_callback(
    trainer: Any, *tasks: TaskLike, name: str | None = None, tokenizer: Any = None, **options: Any
) -> Any:
    """A callback for transformers' `Trainer`: pass it to `trainer.add_callback`.

    At each save it runs the model in memory on the tasks, with any of `run`'s options, and logs
    `eval_howsure/accuracy`, `eval_howsure/accuracy_low` and so on. Each run is kept as
    `NAME(step=500)`, for `compare --x step`. `name` is by default that of the Trainer's output
    folder, and `tokenizer` its `processing_class`. Bad options are refused at once; a later failure
    is logged as a warning, and the training goes on.
    """
    require_extra("hf", "Trainer callbacks")
    from howsure.models.hf.trainer import HowsureCallback, check_trainer

    check_trainer(trainer)
    if (tokenizer := trainer.processing_class if tokenizer is None else tokenizer) is None:
        raise HowsureError("the Trainer has no processing_class; pass tokenizer=")
    if unused := [key for key in _OF_SEVERAL if key in options]:
        raise HowsureError(f"the callback runs the Trainer's one model; leave out {unused[0]}")
    if len(parse_prompts(options.get("prompt"))) > 1:
        raise HowsureError("a callback takes one prompt; add one for each, with a name of its own")
    label = name or name_of(str(trainer.args.output_dir))
    settings = {key: options.pop(key) for key in _OF_THE_MODEL if key in options}

    def evaluate(step: int, *, dry_run: bool = False) -> Result:
        model = hf(trainer.model, tokenizer, name=f"{label}(step={step})", **settings)
        with randomness_kept(trainer.model):  # a user's metric or loader may draw from it too
            return run(*tasks, model=model, dry_run=dry_run, **options)

    def figures_at(step: int) -> dict[str, float]:
        try:
            result = evaluate(step)
        except HowsureError as error:
            logging.getLogger("howsure").warning("no scores at step %d: %s", step, error)
            return {}
        for note in result.notes if not result.complete else ():
            logging.getLogger("howsure").warning("at step %d: %s", step, note.message)
        return {_PREFIX + key: value for key, value in result.metrics(plain_keys=True).items()}

    evaluate(0, dry_run=True)
    return HowsureCallback(trainer, figures_at)
