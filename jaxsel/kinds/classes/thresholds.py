"""The threshold from which each added model's score predicts the positive class."""

import dataclasses

import numpy as np

from jaxsel.core.settings import Settings, Vocabulary
from jaxsel.data.collection import Collection
from jaxsel.data.reading import Reading
from jaxsel.errors import InputError
from jaxsel.formats.build.probabilities import at_thresholds, positive_among
from jaxsel.formats.columns.spelling import class_key

_USUAL_THRESHOLD = 0.5


def with_thresholds(
    old: Collection, given: Collection, reading: Reading, vocabulary: Vocabulary
) -> tuple[Collection, Reading]:
    """A model keeps its threshold. A new one gets the selection's, unless it is given another."""
    asked = given.reading.threshold
    new_models = [model for model in given.model_names if model not in old.model_names]
    name = positive_of(vocabulary.settings) or given.reading.positive
    if asked is not None and not are_one_class(given.reading.positive, name):
        asked = for_other_class(asked)
    if "threshold" in reading.unrecorded and "probabilities" not in vocabulary.metric.needs:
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


def positive_of(settings: Settings) -> str | None:
    implied = positive_among(settings.classes, None)
    named = settings.reading.positive or settings.positive
    return named or (None if implied is None else settings.classes[implied])


def are_one_class(one: str | None, other: str | None) -> bool:
    """A class that is not named is taken for the one that is."""
    return not (one and other) or class_key(one) == class_key(other)


def for_other_class(threshold: float) -> float:
    return round(1 - threshold, 12)  # or 0.7 would become 0.30000000000000004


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
        reading.knowing("threshold"), threshold=None if was_none else told, positive=positive
    )


def _follows(collection: Collection, positive: str | None, threshold: float) -> bool:
    again = at_thresholds(collection, positive, np.full(collection.num_models, threshold))
    return np.array_equal(again.predictions, collection.predictions)


def _has_one_threshold(collection: Collection) -> bool:
    """Whether some threshold gives all predictions. If none does, they came beside the scores."""
    scores, said = np.asarray(collection.probabilities)[..., 1], collection.predictions
    return bool(scores[said == 0].max(initial=0) < scores[said == 1].min(initial=1))
