"""Starting the viewer, and asking it for pages without a browser."""

import csv
import html
import io
import re
from contextlib import contextmanager
from urllib.parse import urlencode

import httpx2

import howsure


def address(viewer, path="", **query):
    return f"{viewer.extra['url']}{path}?{urlencode(query, doseq=True)}"


class Client:
    def __init__(self, http):
        self.http = http

    def get(self, path="/", status=200, **query):
        reply = self.http.get(path, params=query)
        assert reply.status_code == status, words(reply.text)
        return reply.text

    def runs(self, **query):
        """The keys of those that can be picked, in the table's order."""
        found = re.findall(r'class="step" name="run" value="(.*?)"', self.get(**query))
        return list(map(html.unescape, found))

    def counts(self, **query):
        chips = re.findall(r">([A-Z][a-z ]+) <b>([\d,]+)</b>", self.get("/items", **query))
        return {name: int(number.replace(",", "")) for name, number in chips}

    def items(self, **query):
        return list(
            map(html.unescape, re.findall(r'data-item="(.*?)"', self.get("/items", **query)))
        )

    def exported(self, **query):
        text = self.get("/items.csv", **query).removeprefix("\ufeff")
        return list(csv.DictReader(io.StringIO(text, newline="")))


@contextmanager
def viewing(*sources, **options):
    with (
        howsure.view(*sources, port=0, **options) as viewer,
        httpx2.Client(base_url=viewer.extra["url"], trust_env=False, timeout=60) as http,
    ):
        yield Client(http)


def words(page):
    """A page's text, on one line."""
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())


def sums(size=40):
    return [
        {"prompt": f"{n} + {n}", "reference": str(2 * n), "topic": "xyz"[n % 3]}
        for n in range(size)
    ]


def adder(errs_every):
    def add(prompt):
        n = int(prompt.split()[0])
        return str(2 * n + (n % errs_every == 0))

    return add


def run_sums(**options):
    """`old` errs on every second item, and `new` on every fifth."""
    options = {"model": {"old": adder(2), "new": adder(5)}, "by": "topic", **options}
    return howsure.run(sums(), metric="exact_match", **options)


BOTH = ["old/data", "new/data"]
