"""Labelled images to train on: scikit-learn's digits, or a user's .npz file."""

import dataclasses
import functools
import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from jaxsel.errors import InputError, missing_extra, naming, unknown_name
from jaxsel.formats.array_files import read_npz

_LEAST_IMAGES = 100


@dataclasses.dataclass(frozen=True, eq=False)
class Images:
    name: str
    pixels: np.ndarray  # [N, height, width, channels] from 0 to 1
    labels: np.ndarray  # [N] indices into class_names
    class_names: tuple[str, ...]
    source: str = "real"

    @functools.cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self.pixels.tobytes() + self.labels.tobytes()).hexdigest()


def load_images(path: str | None, classes: Sequence[str] = ()) -> Images:
    """Loads the images of the named classes, or of all classes if none is named."""
    name, source = "digits", "real"
    if path is None:
        try:
            from sklearn.datasets import load_digits
        except ImportError as error:
            raise missing_extra("The digits", "train") from error
        digits = load_digits()
        pixels, labels = digits.images, digits.target.astype(str)
    else:
        with naming(file := Path(path).expanduser()):
            arrays = read_npz(file, ("images", "labels", "source"), 1)
            pixels, labels = _checked(arrays["images"], arrays.get("labels"))
        name, source = file.stem, "simulated" if arrays.get("source") == "simulated" else "real"
    for wanted in set(classes) - set(labels):
        raise unknown_name("images.classes", wanted, np.unique(labels).tolist())
    kept = np.isin(labels, classes) | (not classes)
    names, numbers = np.unique(labels[kept], return_inverse=True)
    if len(names) < 2 or len(numbers) < _LEAST_IMAGES:
        raise InputError(f"training takes two classes and {_LEAST_IMAGES} images at least.")
    pixels = pixels[kept].reshape(len(numbers), *pixels.shape[1:3], -1).astype(np.float32)
    pixels = (pixels - pixels.min()) / (np.ptp(pixels) or 1)
    return Images(name, pixels, numbers, tuple(names.tolist()), source)


def _checked(pixels: np.ndarray, labels: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    if pixels.ndim not in (3, 4) or min(pixels.shape[1:3]) < 4 or pixels.shape[3:] > (4,):
        raise InputError(
            f"images has the shape {pixels.shape}, not (items, height, width) or "
            "(items, height, width, 1 to 4 channels)."
        )
    if pixels.dtype.kind not in "fiub" or not np.isfinite(pixels).all():
        raise InputError("images must be finite numbers.")
    if labels is None or labels.shape not in ((len(pixels),), (len(pixels), 1)):
        raise InputError(f"it needs an array labels, with one for each of {len(pixels):,} images.")
    return pixels, labels.ravel().astype(str)
