"""Checks a user's arrays, and makes a collection of them."""

import dataclasses
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jaxsel.data.collection import Collection, Source
from jaxsel.data.pool import MISSING
from jaxsel.errors import InputError, first_few, unknown_name
from jaxsel.formats.build.probabilities import (
    are_margins,
    likeliest,
    margin_note,
    of_classes,
    of_score,
    positive_among,
    require_range,
    score_note,
    stored,
    two_classes,
)
from jaxsel.formats.columns.spelling import in_natural_order
from jaxsel.formats.hints import Hints
from jaxsel.formats.tables.table import whole_text

KEYS = (
    "predictions",
    "labels",
    "model_names",
    "class_names",
    "item_ids",
    "probabilities",
    "embeddings",
    "label_counts",
    "source",
)
OUTPUTS = ("predictions", "probabilities")
MAX_MODELS = np.iinfo(np.int16).max


def from_arrays(name: str, arrays: Mapping[str, Any], hints: Hints | None = None) -> Collection:
    """Checks the arrays named in `KEYS` against each other, and numbers the classes from 0."""
    hints, notes = hints or Hints(), list[str]()
    given = [key for key in OUTPUTS if arrays.get(key) is not None]
    if not given:
        raise InputError(f"there is no array named 'predictions', only {first_few(list(arrays))}.")
    predictions = _predictions(as_array(given[0], arrays[given[0]]))
    probabilities = arrays["probabilities"] if len(given) == 2 else None
    num_items, num_models = predictions.shape[:2]
    models = names_in(arrays, "model_names", num_models) or tuple(
        f"model_{index}" for index in range(num_models)
    )
    columns = {"predictions": predictions}
    if arrays.get("labels") is not None:
        columns["labels"] = _labels(arrays["labels"], predictions.shape[:2])

    class_names = names_in(arrays, "class_names", None)
    is_indexed = class_names is not None
    if probabilities is None and class_names is None and _is_regression(columns, hints):
        indices, class_names = (
            {key: _numbers(key, array, models) for key, array in columns.items()},
            (),
        )
        if (
            "labels" in columns
            and columns["labels"].dtype.kind == "i"
            and np.isnan(indices["labels"]).any()
        ):
            notes.append(
                "The label -1 is taken as no label. If it is a number, save the labels as floats."
            )
    else:
        is_scored = (
            predictions.ndim == 3 or _has_fractions(predictions) or "predictions" not in given
        )
        if probabilities is not None:
            probabilities = _probabilities(probabilities, predictions.shape[:2], models, hints)
        elif is_scored:
            columns, class_names, probabilities, notes = _from_scores(
                columns, class_names, models, hints
            )
        are_signs = class_names is None and probabilities is None and _are_signs(columns)
        columns = {key: _classes(key, array) for key, array in columns.items()}
        if are_signs:
            columns = {key: array.astype(str) for key, array in columns.items()}
            notes.append("With no class but 1 beside it, -1 is taken as a class, and not as a gap.")
        indices, class_names = _number_classes(columns, class_names, probabilities)

    item_ids = names_in(arrays, "item_ids", num_items)
    return Collection(
        name=name,
        source=source_in(arrays),
        predictions=indices["predictions"],
        labels=indices.get("labels"),
        model_names=models,
        class_names=class_names,
        item_ids=None if item_ids is None else np.array(item_ids),
        probabilities=probabilities,
        embeddings=_embeddings(arrays.get("embeddings"), num_items),
        label_counts=_label_counts(arrays.get("label_counts"), num_items, class_names, is_indexed),
        notes=tuple(notes),
    )


