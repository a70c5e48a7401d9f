"""Additions are read as the selection's own predictions were. What it did not store is asked."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np

from jaxsel.core.settings import Settings
from jaxsel.data.collection import Collection
from jaxsel.data.diagnosis import diagnose
from jaxsel.data.pool import MISSING
from jaxsel.data.reading import Reading
from jaxsel.errors import InputError, first_few
from jaxsel.formats.build import ranks
from jaxsel.formats.build.graded import read_scale
from jaxsel.formats.build.probabilities import at_thresholds, positive_among
from jaxsel.formats.columns.ids import rows_of
from jaxsel.formats.columns.spelling import class_key
from jaxsel.formats.hints import Hints
from jaxsel.formats.sources import with_hints
from jaxsel.formats.tables.table import find_name
from jaxsel.kinds.classes.reader import Classes

_USUAL_THRESHOLD = 0.5


def hints_for(settings: Settings, classes: Sequence[str], hints: Hints) -> Hints:
    """The user's own hints, and the selection's wherever those are silent.

    No threshold is applied with them, as each model may have its own. `conformed` does that.
    """
    reading = settings.reading
    stored = {
        option: value
        for option in ("id", "label_column", "logged_metric", "filter")
        if (value := getattr(reading, option)) and not getattr(hints, option)
    }
    maps = _maps_beside(reading, hints.class_map)
    hints = dataclasses.replace(
        hints,
        class_map={**maps, **hints.class_map},
        known_models=settings.models,
        remembered=[*stored, *maps, "threshold"],
        **stored,
    )
    if settings.scale:
        return dataclasses.replace(hints, grade=read_scale(settings.scale))
    positive, threshold = hints.positive or _positive(settings), reading.threshold
    if threshold and not _are_one_class(positive, _positive(settings)):
        threshold = _for_other_class(threshold)
    # The file may have a word of its own for a class that the selection knows only as "not" this.
    named = [name for name in classes if name == positive or name != f"not {_positive(settings)}"]
    return dataclasses.replace(
        hints,
        metric=settings.metric,
        positive=positive,
        threshold=hints.threshold or threshold or None,
        classes=named,
        given_labels=named,
        margins=reading.margins,
    )


def conformed(
    old: Collection,
    given: Collection,
    settings: Settings,
    classes: Classes,
    threshold: float | None,
) -> tuple[Collection, list[str]]:
    """The additions with each model's class map and threshold, however they were loaded, and notes.

    Their `reading` is the one that the selection has afterwards.
    """
    reading, own = settings.reading, given.reading
    maps = _maps_beside(reading, own.class_map)
    if any(model in maps for model in given.model_names):
        given = with_hints(given, Hints(class_map=maps, remembered=list(maps)))
    if any(find_name(typed, old.model_names) for typed in own.class_map):
        reading = _now_knowing("class_map", reading)
    elif "class_map" in reading.unrecorded and old.num_classes:
        _require_no_lost_map(old, given)
    reading = dataclasses.replace(
        reading,
        class_map=maps | own.class_map,
        has_contexts=reading.has_contexts or own.has_contexts or _differ_in_texts(old, given),
    )
    names, notes = classes.in_own_words(given.class_names)
    renames = dict(zip(map(class_key, given.class_names), names, strict=True))
    positive = own.positive and renames.get(class_key(own.positive), own.positive)
    own = dataclasses.replace(own, positive=positive, threshold=threshold or own.threshold)
    given = dataclasses.replace(given, class_names=tuple(names), reading=own)
    if threshold or (given.probabilities is not None and given.num_classes == 2):
        settings = dataclasses.replace(settings, reading=reading)
        given, reading = _with_thresholds(old, given, settings)
    return dataclasses.replace(given, reading=reading), notes


def on_one_scale(old: Collection, given: Collection) -> tuple[Collection, Collection, list[str]]:
    """Both with scores that can be ranked together, and notes. They have the same classes."""
    if given.probabilities is None:
        return old, given, []
    has_new_items = not np.isin(given.ids, old.ids).all()
    if "scores" in given.reading.unrecorded:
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


def notes_on(old: Collection, given: Collection) -> list[str]:
    """What the user must check, since the selection cannot."""
    has_new_items = not np.isin(given.ids, old.ids).all()
    if "class_map" in given.reading.unrecorded and old.num_classes and has_new_items:
        return [
            "This selection's format does not say whether it was started with a --class-map. If it "
            "was, and these items were added without it, drop them and add them with it."
        ]
    return []


def _positive(settings: Settings) -> str | None:
    implied = positive_among(settings.classes, None)
    named = settings.reading.positive or settings.positive
    return named or (None if implied is None else settings.classes[implied])


def _are_one_class(one: str | None, other: str | None) -> bool:
    """A class that is not named is taken for the one that is."""
    return not (one and other) or class_key(one) == class_key(other)


def _for_other_class(threshold: float) -> float:
    return round(1 - threshold, 12)  # or 0.7 would become 0.30000000000000004


def _maps_beside(reading: Reading, class_map: Mapping[str, object]) -> dict[str, dict[str, str]]:
    """The stored class maps of the models that have no new one."""
    return {m: renames for m, renames in reading.class_map.items() if not find_name(m, class_map)}


def _differ_in_texts(old: Collection, given: Collection) -> bool:
    """Whether graded outputs on one item come with other texts than the selection has for it."""
    if not (old.is_graded and given.details):
        return False
    _, ours, theirs = np.intersect1d(old.ids, given.ids, return_indices=True)
    shared = old.details.keys() & given.details.keys()
    return any((old.details[name][ours] != given.details[name][theirs]).any() for name in shared)


def _now_knowing(part: str, reading: Reading) -> Reading:
    return dataclasses.replace(reading, unrecorded=[p for p in reading.unrecorded if p != part])


def _require_no_lost_map(old: Collection, given: Collection) -> None:
    """A model that suddenly has other classes, or swaps some, probably had a class map."""
    known, signs = set(map(class_key, old.class_names)), {}
    for model, said in zip(given.model_names, given.predictions.T, strict=True):
        names = [given.class_names[c] for c in np.unique(said) if c != MISSING]
        if strays := [name for name in names if class_key(name) not in known]:
            signs[model] = f"predicts {first_few(strays)}"
    if swapping := diagnose(given).mismapped.keys():
        signs = dict.fromkeys(swapping - diagnose(old).mismapped.keys(), "swaps classes") | signs
    if odd := next((name for name in old.model_names if name in signs), None):
        raise InputError(
            f"{odd!r} {signs[odd]}, and this selection's format does not say whether it was "
            "started with a --class-map. Give that map again, and it is stored. If there was none, "
            "give one that takes a class of this model to itself."
        )


def _with_thresholds(
    old: Collection, given: Collection, settings: Settings
) -> tuple[Collection, Reading]:
    """A model keeps its threshold. A new one gets the selection's, unless it is given another."""
    reading, asked = settings.reading, given.reading.threshold
    new_models = [model for model in given.model_names if model not in old.model_names]
    name = _positive(settings) or given.reading.positive
    if asked is not None and not _are_one_class(given.reading.positive, name):
        asked = _for_other_class(asked)
    if "threshold" in reading.unrecorded and not Hints(metric=settings.metric).needs_probabilities:
        reading = _with_told_threshold(old, reading, name, asked, has_new_models=bool(new_models))
        if asked == _USUAL_THRESHOLD and not _follows(given, name, asked):
            asked = None  # It only says that none was given, so the file's own predictions stand.
    if asked is not None:
        for model in [] if new_models else given.model_names:
            if (own := _threshold_of(model, reading) or _USUAL_THRESHOLD) != asked:
                raise InputError(
                    f"the selection reads {model!r} with the threshold {own:g}, and so must its "
                    "new items be read. Leave out --threshold."
                )
        own_thresholds = reading.own_thresholds | dict.fromkeys(new_models, asked)
        reading = dataclasses.replace(reading, own_thresholds=own_thresholds, positive=name)
    otherwise = np.nan if asked is None else _USUAL_THRESHOLD
    thresholds = np.array([_threshold_of(m, reading) or otherwise for m in given.model_names])
    if not np.isnan(thresholds).all():
        given = at_thresholds(given, name, thresholds)
    return given, reading


