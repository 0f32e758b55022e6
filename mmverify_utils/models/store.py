"""The call store: replies under the hashes of their requests, in SQLite."""

import json
import sqlite3
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

from mmverify_utils.errors import UserError

FORMAT = 1
FILE = "calls.sqlite"


class Store:
    """Writes to `folder`, and reads through `others`, which map a finished run folder to the origin it reports.

    With `redo`, whatever was stored before this object was made counts as missing, and is replaced.
    `complete` says that the others should hold every call. They are then read first, since an adapter that was
    trained again in `folder` has another digest, which none of their replies is stored under.
    """

    def __init__(
        self, folder: Path, others: Mapping[Path, str] | None = None, redo: bool = False, complete: bool = False
    ) -> None:
        self.folder, self.complete = folder, complete
        own, rest = {folder: "live"}, dict(others or {})
        self.origins = rest | own if complete else own | rest
        self.found: Counter[str] = Counter()  # replies read, by origin
        self.made = 0
        self._redone: set[str] | None = set() if redo else None
        folder.mkdir(parents=True, exist_ok=True)
        with closing(self._open(folder)) as database, database:
            database.execute("CREATE TABLE IF NOT EXISTS calls (key TEXT PRIMARY KEY, reply TEXT) WITHOUT ROWID")
            database.execute(f"PRAGMA user_version = {FORMAT}")

    def _open(self, folder: Path) -> sqlite3.Connection:
        mode = "rwc" if folder == self.folder else "ro"
        database = sqlite3.connect(f"{(folder / FILE).resolve().as_uri()}?mode={mode}", uri=True, timeout=600)
        if database.execute("PRAGMA user_version").fetchone()[0] > FORMAT:
            database.close()
            raise UserError(f"{folder} was written by a newer release. Upgrade mmverify-notebooks to open it.")
        return database

    def get(self, keys: Iterable[str]) -> dict[str, Any]:
        wanted = [key for key in dict.fromkeys(keys) if self._redone is None or key in self._redone]
        replies: dict[str, Any] = {}
        for folder, origin in self.origins.items():
            if wanted:
                with closing(self._open(folder)) as database:
                    found = _select(database, wanted)
                self.found[origin] += len(found)
                replies |= found
                wanted = [key for key in wanted if key not in found]
        return replies

    def put(self, replies: Mapping[str, Any], replace: bool = False) -> dict[str, Any]:
        """Return what the store now holds for these keys: the first writer wins."""
        clash = "REPLACE" if replace or self._redone is not None else "IGNORE"
        rows = [(key, json.dumps(reply, separators=(",", ":"))) for key, reply in replies.items()]
        with closing(self._open(self.folder)) as database:
            with database:
                database.executemany(f"INSERT OR {clash} INTO calls VALUES (?, ?)", rows)
            self.made += len(rows)
            if self._redone is not None:
                self._redone.update(replies)
            return _select(database, list(replies))

    def allow(self, call: str) -> None:
        """Called before work that the store lacks. In a replay, that would silently cost hours."""
        if self.complete:
            raise UserError(
                f"The record lacks {call}, though the settings are its own: the code or a prompt has changed. "
                "To compute what is missing, use --set record=partial, or in a notebook, "
                'settings = {"record": "partial"}. To compute it all, use --fresh.'
            )

    def totals(self, origins: Container[str]) -> tuple[int, int]:
        """The sampling calls held by the folders of these origins, and the tokens that they generated."""
        query = "SELECT count(*), total(json_extract(reply, '$[1]')) FROM calls WHERE reply LIKE '[%'"
        calls = tokens = 0
        for folder in (folder for folder, origin in self.origins.items() if origin in origins):
            with closing(self._open(folder)) as database:
                found = database.execute(query).fetchone()
            calls, tokens = calls + found[0], tokens + int(found[1])
        return calls, tokens

    def adapter(self, digest: str) -> Path | None:
        """The peft folder with these weights, if this run or one that it reads through has it."""
        return next((path for folder in self.origins if (path := folder / "adapters" / digest).is_dir()), None)


def _select(database: sqlite3.Connection, keys: Sequence[str]) -> dict[str, Any]:
    found, rest = {}, iter(keys)
    while chunk := list(islice(rest, 900)):  # SQLite limits the number of parameters
        rows = database.execute(f"SELECT key, reply FROM calls WHERE key IN ({','.join('?' * len(chunk))})", chunk)
        found.update({key: json.loads(reply) for key, reply in rows})
    return found
