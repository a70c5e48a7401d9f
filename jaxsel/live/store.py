"""The SQLite file of a selection. docs/store.md describes the format."""

import contextlib
import dataclasses
import functools
import hashlib
import io
import json
import sqlite3
import time
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxsel.data.collection import Collection
from jaxsel.data.pool import narrowed
from jaxsel.errors import InputError
from jaxsel.live.settings import Settings
from jaxsel.live.status import METHOD

FORMAT = 3
_APPLICATION_ID = int.from_bytes(b"jxsl")
_PATIENCE_SECONDS = 120
_BLOCK_VALUES = 2**20  # probabilities in one row of their table
_POOL_TABLES = {
    "setup": "settings TEXT NOT NULL, predictions BLOB NOT NULL",
    "items": "item INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, details TEXT NOT NULL",
    "probabilities": "first_item INTEGER PRIMARY KEY, block BLOB NOT NULL",
    "outputs": "item INTEGER PRIMARY KEY, texts TEXT NOT NULL",
}
_LATEST_COLUMNS = "method INTEGER NOT NULL, revision INTEGER NOT NULL, verdict BLOB NOT NULL"
_SCHEMA = f"""
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT};
CREATE TABLE history (
    number INTEGER PRIMARY KEY, time REAL NOT NULL, kind TEXT NOT NULL, data TEXT NOT NULL
);
CREATE TRIGGER no_update BEFORE UPDATE ON history BEGIN SELECT RAISE(ABORT, 'append-only'); END;
CREATE TRIGGER no_delete BEFORE DELETE ON history BEGIN SELECT RAISE(ABORT, 'append-only'); END;
"""

Event = dict[str, Any]
"""Its "kind", its "time" once stored, and whatever else that kind has."""

# Each kind of event that this version knows, with the fields that it must have.
_EVENT_FIELDS = {
    "ask": {"item", "ticket"},
    "label": {"item", "label"},
    "skip": {"item"},
    "dispute": {"item", "labels"},
    "undo": {"item"},
    "class": {"name"},
    "synonym": {"word", "name"},
    "sample": {"items", "asked"},
    "freeze": {"candidate"},
    "draw": {"item", "scale"},
    "verdict": {"verdict"},
    "vote": {"item", "by", "label"},
    "retract": {"item", "by"},
    "review": {"item", "ticket"},
    "lease": {"item", "by"},
    "change": {"moved", "left", "back", "keeps_sample"},
}
_NEWER_KINDS = ("synonym", "vote", "retract", "review", "lease", "change")  # than format 1


