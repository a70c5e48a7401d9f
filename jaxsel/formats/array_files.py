"""Collections stored as arrays: an .npz file, or a folder of .npy files."""

import contextlib
import dataclasses
import json
import math
import tokenize
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxsel.data.collection import Collection
from jaxsel.errors import InputError, first_few, naming
from jaxsel.formats.build.arrays import KEYS, OUTPUTS, from_arrays
from jaxsel.formats.build.graded import GRADED_KEYS, from_graded_arrays, holds_grades
from jaxsel.formats.build.probabilities import sum_to_one
from jaxsel.formats.build.vote_counts import VOTE_KEYS, from_vote_counts
from jaxsel.formats.columns import roles
from jaxsel.formats.columns.parts import BY_POSITION
from jaxsel.formats.hints import Hints
from jaxsel.formats.limits import SizeCheck
from jaxsel.formats.tables.files import model_names
from jaxsel.formats.tables.table import find_name, fold

FORMAT = 1
PER_ITEM = ("labels", "item_ids", "embeddings")
_TABLES = (*OUTPUTS, "scores", "outputs")  # Each has a row per item and a column per model.
_PER_ITEM_FILES = dict.fromkeys(("item_ids", "item_id", "ids", "id"), "item_ids")
_PER_ITEM_FILES |= dict.fromkeys(("labels", "label", "oracle"), "labels")
_DAMAGE = (
    ValueError,
    EOFError,
    SyntaxError,
    RuntimeError,  # zipfile raises it for an entry that seems encrypted or strangely compressed.
    zipfile.BadZipFile,
    zlib.error,
    tokenize.TokenError,
)

ShapeCheck = Callable[[tuple[int, ...]], None]
"""Takes the shape of the predictions before they are loaded, and may refuse it."""


def holds_arrays(folder: Path) -> bool:
    return (folder / "manifest.json").exists() or (folder / "predictions.npy").exists()


def read_arrays(path: Path, hints: Hints, check: SizeCheck) -> Collection:
    """Reads an .npz file or a folder of arrays. Nothing is ever unpickled."""
    if path.is_dir():
        read_folder = _read_manifest if (path / "manifest.json").exists() else _read_pair
        return from_arrays(path.resolve().name, read_folder(path, check.shape), hints)
    stored = _names_in(path)
    if "wins" in stored:
        return from_vote_counts(path.stem, read_npz(path, VOTE_KEYS, FORMAT))
    is_graded = holds_grades(stored, hints)
    keys = GRADED_KEYS if is_graded else KEYS
    arrays = read_npz(path, keys, FORMAT, check.outputs if is_graded else check.shape)
    if is_graded:
        collection = from_graded_arrays(path.stem, arrays, hints.grade)
    else:
        collection = from_arrays(path.stem, arrays, hints)
    if not (unread := [name for name in stored if name not in (*keys, "format")]):
        return collection
    note = (
        f"Not read from {path.name}: {first_few(unread, 10)}. Its arrays may be {', '.join(keys)}."
    )
    return dataclasses.replace(collection, notes=(*collection.notes, note))


