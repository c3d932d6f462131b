"""`howsure annotate serve` and `export`."""

import ipaddress
import re
import socket
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from howsure.annotation import raters
from howsure.annotation.arena import Arena, reply
from howsure.annotation.assignment import Assigner
from howsure.annotation.database import Database, fingerprint
from howsure.annotation.gold import with_gold
from howsure.annotation.items import JobItems, is_check, read_items, with_cases
from howsure.annotation.job import Question, Rules
from howsure.annotation.progress import JobProgress
from howsure.annotation.section import LinksSection
from howsure.benchmarks.sections import ExportSection
from howsure.core import defaults
from howsure.core.call import typed_notes
from howsure.core.errors import HowsureError, require_extra
from howsure.core.language import Decoding, LanguageModel
from howsure.core.notes import Note
from howsure.core.options import Names, several
from howsure.judging.judges import language_models
from howsure.models.api import Connection
from howsure.models.hf import Compute
from howsure.models.specs import Setup
from howsure.readers.files import File
from howsure.readers.roles import Columns, Roles
from howsure.report.result import Result
from howsure.system.disk import new_table, write_table
from howsure.verbs.reporting import Reports, report_paths, reported

if TYPE_CHECKING:
    from howsure.annotation.server import Serving

_LINKS_SHOWN = 10
_EXPORT = re.compile(
    r"item,rater,.*,seconds,time,comment\b"
    r'|\{"item": .*, "rater": .*, "seconds": [\d.]+, "time": "[^"]+", "comment": '
)


def annotate_serve(
    *outputs: Any,
    mode: str | None = None,
    db: str | Path = defaults.ANNOTATIONS,
    criterion: str | None = None,
    guidelines: str | Path | None = None,
    labels: Names = None,
    bounds: str | Sequence[float] | None = None,
    checklist: Any = None,
    baseline: str | None = None,
    limit: int | None = None,
    seed: int = defaults.SEED,
    column: Columns = None,
    by: Names = None,
    gold: Any = None,
    gold_every: int | None = None,
    rater: Names = None,
    raters_per_item: int | None = None,
    items_per_rater: int | None = None,
    hold_minutes: float | None = None,
    min_seconds: float | None = None,
    open_link: bool | None = None,
    host: str = defaults.HOST,
    port: int | None = None,
    url: str | None = None,
    model: Any = None,
    max_prompt: int | None = None,
    prompts_per_hour: int | None = None,
    max_tokens: int | None = None,
    temperature: float | None = None,
    chat: bool | None = None,
    device: str | None = None,
    dtype: str | None = None,
    batch_size: int | None = None,
    max_length: int | None = None,
    concurrency: int = defaults.CONCURRENCY,
    timeout: float = defaults.TIMEOUT,
    retries: int = defaults.RETRIES,
    report: Reports = None,
    verbose: bool = False,
) -> "Serving":
    """Start a server on which people label outputs, or vote in a live arena, and return at once.

    `outputs` are as `judge_pairwise` takes them; with none, `db` is resumed. The result's
    `extra["links"]` has the links. It serves until its `stop()`, or the end of a `with` block or
    of the program; `wait()` blocks. A `report` of where the job stands is written when it stops.
    The other arguments are the command's options.
    """
    given = dict(locals())
    require_extra("web", "annotation pages")
    from howsure.annotation.server import Server, Serving, listen

    path, notes = Path(db).expanduser(), list[Note]()
    reports = report_paths(report)
    given["guidelines"] = None if guidelines is None else File.at(guidelines).text()
    Rules().changed(given)  # which checks them before anything is written
    names = [raters.check_name(str(name)) for name in several(rater)]
    with ExitStack() as undo:
        stored = Database.open(path) if path.exists() else None
        if stored:
            undo.callback(stored.close)
        question = _question(given, stored)
        job_items = _job_items(given, question, stored, notes)
        rules = (stored.rules if stored else Rules()).changed(given)
        listener = undo.enter_context(listen(host, rules.port))
        rules = replace(rules, port=listener.getsockname()[1])
        compute = Compute(device=device, dtype=dtype, batch_size=batch_size, max_length=max_length)
        connection = Connection(concurrency=concurrency, timeout=timeout, retries=retries)
        models = _contestants(model, question, Setup(compute, connection, chat), stored)
        if stored is None:
            assert job_items is not None
            stored = Database.create(path, question, job_items)
            undo.callback(stored.close)
        assigner = _assigner(stored, rules, models, names)
        arena = Arena(assigner, models, concurrency) if models else None
        links = _links(stored, host, names)
        server = Server(assigner, arena, _systems(stored, models), listener)
        undo.pop_all()
    server.start()
    return Serving(
        notes=(*typed_notes(), *notes, *_exposure(host, rules)),
        sections=(links,),
        verbose=verbose,
        _server=server,
        _then=partial(annotate_export, path, report=reports) if reports else None,
    )