class Store:
    """The contents of the file, within one transaction."""

    def __init__(self, connection: sqlite3.Connection, path: Path) -> None:
        self._execute, self._execute_many = connection.execute, connection.executemany
        self._path = path

    def settings(self) -> Settings:
        return self._settings

    @functools.cached_property
    def _settings(self) -> Settings:
        with _decoding(self._path, "the settings"):
            (text,) = self._execute("SELECT settings FROM setup").fetchone()
            fields = json.loads(text)
            if "epsilon" in fields:  # format 1, in which ε was the only parameter
                epsilon = fields.pop("epsilon")
                parameters = {} if epsilon is None else {"epsilon": epsilon}
                fields |= {"parameters": parameters, "is_own_strategy": False}
            return Settings(**fields)

    def collection(self, classes: Sequence[str]) -> Collection:
        """The models' outputs. Classes that were added since the start have probability zero."""
        settings, predictions, probabilities = self._settings, self._predictions, None
        with _decoding(self._path, "the predictions"):
            if settings.has_probabilities:
                blocks = self._execute("SELECT block FROM probabilities ORDER BY first_item")
                probabilities = np.concatenate([_unpacked(block) for (block,) in blocks])
                if len(probabilities) != len(predictions):
                    raise ValueError("a block of probabilities is missing")
                if added := len(classes) - probabilities.shape[2]:
                    probabilities = np.pad(probabilities, ((0, 0), (0, 0), (0, added)))
        return Collection(
            name=settings.name,
            source=settings.source,
            predictions=predictions,
            labels=None,
            model_names=tuple(settings.models),
            class_names=tuple(classes),
            probabilities=probabilities,
            scale=(settings.scale[0], settings.scale[1]) if settings.scale else None,
            costs=np.array([settings.grade_costs]) if settings.grade_costs else None,
        )

    @functools.cached_property
    def _predictions(self) -> np.ndarray:
        with _decoding(self._path, "the predictions"):
            (packed,) = self._execute("SELECT predictions FROM setup").fetchone()
            predictions = _unpacked(zlib.decompress(packed))
        return predictions.astype(np.int16) if predictions.dtype == np.int8 else predictions

    def row(self, row: int) -> tuple[str, list[str]]:
        """Returns the item's id, and its text in each of the detail columns."""
        with _decoding(self._path, f"item {row}"):
            query = "SELECT id, details FROM items WHERE item = ?"
            item_id, details = self._execute(query, [row]).fetchone()
            return item_id, json.loads(details)

    def outputs(self, row: int) -> list[str]:
        """The text of each model's output on an item."""
        with _decoding(self._path, f"the outputs of item {row}"):
            (texts,) = self._execute("SELECT texts FROM outputs WHERE item = ?", [row]).fetchone()
            return json.loads(texts)

    def item(self, item: int) -> tuple[str, list[str]]:
        """The id and the texts of what can be asked for.

        An output's id is its item's and a code, such as q7#5e1f09c2ab, which hides the model.
        Its text comes last, or the model's name if no texts are stored.
        """
        if not self._settings.scale:
            return self.row(item)
        row, model = divmod(item, len(self._settings.models))
        item_id, texts = self.row(row)
        shown = self._shown(row)
        code = _code(self._settings.seed, item_id, self._settings.models[model], shown[model])
        return f"{item_id}#{code}", [*texts, shown[model]]

    def find(self, item_id: str) -> int | None:
        """The inverse of `item`."""
        settings, code = self._settings, ""
        if settings.scale:
            item_id, _, code = item_id.rpartition("#")
        found = self._execute("SELECT item FROM items WHERE id = ?", [item_id]).fetchone()
        if not (found and settings.scale):
            return found and found[0]
        for model, text in enumerate(self._shown(found[0])):
            if _code(settings.seed, item_id, settings.models[model], text) == code:
                return found[0] * len(settings.models) + int(self._predictions[found[0], model])
        return None

    def _shown(self, row: int) -> list[str]:
        return self.outputs(row) if self._settings.has_texts else self._settings.models

    def whole_collection(self, classes: Sequence[str]) -> Collection:
        """With the items' ids and texts, and the texts of any outputs."""
        settings = self._settings
        ids, texts = zip(*self._execute("SELECT id, details FROM items ORDER BY item"), strict=True)
        columns = np.array(list(map(json.loads, texts)), object).T
        rows = range(len(ids))
        return dataclasses.replace(
            self.collection(classes),
            item_ids=np.array(ids),
            details=dict(zip(settings.detail_columns, columns, strict=True)),
            outputs=np.array(list(map(self.outputs, rows)), object) if settings.has_texts else None,
        )

    def put_pool(self, settings: Settings, collection: Collection) -> None:
        """Writes the settings, the items and the models' outputs, in the place of any others."""
        for table, columns in _POOL_TABLES.items():
            self._execute(f"DROP TABLE IF EXISTS {table}")
            self._execute(f"CREATE TABLE {table} ({columns})")
        predictions = np.ascontiguousarray(narrowed(collection.predictions))  # quicker to read
        setup = json.dumps(vars(settings)), zlib.compress(_packed(predictions), level=1)
        self._execute("INSERT INTO setup VALUES (?, ?)", setup)
        columns_of_items = zip(collection.ids.tolist(), *collection.details.values(), strict=True)
        rows = (
            (item, item_id, json.dumps(texts, ensure_ascii=False))
            for item, (item_id, *texts) in enumerate(columns_of_items)
        )
        self._execute_many("INSERT INTO items VALUES (?, ?, ?)", rows)
        self._execute_many("INSERT INTO probabilities VALUES (?, ?)", _blocks(collection))
        if collection.outputs is not None:
            texts = (json.dumps(row.tolist(), ensure_ascii=False) for row in collection.outputs)
            self._execute_many("INSERT INTO outputs VALUES (?, ?)", enumerate(texts))
        self._settings, self._predictions = settings, collection.predictions

    def verdict(self, revision: int) -> dict[str, Any] | None:
        """The latest verdict, if it was given at this revision of the history, by this method."""
        query = "SELECT verdict FROM latest WHERE method = ? AND revision = ?"
        # Whether it is missing or unreadable, the history gives it again.
        with contextlib.suppress(sqlite3.OperationalError, TypeError, ValueError, zlib.error):
            (packed,) = self._execute(query, [METHOD, revision]).fetchone()
            return json.loads(zlib.decompress(packed))
        return None

    def put_verdict(self, revision: int, verdict: dict[str, Any]) -> None:
        """Keeps it in the place of the one before. The history gets its outcome alone."""
        self._execute(f"CREATE TABLE IF NOT EXISTS latest ({_LATEST_COLUMNS})")
        self._execute("DELETE FROM latest")
        packed = zlib.compress(json.dumps(verdict).encode())
        self._execute("INSERT INTO latest VALUES (?, ?, ?)", [METHOD, revision, packed])
        outcome = {key: verdict[key] for key in ("best", "labels", "confidence", "level")}
        outcome["models"] = [m for m in verdict["models"] if m["name"] == verdict["best"]]
        self.append([{"kind": "verdict", "verdict": outcome}])

    def time_of(self, number: int) -> float | None:
        found = self._execute("SELECT time FROM history WHERE number = ?", [number]).fetchone()
        return found and found[0]

    def history(self, after: int = 0) -> Iterator[Event]:
        """Yields the events in order. Passing over an unknown one could change the verdict."""
        query = "SELECT number, time, kind, data FROM history WHERE number > ? ORDER BY number"
        rows = self._execute(query, [after])
        for expected, (number, when, kind, data) in enumerate(rows, start=after + 1):
            with _decoding(self._path, f"event {expected}"):
                event = {"kind": kind, "time": when, **json.loads(data)}
            if kind not in _EVENT_FIELDS:
                raise InputError(
                    f"{self._path} holds an event of the kind {kind!r}, which this jaxsel does "
                    "not know. Upgrade jaxsel."
                )
            if number != expected or not _EVENT_FIELDS[kind] <= event.keys():
                raise _damaged(self._path, f"event {expected} is missing or incomplete")
            yield event

    def append(self, events: Iterable[Event]) -> None:
        for event in events:
            data = json.dumps({key: value for key, value in event.items() if key != "kind"})
            row = time.time(), event["kind"], data
            self._execute("INSERT INTO history (time, kind, data) VALUES (?, ?, ?)", row)
            if event["kind"] in _NEWER_KINDS:  # an older jaxsel must refuse the file from now on
                self._execute(f"PRAGMA user_version = {FORMAT}")


