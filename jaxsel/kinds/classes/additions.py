"""Additions are read as the selection's own predictions were. What it did not store is asked."""

import dataclasses
from collections.abc import Mapping

import numpy as np

from jaxsel.core.settings import Vocabulary
from jaxsel.data.collection import Collection
from jaxsel.data.pool import MISSING
from jaxsel.data.reading import Reading
from jaxsel.errors import InputError, first_few
from jaxsel.formats.build import ranks
from jaxsel.formats.build.join import rows_of
from jaxsel.formats.columns.spelling import class_key
from jaxsel.formats.hints import Hints
from jaxsel.formats.sources import with_hints
from jaxsel.formats.tables.table import find_name
from jaxsel.kinds.classes.inspection import mismapped
from jaxsel.kinds.classes.pools import with_classes
from jaxsel.kinds.classes.reader import ClassReader
from jaxsel.kinds.classes.thresholds import (
    are_one_class,
    for_other_class,
    positive_of,
    with_thresholds,
)
from jaxsel.kinds.kind import Addition


def hints(given: Hints, vocabulary: Vocabulary) -> Hints:
    settings, own_positive = vocabulary.settings, positive_of(vocabulary.settings)
    maps = _maps_beside(settings.reading, given.class_map)
    positive, threshold = given.positive or own_positive, settings.reading.threshold
    if threshold and not are_one_class(positive, own_positive):
        threshold = for_other_class(threshold)
    # The file may have a word of its own for a class that the selection knows only as "not" this.
    named = [
        name for name in vocabulary.classes if name == positive or name != f"not {own_positive}"
    ]
    return dataclasses.replace(
        given,
        class_map={**maps, **given.class_map},
        remembered=[*given.remembered, *maps],
        positive=positive,
        threshold=given.threshold or threshold or None,
        classes=named,
        given_labels=named,
        margins=settings.reading.margins,
    )


def conformed(addition: Addition, vocabulary: Vocabulary) -> Addition:
    """With each model's class map and threshold, however it was loaded, and in the same classes."""
    old, reader = addition.old, ClassReader.of(vocabulary, may_grow=False)
    given, reading = _with_class_maps(old, addition.given)
    names, notes = reader.in_own_words(given.class_names)
    renames, own = dict(zip(map(class_key, given.class_names), names, strict=True)), given.reading
    positive = own.positive and renames.get(class_key(own.positive), own.positive)
    own = dataclasses.replace(own, positive=positive, threshold=addition.threshold or own.threshold)
    given = dataclasses.replace(given, class_names=tuple(names), reading=own)
    if addition.threshold or (given.probabilities is not None and given.num_classes == 2):
        given, reading = with_thresholds(old, given, reading, vocabulary)
    given, new_classes = _renumbered(old, given)
    old = dataclasses.replace(with_classes(old, given.class_names), reading=reading)
    if new_classes.events:
        notes.append(f"New classes: {first_few([e['name'] for e in new_classes.events], 10)}.")
    if "class_map" in reading.unrecorded and not np.isin(given.ids, old.ids).all():
        notes.append(
            "This selection's format does not say whether it was started with a --class-map. If it "
            "was, and these items were added without it, drop them and add them with it."
        )
    if vocabulary.metric.reads_ranks:
        old, given, scale_notes = _on_one_scale(old, given)
        notes += scale_notes
    return Addition(old, given, notes=notes, events=[*new_classes.events, *reader.events])


def _with_class_maps(old: Collection, given: Collection) -> tuple[Collection, Reading]:
    reading, own_maps = old.reading, given.reading.class_map
    maps = _maps_beside(reading, own_maps)
    if any(model in maps for model in given.model_names):
        given = with_hints(given, Hints(class_map=maps, remembered=list(maps)))
    if any(find_name(typed, old.model_names) for typed in own_maps):
        reading = reading.knowing("class_map")
    elif "class_map" in reading.unrecorded:
        _require_no_lost_map(old, given)
    return given, dataclasses.replace(reading, class_map=maps | own_maps)


