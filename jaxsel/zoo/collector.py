"""Running a list of models over the inputs, one model and one batch at a time."""

import contextlib
import dataclasses
import functools
import gc
import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxsel.data.collection import Collection
from jaxsel.data.pool import MISSING
from jaxsel.errors import InputError, first_few, naming, require_count, unknown_name
from jaxsel.files import locked, staged
from jaxsel.formats import array_files
from jaxsel.formats.collection_folder import write_folder
from jaxsel.formats.sources import read
from jaxsel.zoo import hub, outputs
from jaxsel.zoo.earlier import BATCH_FORMAT, BATCHES, Earlier, forget_inputs, record_inputs
from jaxsel.zoo.inputs import Inputs
from jaxsel.zoo.outputs import Output

EMBEDDINGS = "(embeddings)"


@dataclasses.dataclass(kw_only=True)
class Collector:
    """Adds models' predictions to the collection in a folder.

    Each batch is stored in the model's own classes, so that a new class map repeats no work.
    """

    inputs: Inputs
    out: Path
    classes: Sequence[str]
    class_map: Mapping[str, Mapping[str, str]]
    batch_size: int
    resume: bool = False
    trust_remote_code: bool = False
    progress: Callable[[str, int], None] = lambda name, done: None
    failed: dict[str, str] = dataclasses.field(default_factory=dict)
    _unreadable: dict[int, str] = dataclasses.field(default_factory=dict)
    _common: Sequence[str] = ()  # The classes of the collection, once they are settled.

    @property
    def problems(self) -> list[str]:
        ids = self.inputs.ids or []
        left_out = {ids[row]: reason for row, reason in self._unreadable.items()} | self.failed
        return [f"Left out {name}: {reason}" for name, reason in left_out.items()]

    def collect(self, models: Mapping[str, Any], embed: Any = None) -> Collection:
        self._require_runnable(models, embed)
        refusal = f"another collect is working in {self.out}. Wait for it to finish."
        with locked(self.out / BATCHES, refusal):
            earlier = Earlier.read(self.out, self.inputs)
            for name in self.class_map.keys() - {*models, *earlier.models}:
                raise unknown_name("class map", name, models)
            kept = [name for name in earlier.models if name not in models]
            earlier.require_keepable(kept, self.classes)
            self._common = self.classes
            if kept and earlier.has_all_classes and not self.classes:
                self._common = earlier.classes

            batches = {}
            for name, model in {**models, **({EMBEDDINGS: embed} if embed else {})}.items():
                with self._leaving_out(name):
                    batches[name] = list(self._run(name, model))
                gc.collect()  # This frees the model before the next one is loaded.
            self._write(batches, earlier)
            return read(self.out)

    def _require_runnable(self, models: Mapping[str, Any], embed: Any) -> None:
        require_count("batch_size", self.batch_size)
        size, ids, labels = len(self.inputs), self.inputs.ids, self.inputs.labels
        if not (models and size):
            raise InputError("there must be at least one model and one input.")
        if (ids and len(set(ids)) != size) or (labels and len(labels) != size):
            raise InputError(f"each of the {size:,} inputs needs an id of its own, and one label.")
        if len(set(self.classes)) < len(self.classes):
            raise InputError(f"the classes {first_few(self.classes, 10)} repeat a name.")
        if self.out.exists() and any(self.out.iterdir()) and not (self.out / BATCHES).exists():
            raise InputError(f"{self.out} is neither empty nor a collection to resume.")
        if any(isinstance(model, str | os.PathLike) for model in (*models.values(), embed)):
            hub.require_extra()

    def _run(self, name: str, model: Any) -> Iterator[Path]:
        """Yields the file of each batch. The model is loaded only if one is missing."""
        self.progress(name, 0)
        identity, load = self._loader(name, model)
        folder = self.out / BATCHES / hashlib.sha256(identity.encode()).hexdigest()[:20]
        may_reuse = self.resume or isinstance(model, str | os.PathLike)
        for rows in self.inputs.slices(self.batch_size):
            file = folder / self.inputs.batch_name(rows)
            if not (may_reuse and file.exists()):
                batch, is_read = self.inputs.batch(rows, self._unreadable.__setitem__)
                if not is_read.any():
                    continue
                _write_batch(file, rows.start + np.flatnonzero(is_read), load()(batch))
            if name != EMBEDDINGS and rows.start == 0:
                self._check_classes(name, _read_batch(file)[1])
            self.progress(name, rows.stop - rows.start)
            yield file

    def _loader(self, name: str, model: Any) -> tuple[str, Callable[[], Callable[[Any], Any]]]:
        """Returns a text that identifies the model, and a function that loads it."""
        if not isinstance(model, str | os.PathLike):
            classify = functools.partial(outputs.call, model, classes=self.classes)
            return name, lambda: model if name == EMBEDDINGS else classify
        if self.inputs.kind == "other":
            raise InputError("a hub model takes a list of texts, a table or a folder of images.")
        found = hub.HubModel(str(model), self.inputs.kind, self.classes, self.trust_remote_code)
        load: Any = found.embedder if name == EMBEDDINGS else found.classifier
        return f"{name == EMBEDDINGS} {found.identity}", functools.cache(load)

    def _check_classes(self, name: str, output: Output) -> None:
        """Refuses a model whose classes do not fit the others', before it has run for hours."""
        names = output.names(self.class_map.get(name, {}))
        if self._common:
            outputs.places(names, self._common)
        elif output.has_all_classes:
            self._common = outputs.common_classes(names)

    def _write(self, batches: dict[str, list[Path]], earlier: Earlier) -> None:
        embedded = [
            array_files.read_npz(f, None, BATCH_FORMAT) for f in batches.pop(EMBEDDINGS, [])
        ]
        is_read, own_classes = np.zeros(len(self.inputs), bool), dict[str, list[str]]()
        for name, files in batches.items():
            for rows, output in map(_read_batch, files):
                is_read[rows] = True
                names = output.names(self.class_map.get(name, {}))
                own_classes[name] = list(dict.fromkeys(own_classes.get(name, []) + names))
        predicted = {c for names in own_classes.values() for c in names}
        if not set(earlier.models) <= own_classes.keys():
            predicted.update(earlier.classes)
        classes = self._common or sorted(predicted)
        for name, names in own_classes.items():
            with self._leaving_out(name):
                outputs.places(names, classes)
        if not (new := [name for name in own_classes if name not in self.failed]):
            raise InputError("\n".join(["no model gave predictions.", *self.problems]))
        for row in np.flatnonzero(~is_read).tolist():
            self._unreadable.setdefault(row, "it cannot be read.")

        kept = [name for name in earlier.models if name not in new]
        try:
            earlier.require_keepable(kept, classes)
        except InputError as error:
            raise InputError("\n".join([str(error), *self.problems])) from error
        for name in self.failed.keys() & kept:
            self.failed[name] += " Its earlier predictions stay in the collection."

        arrays = {"item_ids": self.inputs.ids, "labels": self._numbered_labels(classes)}
        per_item = {key: np.array(v)[is_read] for key, v in arrays.items() if v is not None}
        if embedded:
            per_item["embeddings"] = np.concatenate([batch["embeddings"] for batch in embedded])
        if earlier.has_same_inputs:
            per_item |= earlier.per_item(classes, given=list(per_item))

        def column(name: str) -> tuple[np.ndarray, np.ndarray]:
            if name in kept:
                return _aligned([earlier.output(name)], {}, classes)
            stored = (_read_batch(file)[1] for file in batches[name])
            return _aligned(stored, self.class_map.get(name, {}), classes)

        models = list(dict.fromkeys([*earlier.models, *new])) if kept else new
        forget_inputs(self.out)
        write_folder(self.out, models, classes, map(column, models), per_item)
        record_inputs(self.out, self.inputs, has_all_classes=bool(self._common))

    @contextlib.contextmanager
    def _leaving_out(self, name: str) -> Iterator[None]:
        """Notes why a model failed. Whatever one model does, the others go on."""
        try:
            yield
        except InputError as error:
            self.failed[name] = str(error)
        except Exception as error:
            first_line = str(error).strip().partition("\n")[0]
            self.failed[name] = f"{first_line} ({type(error).__name__})"

    def _numbered_labels(self, classes: Sequence[str]) -> np.ndarray | None:
        if not any(self.inputs.labels or []):
            return None
        labels = np.array(self.inputs.labels)
        numbers = np.full(len(labels), MISSING)
        with naming("the column of labels"):
            numbers[labels != ""] = outputs.places(labels[labels != ""].tolist(), classes)
        return numbers


