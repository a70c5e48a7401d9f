"""Tests whether trials were drawn at random, by comparing their order with shuffles of it.

Random trials are exchangeable whatever odds each variant had, so any statistic of their order
gives an exact test. This one adds up three signs of an optimiser:

1. A trial takes the variant of the earlier winners, rather than that of any earlier trial.
2. A trial takes hyperparameters like the earlier winners', rather than like any earlier trial's.
3. The later trials' hyperparameters crowd together.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy.stats import rankdata

from jaxsel.trials.columns import is_known

_SHUFFLES = 499
_SIGN_WEIGHTS = np.array([1, 2, 1])  # the second sign is the most telling by itself
_FIRST_TRIALS = 200  # the work grows with the square of their number
_ONE_WINNER_IN = 10  # the best tenth of the earlier trials count as winners
_OPENING = 10  # an optimiser draws about this many trials at random before it adapts
_NEARBY = 0.2  # likeness fades over this share of a hyperparameter's ranked values
_CELLS_AT_ONCE = 40_000  # keeps a batch of shuffles within the processor's cache


def p_value(scores: np.ndarray, groups: np.ndarray, parameters: Sequence[np.ndarray]) -> float:
    """Returns a small value if the trials follow the earlier winners. Higher scores are better."""
    trials = _without_reruns([groups, *parameters])[:_FIRST_TRIALS]
    same_variant = _likeness(groups[trials])
    same_settings = np.zeros_like(same_variant)
    for values in parameters:
        same_settings += _likeness(values[trials])

    orders = _orders(_codes(groups[trials]))
    batch_size = max(_CELLS_AT_ONCE // len(trials) ** 2, 1)
    signs = np.concatenate(
        [
            _signs(orders[start : start + batch_size], scores[trials], same_variant, same_settings)
            for start in range(0, len(orders), batch_size)
        ]
    )
    evidence = signs / signs.std(axis=0).clip(min=1e-3) @ _SIGN_WEIGHTS
    return float(np.mean(evidence >= evidence[0] - 1e-2))  # a tie within rounding counts against


def is_whole_grid(groups: np.ndarray, parameters: Sequence[np.ndarray]) -> bool:
    """Says whether every combination occurs equally often, overall or within each variant."""
    # The distinct values of a single hyperparameter would pass for a grid however they were drawn.
    if not parameters or (len(parameters) == 1 and len(set(groups)) == 1):
        return False
    if _is_product([groups, *parameters]):
        return True
    grids = [[values[groups == group] for values in parameters] for group in set(groups)]
    axes = max(sum(len(np.unique(values)) > 1 for values in grid) for grid in grids)
    return axes > 1 and all(map(_is_product, grids))


def _is_product(factors: Sequence[np.ndarray]) -> bool:
    levels = [_codes(values) for values in factors]
    counts = np.unique(levels, axis=1, return_counts=True)[1]
    combinations = math.prod(int(codes.max()) + 1 for codes in levels)
    return len(counts) == combinations and len(set(counts)) == 1


def _codes(values: np.ndarray) -> np.ndarray:
    """[T] Numbers the distinct values from 0. A gap counts as one more value."""
    return np.unique(values, return_inverse=True)[1]


def _without_reruns(factors: Sequence[np.ndarray]) -> np.ndarray:
    """Returns the trials to test. If each draw was run with several seeds, it counts once."""
    is_new = np.append(True, np.diff([_codes(values) for values in factors]).any(axis=0))
    has_reruns = is_new[:_OPENING].mean() <= 0.6 and is_new.sum() > 1
    return np.flatnonzero(is_new) if has_reruns else np.arange(len(is_new))


def _orders(variants: np.ndarray) -> np.ndarray:
    """[orders, T] Returns the true order, and then shuffles that are as likely as it is."""
    places, rng = np.arange(len(variants)), np.random.default_rng(0)
    shuffles = np.tile(places, (_SHUFFLES, 1))
    if _opens_in_blocks(variants):
        # The user set the order of the variants, so each keeps its places.
        for variant in np.unique(variants):
            own = variants == variant
            shuffles[:, own] = rng.permuted(shuffles[:, own], axis=1)
    else:
        # The test stays exact only among the orders that would also have taken this branch.
        shuffles = rng.permuted(shuffles, axis=1)
        shuffles = shuffles[~_opens_in_blocks(variants[shuffles])]
    return np.vstack([places, shuffles])


def _opens_in_blocks(variants: np.ndarray) -> np.ndarray:
    """Says whether the variants [..., T] were run one after another, and not mixed."""
    switches = np.diff(variants) != 0
    each_comes_once = switches.sum(axis=-1) == variants.max()
    return each_comes_once | (switches[..., : _OPENING - 1].sum(axis=-1) <= 1)


def _signs(
    orders: np.ndarray, scores: np.ndarray, same_variant: np.ndarray, same_settings: np.ndarray
) -> np.ndarray:
    """[orders, 3] Measures the three signs in each order."""
    # The places in each order, from the best score down. Of equal scores the earlier one wins.
    places = np.argsort(-scores[orders], axis=1, kind="stable")
    ranked = np.take_along_axis(orders, places, axis=1)

    # The next arrays are [orders, T - 1, T]: for each trial but the first, all the ranked trials.
    earlier = np.arange(1, len(scores), dtype=np.float32)[:, None]
    winners = np.ceil(earlier / _ONE_WINNER_IN)
    is_earlier = places.astype(np.float32)[:, None, :] < earlier
    is_winner = is_earlier & (is_earlier.cumsum(axis=2, dtype=np.int16) <= winners)
    weight = np.minimum(earlier / _OPENING, 1) ** 2  # the opening trials count for less
    contrast = is_winner * (weight / winners) - is_earlier * (weight / earlier)
    pairs = orders[:, 1:, None] * len(scores) + ranked[:, None, :]

    times = 1 + np.argsort(orders, axis=1)
    lateness = np.log(times) - np.log(times).mean(axis=1, keepdims=True)
    return np.column_stack(
        [
            np.einsum("otr,otr->o", contrast, same_variant.take(pairs)),
            np.einsum("otr,otr->o", contrast, same_settings.take(pairs)),
            (lateness @ same_settings * times).sum(axis=1),
        ]
    )


def _likeness(values: np.ndarray) -> np.ndarray:
    """[T, T] Returns how alike two trials' values are, with mean 0 and variance 1.

    Numbers count by rank, whatever their scale. A pair in which one trial lacks a value gets 0.
    """
    is_pair = np.outer(is_known(values), is_known(values)) & ~np.eye(len(values), dtype=bool)
    if not is_pair.any():
        return np.zeros(is_pair.shape, np.float32)
    if values.dtype == object:
        alike = (values[:, None] == values).astype(float)
    else:
        ranks = rankdata(values, nan_policy="omit") / is_known(values).sum()
        alike = np.exp(-abs(ranks[:, None] - ranks) / _NEARBY)
    centred = np.where(is_pair, alike - alike[is_pair].mean(), 0)
    return (centred / max(alike[is_pair].std(), 1e-6)).astype(np.float32)
