"""Labelling at random: what every other strategy has to beat."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np

from jaxsel.core.metric import Metric
from jaxsel.data.pool import Pool
from jaxsel.kinds.grades.metric import MeanGrade
from jaxsel.kinds.preferences.metric import Preference
from jaxsel.strategies.bandits import every_output
from jaxsel.strategies.contract import Params, Strategy
from jaxsel.strategies.duels import every_pair

UNSEEN_VARIANCE = 0.5
"""Of each model's total on new items: any two may differ on one more item than they did here."""


def random() -> Strategy:
    """Any item on which the models disagree. This is the thesis's "Random"."""
    return Strategy(name="random", prepare=_all_tied, order=as_prepared, takes_numbers=True)


def uniform() -> Strategy:
    """Any item at all, as in an ordinary test set. All models, or all pairs, get equally many."""
    return dataclasses.replace(
        random(), name="uniform", takes_unanimous=True, for_metric=_uniform_for
    )


def _uniform_for(metric: Metric) -> Strategy:
    if isinstance(metric, Preference):
        return every_pair()
    return every_output() if isinstance(metric, MeanGrade) else uniform()


def as_prepared(values: jax.Array, params: Params, key: jax.Array) -> jax.Array:
    """[N] The `order` of a strategy whose `prepare` has done all the work."""
    return values


def draw_by_weight(weights: jax.Array, params: Params, key: jax.Array) -> jax.Array:
    """[N] The `order` of drawing items by weight, without replacement."""
    return jnp.log(weights) + jax.random.gumbel(key, weights.shape, jnp.float32)


@functools.cache
def standard_draws(rows: int, draws: int, seed: int = 0) -> np.ndarray:
    """[rows, draws] Normal, and the same every time, so that the same answers give one verdict."""
    half = np.random.RandomState(seed).standard_normal((rows, draws // 2))
    return (np.hstack([half, -half]) / half.std(axis=1, keepdims=True)).astype(np.float32)


def _all_tied(pool: Pool) -> np.ndarray:
    return np.zeros(len(pool.predictions), np.float32)
