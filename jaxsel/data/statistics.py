"""How much a collection's models agree, and how good they are (Table 4.1 of the thesis)."""

import dataclasses

import numpy as np

from jaxsel.data.pool import Pool


@dataclasses.dataclass(frozen=True, kw_only=True)
class Statistics:
    """Accuracies are shares of the labelled items, and None without any.

    Numbers have no accuracies and no kappa, but each model's mean absolute error. Graded outputs
    have none of these, but the mean of each model's known scores, or NaN without any.
    """

    disagreeing_items: int
    kappa: float | None = None
    accuracies: np.ndarray | None = None  # [K]
    majority_accuracy: float | None = None
    absolute_errors: np.ndarray | None = None  # [K]
    mean_scores: np.ndarray | None = None  # [K]
    distinct_outputs: int | None = None  # counted within each item, so the most grades to give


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
