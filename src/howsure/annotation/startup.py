"""Starting a job: making or resuming its database, inviting raters, and starting its server."""

import ipaddress
import socket
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from sqlite3 import Row
from typing import Any

from howsure.annotation import raters
from howsure.annotation.arena import Arena
from howsure.annotation.assignment import Assigner
from howsure.annotation.contestants import Contestant
from howsure.annotation.database import Database, new_token
from howsure.annotation.gold import with_gold
from howsure.annotation.items import JobItems, read_items, with_cases
from howsure.annotation.job import Question, Rules
from howsure.annotation.names import Names
from howsure.annotation.section import LinksSection
from howsure.annotation.server import JobServer
from howsure.core import defaults
from howsure.core.call import typed_notes
from howsure.core.errors import HowsureError, listing
from howsure.core.language import Decoding
from howsure.core.notes import Note
from howsure.core.options import several
from howsure.io.column_roles import Roles
from howsure.io.files import File
from howsure.io.table import spelling_key
from howsure.judging.judges import language_models
from howsure.models.options import ServerOptions
from howsure.models.registry import back_end_flags
from howsure.web.server import Serving, listen

_LINKS_SHOWN = 10


def start_job(arguments: dict[str, Any], then: Callable[[], object] | None) -> Serving:
    """`arguments` has the arguments of `annotate_serve`, and `then` is called when it stops."""
    path, host, guidelines = (
        Path(arguments["db"]).expanduser(),
        arguments["host"],
        arguments["guidelines"],
    )
    arguments["guidelines"] = None if guidelines is None else File.at(guidelines).text()
    Rules().changed(arguments)  # which checks them before anything is written
    names = [raters.check_name(str(name)) for name in several(arguments["rater"])]
    with ExitStack() as undo:
        stored = Database.open(path) if path.exists() else None
        if stored:
            undo.callback(stored.close)
        question = _question(arguments, stored)
        job_items, notes = _job_items(arguments, question, stored)
        rules = (stored.rules if stored else Rules()).changed(arguments)
        listener = undo.enter_context(listen(host, rules.port))
        rules = replace(rules, port=listener.getsockname()[1])
        seconds = arguments.get("timeout") or defaults.ARENA_SECONDS
        contestants = _contestants(arguments, question, rules, stored)
        for contestant in contestants.values():
            contestant.check(seconds)
        if stored is None:
            assert job_items is not None
            stored = Database.create(path, question, job_items)
            undo.callback(stored.close)
        assigner = _assigner(stored, rules, contestants, names)
        arena = Arena(assigner, contestants, seconds) if contestants else None
        everyone, system_names = raters.by_spelling(stored), Names(stored)
        named = [everyone[spelling_key(name)] for name in names]
        links = _links(stored, host, named)
        notes += [*system_names.notes(), *_closed_links(named)]
        server = JobServer(assigner, arena, system_names, listener)
        undo.pop_all()
    server.start()
    return Serving(
        notes=(*typed_notes(), *notes, *_exposure(host, rules)),
        sections=(links,),
        verbose=arguments["verbose"],
        _server=server,
        _then=then,
    )


def _question(arguments: Mapping[str, Any], stored: Database | None) -> Question:
    asked = [arguments[name] for name in ("criterion", "labels", "bounds")]
    hints = {"model": "arena", "checklist": "checklist", "bounds": "rate", "labels": "label"}
    implied = next(
        (mode for name, mode in hints.items() if arguments[name] is not None), "pairwise"
    )
    if stored is None:
        return Question.parse(arguments["mode"] or implied, *asked)
    existing = stored.question
    stated = Question.parse(existing.mode, *asked) if asked[1:] != [None, None] else existing
    now = replace(
        existing,
        mode=arguments["mode"] or existing.mode,
        criterion=(arguments["criterion"] or existing.criterion).strip(),
        choices=stated.choices,
    )
    if now != existing:
        raise HowsureError(
            f"{stored.path} holds a job of --mode {existing.mode} with another question or other "
            "choices, and its votes would change their meaning; pass another --db"
        )
    return existing