def _renumbered(old: Collection, given: Collection) -> tuple[Collection, ClassReader]:
    """The additions with the selection's numbers for the classes. New classes come after those."""
    classes = ClassReader(old.class_names, may_grow=True)
    said = [given.class_names[c] for c in np.unique(given.predictions) if c != MISSING]
    if not any(map(classes.knows, said)):
        raise InputError(
            f"they predict {first_few(said)}, and the classes are "
            f"{first_few(old.class_names, 20)}. Give them the same classes with a --class-map."
        )
    meant = list(map(classes.meant_by, given.class_names))
    numbers = np.array([*map(classes.names.index, meant), MISSING], np.int32)
    probabilities = None
    if given.probabilities is not None:
        stored = given.probabilities[np.arange(given.num_items)]
        probabilities = np.zeros((*given.predictions.shape, len(classes.names)), stored.dtype)
        np.add.at(probabilities.T, numbers[:-1], stored.T)
    return dataclasses.replace(
        given,
        predictions=numbers[given.predictions].astype(old.predictions.dtype),
        labels=None if given.labels is None else numbers[given.labels],
        class_names=tuple(classes.names),
        probabilities=probabilities,
    ), classes


def _on_one_scale(old: Collection, given: Collection) -> tuple[Collection, Collection, list[str]]:
    """Both with scores that can be ranked together, and notes. They have the same classes."""
    if given.probabilities is None:
        return old, given, []
    has_new_items = not np.isin(given.ids, old.ids).all()
    if "scores" in old.reading.unrecorded:
        old, given = _with_scores_from(old, given, has_new_items)
    ours, theirs = np.asarray(old.probabilities), np.asarray(given.probabilities)
    if ours.dtype == theirs.dtype or not has_new_items:
        return old, given, []
    # Otherwise 0.7 would lie above the same 0.7 in float32.
    coarser = min(ours.dtype, theirs.dtype, key=lambda dtype: dtype.itemsize)
    return (
        dataclasses.replace(old, probabilities=ours.astype(coarser)),
        dataclasses.replace(given, probabilities=theirs.astype(coarser)),
        [f"All scores are now compared as {coarser}, as some have no more digits than that."],
    )


def _maps_beside(reading: Reading, class_map: Mapping[str, object]) -> dict[str, dict[str, str]]:
    """The stored class maps of the models that have no new one."""
    return {m: renames for m, renames in reading.class_map.items() if not find_name(m, class_map)}


def _require_no_lost_map(old: Collection, given: Collection) -> None:
    """A model that suddenly has other classes, or swaps some, probably had a class map."""
    known, signs = set(map(class_key, old.class_names)), {}
    for model, said in zip(given.model_names, given.predictions.T, strict=True):
        names = [given.class_names[c] for c in np.unique(said) if c != MISSING]
        if strays := [name for name in names if class_key(name) not in known]:
            signs[model] = f"predicts {first_few(strays)}"
    if swapping := mismapped(given).keys():
        signs = dict.fromkeys(swapping - mismapped(old).keys(), "swaps classes") | signs
    if odd := next((name for name in old.model_names if name in signs), None):
        raise InputError(
            f"{odd!r} {signs[odd]}, and this selection's format does not say whether it was "
            "started with a --class-map. Give that map again, and it is stored. If there was none, "
            "give one that takes a class of this model to itself."
        )


def _with_scores_from(
    old: Collection, given: Collection, has_new_items: bool
) -> tuple[Collection, Collection]:
    """An earlier format kept only rescaled scores. Those that the additions repeat replace them."""
    repeated = [model for model in old.model_names if model in given.model_names]
    if has_new_items and not np.isin(old.ids, given.ids).all():
        raise InputError(
            "this selection's format kept its scores only after rescaling them, so new items "
            "cannot be ranked among them. Give one file with the scores of all items, old and new."
        )
    rows = rows_of(old.ids, given.ids, "it")
    scores, theirs = np.array(old.probabilities, float), np.asarray(given.probabilities)[rows]
    for model in repeated:
        column, own = old.model_names.index(model), theirs[:, given.model_names.index(model)]
        own = own[:, : old.num_classes]
        if not ranks.are_in_order(scores[:, column], own):
            raise InputError(
                f"{model!r} ranks the items otherwise than in the selection. Give it a new name, "
                "or drop it first."
            )
        scores[:, column] = own
    if len(repeated) == old.num_models:
        old = dataclasses.replace(old, reading=old.reading.knowing("scores"))
    return dataclasses.replace(old, probabilities=scores), given