def _question(given: Mapping[str, Any], stored: Database | None) -> Question:
    asked = [given[name] for name in ("criterion", "labels", "bounds")]
    hints = {"model": "arena", "checklist": "checklist", "bounds": "rate", "labels": "label"}
    implied = next((mode for name, mode in hints.items() if given[name] is not None), "pairwise")
    if stored is None:
        return Question.parse(given["mode"] or implied, *asked)
    own = stored.question
    wording = Question.parse(own.mode, *asked) if asked[1:] != [None, None] else own
    now = replace(
        own,
        mode=given["mode"] or own.mode,
        criterion=(given["criterion"] or own.criterion).strip(),
        choices=wording.choices,
    )
    if now != own:
        raise HowsureError(
            f"{stored.path} holds a job of --mode {own.mode} with another question or other "
            "choices, and its votes would change their meaning; pass another --db"
        )
    return own


def _job_items(
    given: Mapping[str, Any], question: Question, stored: Database | None, notes: list[Note]
) -> JobItems | None:
    """None where a database is resumed as it is."""
    if question.mode == "arena" and given["outputs"]:
        raise HowsureError("the arena takes --model, and no OUTPUTS; --mode pairwise takes those")
    if not given["outputs"]:
        for name in ("gold", "checklist", "limit", "baseline", "by"):
            if several(given[name]):
                raise HowsureError(f"--{name} is for a job that is made from OUTPUTS")
        if stored is None and question.mode != "arena":
            raise HowsureError(
                f"there is no {given['db']} to resume; give the OUTPUTS to label, or two --model "
                "for an arena"
            )
        return None if stored else JobItems(task="arena")
    roles = Roles.parse(given["column"], several(given["by"]))
    job_items = read_items(given["outputs"], question, roles, given["checklist"], notes)
    for name in roles.labels:
        if not any(name in item.labels for item in job_items.items):
            raise HowsureError(f"the outputs have no column {name} to keep; check --by")
    if given["gold"] is not None:
        job_items = with_gold(job_items, given["gold"], question, roles)
    job_items = with_cases(job_items, question, given["baseline"], given["limit"], given["seed"])
    if stored and stored.setting("material") != fingerprint(job_items):
        raise HowsureError(
            f"{stored.path} holds a job on other outputs, gold items or criteria; leave out "
            "OUTPUTS to resume it, or pass another --db"
        )
    return job_items


def _contestants(
    given: Any, question: Question, setup: Setup, stored: Database | None
) -> dict[str, LanguageModel]:
    """Each is asked for a token, which loads it, and shows a wrong key before a rater does."""
    if question.mode != "arena":
        if given is not None:
            raise HowsureError(f"--model is for --mode arena, and this job is {question.mode}")
        return {}
    models = language_models(given, setup, "model")
    if len(models) < 2:
        raise HowsureError("the arena needs two --model or more, at each start")
    known = stored.setting("models") if stored else {}
    for name, model in models.items():
        if stored and known.get(name, model.fingerprint()) != model.fingerprint():
            raise HowsureError(
                f"{name} is not the model that had that name in {stored.path}; give it a new "
                "name with LABEL= in front"
            )
        reply(name, model, "Hello", Decoding(max_tokens=16))
    return models


