"""Draws of how a selection will end, in items.

They are [K, draws] of each model's value, up to a constant. Where models can only be compared in
pairs, they are [K, K, draws] of each model's lead over each other one.
"""

import numpy as np


def leads_of(finals: np.ndarray, model: int) -> np.ndarray:
    """[K, draws] Over each model."""
    return finals[model] - finals if finals.ndim == 2 else finals[model]


def gaps_of(finals: np.ndarray) -> np.ndarray:
    """[K, draws] The most by which any model leads each one."""
    return finals.max(axis=0) - finals if finals.ndim == 2 else finals.max(axis=0)


def values_of(finals: np.ndarray) -> np.ndarray:
    """[K, draws] By which the models are ranked."""
    return finals if finals.ndim == 2 else -gaps_of(finals)


def among(finals: np.ndarray, models: np.ndarray) -> np.ndarray:
    return finals[models] if finals.ndim == 2 else finals[np.ix_(models, models)]


def shaped_like(finals: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Changes [K, any] of the models' values, in the form of these finals."""
    return values if finals.ndim == 2 else values[:, None] - values


def circle_in(finals: np.ndarray, start: int) -> tuple[list[int], float]:
    """Models of which each is probably led by the next, and the chance that every model is led."""
    if finals.ndim == 2:
        return [], 0.0
    means, path = finals.mean(axis=2), [start]
    while (rival := int(means[:, path[-1]].argmax())) not in path:
        path.append(rival)
    circle = path[path.index(rival) :]
    return circle if circle[2:] else [], float((gaps_of(finals) > 0).all(axis=0).mean())
