"""A rater who speaks plain HTTP, and small jobs for them."""

import csv
import html
import json
import re
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import howsure
from tests.kit import started


def outputs(n, systems=("sys-north", "sys-south")):
    """The first system's answers are the good ones."""
    return {
        name: {
            "item": [f"q{at}" for at in range(n)],
            "prompt": [f"question {at}" for at in range(n)],
            "prediction": [f"{'poor' if place else 'fine'} reply {place} {at}" for at in range(n)],
        }
        for place, name in enumerate(systems)
    }


def serve(*sources, **options):
    return howsure.annotate_serve(*sources, **{"port": 0, **options})


@contextmanager
def running(*arguments):
    """The command in a process of its own, and its links."""
    with started("annotate", "serve", "--json", *arguments) as process:
        try:
            printed = "".join(iter(process.stdout.readline, "}\n")) + "}"
            yield process, json.loads(printed)["links"]
        finally:
            process.kill()


def exported(name="labels.csv", **options):
    howsure.annotate_export(export=name, **options)
    with Path(name).open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


@dataclass
class Reply:
    status: int
    text: str
    headers: dict

    @property
    def form(self):
        return dict(re.findall(r'name="(key|revision)" value="(\w+)"', self.text))

    @property
    def texts(self):
        """The prompt, and then the answers."""
        return list(map(html.unescape, re.findall(r'class="text"[^>]*>([^<]*)<', self.text)))


def fetch(link, form=None, **headers):
    parts = urlsplit(link)
    assert parts.hostname == "127.0.0.1"
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    with closing(HTTPConnection(parts.netloc, timeout=60)) as connection:
        method, body = ("GET", None) if form is None else ("POST", urlencode(form))
        connection.request(method, f"{parts.path}?{parts.query}".rstrip("?"), body, headers)
        reply = connection.getresponse()
        return Reply(reply.status, reply.read().decode(), dict(reply.getheaders()))


class Rater:
    def __init__(self, link):
        self.link = link
        assert fetch(f"{link}/start", {}).status == 303

    def look(self, path=""):
        return fetch(self.link + path)

    def vote(self, shown, *answer, comment="", **headers):
        fields = {f"answer{at}": choice for at, choice in enumerate(answer)}
        return fetch(f"{self.link}/vote", {**shown.form, **fields, "comment": comment}, **headers)

    def work(self, choose, most=10**6):
        """The pages that were answered."""
        seen = []
        while len(seen) < most and (shown := self.look()).form:
            assert self.vote(shown, *choose(shown.texts).split("|")).status == 303
            seen.append(shown)
        return seen

    def ask(self, prompt):
        sent = fetch(f"{self.link}/ask", {"prompt": prompt})
        return self.answers() if sent.status == 303 else sent

    def answers(self):
        while "are answering" in (shown := self.look()).text:
            pass
        return shown


def raters(serving):
    return list(map(Rater, serving.extra["links"]["raters"].values()))


def joined(open_link):
    return Rater(open_link.partition("/join")[0] + fetch(open_link, {}).headers["location"])


def careful(texts):
    return "a" if texts[1].startswith("fine") else "b" if texts[2].startswith("fine") else "tie"
