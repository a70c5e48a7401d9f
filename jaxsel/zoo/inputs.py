"""What the models are run on: a table of texts, a folder of images, or a Python sequence."""

import dataclasses
import functools
import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np

from jaxsel.errors import InputError, first_few, naming
from jaxsel.formats.columns.ids import unique_ids
from jaxsel.formats.hints import Hints
from jaxsel.formats.tables.files import read_table
from jaxsel.formats.tables.table import INDEX

_IMAGES = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff")
_ROWS_PER_DIGEST = 256  # A digest turns its rows into text, which takes memory.


@dataclasses.dataclass(frozen=True, kw_only=True)
class Inputs:
    kind: Literal["text", "image", "other"]
    values: Any  # [N] Texts, paths of images, or anything else that can be sliced.
    ids: Sequence[str] | None = None
    labels: Sequence[str] | None = None

    def __len__(self) -> int:
        return self.values.shape[0] if hasattr(self.values, "shape") else len(self.values)

    @functools.cached_property
    def whole_digest(self) -> str:
        """A hash of all the inputs, in their order."""
        digests = "".join(self.digest(rows) for rows in self.slices(_ROWS_PER_DIGEST))
        return hashlib.sha256(digests.encode()).hexdigest()

    def slices(self, size: int) -> list[slice]:
        """Divides the rows into batches of at most this size."""
        return [slice(start, min(start + size, len(self))) for start in range(0, len(self), size)]

    def batch_name(self, rows: slice) -> str:
        """Names the file for a model's outputs on these rows. The name changes if the rows do."""
        return f"{rows.start}-{self.digest(rows)}.npz"

    def digest(self, rows: slice) -> str:
        """Returns a hash of these rows. An image is known by its path, size and time of change."""
        values = self.values[rows]
        if self.kind == "image":
            stats = (path.lstat() for path in values)
            values = [self.ids and self.ids[rows], [(s.st_size, s.st_mtime_ns) for s in stats]]
        elif self.kind == "other":
            values = values.toarray() if hasattr(values, "toarray") else values
            values = np.asarray(values).tolist()
        return hashlib.sha256(repr(values).encode()).hexdigest()[:20]

    def batch(self, rows: slice, report: Callable[[int, str], None]) -> tuple[Any, np.ndarray]:
        """Returns the inputs that can be read, and a mask of them. It reports the others."""
        numbers = range(len(self))[rows]
        if self.kind != "image":
            return self.values[rows], np.ones(len(numbers), bool)
        from PIL import Image, ImageOps

        images = {}
        for row in numbers:
            try:
                with Image.open(self.values[row]) as image:
                    images[row] = ImageOps.exif_transpose(image).convert("RGB")
            except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
                report(row, str(error))
        return list(images.values()), np.isin(numbers, list(images))


def read_inputs(path: Path, text_column: str | None, hints: Hints) -> Inputs:
    with naming(path):
        return _read_images(path) if path.is_dir() else _read_texts(path, text_column, hints)


def _read_images(folder: Path) -> Inputs:
    """An image's id is its path within the folder."""
    found = (file.relative_to(folder) for file in folder.rglob("*"))
    ids = sorted(
        file.as_posix()
        for file in found
        if file.suffix.lower() in _IMAGES and not any(part.startswith(".") for part in file.parts)
    )
    if not ids:
        raise InputError(f"it holds no file that ends in {', '.join(_IMAGES)}.")
    return Inputs(kind="image", values=[folder / name for name in ids], ids=ids)


def _read_texts(path: Path, text_column: str | None, hints: Hints) -> Inputs:
    table = read_table(path)
    id_column, label = hints.id_of(table, INDEX), hints.label_of(table)
    others = [name for name in table.columns if name not in (id_column, label, INDEX)]
    text = table.require(text_column) if text_column else table.find("text", "sentence")
    # A lone column may have no header, and its first text would then be lost.
    if not text and (len(others) != 1 or len(table.columns) == 1):
        columns = first_few(others or list(table.columns), 8)
        raise InputError(f"name the column of texts with --text-column: one of {columns}.")
    if not len(table):
        raise InputError("it has a header and no rows.")
    return Inputs(
        kind="text",
        values=table.columns[text or others[0]].cells().tolist(),
        ids=unique_ids(table, id_column).tolist() if id_column else None,
        labels=table.columns[label].cells().tolist() if label else None,
    )
