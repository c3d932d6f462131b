"""A cache on disk for values that are slow to compute, beside the downloaded models."""

import json
import sqlite3
from collections.abc import Iterable, Mapping
from types import TracebackType
from typing import Any, Self

from howsure.core.errors import HowsureError, cause


class ValueCache:
    """JSON values by key. Several processes may use it at once."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __enter__(self) -> Self:
        from huggingface_hub import cached_assets_path

        try:
            self._path = cached_assets_path("howsure", self._name) / "values.sqlite"
            self._database = sqlite3.connect(self._path, timeout=60)
        except (OSError, sqlite3.Error) as error:
            raise HowsureError(
                f"cannot keep {self._name}'s values ({cause(error)}); set HF_ASSETS_CACHE to a "
                "folder that you can write to"
            ) from None
        return self

    def __exit__(self, kind: object, error: object, trace: TracebackType | None) -> None:
        self._database.close()
        if isinstance(error, sqlite3.Error):
            raise HowsureError(f"cannot use {self._path} ({cause(error)}); delete it") from None

    def get(self, keys: Iterable[str]) -> dict[Any, Any]:
        """Those of the keys that it has, with their values."""
        self._database.execute("CREATE TABLE IF NOT EXISTS cache (key TEXT PRIMARY KEY, value)")
        query = "SELECT key, value FROM cache WHERE key = ?"
        rows = (row for key in keys for row in self._database.execute(query, (key,)))
        return {key: json.loads(value) for key, value in rows}

    def put(self, values: Mapping[Any, Any]) -> None:
        rows = [(key, json.dumps(value)) for key, value in values.items()]
        with self._database:
            self._database.executemany("INSERT OR REPLACE INTO cache VALUES (?, ?)", rows)