def read_columns(
    name: str, files: Sequence[Path], hints: Hints, check_shape: ShapeCheck
) -> Collection:
    """Reads an .npy file for each model, and any that is named for the labels or the ids."""
    arrays, columns = dict[str, Any](), dict[Path, np.ndarray]()
    for file in files:
        with naming(file.name):
            array = _mapped(file)
            if array.dtype.kind not in "biufUS":
                raise InputError(f"it must hold numbers or text, not {array.dtype}.")
        key = None if find_name(file.stem, hints.models) else _PER_ITEM_FILES.get(fold(file.stem))
        has_role = hints.models or find_name(file.stem, hints.ignore)
        if key and key in arrays and not np.array_equal(arrays[key], array):
            raise InputError(f"the files named {file.name} differ. Give only one.")
        if key:
            arrays[key] = np.array(array)
        elif not has_role and _may_describe_items(file.stem):
            raise InputError(
                f"{file.name} may hold true labels or ids, which would pass for a model. If so, "
                "rename it to labels.npy or item_ids.npy. Otherwise name all models with --models."
            )
        else:
            columns[file] = array[:, 0] if array.shape[1:] == (1,) else array
    models = {model: columns[file] for file, model in model_names(list(columns)).items()}
    if not models:
        raise InputError("none of the .npy files holds predictions.")
    (first, shape), *others = ((model, array.shape) for model, array in models.items())
    if len(shape) == 2 and not (others or _are_probabilities(models[first])):  # a model a column
        check_shape(shape)
        return from_arrays(first, arrays | {"predictions": np.array(models[first])}, hints)
    if len({array.dtype.kind in "US" for array in models.values()}) > 1:
        raise InputError("some of the .npy files hold text, and others numbers.")
    if len(shape) not in (1, 2):
        raise InputError(f"{first} must have a row per item, and has the shape {shape}.")
    for model, own in others:
        if own != shape:
            raise InputError(f"{model} has the shape {own}, and {first} has {shape}.")
    check_shape((shape[0], len(models), *shape[1:]))
    arrays |= {"predictions": np.stack(list(models.values()), axis=1), "model_names": list(models)}
    collection = from_arrays(name, arrays, hints)
    notes = (*collection.notes, BY_POSITION) if others else collection.notes
    return dataclasses.replace(collection, notes=notes)


def _may_describe_items(stem: str) -> bool:
    """Whether a name is like y_true, test_labels or val_indices."""
    last_word = fold(stem).rpartition("_")[2]
    return roles.suggests_truth(stem) or last_word in (*_PER_ITEM_FILES, "indices", "index", "idx")


def _are_probabilities(array: np.ndarray) -> bool:
    return array.dtype.kind == "f" and bool(sum_to_one(array[:1000]).all())


def _names_in(path: Path) -> list[str]:
    with _intact("the file"):
        if not zipfile.is_zipfile(path):
            return []
        with zipfile.ZipFile(path) as archive:
            return [name.lower().removesuffix(".npy") for name in archive.namelist()]


def read_npz(
    path: Path,
    keys: Sequence[str] | None,
    newest_format: int,
    check_shape: ShapeCheck = lambda shape: None,
) -> dict[str, np.ndarray]:
    """The arrays of an .npz file that are named in `keys` (None: all), in any letter case."""
    with _intact("the file"), path.open("rb") as file:
        if not zipfile.is_zipfile(file):
            raise InputError(
                "this is not a whole .npz file: it is truncated, pickled or of another kind. "
                "Give an .npz, a table such as .csv or .xlsx, or a folder."
            )
        file.seek(0)
        with np.load(file, allow_pickle=False) as archive:
            stored = {key.lower(): key for key in archive}
            if len(stored) < len(archive.files):
                raise InputError(f"some of its arrays differ only in case: {archive.files}.")
            for entry in archive.zip.infolist():
                key = entry.filename.lower().removesuffix(".npy")
                if entry.filename.endswith(".npy") and (not keys or key in (*keys, "format")):
                    _check_header(archive.zip, entry, check_shape if key in _TABLES else None)
            if "format" in stored:
                require_format(archive[stored["format"]].tolist(), newest_format)
            if (
                keys is not None
                and keys[0] not in stored
                and not stored.keys() & set(_TABLES) & set(keys)
            ):
                raise InputError(f"no array is named {keys[0]!r}, only {first_few(archive.files)}.")
            return {key: archive[name] for key, name in stored.items() if not keys or key in keys}


