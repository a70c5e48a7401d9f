"""A selection's SQLite file, in which every row has a checksum. See docs/reference/store.md."""

import contextlib
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from jaxsel.errors import InputError

FORMAT = 4
_FIRST_WITH_CHECKSUMS = 4
_APPLICATION_ID = int.from_bytes(b"jxsl")
_PATIENCE_SECONDS = 120
_KEY, _INTEGER = "INTEGER PRIMARY KEY", "INTEGER NOT NULL"
_TEXT, _BLOB = "TEXT NOT NULL", "BLOB NOT NULL"
_TABLES = {
    "predictions": {"predictions": _BLOB},
    "setup": {"settings": _TEXT},
    "items": {"item": _KEY, "id": f"{_TEXT} UNIQUE", "details": _TEXT},
    "probabilities": {"first_item": _KEY, "block": _BLOB},
    "likeness": {"first_item": _KEY, "block": _BLOB},
    "outputs": {"item": _KEY, "texts": _TEXT},
    "history": {"number": _KEY, "time": "REAL NOT NULL", "kind": _TEXT, "data": _TEXT},
    "counts": {"events": _INTEGER, "changes": _INTEGER},
    "latest": {"method": _INTEGER, "revision": _INTEGER, "verdict": _BLOB},
    "upcoming": {"method": _INTEGER, "revision": _INTEGER, "plans": _INTEGER, "picks": _TEXT},
}
# Where the formats without checksums kept what now has a table of its own.
_FORMER_SOURCES = {
    "predictions": "setup",
    "counts": "(SELECT count(*) events, count(nullif(kind = 'change', 0)) changes FROM history)",
}

Row = Sequence[Any]


class DamagedError(InputError):
    """The file no longer holds what was stored in it."""


class Database:
    """The tables, within one transaction. A row is returned only if it fits its checksum."""

    def __init__(self, connection: sqlite3.Connection, path: Path, has_checksums: bool) -> None:
        self._connection, self.path, self._has_checksums = connection, path, has_checksums

    def rows(self, table: str, where: str = "1", *arguments: Any) -> Iterator[Row]:
        """Those that meet an SQL condition, in the order in which they were stored."""
        columns = ", ".join(_TABLES[table])
        with _explained(self.path):
            if not self._has_checksums:
                query = f"SELECT {columns} FROM {_FORMER_SOURCES.get(table, table)} WHERE {where}"
                yield from self._connection.execute(query, arguments).fetchall()
                return
            query = f"SELECT {columns}, checksum FROM {table} WHERE {where} ORDER BY rowid"
            for *row, checksum in self._connection.execute(query, arguments):
                if checksum != _checksum(*row):
                    raise self.damaged(f"a row of its table {table} has changed")
                yield row

    def row(self, table: str, where: str = "1", *arguments: Any) -> Row:
        """The one row that must meet the condition."""
        if len(found := list(self.rows(table, where, *arguments))) != 1:
            raise self.damaged(f"a row of its table {table} is missing")
        return found[0]

    def insert(self, table: str, rows: Iterable[Row]) -> None:
        statement = f"INSERT INTO {table} VALUES ({'?, ' * len(_TABLES[table])}?)"
        self._connection.executemany(statement, ((*row, _checksum(*row)) for row in rows))

    def replace(self, table: str, rows: Iterable[Row]) -> None:
        """Puts these rows in the place of all others."""
        self._create(table)
        self._connection.execute(f"DELETE FROM {table}")
        self.insert(table, rows)

    def require_sound_index(self, table: str) -> None:
        """A damaged index hides rows, which no checksum shows. This reads the whole table."""
        if self._connection.execute(f"PRAGMA integrity_check({table})").fetchone() != ("ok",):
            raise self.damaged(f"the index of its table {table} does not fit the rows")

    def damaged(self, reason: str) -> DamagedError:
        return _damaged(self.path, reason)

    def upgrade(self) -> None:
        """Gives an empty file, or one of an earlier format, today's tables."""
        execute = self._connection.execute
        self._connection.create_function("checksum", -1, _checksum)
        present = {name for (name,) in execute("SELECT name FROM sqlite_master")}
        for table, columns in _TABLES.items():
            source = _FORMER_SOURCES.get(table) if present else None
            if table in present:
                execute(f"ALTER TABLE {table} RENAME TO former")
                source = "former"
            self._create(table)
            if source:
                listed = ", ".join(columns)
                execute(f"INSERT INTO {table} SELECT {listed}, checksum({listed}) FROM {source}")
            execute("DROP TABLE IF EXISTS former")
        if not present:
            self.insert("counts", [(0, 0)])
        for action in ("update", "delete"):
            refusal = "BEGIN SELECT RAISE(ABORT, 'append-only'); END"
            execute(f"CREATE TRIGGER no_{action} BEFORE {action} ON history {refusal}")
        execute(f"PRAGMA application_id = {_APPLICATION_ID}")
        execute(f"PRAGMA user_version = {FORMAT}")
        self._has_checksums = True

    def _create(self, table: str) -> None:
        columns = ", ".join(f"{name} {kind}" for name, kind in _TABLES[table].items())
        self._connection.execute(
            f"CREATE TABLE IF NOT EXISTS {table} ({columns}, checksum INTEGER)"
        )