def _threshold_of(model: str, reading: Reading) -> float | None:
    return reading.own_thresholds.get(model, reading.threshold)


def _with_told_threshold(
    old: Collection,
    reading: Reading,
    positive: str | None,
    told: float | None,
    has_new_models: bool,
) -> Reading:
    """The threshold becomes the selection's, unless its own predictions contradict it."""
    if told is None:
        raise InputError(
            "this selection's format does not say how its scores became classes. Give the "
            "--threshold that it was started with, which is 0.5 if you gave none, and the same "
            "--positive. They are stored from then on."
        )
    was_none = told == _USUAL_THRESHOLD
    has_scores = old.probabilities is not None and old.num_classes == 2
    may_have_own = has_scores and was_none and not _has_one_threshold(old)
    if has_scores and not (may_have_own or _follows(old, positive, told)):
        if has_new_models:
            return reading
        raise InputError(
            f"the threshold {told:g} does not give the selection's own predictions. Give the "
            "one that it was started with, or a file of predicted classes."
        )
    return dataclasses.replace(
        _now_knowing("threshold", reading), threshold=None if was_none else told, positive=positive
    )


def _follows(collection: Collection, positive: str | None, threshold: float) -> bool:
    again = at_thresholds(collection, positive, np.full(collection.num_models, threshold))
    return np.array_equal(again.predictions, collection.predictions)


def _has_one_threshold(collection: Collection) -> bool:
    """Whether some threshold gives all predictions. If none does, they came beside the scores."""
    scores, said = np.asarray(collection.probabilities)[..., 1], collection.predictions
    return bool(scores[said == 0].max(initial=0) < scores[said == 1].min(initial=1))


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
        given = dataclasses.replace(given, reading=_now_knowing("scores", given.reading))
    return dataclasses.replace(old, probabilities=scores), given
