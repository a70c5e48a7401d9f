"""Writing files whole or not at all, and one process at a time."""

import contextlib
import secrets
import shutil
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from jaxsel.errors import InputError


def require_absent(*paths: Path, advice: str = "Choose another name.") -> None:
    for path in paths:
        if path.exists():
            raise InputError(f"{path} exists already. {advice}")


@contextlib.contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """Yields a scratch folder whose entries move into `folder` once all of them are written.

    JSON records move last, so that a reader who finds one also finds the files that it describes.
    """
    # On Windows, `tempfile` makes folders that only their owner may read, and the files that are
    # moved out of them stay that way.
    scratch = folder / f".partial-{secrets.token_hex(4)}"
    scratch.mkdir(parents=True)
    try:
        yield scratch
        _move_entries(scratch, folder)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


@contextlib.contextmanager
def locked(folder: Path, refusal: str, name: str = ".lock") -> Iterator[None]:
    """Raises InputError with the refusal if another process holds this lock in the folder.

    The lock is SQLite's, which works on every system and ends when its process is killed.
    """
    file = folder / name
    folder.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as release:
        try:
            connection = sqlite3.connect(file.absolute(), timeout=0)
            release.callback(connection.close)
            connection.executescript("PRAGMA journal_mode = OFF; BEGIN IMMEDIATE")
        except sqlite3.OperationalError as error:
            # Other errors come from drives that are read-only or have no locks, which stay usable.
            if error.sqlite_errorname == "SQLITE_BUSY":
                raise InputError(refusal) from error
        try:
            yield
        finally:
            release.close()  # Windows cannot delete an open file.
            with contextlib.suppress(OSError):
                file.unlink()


def _move_entries(source: Path, folder: Path) -> None:
    for entry in sorted(source.iterdir(), key=lambda entry: entry.suffix == ".json"):
        target = folder / entry.name
        if entry.is_dir() and target.is_dir():
            _move_entries(entry, target)
        else:
            entry.replace(target)
