"""The collection that an earlier `collect` left in a folder, whose models a later one keeps."""

import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np

from jaxsel.data.pool import MISSING
from jaxsel.errors import InputError, first_few, naming
from jaxsel.files import staged
from jaxsel.formats import array_files
from jaxsel.formats.sources import read
from jaxsel.formats.tables.files import read_json
from jaxsel.zoo import outputs
from jaxsel.zoo.inputs import Inputs
from jaxsel.zoo.outputs import Output

BATCHES = ".batches"
"""The subfolder for the stored batches, and for the record of the collection's inputs."""
BATCH_FORMAT = 1
_RECORD = "inputs.json"


@dataclasses.dataclass(frozen=True)
class Earlier:
    """What the folder holds. By default, that is nothing."""

    folder: Path
    models: Sequence[str] = ()
    classes: Sequence[str] = ()
    has_all_classes: bool = True  # False if they are only those that some model predicted.
    has_same_inputs: bool = False

    @classmethod
    def read(cls, folder: Path, inputs: Inputs) -> Self:
        if not (folder / "manifest.json").exists():
            return cls(folder)
        num_items = read(folder).num_items  # This refuses a damaged or newer collection.
        manifest = read_json(folder / "manifest.json")
        if (file := folder / BATCHES / _RECORD).exists():
            with naming(file):
                record = read_json(file)
            has_all_classes = record["has_all_classes"]
            has_same_inputs = record["digest"] == inputs.whole_digest
        else:
            has_all_classes = True
            has_same_inputs = _batches_show_same_inputs(folder, inputs, num_items)
        models, classes = manifest["model_names"], manifest["class_names"]
        return cls(folder, models, classes, has_all_classes, has_same_inputs)

    def require_keepable(self, models: Sequence[str], classes: Sequence[str]) -> None:
        """Refuses to go on if these earlier models cannot be part of the new collection."""
        if not models:
            return
        held = f"{self.folder} holds the predictions of {first_few(models)}"
        advice = "Choose another folder, or run those models again too."
        if not self.has_same_inputs:
            raise InputError(f"{held} on other inputs. {advice}")
        try:
            outputs.places(self.classes, classes or self.classes)
        except InputError as error:
            raise InputError(
                f"{held} in the classes {first_few(self.classes)}. {advice}"
            ) from error

    def output(self, model: str) -> Output:
        file = f"{self.models.index(model)}.npy"
        return Output(
            classes=np.array(self.classes),
            probabilities=np.load(self.folder / "probabilities" / file),
            chosen=np.load(self.folder / "predictions" / file),
        )

    def per_item(self, classes: Sequence[str], given: Sequence[str]) -> dict[str, np.ndarray]:
        """Returns the stored ids, labels and embeddings, except those that are given anew."""
        files = {
            key: self.folder / f"{key}.npy" for key in array_files.PER_ITEM if key not in given
        }
        arrays = {key: np.load(file) for key, file in files.items() if file.exists()}
        if (labels := arrays.get("labels")) is not None:
            names = np.array(self.classes)[labels[labels != MISSING]]
            with naming(files["labels"]):
                labels[labels != MISSING] = outputs.places(names.tolist(), classes)
        return arrays


def forget_inputs(folder: Path) -> None:
    """Call this before the collection changes, so that a crash leaves no false record."""
    (folder / BATCHES / _RECORD).unlink(missing_ok=True)


def record_inputs(folder: Path, inputs: Inputs, has_all_classes: bool) -> None:
    record = {"digest": inputs.whole_digest, "has_all_classes": has_all_classes}
    with staged(folder / BATCHES) as scratch:
        (scratch / _RECORD).write_text(json.dumps(record), encoding="utf-8")


def _batches_show_same_inputs(folder: Path, inputs: Inputs, num_items: int) -> bool:
    """Without a record, as from jaxsel 0.1.0, every stored batch must be of these inputs."""
    files = list((folder / BATCHES).glob("*/*.npz"))
    for file in files:
        with naming(file):
            rows = array_files.read_npz(file, ["rows"], BATCH_FORMAT)["rows"]
        if file.name != inputs.batch_name(slice(rows[0], rows[-1] + 1)):
            return False
    return bool(files) and num_items == len(inputs)
