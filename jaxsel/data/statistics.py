"""How much a collection's models agree, and how good they are (Table 4.1 of the thesis)."""

import dataclasses

import numpy as np

from jaxsel.data.collection import Collection
from jaxsel.data.pool import MISSING, Pool, has_label
from jaxsel.errors import InputError


@dataclasses.dataclass(frozen=True, kw_only=True)
class Statistics:
    """Accuracies are shares of the labelled items, and None without any.

    Numbers have no accuracies and no kappa, but each model's mean absolute error. Graded outputs
    have none of these, but the mean of each model's known scores, or NaN without any.
    """

    disagreeing_items: int
    kappa: float | None
    accuracies: np.ndarray | None  # [K]
    majority_accuracy: float | None
    absolute_errors: np.ndarray | None = None  # [K]
    mean_scores: np.ndarray | None = None  # [K]
    distinct_outputs: int | None = None  # counted within each item, so the most grades to give


def describe(collection: Collection) -> Statistics:
    """The statistics of any collection, with or without labels."""
    if not isinstance(collection, Collection):
        raise InputError(
            f"describe takes a collection, not {type(collection).__name__}. Make one with "
            "jaxsel.load."
        )
    if collection.scores is not None:
        return _describe_graded(collection.predictions, collection.scores)
    if collection.is_numeric:
        return _describe_numbers(collection.predictions, collection.labels)
    pool, labels = collection.pool(), collection.labels
    accuracies = majority_accuracy = None
    if labels is not None and (known := labels != MISSING).any():
        accuracies = (pool.predictions == labels[:, None])[known].mean(axis=0)
        majority_accuracy = float((majority_vote(pool) == labels)[known].mean())
    return Statistics(
        disagreeing_items=int(pool.disagreeing.sum()),
        kappa=fleiss_kappa(pool),
        accuracies=accuracies,
        majority_accuracy=majority_accuracy,
    )


def _describe_graded(firsts: np.ndarray, scores: np.ndarray) -> Statistics:
    return Statistics(
        disagreeing_items=int(firsts.any(axis=1).sum()),
        kappa=None,
        accuracies=None,
        majority_accuracy=None,
        mean_scores=np.ma.masked_invalid(scores).mean(axis=0).filled(np.nan),
        distinct_outputs=int((firsts == np.arange(firsts.shape[1])).sum()),
    )


def _describe_numbers(predictions: np.ndarray, labels: np.ndarray | None) -> Statistics:
    errors = None
    if labels is not None and (known := has_label(labels)).any():
        errors = np.abs(predictions[known] - labels[known, None]).mean(axis=0)
    return Statistics(
        disagreeing_items=int((predictions != predictions[:, :1]).any(axis=1).sum()),
        kappa=None,
        accuracies=None,
        majority_accuracy=None,
        absolute_errors=errors,
    )


def majority_vote(pool: Pool) -> np.ndarray:
    """[N] The class with the most votes: the lowest of several, and 0 without any."""
    sizes = pool.group_sizes
    tied = np.where(sizes == sizes[:, :1], pool.group_classes, pool.num_classes)
    return tied.min(axis=1).clip(min=0)


def fleiss_kappa(pool: Pool) -> float:
    """Agreement beyond chance. No prediction counts as one more class."""
    num_models = pool.predictions.shape[1]
    sizes = pool.group_sizes
    votes = np.column_stack([sizes, num_models - sizes.sum(axis=1)])
    shares = np.bincount(pool.predictions.ravel().astype(int) + 1) / pool.predictions.size
    chance = (shares**2).sum()
    if num_models == 1 or chance == 1:
        return 1.0
    observed = (votes * (votes - 1)).sum(axis=1).mean() / (num_models * (num_models - 1))
    return float((observed - chance) / (1 - chance))
