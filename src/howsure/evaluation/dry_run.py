"""`--dry-run`: what a run would ask, with nothing loaded but a tokenizer, and nothing written."""

from collections.abc import Mapping, Sequence
from typing import Any

from howsure.core.limiter import Price
from howsure.core.notes import Note
from howsure.evaluation.model_jobs import ModelJob
from howsure.evaluation.requests import has_later_requests
from howsure.evaluation.sections import DryRunSection
from howsure.models.hf.models import SavedModel
from howsure.models.majority import Majority
from howsure.report.result import Result


def preview(jobs: Sequence[ModelJob], notes: Sequence[Note], *, is_judged: bool) -> Result:
    notes = list(notes)
    if is_judged:
        notes.append(Note("later-requests", "The requests to the checks' judge are not counted."))
    for job in jobs:
        task = job.prepared.task
        items = job.prepared.items if task.type.has_own_requests or task.type.converses else ()
        if any(has_later_requests(job.first_model, task, item) for item in items):
            message = (
                f"{task.name} makes further requests that depend on the replies. Only each item's "
                "next one is counted."
            )
            notes.append(Note("later-requests", message))
    counted: dict[object, set[str]] = {}
    section = DryRunSection([_design(job) | _requests(job, counted) for job in jobs])
    return Result(notes=tuple(notes), sections=(section,))


def most_cost(estimate: Mapping[str, Any], price: Price | None) -> dict[str, float | None]:
    """If every reply is as long as it may be; and the same for a model that does not reason."""
    if price is None:
        return {}
    read = estimate.get("most_prompt_tokens", estimate.get("prompt_tokens", 0))
    written, thinking = (estimate.get(f"most_{kind}_tokens", 0) for kind in ("output", "thinking"))
    return {
        "most_cost": price.of({"prompt_tokens": read, "output_tokens": written + thinking}),
        "most_cost_without_thinking": price.of({"prompt_tokens": read, "output_tokens": written}),
    }


def _design(job: ModelJob) -> dict[str, Any]:
    prepared, first = job.prepared, job.first_model
    cluster, main = prepared.layout.cluster, next(iter(prepared.metrics), None)
    shots, varies = None, not isinstance(first, SavedModel | Majority)
    if prompt := (identity := first.identity()).get("prompt"):
        shots = prompt["shots"]
        varies = bool(shots or (identity["decoding"] or {}).get("temperature"))
    return {
        "system": job.system,
        "task": prepared.task.name,
        "folder": str(job.folder.path) if job.folder else None,
        "data": prepared.description["data"],
        "items": len(prepared.items),
        "clusters": len({i.labels.get(cluster) for i in prepared.items}) if cluster else None,
        "binary": bool(main and main.binary),
        "percent": bool(main and main.percent),
        "repeats": len(job.models),
        "shots": shots,
        "varies": varies,
    }


def _requests(job: ModelJob, counted: dict[object, set[str]]) -> dict[str, Any]:
    """`counted` has the keys that earlier jobs would store, by who could reuse them."""
    totals: dict[str, Any] = {"requests": 0, "stored": 0}
    for repeat, _, model in job.every_model():
        collector = job.collector(repeat, model)
        lacking, stored = collector.unanswered(job.prepared.items)
        keys = set[str]()
        if job.store and model.fingerprint():
            author = collector.author
            is_refreshed = job.store.refresh_of(author)
            keys = counted.setdefault((job.store, repeat) if is_refreshed else author.scope, keys)
        requests = [request for key, request in lacking.items() if key not in keys]
        keys.update(lacking)
        totals["requests"] += len(requests)
        totals["stored"] += stored + len(lacking) - len(requests)
        for key, value in (model.preview(requests) if requests else {}).items():
            if key.endswith("tokens"):
                totals[key] = totals.get(key, 0) + value
            else:
                totals.setdefault(key, value)
    return totals | most_cost(totals, job.price)