def _code(seed: int, item_id: str, model: str, text: str) -> str:
    """It stays when other models come or go, and differs if this one is replaced."""
    return hashlib.blake2s(
        json.dumps([seed, item_id, model, text]).encode(), digest_size=5
    ).hexdigest()


def create(path: Path, settings: Settings, collection: Collection) -> None:
    with _explained(path), contextlib.closing(sqlite3.connect(path)) as connection, connection:
        connection.executescript(_SCHEMA)
        Store(connection, path).put_pool(settings, collection)


def _blocks(collection: Collection) -> Iterator[tuple[int, bytes]]:
    if collection.probabilities is not None:
        size = 1 + _BLOCK_VALUES // (collection.num_models * collection.num_classes)
        for first in range(0, collection.num_items, size):
            items = np.arange(first, min(first + size, collection.num_items))
            yield first, _packed(collection.probabilities[items])


def _packed(array: np.ndarray) -> bytes:
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def _unpacked(packed: bytes) -> np.ndarray:
    return np.load(io.BytesIO(packed), allow_pickle=False)


@contextlib.contextmanager
def transaction(path: Path, writing: bool = False) -> Iterator[Store]:
    """Stores all that is appended within it, or nothing.

    A writer waits for any other writer, and then reads what that one wrote.
    """
    if not path.is_file():
        raise InputError(f"{path}: there is no such file. `jaxsel start` makes a selection.")
    # SQLite takes the path of a Windows share, but refuses its URI, which names a host.
    with (
        _explained(path),
        contextlib.closing(sqlite3.connect(path.absolute(), _PATIENCE_SECONDS)) as connection,
    ):
        header = "SELECT * FROM pragma_application_id, pragma_user_version, pragma_page_size"
        with _decoding(path, "its list of tables"):
            connection.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
            application, version, page_size = connection.execute(header).fetchone()
        if application != _APPLICATION_ID:
            raise _not_a_selection(path)
        if version > FORMAT:
            raise InputError(
                f"{path} has format {version}, and this jaxsel reads formats up to {FORMAT}. "
                "Upgrade jaxsel."
            )
        # SQLite notices missing pages, but would fill up a partial one with zeros.
        if path.stat().st_size % page_size:
            raise _damaged(path, "it is cut short")
        yield Store(connection, path)
        connection.commit()


@contextlib.contextmanager
def _explained(path: Path) -> Iterator[None]:
    """Turns SQLite's errors into messages that name the file."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        # Only the error for a text that is not UTF-8 comes without a name.
        name = getattr(error, "sqlite_errorname", "SQLITE_CORRUPT")
        if name == "SQLITE_NOTADB":
            raise _not_a_selection(path) from error
        # SQLITE_ERROR is what a missing table or column gives.
        if name.startswith(("SQLITE_CORRUPT", "SQLITE_ERROR")):
            raise _damaged(path, f"{error!s:.100}") from error
        raise OSError(f"{path}: {error}. This step was not stored.") from error


@contextlib.contextmanager
def _decoding(path: Path, part: str) -> Iterator[None]:
    """Reports a row that is missing, or whose JSON or compressed array does not decode."""
    try:
        yield
    except (ValueError, TypeError, EOFError, zlib.error) as error:
        raise _damaged(path, f"{part} cannot be read") from error


def _damaged(path: Path, reason: str) -> InputError:
    return InputError(
        f"{path} is damaged: {reason}. Restore it from a copy, or start a new selection and tell "
        "it your filled-in batches."
    )


def _not_a_selection(path: Path) -> InputError:
    return InputError(f"{path} is not a selection. `jaxsel start` makes one.")
