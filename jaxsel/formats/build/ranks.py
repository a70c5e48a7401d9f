"""Scores of which only the order counts, as under ROC AUC. They may be on any scale.

Readers pass them on as they are. They become probabilities only once a pool is whole, since the
map depends on all of a model's scores.
"""

import dataclasses

import numpy as np

from jaxsel.data.collection import Collection
from jaxsel.formats.build.probabilities import is_outside

_LOGITS = 10  # on three real collections, this forecasts as well as the models' own logits


def scaled(collection: Collection, positive: int) -> Collection:
    """Turns the scores in `probabilities` into float32 from 0 to 1, in exactly the same order."""
    assert collection.probabilities is not None
    raw = collection.probabilities[np.arange(collection.num_items)]
    probabilities, predictions = np.empty(raw.shape, np.float32), collection.predictions.copy()
    for model, scores in enumerate(raw.swapaxes(0, 1)):
        chances = scores.clip(0, 1)
        if is_outside(scores).any():
            negative = np.where(
                np.arange(raw.shape[2]) == positive, -1, scores.any(axis=0)
            ).argmax()
            chances[:, positive] = _squashed(scores[:, positive])
            chances[:, negative] = 1 - chances[:, positive]
            predictions[:, model] = np.where(chances[:, positive] >= 0.5, positive, negative)
        probabilities[:, model] = np.column_stack(list(map(_untied, chances.T, scores.T)))
    return dataclasses.replace(
        collection, predictions=predictions, probabilities=probabilities, raw_scores=raw
    )


def unscaled(collection: Collection) -> Collection:
    """The inverse of `scaled`, unless a program has since replaced the probabilities."""
    raw, chances = collection.raw_scores, collection.probabilities
    if raw is not None and isinstance(chances, np.ndarray) and are_in_order(chances, raw):
        chances = raw
    return dataclasses.replace(collection, probabilities=chances, raw_scores=None)


def are_in_order(values: np.ndarray, scores: np.ndarray) -> bool:
    """Whether the values never fall where the scores rise, along the items."""
    if values.shape != scores.shape:
        return False
    order = np.lexsort((values, scores), axis=0)
    return bool((np.diff(np.take_along_axis(values, order, axis=0), axis=0) >= 0).all())


def models_with_margins(collection: Collection) -> list[str]:
    """Those whose unscaled scores are no probabilities."""
    has_margins = is_outside(np.asarray(collection.probabilities)).any(axis=(0, 2))
    return [collection.model_names[model] for model in np.flatnonzero(has_margins)]


def _squashed(margins: np.ndarray) -> np.ndarray:
    """Their unit and their zero decide nothing. Most of them get logits from -5 to 5."""
    low, high = np.quantile(margins, [0.01, 0.99])
    logits = _LOGITS * (margins - (low + high) / 2) / (high - low or np.ptp(margins) or 1)
    return 0.5 + 0.5 * np.tanh(logits / 2)


def _untied(probabilities: np.ndarray, order: np.ndarray) -> np.ndarray:
    """[N] Rounds to float32, and moves apart by the least steps what `order` tells apart.

    Otherwise 0.99999999 would tie with 0.999999999, which changes an AUC.
    """
    _, first, place = np.unique(order, return_index=True, return_inverse=True)
    # The bits of floats from 0 up are ordered as integers, and neighbours differ by 1.
    bits, steps = (
        np.abs(probabilities[first]).astype(np.float32).view(np.int32),
        np.arange(len(first)),
    )
    highest = int(np.float32(1).view(np.int32)) - steps[-1]
    apart = np.maximum.accumulate(bits - steps).clip(max=highest) + steps
    return apart.astype(np.int32).view(np.float32)[place].astype(float)
