"""Writing a collection as a folder with arrays per model, as in docs/reference/data.md."""

import json
import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from jaxsel.files import staged
from jaxsel.formats.array_files import FORMAT, PER_ITEM

_PER_MODEL = ("predictions", "probabilities")


def write_folder(
    folder: Path,
    model_names: Sequence[str],
    class_names: Sequence[str],
    columns: Iterable[tuple[np.ndarray, np.ndarray]],
    per_item: Mapping[str, np.ndarray],
    source: str = "real",
) -> None:
    """Writes the folder. `columns` gives each model's predictions [N] and probabilities [N, C]."""
    with staged(folder) as scratch:
        for model, (predictions, probabilities) in enumerate(columns):
            arrays = predictions.astype(np.int32), probabilities.astype(np.float32)
            for key, array in zip(_PER_MODEL, arrays, strict=True):
                (scratch / key).mkdir(exist_ok=True)
                np.save(scratch / key / f"{model}.npy", array)
        for key, array in per_item.items():
            np.save(scratch / f"{key}.npy", array)
        names = {"model_names": model_names, "class_names": class_names}
        manifest = {"format": FORMAT, "source": source} | names
        (scratch / "manifest.json").write_text(json.dumps(manifest, indent=1) + "\n")

        # The manifest goes first and comes back last, so that old and new are never read together.
        for name in ("manifest.json", *(f"{key}.npy" for key in PER_ITEM)):
            (folder / name).unlink(missing_ok=True)
        for key in _PER_MODEL:
            shutil.rmtree(folder / key, ignore_errors=True)