def _aligned(
    batches: Iterable[Output], renames: Mapping[str, str], classes: Sequence[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Returns one model's predictions [N] and probabilities [N, C] in the common classes."""
    predictions, probabilities = [], []
    for output in batches:
        places = outputs.places(output.names(renames), classes)
        predictions.append(places[output.chosen])
        probabilities.append(output.probabilities @ (places[:, None] == range(len(classes))))
    return np.concatenate(predictions), np.concatenate(probabilities)


def _write_batch(file: Path, rows: np.ndarray, answers: Any) -> None:
    """Stores a classifier's Output, or an embedder's array, with the numbers of its rows."""
    arrays: dict[str, Any]
    if isinstance(answers, Output):
        arrays, count = answers._asdict(), len(answers.chosen)
    else:
        arrays, count = {"embeddings": np.asarray(answers)}, len(answers)
    if count != len(rows):
        raise InputError(f"it gives {count} answers for {len(rows)} inputs.")
    with staged(file.parent) as scratch:
        np.savez(scratch / file.name, format=BATCH_FORMAT, rows=rows, **arrays)


def _read_batch(file: Path) -> tuple[np.ndarray, Output]:
    with naming(file):
        arrays = array_files.read_npz(file, None, BATCH_FORMAT)
    return arrays["rows"], Output(
        classes=arrays["classes"],
        probabilities=arrays["probabilities"],
        chosen=arrays["chosen"],
        has_all_classes=bool(arrays["has_all_classes"]),
    )
