import logging
import random

import numpy as np
import pytest
import torch
import transformers

import howsure
from howsure import HowsureError
from howsure.models.hf import loading
from tests import tiny
from tests.kit import write

TEXTS = tiny.sentences(700)
LABELS = [int("good" in text or "cat" in text or "red" in text) for text in TEXTS]


class Tracker(transformers.TrainerCallback):
    def __init__(self):
        self.logs = []

    def on_log(self, args, state, control, logs, **_):
        self.logs.append((state.global_step, logs))


@pytest.fixture
def reviews():
    rows = (f"{text}\t{label}\n" for text, label in zip(TEXTS[400:], LABELS[400:], strict=True))
    return write("dev.tsv", "sentence\tlabel\n" + "".join(rows))


def trainer_for(folder, steps=100):
    """With dropout and a shuffled order, so that any use of the random state would show."""
    transformers.set_seed(0)
    config = tiny.model().config
    config.initializer_range = 0.05
    words = tiny.tokenizer()
    rows = [{**words(t), "labels": y} for t, y in zip(TEXTS[:400], LABELS[:400], strict=True)]
    arguments = transformers.TrainingArguments(
        folder,
        max_steps=steps,
        save_steps=10,
        logging_steps=5,
        learning_rate=5e-3,
        per_device_train_batch_size=32,
        use_cpu=True,
        disable_tqdm=True,
        report_to=[],
    )
    model = transformers.BertForSequenceClassification(config)
    return transformers.Trainer(model, arguments, train_dataset=rows, processing_class=words)


def losses(trainer):
    return [row["loss"] for row in trainer.state.log_history if "loss" in row]


def test_ten_saves_give_a_curve_and_the_same_training(reviews, monkeypatch):
    plain = trainer_for("plain")
    plain.train()
    trainer, tracker = trainer_for("out"), Tracker()
    trainer.add_callback(tracker)
    trainer.add_callback(howsure.trainer_callback(trainer, "glue/sst2", data=reviews))
    trainer.train()
    assert losses(trainer) == losses(plain)
    weights = plain.model.state_dict()
    assert all(torch.equal(weights[name], own) for name, own in trainer.model.state_dict().items())

    (curve,) = howsure.compare("runs", x="step").extra["curves"]
    keys = [f"eval_howsure/accuracy{end}" for end in ("", "_low", "_high")]
    logged = {step: [logs[key] for key in keys] for step, logs in tracker.logs if keys[0] in logs}
    assert [point["x"] for point in curve["points"]] == list(logged) == list(range(10, 101, 10))
    assert [point["value"] for point in curve["points"]] == [row[0] for row in logged.values()]
    assert all(low < high for _, low, high in logged.values())
    with torch.no_grad():
        inputs = tiny.tokenizer()(TEXTS[400:], padding=True, return_tensors="pt")
        said = trainer.model.eval()(**inputs).logits.argmax(dim=1).numpy()
    assert logged[100][0] == np.mean(said == LABELS[400:]) > logged[10][0] + 0.1
    assert curve["plateau"]["x"] > 10

    loads, load = [], loading.load
    monkeypatch.setattr(loading, "load", lambda c, *more: loads.append(c.source) or load(c, *more))
    spec = "hf:out/checkpoint-{step}"
    best = howsure.run("glue/sst2", data=reviews, model=spec, pick_best=True).extra["best"]
    top = max(point["value"] for point in curve["points"])
    assert best["systems"] == [p["system"] for p in curve["points"] if p["value"] == top]
    assert best["evaluations"] < best["evaluations_available"]
    assert max(map(loads.count, loads)) <= 3
    assert howsure.compare("runs", x="step").extra["curves"] == [curve]


def test_a_metric_that_draws_numbers_or_fails_leaves_the_training_alone(reviews, caplog):
    calls = []

    @howsure.metric(bounds=(0, 1))
    def moody(prediction, reference):
        calls.append((random.random(), np.random.random(), torch.rand(1)))
        return 1 / (len(calls) <= 20)

    plain = trainer_for("plain", 30)
    plain.train()
    trainer = trainer_for("out", 30)
    trainer.add_callback(
        howsure.trainer_callback(trainer, "glue/sst2", data=reviews, limit=20, metric=moody)
    )
    with caplog.at_level(logging.WARNING, "howsure"):
        trainer.train()
    assert losses(trainer) == losses(plain)
    assert "no scores at step 20" in caplog.text
    assert sum("eval_howsure/moody" in row for row in trainer.state.log_history) == 1


def test_bad_options_are_refused_before_training(reviews):
    trainer = trainer_for("out")
    for arguments, options, message in [
        ((trainer, "glue/sst3"), {}, "unknown"),
        ((trainer, "glue/sst2"), {"data": reviews, "limt": 3}, "limt"),
        ((trainer, "glue/sst2"), {"data": reviews, "pick_best": True}, "leave out pick_best"),
        (("glue/sst2",), {}, "the first argument is the Trainer"),
    ]:
        with pytest.raises(HowsureError, match=message):
            howsure.trainer_callback(*arguments, **options)
    for setting, value in (("save_strategy", "no"), ("metric_for_best_model", "howsure/accuracy")):
        setattr((trainer := trainer_for("out")).args, setting, value)
        with pytest.raises(HowsureError, match="save"):
            howsure.trainer_callback(trainer, "glue/sst2", data=reviews)
