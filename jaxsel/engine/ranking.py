"""What makes one model better than another.

Each metric is a function of counts that add up over items, so that the loop can keep them label
by label. They take NumPy arrays too, which gives the truth about a pool in float64.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

Array = Any  # of NumPy or JAX


class Tally(NamedTuple):
    """Counts over labelled items. For accuracy, all classes are counted as one."""

    hits: Array  # [K, C] correct predictions of each class
    predicted: Array  # [K, C] predictions of each class
    support: Array  # [C] labels of each class


def accuracy(tally: Tally) -> Array:
    return tally.hits.sum(axis=1) / tally.support.sum().clip(min=1)


def balanced_accuracy(tally: Tally) -> Array:
    """Mean recall, over the classes among the labels."""
    recall = tally.hits / tally.support.clip(min=1)
    return recall.sum(axis=1) / (tally.support > 0).sum().clip(min=1)


def macro_f1(tally: Tally) -> Array:
    """Mean F1, over the classes among the labels or a model's own predictions."""
    mentions = tally.predicted + tally.support
    f1 = 2 * tally.hits / mentions.clip(min=1)
    return f1.sum(axis=1) / (mentions > 0).sum(axis=1).clip(min=1)


METRICS: dict[str, Callable[[Tally], Array]] = {
    metric.__name__: metric for metric in (accuracy, balanced_accuracy, macro_f1)
}


def empty_tally(metric: str, num_models: int, num_classes: int) -> Tally:
    zeros = jnp.zeros((num_models, 1 if metric == "accuracy" else num_classes), jnp.float32)
    return Tally(zeros, zeros, zeros[0])


def count(tally: Tally, predictions: jax.Array, label: jax.Array) -> Tally:
    """Adds one item's predictions [K] and label."""
    classes = jnp.arange(tally.support.size)
    is_label = (classes == label) | (classes.size == 1)
    return Tally(
        hits=tally.hits + ((predictions == label)[:, None] & is_label),
        predicted=tally.predicted + (predictions[:, None] == classes),
        support=tally.support + is_label,
    )


def true_values(metric: str, predictions: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """[K] Each model's metric on all of these items, between 0 and 1."""
    correct = predictions == labels[:, None]
    if metric == "accuracy":
        return correct.mean(axis=0)
    num_models, width = predictions.shape[1], int(max(predictions.max(), labels.max())) + 1
    cells = np.arange(num_models) * width + predictions

    def by_class(chosen: np.ndarray) -> np.ndarray:
        return np.bincount(cells[chosen], minlength=num_models * width).reshape(-1, width)

    support = np.bincount(labels, minlength=width)
    return METRICS[metric](Tally(by_class(correct), by_class(predictions >= 0), support))