def _label_counts(
    values: Any, num_items: int, classes: Sequence[str], is_indexed: bool
) -> np.ndarray | None:
    """A column for each class, in the order of `class_names` or else of the numbers from 0."""
    if values is None:
        return None
    counts, shape = as_array("label_counts", values), (num_items, len(classes))
    if not is_indexed and list(classes) != list(map(str, range(len(classes)))):
        raise InputError("label_counts needs class_names, which says what its columns are.")
    if counts.shape != shape or counts.dtype.kind not in "iuf":
        raise InputError(f"label_counts must be numbers of the shape {shape}, not {counts.shape}.")
    if not ((counts >= 0).all() and np.isfinite(counts).all() and counts.any(axis=1).all()):
        raise InputError("label_counts must be at least 0, with some answer for every item.")
    return counts


def source_in(arrays: Mapping[str, Any]) -> Source:
    source = str(arrays.get("source", "real"))
    if source not in ("real", "simulated"):
        raise unknown_name("source", source, ("real", "simulated"))
    return "simulated" if source == "simulated" else "real"


def as_array(key: str, values: Any) -> np.ndarray:
    try:
        array = np.asarray(values)
        return np.char.decode(array, "utf-8") if array.dtype.kind == "S" else array
    except UnicodeError as error:
        raise InputError(f"{key} holds bytes that are not UTF-8. Save it as text.") from error
    except ValueError as error:
        raise InputError(f"{key} has rows of different lengths.") from error


def _predictions(predictions: np.ndarray) -> np.ndarray:
    if predictions.ndim not in (2, 3) or predictions.size == 0:
        raise InputError(
            f"predictions must have a row per item and a column per model, "
            f"not the shape {predictions.shape}."
        )
    if predictions.shape[1] > MAX_MODELS:
        raise InputError(
            f"predictions has {predictions.shape[1]:,} columns, and the limit is {MAX_MODELS:,} "
            "models. Is it transposed?"
        )
    return predictions


def _labels(values: Any, shape: tuple[int, ...]) -> np.ndarray:
    labels = as_array("labels", values)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.shape != shape[:1]:
        hint = " It has a label per column: transpose it." if labels.shape == shape[1:] else ""
        raise InputError(
            f"labels has the shape {labels.shape}, but predictions has {shape[0]:,} items.{hint}"
        )
    return labels


def _has_fractions(array: np.ndarray) -> bool:
    return array.dtype.kind == "f" and bool((np.nan_to_num(array) % 1).any())


def _is_regression(columns: Mapping[str, np.ndarray], hints: Hints) -> bool:
    """Floats that are all whole are classes, as some programs store them."""
    if columns["predictions"].ndim == 3:
        return False
    if hints.wants_numbers:
        return all(array.dtype.kind in "fiu" for array in columns.values())
    if len(columns) == 1 or any(array.dtype.kind != "f" for array in columns.values()):
        return False
    may_be_scores = hints.metric or hints.expects_scores
    return _has_fractions(columns["labels"]) or (
        _has_fractions(columns["predictions"]) and not may_be_scores
    )


def _numbers(key: str, array: np.ndarray, models: Sequence[str]) -> np.ndarray:
    values = array.astype(float)
    if array.dtype.kind == "i":
        values[array == MISSING] = np.nan
    for place in np.argwhere(np.isinf(values) if key == "labels" else ~np.isfinite(values))[:1]:
        holder = key if key == "labels" else repr(models[place[1]])
        raise InputError(
            f"{holder} holds {array[tuple(place)]} in row {place[0]}. In regression, every model "
            "needs a finite prediction for every item. Among integers, -1 means none."
        )
    return values


