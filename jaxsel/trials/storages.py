"""Opens a study in a user's Optuna storage, which is never created, upgraded or written to."""

import contextlib
import re
import sqlite3
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from jaxsel.errors import InputError, first_few, missing_extra, unknown_name

if TYPE_CHECKING:
    import optuna
    from optuna.storages import BaseStorage

_SQLITE, _JOURNAL = b"SQLite format 3\0", b'{"op_code"'  # how their files start
# Optuna asserts that it knows each operation in a journal.
_DAMAGE = sqlite3.Error, RuntimeError, ValueError, LookupError, TypeError, AssertionError
_URL = re.compile(r"[\w+]{2,}://")


def is_storage(place: str) -> bool:
    return bool(_URL.match(place)) or _start(Path(place)).startswith((_SQLITE, _JOURNAL))


def without_password(place: str) -> str:
    """A URL may have one before its host, or among its options."""
    return re.sub(r"://.*@", "://…@", place).partition("?")[0] if _URL.match(place) else place


@contextlib.contextmanager
def opened(place: str, name: str | None) -> Iterator["optuna.Study"]:
    """Yields the study of this name, or else the only one, at a path or a database's URL."""
    try:
        import optuna
    except ImportError as error:
        raise missing_extra("Reading an Optuna storage", "train") from error

    with tempfile.TemporaryDirectory() as scratch, _explained():
        storage = _storage(place, Path(scratch))
        names = optuna.get_all_study_names(storage)
        if not names:
            raise InputError("it holds no study.")
        if name is None and len(names) > 1:
            raise InputError(f"name one of its studies with --study: {first_few(names, 12)}.")
        if name is not None and name not in names:
            raise unknown_name("--study", name, names)
        yield optuna.load_study(study_name=names[0] if name is None else name, storage=storage)


def _storage(place: str, scratch: Path) -> "BaseStorage":
    from optuna.storages import journal
    from sqlalchemy import make_url

    if _URL.match(place):
        url = make_url(place)
        if url.get_backend_name() != "sqlite":
            return _database(place)
        place = (url.database or "").removeprefix("file:")
    path = Path(place).expanduser()
    if not path.is_file():
        raise InputError(f"there is no file {path.absolute()}.")
    if _start(path).startswith(_JOURNAL):
        return journal.JournalStorage(journal.JournalFileBackend(str(path)))
    _copy_sqlite(path.resolve(), scratch / "copy.db")
    return _database(f"sqlite:///{scratch / 'copy.db'}")


def _copy_sqlite(path: Path, target: Path) -> None:
    """A copy stands still while the study runs, and reading it holds up none of its workers."""
    # Even a reader leaves files beside a closed database in WAL mode, unless it is immutable.
    is_closed_wal = _start(path)[18:19] == b"\2" and not Path(f"{path}-wal").exists()
    uri = f"{path.as_uri()}?mode=ro&immutable={int(is_closed_wal)}"
    with (
        contextlib.closing(sqlite3.connect(uri, uri=True)) as original,
        contextlib.closing(sqlite3.connect(target)) as copy,
    ):
        original.execute("PRAGMA schema_version")  # gives up on a lock, where a backup would wait
        original.backup(copy)


def _database(url: str) -> "BaseStorage":
    from optuna.storages import RDBStorage
    from sqlalchemy import NullPool, create_engine, inspect, text

    # Optuna would write its version into a database that lacks one.
    with create_engine(url, poolclass=NullPool).connect() as connection:
        tables = inspect(connection).get_table_names()
        for table in ("version_info", "alembic_version"):
            if table not in tables or not connection.scalar(text(f"SELECT count(*) FROM {table}")):
                raise InputError("it is a database, but not one that Optuna wrote.")
    return RDBStorage(url, {"poolclass": NullPool}, skip_table_creation=True)


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    from sqlalchemy.exc import SQLAlchemyError

    try:
        yield
    except InputError:
        raise
    except ImportError as error:
        raise InputError(f"its database's driver is not installed: {error}.") from error
    except (SQLAlchemyError, *_DAMAGE) as error:
        cause = str(getattr(error, "orig", error)).strip().partition("\n")[0].rstrip(".")
        raise InputError(f"it cannot be read as an Optuna storage: {cause}.") from error


def _start(path: Path) -> bytes:
    if not path.expanduser().is_file():  # reading from a pipe would take its first bytes away
        return b""
    with path.expanduser().open("rb") as file:
        return file.read(20)