def _assigner(
    db: Database, rules: Rules, models: Mapping[str, LanguageModel], names: Sequence[str]
) -> Assigner:
    db.rules = rules
    assigner = Assigner(db)
    with db.writing():
        db.keep("rules", asdict(rules))
        db.keep("models", db.setting("models") | {n: m.fingerprint() for n, m in models.items()})
        assigner.recount()
        unnamed = 0 if rules.open_link or raters.everyone(db) else rules.raters_per_item
        for name in names or [""] * min(unnamed, 1 if models else _LINKS_SHOWN):
            raters.invite(db, name)
    return assigner


def _systems(db: Database, models: Mapping[str, LanguageModel]) -> list[str]:
    stored = [name for (name,) in db.run("SELECT DISTINCT system FROM outputs")]
    own = [model.name for model in models.values()]
    return [name for name in (*stored, *models, *own) if not is_check(name)]


def _links(db: Database, host: str, names: Sequence[str]) -> LinksSection:
    shown = socket.gethostname() if host in ("0.0.0.0", "::", "") else host
    shown = f"[{shown}]" if ":" in shown else shown
    address = db.rules.url.rstrip("/") or f"http://{shown}:{db.rules.port}"
    invited = [r for r in raters.everyone(db) if not (r["anonymous"] or r["left_out"])]
    listed = [raters.invite(db, name) for name in names] or invited[:_LINKS_SHOWN]
    return LinksSection(
        db=str(db.path),
        mode=db.question.mode,
        cases=db.value("SELECT count(*) FROM cases WHERE free IS NOT NULL"),
        owner=f"{address}/owner/{db.setting('owner')}",
        raters={rater["name"]: f"{address}/r/{rater['token']}" for rater in listed},
        open=f"{address}/join/{db.setting('open')}" if db.rules.open_link else None,
    )


def _exposure(host: str, rules: Rules) -> Iterator[Note]:
    try:
        local = ipaddress.ip_address(host).is_loopback
    except ValueError:
        local = host == "localhost"
    if local and not rules.url:
        yield Note(
            "local-only",
            "The links work on this machine alone. For others pass --host 0.0.0.0, or put a proxy "
            "or tunnel in front and name it with --url.",
        )
    elif not rules.url.startswith("https"):
        yield Note(
            "unencrypted",
            "The links travel unencrypted, and whoever sees one can use it. Outside a network "
            "that you trust, put an HTTPS proxy in front and name it with --url.",
        )


@reported
def annotate_export(
    db: str | Path = defaults.ANNOTATIONS,
    *,
    export: str | Path | None = None,
    exclude: str | Sequence[str] | None = None,
    exclude_flagged: bool = False,
    everything: bool = False,
    level: float = defaults.LEVEL,
    report: Reports = None,
    verbose: bool = False,
) -> Result:
    """Write a job's labels, and say where it stands. The server may be running.

    The estimates are the leaderboard's; `extra["annotation"]` has the progress, the raters and
    their agreement. The other arguments are the command's options.
    """
    if everything and export is None:
        raise HowsureError("--everything says what to write; name the file with --export")
    path = None if export is None else _target(Path(export).expanduser())
    with closing(Database.open(Path(db).expanduser())) as stored:
        progress = JobProgress(stored, level, several(exclude), exclude_flagged)
        result = progress.result()
        if path is None:
            return result
        if not (rows := progress.export(everything=everything)):
            why = "are all gold or left out" if progress.votes else "have yet to come"
            raise HowsureError(f"there is nothing to export: the votes in {db} {why}")
    write_table(path, rows, for_people=True)
    return result.with_sections(ExportSection([str(path)]))


def _target(path: Path) -> Path:
    """Only an earlier export is replaced."""
    if path.is_file():
        with closing(File.at(path).lines()) as lines:
            first = next(lines, "")
        if _EXPORT.match(first):
            return path
    return new_table(path)
