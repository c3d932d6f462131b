"""Starting the viewer: a first look at its sources, and its server."""

import socket
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from howsure.core import defaults
from howsure.core.call import typed_notes
from howsure.core.errors import HowsureError, count, listing
from howsure.core.findings import Findings
from howsure.core.options import Options
from howsure.io.source_names import NamedSource
from howsure.report.parts import Block, TextTable, detail, say
from howsure.report.sections import Section
from howsure.sources.reading import ReadOptions
from howsure.viewer.catalogue import Catalogue
from howsure.viewer.picker import Picker
from howsure.viewer.picks import Analysis
from howsure.viewer.reading import Reader
from howsure.viewer.routes import Pages
from howsure.viewer.runs_page import runs_table
from howsure.web.server import Server, Serving, listen

_PATIENCE = 2.0


@dataclass(frozen=True)
class ViewSection(Section):
    heading, scored = "Runs", False

    url: str
    table: TextTable
    unread: int

    def to_dict(self) -> dict[str, str]:
        return {"url": self.url}

    def blocks(self, findings: Findings) -> Iterator[Block]:
        yield detail([self.table])
        more = f", and {count(self.unread, 'source')} still to be read" if self.unread else ""
        yield say(f"The viewer has {count(len(self.table.rows), 'run')}{more}. Open", "log")
        yield say(self.url, "literal")


def start_viewer(
    sources: Sequence[NamedSource],
    reading: ReadOptions,
    options: Options,
    analysis: Analysis,
    port: int | None,
    reports: Sequence[Path],
    *,
    verbose: bool,
) -> Serving:
    """What cannot be read at all is refused here, and any other fault is a note on the page."""
    reader = Reader(reading)
    catalogue = Catalogue(sources, reader, options)
    known = catalogue.listing(float("inf") if reports else _PATIENCE)
    is_empty = not (known.entries or known.unread)
    if failure := catalogue.failure(of_any=is_empty):
        raise failure
    if is_empty:
        why = " ".join(note.message for note in known.notes) or "Check --task and --metric."
        raise HowsureError(f"{listing(catalogue.names)} has no run to show. {why}".rstrip("."))
    pages = Pages(catalogue, Picker(catalogue, reader, options, analysis))
    server = Server(pages.application(), _listener(port))
    url = f"http://{defaults.HOST}:{server.listener.getsockname()[1]}/"
    serving = Serving(
        notes=(*typed_notes(), *known.notes),
        sections=(ViewSection(url, runs_table(known), known.unread),),
        verbose=verbose,
        _server=server,
    )
    for path in reports:
        serving.save(path)
    server.start()
    return serving


def _listener(port: int | None) -> socket.socket:
    with suppress(HowsureError):
        if port is None:
            return listen(defaults.HOST, defaults.VIEW_PORT)
    return listen(defaults.HOST, port or 0)
