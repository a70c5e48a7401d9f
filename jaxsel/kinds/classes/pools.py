"""The classes of a new selection."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from jaxsel.data.collection import Collection
from jaxsel.data.pool import MISSING
from jaxsel.kinds.classes.reader import ClassReader


def opened(collection: Collection, declared: Sequence[str]) -> Collection:
    """A class that only the labels have is dropped, and so is checked like any typed label."""
    if collection.probabilities is None and collection.labels is not None:
        is_kept = np.ones(collection.num_classes + 1, bool)  # MISSING is the last
        is_kept[collection.labels] = collection.has_checked_labels
        is_kept[collection.predictions] = True
        numbers = np.append(is_kept[:-1].cumsum() - 1, MISSING).astype(collection.predictions.dtype)
        collection = dataclasses.replace(
            collection,
            predictions=numbers[collection.predictions],
            class_names=tuple(np.array(collection.class_names, object)[is_kept[:-1]]),
        )
    classes = ClassReader(collection.class_names, may_grow=True)
    classes.declare(declared)
    return with_classes(collection, classes.names)


def with_classes(collection: Collection, names: Sequence[str]) -> Collection:
    """Adds classes that no model predicts."""
    probabilities, added = collection.probabilities, len(names) - collection.num_classes
    if probabilities is not None and added:
        probabilities = np.pad(np.asarray(probabilities), ((0, 0), (0, 0), (0, added)))
    return dataclasses.replace(collection, class_names=tuple(names), probabilities=probabilities)
