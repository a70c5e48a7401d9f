"""A pool as the label model sees it: its distinct rows of predictions, and their possible labels.

P counts those patterns. A pattern's label is one of G outcomes: its vote groups, and then "none of
them" if some class has no vote.
"""

from typing import NamedTuple

import numpy as np

from jaxsel.core.metric import Array
from jaxsel.data.pool import MISSING, Pool, distinct_rows, narrowed, vote_groups
from jaxsel.forecasters.probabilities import log_features

MAX_GROUPS = 12
"""Smaller groups than these count as "none of them" until the item is labelled."""
MAX_CLASS_FEATURES = 20
MAX_WEIGHTED = 48
"""The most models that get weights of their own."""
_VOTES_AT_ONCE = 2**16  # which fit the cache


class Patterns(NamedTuple):
    pattern_of: Array  # [N]
    sizes: Array  # [P] items
    predictions: Array  # [P, K]
    outcomes: Array  # [P, K] the outcome that makes each model right, or MISSING
    classes: Array  # [P, G] the class of each outcome, or MISSING
    possible: Array  # [P, G]
    shares: Array  # [P, G] of the votes, with duplicate models counted once
    log_probabilities: Array  # [P, G, 0 or 1 + S] of all models together, and then of each
    twin: Array  # [K] the first model with the same predictions
    num_distinct: Array  # [] models that are no copy of another
    agreement: Array  # [K] the mean share of the votes that a model sides with
    class_features: Array  # [C or 0] the classes that get a bias of their own

    @property
    def has_probabilities(self) -> bool:
        return self.log_probabilities.shape[2] > 0


def distinct_items(pool: Pool) -> tuple[np.ndarray, np.ndarray]:
    """[P] An item of each pattern, and [N] each item's pattern. Probabilities tell all apart."""
    if pool.probabilities is not None:
        return np.arange(len(pool.predictions)), np.arange(len(pool.predictions))
    rows = narrowed(pool.predictions)
    rough = np.lexsort(rows.T[7::-1])  # rows that lie near their place sort within the cache
    first, number = distinct_rows(rows.take(rough, axis=0))
    pattern_of = np.empty_like(number)
    pattern_of[rough] = number
    return rough[first], pattern_of


def weighted_models(originals: np.ndarray, agreement: np.ndarray) -> np.ndarray:
    """The originals, or as many as may get a weight, by their agreement [K] with the others."""
    return np.sort(originals[np.argsort(-agreement[originals], kind="stable")[:MAX_WEIGHTED]])


def find_patterns(pool: Pool) -> Patterns:
    first, pattern_of = distinct_items(pool)
    # Patterns with as many groups as each other lie together, and so waste little on padding.
    order = np.argsort(pool.groups.max(axis=1)[first], kind="stable")
    first, pattern_of = first[order], np.argsort(order)[pattern_of]
    predictions, groups = pool.predictions.take(first, axis=0), pool.groups.take(first, axis=0)
    originals, original_of = distinct_rows(predictions[: 1 + len(first) // 16].T)
    if len(originals) < len(original_of):  # the first patterns do not tell all models apart
        originals, original_of = distinct_rows(narrowed(predictions).T)
    twin = originals[original_of]
    if len(originals) < len(twin):  # copies must not decide which groups are the largest
        groups = vote_groups(predictions[:, originals])[:, original_of]
    outcomes = np.where(groups < MAX_GROUPS, groups, MISSING).astype(np.int8)

    shares, classes, own_shares = _tally(predictions, outcomes, originals)
    num_outcomes = (np.count_nonzero(shares, axis=1) + 1).clip(max=pool.num_classes)
    width, sizes = num_outcomes.max(), np.bincount(pattern_of)
    agreement = (sizes / sizes.sum()).astype(np.float32) @ own_shares
    log_probabilities = np.zeros((len(sizes), width, 0), np.float32)
    if pool.probabilities is not None:
        models = weighted_models(originals, agreement)
        log_probabilities = log_features(pool.probabilities, first, models, classes[:, :width])
    return Patterns(
        pattern_of=pattern_of,
        sizes=sizes.astype(np.float32),
        predictions=predictions,
        outcomes=outcomes,
        classes=classes[:, :width],
        possible=np.arange(width) < num_outcomes[:, None],
        shares=shares[:, :width],
        log_probabilities=log_probabilities,
        twin=twin,
        num_distinct=np.float32(len(originals)),
        agreement=agreement,
        class_features=np.arange(pool.num_classes if pool.num_classes <= MAX_CLASS_FEATURES else 0),
    )


def _tally(
    predictions: np.ndarray, outcomes: np.ndarray, originals: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """[P, G] Each outcome's share of the votes and its class, and [P, K] each model's share."""
    num_patterns, num_models = outcomes.shape
    width = int(outcomes.max(initial=0)) + 3  # for MISSING, the groups, and "none of them"
    shares = np.empty((num_patterns, width), np.float32)
    classes = np.full((num_patterns, width), MISSING, predictions.dtype)
    own_shares = np.empty_like(outcomes, np.float32)
    voters = originals if len(originals) < num_models else slice(None)
    step = 1 + _VOTES_AT_ONCE // num_models
    for start in range(0, num_patterns, step):
        rows = slice(start, start + step)
        cells = np.arange(1, shares[rows].size, width)[:, None] + outcomes[rows]
        votes = np.bincount(cells[:, voters].ravel(), minlength=shares[rows].size)
        shares[rows] = votes.reshape(-1, width) / len(originals)
        shares[rows, 0] = 0  # MISSING is no vote
        classes[rows].ravel()[cells] = predictions[rows]
        own_shares[rows] = shares[rows].take(cells)
    return shares[:, 1:], classes[:, 1:], own_shares
