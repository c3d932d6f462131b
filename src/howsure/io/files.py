"""Input files: decompression, UTF-8 decoding, and the limit on a line's length."""

import gzip
import io
import sys
import zlib
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Self

import pyzstd

from howsure.core.errors import HowsureError, cause

LONGEST_LINE = 16_000_000
STANDARD_INPUT = "-"
_ANY_WINDOW: dict[int, int] = {pyzstd.DParameter.windowLogMax: 31}
"""Large corpora are packed with `zstd --long=31`."""


@dataclass(frozen=True)
class File:
    """A file on disk, or the `content` of standard input or of an archive's member."""

    name: str
    content: bytes | None = field(default=None, repr=False)

    @classmethod
    def at(cls, path: str | Path) -> Self:
        if str(path) == STANDARD_INPUT:
            return cls("standard input", sys.stdin.buffer.read())
        resolved = Path(path).expanduser()
        with readable(str(path)):
            if not resolved.exists():
                raise HowsureError(f"{path}: no such file or folder; check the path")
            if resolved.is_dir():
                raise HowsureError(f"{path} is a folder; name a file in it")
            # A pipe, such as <(command), can be read only once.
            return cls(str(resolved), None if resolved.is_file() else resolved.read_bytes())

    @property
    def suffix(self) -> str:
        """The extension that names the format: `.csv` for `a.CSV.gz`."""
        return Path(self.name.lower().removesuffix(".gz").removesuffix(".zst")).suffix

    @property
    def compressed(self) -> bool:
        return self.name.lower().endswith((".gz", ".zst"))

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with (
            readable(self.name),
            Path(self.name).open("rb") if self.content is None else io.BytesIO(self.content) as raw,
        ):
            if not self.compressed:
                yield raw
            elif self.name.lower().endswith(".gz"):
                with gzip.open(raw) as unpacked:
                    yield unpacked  # type: ignore[misc]
            else:
                with pyzstd.open(raw, level_or_option=_ANY_WINDOW) as unpacked:
                    yield unpacked  # type: ignore[misc]

    def bytes(self) -> bytes:
        with self.open() as stream:
            return stream.read()

    def text(self) -> str:
        try:
            return self.bytes().decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise self._not_utf8(error, 0) from None

    def lines(self, newline: str = "\n") -> Generator[str]:
        """The lines, with their ends. Give `newline=""` to let a lone CR end a line too."""
        number = 0
        with self.open() as raw, io.TextIOWrapper(raw, "utf-8-sig", newline=newline) as stream:
            try:
                while line := stream.readline(LONGEST_LINE + 1):
                    number += 1
                    if len(line) > LONGEST_LINE:
                        raise HowsureError(
                            f"{self.name} line {number} is longer than the limit of "
                            f"{LONGEST_LINE:,} characters; check that its line ends are intact"
                        )
                    if "\0" in line:
                        raise HowsureError(
                            f"{self.name} line {number} holds a NUL byte, so it is not plain "
                            "UTF-8 text; save it as UTF-8"
                        )
                    yield line
            except UnicodeDecodeError as error:
                raise self._not_utf8(error, number) from None

    def _not_utf8(self, error: UnicodeDecodeError, lines_before: int) -> HowsureError:
        line = lines_before + error.object[: error.start].count(b"\n") + 1
        return HowsureError(
            f"{self.name} line {line}: byte 0x{error.object[error.start]:02x} is not UTF-8; "
            'save the file as UTF-8 (in Excel, "CSV UTF-8")'
        )


@contextmanager
def readable(name: str) -> Iterator[None]:
    """Turn the failures of reading and unpacking into a message that names the file."""
    try:
        yield
    except (OSError, EOFError, zlib.error, pyzstd.ZstdError) as error:
        raise HowsureError(f"cannot read {name}: {cause(error)}") from None
