"""A callback for transformers' Trainer that logs some figures at each save."""

from collections.abc import Callable, Mapping
from typing import Any

from transformers import TrainerCallback

from howsure.core.errors import HowsureError


class HowsureCallback(TrainerCallback):  # type: ignore[misc]
    """Only the first process evaluates. The Trainer's own `log` reaches every tracker."""

    def __init__(self, trainer: Any, figures_at: Callable[[int], Mapping[str, float]]) -> None:
        self.trainer, self.figures_at = trainer, figures_at

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if state.is_world_process_zero and (figures := self.figures_at(state.global_step)):
            self.trainer.log(dict(figures))


def check_trainer(trainer: Any) -> None:
    if not all(hasattr(trainer, name) for name in ("add_callback", "accelerator", "model")):
        raise HowsureError(
            "the first argument is the Trainer: write "
            "trainer.add_callback(howsure.trainer_callback(trainer, TASK))"
        )
    if trainer.args.save_strategy == "no":
        raise HowsureError("the callback evaluates at each save, and save_strategy is no; set one")
    if "howsure/" in str(trainer.args.metric_for_best_model):
        raise HowsureError(
            "the Trainer chooses its best model before it saves, and so before this metric is "
            "known; choose among the checkpoints with --pick-best"
        )
    deepspeed = getattr(trainer.accelerator.state, "deepspeed_plugin", None)
    if trainer.is_fsdp_enabled or (deepspeed and deepspeed.zero_stage == 3):
        raise HowsureError(
            "no one process holds a sharded model; evaluate its checkpoints, with "
            "--model 'hf:FOLDER/checkpoint-{step}'"
        )