def _check_header(
    archive: zipfile.ZipFile, entry: zipfile.ZipInfo, check_shape: ShapeCheck | None
) -> None:
    """NumPy reserves all the memory that a header asks for, before it reads any data."""
    with archive.open(entry) as file:
        if np.lib.format.read_magic(file) == (1, 0):
            shape, _, dtype = np.lib.format.read_array_header_1_0(file)
        else:
            shape, _, dtype = np.lib.format.read_array_header_2_0(file)
    if check_shape:
        check_shape(shape)
    if not dtype.hasobject and math.prod(shape) * dtype.itemsize > entry.file_size:
        raise InputError(f"{entry.filename} is truncated: it is too short for its shape, {shape}.")


@contextlib.contextmanager
def _intact(what: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except _DAMAGE as error:
        if "pickle" in str(error) or "Python objects" in str(error):
            raise InputError(
                f"{what} holds pickled objects, which are never loaded. "
                "Save numbers or Unicode text, as with array.astype(str)."
            ) from error
        raise InputError(f"{what} is truncated or damaged ({error}).") from error


def require_format(version: object, newest: int) -> None:
    if version not in range(1, newest + 1):
        raise InputError(f"its format is {version!r}; this jaxsel reads formats up to {newest}.")


def _mapped(path: Path) -> np.ndarray:
    """Maps an .npy file into memory, which reads only its header and checks its length."""
    with _intact(path.name):
        array = np.load(path, mmap_mode="r", allow_pickle=False)
    if not isinstance(array, np.ndarray):
        raise InputError(f"{path.name} is an archive of arrays. Save one array with numpy.save.")
    return array


def _read_npy(path: Path) -> np.ndarray:
    return np.array(_mapped(path))


def _read_pair(folder: Path, check_shape: ShapeCheck) -> dict[str, Any]:
    """Reads the layout of the thesis's authors: predictions.npy, and perhaps oracle.npy."""
    check_shape(_mapped(folder / "predictions.npy").shape)
    oracle = folder / "oracle.npy"
    return {
        "predictions": _read_npy(folder / "predictions.npy"),
        "labels": _read_npy(oracle) if oracle.exists() else None,
    }


def _read_manifest(folder: Path, check_shape: ShapeCheck) -> dict[str, Any]:
    """Reads the layout with arrays per model, described in docs/reference/data.md."""
    with _intact("manifest.json"):
        manifest = json.loads((folder / "manifest.json").read_bytes())
    if not isinstance(manifest, dict) or not isinstance(manifest.get("model_names"), list):
        raise InputError("manifest.json must hold format and model_names.")
    require_format(manifest.get("format"), FORMAT)
    num_models = len(manifest["model_names"])
    if not num_models:
        raise InputError("manifest.json names no model.")
    check_shape((_mapped(folder / "predictions/0.npy").size, num_models))

    arrays = {key: manifest[key] for key in KEYS if key in manifest}
    for key in PER_ITEM:
        if (folder / f"{key}.npy").exists():
            arrays[key] = _read_npy(folder / f"{key}.npy")
    arrays["predictions"] = _PerModel(folder / "predictions", num_models)[slice(None)]
    if (folder / "probabilities").exists():
        arrays["probabilities"] = _PerModel(folder / "probabilities", num_models)
        check_shape(arrays["probabilities"].shape)
    return arrays


class _PerModel:
    """The files 0.npy, 1.npy, … as one array whose second axis is the model.

    A mapped file stays open, and macOS allows 256 open files, so they are mapped one at a time.
    """

    def __init__(self, folder: Path, num_models: int) -> None:
        self._paths = [folder.resolve() / f"{model}.npy" for model in range(num_models)]
        shapes = [_mapped(path).shape for path in self._paths]
        for model, shape in enumerate(shapes):
            if not shape or shape != shapes[0]:
                raise InputError(
                    f"{folder.name}/{model}.npy has the shape {shape}, and 0.npy has {shapes[0]}."
                )
        self.shape = (shapes[0][0], num_models, *shapes[0][1:])

    def __getitem__(self, items: np.ndarray | slice) -> np.ndarray:
        return np.stack([np.array(_mapped(path)[items]) for path in self._paths], axis=1)
