"""The SQLite file of a selection. docs/store.md describes the format."""

import contextlib
import dataclasses
import io
import json
import sqlite3
import time
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxsel.errors import InputError

FORMAT = 1
_APPLICATION_ID = int.from_bytes(b"jxsl")
_PATIENCE_SECONDS = 120
_SCHEMA = f"""
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT};
CREATE TABLE setup (settings TEXT NOT NULL, predictions BLOB NOT NULL);
CREATE TABLE items (item INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, details TEXT NOT NULL);
CREATE TABLE history (
    number INTEGER PRIMARY KEY, time REAL NOT NULL, kind TEXT NOT NULL, data TEXT NOT NULL
);
CREATE TRIGGER no_update BEFORE UPDATE ON history BEGIN SELECT RAISE(ABORT, 'append-only'); END;
CREATE TRIGGER no_delete BEFORE DELETE ON history BEGIN SELECT RAISE(ABORT, 'append-only'); END;
"""

Event = dict[str, Any]
"""Its "kind", its "time" once stored, and whatever else that kind has."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    name: str
    source: str
    num_items: int
    models: list[str]
    classes: list[str]
    detail_columns: list[str]
    tolerance: float  # in accuracy points
    tolerance_items: int
    confidence: float
    strategy: str
    epsilon: float | None
    seed: int


class Store:
    """One transaction."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._execute = connection.execute

    def settings(self) -> Settings:
        return Settings(**json.loads(self._execute("SELECT settings FROM setup").fetchone()[0]))

    def predictions(self) -> np.ndarray:
        (packed,) = self._execute("SELECT predictions FROM setup").fetchone()
        return np.load(io.BytesIO(zlib.decompress(packed)), allow_pickle=False)

    def item(self, item: int) -> tuple[str, list[str]]:
        """Its id, and its text in each of the detail columns."""
        row = self._execute("SELECT id, details FROM items WHERE item = ?", [item]).fetchone()
        return row[0], json.loads(row[1])

    def find(self, item_id: str) -> int | None:
        row = self._execute("SELECT item FROM items WHERE id = ?", [item_id]).fetchone()
        return row and row[0]

    def history(self) -> Iterator[Event]:
        rows = self._execute("SELECT time, kind, data FROM history ORDER BY number")
        return ({"kind": kind, "time": when, **json.loads(data)} for when, kind, data in rows)

    def append(self, events: Iterable[Event]) -> None:
        for event in events:
            data = json.dumps({key: value for key, value in event.items() if key != "kind"})
            row = time.time(), event["kind"], data
            self._execute("INSERT INTO history (time, kind, data) VALUES (?, ?, ?)", row)


def create(
    path: Path,
    settings: Settings,
    predictions: np.ndarray,
    ids: Sequence[str],
    details: Mapping[str, np.ndarray],
) -> None:
    packed = io.BytesIO()
    np.save(packed, predictions)
    rows = (
        (item, item_id, json.dumps(texts, ensure_ascii=False))
        for item, (item_id, *texts) in enumerate(zip(ids, *details.values(), strict=True))
    )
    with _explained(path), contextlib.closing(sqlite3.connect(path)) as connection, connection:
        connection.executescript(_SCHEMA)
        setup = json.dumps(vars(settings)), zlib.compress(packed.getbuffer(), level=1)
        connection.execute("INSERT INTO setup VALUES (?, ?)", setup)
        connection.executemany("INSERT INTO items VALUES (?, ?, ?)", rows)


@contextlib.contextmanager
def transaction(path: Path, writing: bool = False) -> Iterator[Store]:
    """All of it is stored or none. A writer waits for any other, and reads what that one wrote."""
    if not path.is_file():
        raise InputError(f"{path}: there is no such file. `jaxsel start` makes a selection.")
    uri = f"{path.resolve().as_uri()}?mode=rw"
    with (
        _explained(path),
        contextlib.closing(sqlite3.connect(uri, _PATIENCE_SECONDS, uri=True)) as connection,
    ):
        connection.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
        header = "SELECT * FROM pragma_application_id, pragma_user_version"
        application, version = connection.execute(header).fetchone()
        if application != _APPLICATION_ID:
            raise _not_a_selection(path)
        if version > FORMAT:
            raise InputError(
                f"{path} has format {version}, and this jaxsel reads formats up to {FORMAT}. "
                "Upgrade jaxsel."
            )
        yield Store(connection)
        connection.commit()


@contextlib.contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorname == "SQLITE_NOTADB":
            raise _not_a_selection(path) from error
        raise OSError(f"{path}: {error}. This step was not stored.") from error


def _not_a_selection(path: Path) -> InputError:
    return InputError(f"{path} is not a selection. `jaxsel start` makes one.")
