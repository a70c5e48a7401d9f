"""Writing files whole or not at all."""

import contextlib
import tempfile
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

    A JSON record moves last, and so vouches for the rest.
    """
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".partial-") as scratch:
        yield Path(scratch)
        for entry in sorted(Path(scratch).iterdir(), key=lambda entry: entry.suffix == ".json"):
            entry.replace(folder / entry.name)