def _from_scores(
    columns: Mapping[str, np.ndarray],
    names: tuple[str, ...] | None,
    models: Sequence[str],
    hints: Hints,
) -> tuple[dict[str, np.ndarray], tuple[str, ...], np.ndarray, list[str]]:
    """The predictions and labels, the classes, the probabilities and notes, from scores."""
    given, labels = columns["predictions"], columns.get("labels")
    if given.dtype.kind not in "fiub":
        raise InputError(f"scores and probabilities must be numbers, not {given.dtype}.")
    rows, check = (
        np.arange(len(given)),
        of_classes if given.ndim == 3 else of_score,
    )
    chances = [check(name, given[:, k].astype(float), rows, hints) for k, name in enumerate(models)]
    if given.ndim == 3:
        if names is None and labels is not None and labels.dtype.kind == "U":
            raise InputError("class_names must say which class each column of probabilities is.")
        names = names or tuple(map(str, range(given.shape[2])))
        notes = [f"Read as the probabilities of {first_few(names, 6)}."]
        positive = positive_among(names, hints.positive)
    else:
        if names is None and labels is not None:  # Then a number is itself a name.
            labels = _classes("labels", labels)
            labels = np.where(labels == _gap(labels), "", labels.astype(str))
        seen = names or [*hints.classes, *hints.given_labels]
        if names is None and labels is not None:
            seen = [*np.unique(labels).tolist(), *seen]
        classes = two_classes(seen, hints.positive)
        names = names or tuple(in_natural_order(classes))
        positive = positive_among(names, classes[1])
        chances = [values if positive else values[:, ::-1] for values in chances]
        notes = [score_note(models, classes, hints)]
        if margins := [name for k, name in enumerate(models) if are_margins(given[:, k])]:
            notes.append(margin_note(margins))
    found = {"predictions": np.column_stack([likeliest(own, positive) for own in chances])}
    probabilities = np.stack([stored(own, hints) for own in chances], axis=1)
    return found | ({} if labels is None else {"labels": labels}), names, probabilities, notes


def _classes(key: str, array: np.ndarray) -> np.ndarray:
    """Returns whole numbers with MISSING for a gap, or text with "" for a gap."""
    if array.dtype.kind in "iU":
        return array
    if array.dtype.kind in "ub":
        return array.astype(np.int64)
    if array.dtype.kind != "f":
        raise InputError(f"{key} must hold whole numbers or text, not {array.dtype}.")
    filled = np.where(np.isnan(array), MISSING, array)
    fractional = (filled != np.round(filled)) | np.isinf(filled)
    if fractional.any():
        raise InputError(
            f"{key} holds {filled[fractional][0]:g}, which is not a class. "
            "For regression, add --metric mae or --metric rmse."
        )
    return filled.astype(np.int64)


def _are_signs(columns: Mapping[str, np.ndarray]) -> bool:
    """Whether the classes are -1 and 1, as those of an SVM."""
    if any(a.dtype.kind not in "if" or (np.abs(a) != 1).any() for a in columns.values()):
        return False
    return len(np.unique(columns["predictions"])) == 2


def _number_classes(
    columns: dict[str, np.ndarray], names: tuple[str, ...] | None, probabilities: Any
) -> tuple[dict[str, np.ndarray], tuple[str, ...]]:
    is_text = {key: array.dtype.kind == "U" for key, array in columns.items()}
    if names is None and len(set(is_text.values())) > 1:
        raise InputError(
            "one of predictions and labels holds text and the other numbers, so add class_names."
        )
    if probabilities is not None:
        width = probabilities.shape[2]
        if names is None and is_text["predictions"]:
            raise InputError("class_names must say which class each column of probabilities is.")
        names = names or tuple(map(str, range(width)))
        if len(names) != width:
            raise InputError(f"class_names has {len(names)} names, probabilities {width} classes.")

    # With names, a number is an index into them. Without, it is itself a name.
    if names is None:
        found = [np.unique(array) for array in columns.values()]
        _require_overlap(found)
        values = np.unique(np.concatenate(found))
        values = values[values != _gap(values)]
        names = tuple(whole_text(str(value)) for value in values)
        known = dict.fromkeys(columns, values)
    else:
        known = {key: np.array(names) if is_text[key] else np.arange(len(names)) for key in columns}
    if not names:
        raise InputError("predictions holds no prediction: every entry is blank or -1.")
    return {key: _index(key, array, known[key]) for key, array in columns.items()}, names


def _gap(array: np.ndarray) -> str | int:
    return "" if array.dtype.kind == "U" else MISSING


