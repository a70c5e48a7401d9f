"""Were the trials drawn at random? A permutation test for crowding toward earlier winners.

Random trials are exchangeable, so any statistic of their order gives an exact test. The trials of
each group are shuffled among themselves, which allows for variants that were run one after another.
"""

import math
from collections.abc import Iterable

import numpy as np
from scipy.stats import rankdata

_PERMUTATIONS = 999
_FIRST_TRIALS = 200  # the work grows with the square of them, and the evidence is plain by then
_WINNERS = 0.1


def p_value(scores: np.ndarray, groups: np.ndarray, parameters: Iterable[np.ndarray]) -> float:
    """Small if later trials lie closer to the winners before them. Higher scores are better."""
    scores, groups = scores[:_FIRST_TRIALS], groups[:_FIRST_TRIALS]
    likeness = sum(
        (_likeness(values[:_FIRST_TRIALS]) for values in parameters), 0 * np.eye(len(scores))
    )
    places, rng = np.arange(len(scores)), np.random.default_rng(0)
    group_of = np.unique(groups, return_inverse=True)[1]
    orders = np.tile(places, (1 + _PERMUTATIONS, 1))
    for group in range(group_of.max() + 1):
        orders[1:, group_of == group] = rng.permuted(orders[1:, group_of == group], axis=1)

    ranks = rankdata(scores)
    signs = np.array([_signs(ranks[order], likeness[order][:, order]) for order in orders])
    evidence = (signs / signs.std(axis=0).clip(min=1e-9)).sum(axis=1)
    return float(np.mean(evidence >= evidence[0] - 1e-9))


def is_whole_grid(parameters: Iterable[np.ndarray]) -> bool:
    """Every combination equally often: far from shuffled, and yet as fair as a random draw."""
    columns = [np.unique(values.astype(str), return_inverse=True)[1] for values in parameters]
    if len(columns) < 2:
        return False
    counts = np.unique(columns, axis=1, return_counts=True)[1]
    return len(counts) == math.prod(int(c.max()) + 1 for c in columns) and not np.ptp(counts)


def _signs(ranks: np.ndarray, likeness: np.ndarray) -> tuple[float, float]:
    """How far the trials' likeness to the earlier winners, and to the later trials, grows."""
    places = np.arange(len(ranks))
    beaten_by = (ranks[:, None] > ranks).cumsum(axis=0)  # [t, i] among the trials up to t
    is_winner = (places <= places[:, None]) & (beaten_by < _WINNERS * (places[:, None] + 1))
    to_winners = (likeness[1:] * is_winner[:-1]).sum(axis=1) / is_winner[:-1].sum(axis=1)
    lateness = np.log(places + 1) - np.log(places + 1).mean()
    return lateness[1:] @ to_winners, lateness @ likeness @ places


def _likeness(values: np.ndarray) -> np.ndarray:
    """[T, T] With mean 0 and variance 1. Numbers count by rank, whatever their scale."""
    if values.dtype == object:
        alike = 1.0 * (values[:, None] == values)
    else:
        ranks = rankdata(values, nan_policy="omit") / len(values)
        gaps = np.isnan(values)
        alike = np.where(
            gaps | gaps[:, None], gaps & gaps[:, None], 1 - abs(ranks[:, None] - ranks)
        )
    others = ~np.eye(len(values), dtype=bool)
    return others * (alike - alike[others].mean()) / (alike[others].std() or 1)