@contextlib.contextmanager
def created(path: Path) -> Iterator[Database]:
    """The first transaction on a new file."""
    with _connected(path) as connection:
        connection.execute("BEGIN IMMEDIATE")
        database = Database(connection, path, has_checksums=True)
        database.upgrade()
        yield database
        connection.commit()


@contextlib.contextmanager
def opened(path: Path, writing: bool) -> Iterator[Database]:
    """Stores all that is written within it, or nothing.

    A writer waits for any other writer, and then reads what that one wrote.
    """
    with _connected(_existing(path)) as connection:
        connection.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
        header = "SELECT * FROM pragma_application_id, pragma_user_version, pragma_page_size"
        application, version, page_size = connection.execute(header).fetchone()
        if application != _APPLICATION_ID:
            raise _not_a_selection(path)
        if version > FORMAT:
            raise InputError(
                f"{path} has format {version}, and this jaxsel reads formats up to {FORMAT}. "
                "Upgrade jaxsel."
            )
        if version < 1:
            raise _damaged(path, f"it claims the format {version}")
        # SQLite notices missing pages, but would fill up a partial one with zeros.
        if path.stat().st_size % page_size:
            raise _damaged(path, "it is cut short")
        database = Database(connection, path, has_checksums=version >= _FIRST_WITH_CHECKSUMS)
        if writing and version < FORMAT:
            database.upgrade()
        yield database
        connection.commit()


@contextlib.contextmanager
def opened_despite_damage(path: Path) -> Iterator[Database]:
    """For reading what is left. Only the rows' checksums are believed."""
    with _connected(_existing(path)) as connection:
        connection.execute(
            "PRAGMA writable_schema = ON"
        )  # passes over a table that it cannot parse
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        yield Database(connection, path, has_checksums=not 1 <= version < _FIRST_WITH_CHECKSUMS)


def _checksum(*values: Any) -> int:
    """CRC-32 of the values. A blob ends with the byte 1, and a text or printed number with 0."""
    checksum = 0
    for value in values:
        content, end = (value, b"\1") if isinstance(value, bytes) else (str(value).encode(), b"\0")
        checksum = zlib.crc32(end, zlib.crc32(content, checksum))
    return checksum


def _existing(path: Path) -> Path:
    if not path.is_file():
        raise InputError(f"{path}: there is no such file. `jaxsel start` makes a selection.")
    return path


@contextlib.contextmanager
def _connected(path: Path) -> Iterator[sqlite3.Connection]:
    # SQLite takes the path of a Windows share, but refuses its URI, which names a host.
    with (
        _explained(path),
        contextlib.closing(sqlite3.connect(path.absolute(), timeout=_PATIENCE_SECONDS)) as opened,
    ):
        # A damaged pointer could otherwise lead to a deleted row, whose checksum still fits.
        opened.execute("PRAGMA secure_delete = ON")
        yield opened


@contextlib.contextmanager
def _explained(path: Path) -> Iterator[None]:
    """Turns SQLite's errors into messages that name the file."""
    try:
        yield
    except UnicodeDecodeError as error:  # SQLite's own message quotes the damage
        raise _damaged(path, "its list of tables cannot be read") from error
    except sqlite3.DatabaseError as error:
        # Only the error for a text that is not UTF-8 comes without a name.
        name = getattr(error, "sqlite_errorname", "SQLITE_CORRUPT")
        if name == "SQLITE_NOTADB":
            raise _not_a_selection(path) from error
        # SQLITE_ERROR is what a missing table or column gives.
        if name.startswith(("SQLITE_CORRUPT", "SQLITE_ERROR")):
            raise _damaged(path, f"{error!s:.100}") from error
        raise OSError(f"{path}: {error}. This step was not stored.") from error


def _damaged(path: Path, reason: str) -> DamagedError:
    return DamagedError(f"{path} is damaged: {reason}.")


def _not_a_selection(path: Path) -> InputError:
    return InputError(f"{path} is not a selection. `jaxsel start` makes one.")