def _require_overlap(found: list[np.ndarray]) -> None:
    classes = [values[values != _gap(values)].tolist() for values in found]
    if len(classes) == 2 and all(classes) and not set(classes[0]) & set(classes[1]):
        raise InputError(
            f"labels ({first_few(classes[1])}) and predictions ({first_few(classes[0])}) "
            "have no class in common."
        )


def _index(key: str, array: np.ndarray, known: np.ndarray) -> np.ndarray:
    order = np.argsort(known)
    indices = order[np.searchsorted(known[order], array).clip(max=len(known) - 1)]
    gaps = array == _gap(array)
    strays = (known[indices] != array) & ~gaps
    if strays.any():
        raise InputError(
            f"{key} holds {first_few(np.unique(array[strays]).tolist())}, "
            f"but the {len(known)} classes are {first_few(known.tolist())}."
        )
    return np.where(gaps, MISSING, indices).astype(np.int16 if len(known) < 2**15 else np.int32)


def names_in(arrays: Mapping[str, Any], key: str, count: int | None) -> tuple[str, ...] | None:
    if arrays.get(key) is None:
        return None
    array = as_array(key, arrays[key])
    if array.ndim != 1 or count not in (None, len(array)):
        raise InputError(
            f"{key} has the shape {array.shape}; it should list {count or 'the'} names."
        )
    names = tuple(map(whole_text, array.astype(str).tolist()))
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise InputError(f"{key} repeats {first_few(repeated)}.")
    return names


def _probabilities(values: Any, shape: tuple[int, ...], models: Sequence[str], hints: Hints) -> Any:
    probabilities = values if hasattr(values, "shape") else as_array("probabilities", values)
    if len(probabilities.shape) != 3 or probabilities.shape[:2] != shape:
        raise InputError(
            f"probabilities has the shape {probabilities.shape}, "
            f"not ({shape[0]}, {shape[1]}, classes)."
        )
    # Those on disk may be far larger than memory, so look at an even sample of their rows.
    is_in_memory = type(probabilities) is np.ndarray
    rows = np.arange(0, shape[0], 1 if is_in_memory else 1 + shape[0] // 100)
    sample = probabilities if is_in_memory else np.asarray(probabilities[rows])
    if sample.dtype.kind not in "fiu":
        raise InputError(f"probabilities must be numbers, not {sample.dtype}.")
    for place, model in enumerate(models):
        own = sample[:, place]
        for row in np.flatnonzero(np.isnan(own).any(axis=1)):
            raise InputError(f"the probabilities of {model!r} hold NaN in row {rows[row]}.")
        # Beside predictions they are only a guide, unless the metric is computed from them.
        must_sum_to_one = hints.needs_probabilities and not hints.wants_ranks
        check = of_classes if must_sum_to_one else require_range
        check(model, own, rows, hints)
    return probabilities


def _embeddings(values: Any, num_items: int) -> np.ndarray | None:
    if values is None:
        return None
    embeddings = as_array("embeddings", values)
    if embeddings.ndim != 2 or len(embeddings) != num_items:
        raise InputError(f"embeddings has the shape {embeddings.shape}, not ({num_items}, any).")
    if embeddings.dtype.kind not in "fiu" or not np.isfinite(embeddings).all():
        raise InputError("embeddings must be finite numbers.")
    return embeddings


def as_numbers(collection: Collection) -> Collection:
    """Turns classes that are whole numbers, such as counts or ratings, into those numbers."""
    if not collection.class_names or not all(
        n.removeprefix("-").isdecimal() for n in collection.class_names
    ):
        return collection
    numbers = np.array([*collection.class_names, "nan"], float)  # MISSING finds the last
    return dataclasses.replace(
        collection,
        predictions=_numbers(
            "predictions", numbers[collection.predictions], collection.model_names
        ),
        labels=None if collection.labels is None else numbers[collection.labels],
        class_names=(),
        probabilities=None,
    )