def _job_items(
    arguments: Mapping[str, Any], question: Question, stored: Database | None
) -> tuple[JobItems | None, list[Note]]:
    """None where a database is resumed as it is."""
    if question.mode == "arena" and arguments["outputs"]:
        raise HowsureError("the arena takes --model, and no OUTPUTS; --mode pairwise takes those")
    if not arguments["outputs"]:
        for name in ("gold", "checklist", "limit", "baseline", "by"):
            if several(arguments[name]):
                raise HowsureError(f"--{name} is for a job that is made from OUTPUTS")
        if stored is None and question.mode != "arena":
            raise HowsureError(
                f"there is no {arguments['db']} to resume; give the OUTPUTS to label, or two "
                "--model for an arena"
            )
        return None if stored else JobItems(task="arena"), []
    roles = Roles.parse(arguments["column"], several(arguments["by"]))
    job_items, notes = read_items(arguments["outputs"], question, roles, arguments["checklist"])
    for name in roles.labels:
        if not any(name in item.labels for item in job_items.items):
            raise HowsureError(f"the outputs have no column {name} to keep; check --by")
    if arguments["gold"] is not None:
        job_items = with_gold(job_items, arguments["gold"], question, roles)
    job_items = with_cases(
        job_items, question, arguments["baseline"], arguments["limit"], arguments["seed"]
    )
    if stored and not stored.holds(job_items):
        raise HowsureError(
            f"{stored.path} holds a job on other outputs, gold items or criteria; leave out "
            "OUTPUTS to resume it, or pass another --db"
        )
    return job_items, notes


def _contestants(
    arguments: Mapping[str, Any], question: Question, rules: Rules, stored: Database | None
) -> dict[str, Contestant]:
    specs, flags = arguments["model"], back_end_flags(arguments)
    if question.mode != "arena":
        if specs is not None:
            raise HowsureError(f"--model is for --mode arena, and this job is {question.mode}")
        return {}
    models = language_models(specs, flags, "model")
    if len(models) < 2:
        raise HowsureError("the arena needs two --model or more, at each start")
    known = stored.setting("models") if stored else {}
    for name, model in models.items():
        if stored and known.get(name, model.fingerprint()) != model.fingerprint():
            raise HowsureError(
                f"{name} is not the model that had that name in {stored.path}; give it a new "
                "name with LABEL= in front"
            )
    decoding = Decoding(max_tokens=rules.max_tokens, temperature=rules.temperature)
    concurrency = ServerOptions.of(arguments).concurrency
    return {name: Contestant(name, model, decoding, concurrency) for name, model in models.items()}


def _assigner(
    db: Database, rules: Rules, contestants: Mapping[str, Contestant], names: Sequence[str]
) -> Assigner:
    db.rules = rules
    assigner, models = Assigner(db), {name: each.model for name, each in contestants.items()}
    with db.writing():
        db.keep("rules", asdict(rules))
        db.keep("models", db.setting("models") | {n: m.fingerprint() for n, m in models.items()})
        db.keep("known_as", db.setting("known_as", {}) | {n: m.name for n, m in models.items()})
        db.keep("salt", db.setting("salt", new_token()))  # a browser has one ticket for all jobs
        assigner.recount()
        unnamed = 0 if rules.open_link or raters.everyone(db) else rules.raters_per_item
        for name in names or [""] * min(unnamed, 1 if models else _LINKS_SHOWN):
            raters.invite(db, name)
    return assigner


def _closed_links(named: Sequence[Row]) -> Iterator[Note]:
    if closed := [rater["name"] for rater in named if rater["left_out"]]:
        yield Note(
            "closed-links",
            f"The link of {listing(closed)} is closed, as the owner left them out. Restore on the "
            "owner's page opens it.",
        )


def _links(db: Database, host: str, named: Sequence[Row]) -> LinksSection:
    shown = socket.gethostname() if host in ("0.0.0.0", "::", "") else host
    shown = f"[{shown}]" if ":" in shown else shown
    address = db.rules.url.rstrip("/") or f"http://{shown}:{db.rules.port}"
    invited = [r for r in raters.everyone(db) if not (r["anonymous"] or r["left_out"])]
    listed = named or invited[:_LINKS_SHOWN]
    return LinksSection(
        db=str(db.path),
        mode=db.question.mode,
        cases=db.cases(),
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
