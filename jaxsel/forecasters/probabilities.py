"""The models' probabilities as features of the label model.

How sharp a model's scores are says little about how good it is. So each model is first given the
temperature that makes it as sharp as the median model, and the labels decide how far to trust it.
"""

import numpy as np

from jaxsel.data.pool import MISSING

_SURE = 1e-3  # a smaller probability counts as this, so that one item's scores cannot dominate
_SURE_TOGETHER = 1e-4  # the same for the mean over the models
_TINY = 1e-30  # stands for a probability of zero
_MOST_SHARPENING = 8
_SAMPLED_ITEMS = 1000  # enough for a median
_CELLS_AT_ONCE = 2**17  # of probabilities, so that they stay in the cache


def log_features(
    probabilities: np.ndarray, items: np.ndarray, models: np.ndarray, classes: np.ndarray
) -> np.ndarray:
    """[P, G, 1 + S] The log of the models' mean probability of each outcome, and of each one's.

    Args:
        probabilities: [N, K, C] Of the pool.
        items: [P] The item of each pattern.
        models: [S] The models to use.
        classes: [P, G] The class of each outcome. MISSING stands for all that are not listed.
    """
    powers = _powers(probabilities, models)
    features = np.empty((*classes.shape, 1 + len(models)), np.float32)
    step = max(1, _CELLS_AT_ONCE // probabilities[0].size)
    for start in range(0, len(items), step):
        rows = slice(start, start + step)
        tempered = _tempered(probabilities[items[rows]].take(models, axis=1), powers)
        is_listed = classes[rows, :, None] == np.arange(probabilities.shape[2])
        is_rest = (classes[rows, :, None] == MISSING) & ~is_listed.any(axis=1, keepdims=True)
        of_outcomes = (is_listed | is_rest).astype(np.float32) @ tempered
        pooled = of_outcomes @ np.full(len(models), 1 / len(models), np.float32)
        features[rows, :, 0] = np.log(pooled.clip(min=_SURE_TOGETHER))
        features[rows, :, 1:] = np.log(of_outcomes.clip(min=_SURE))
    return features


def _powers(probabilities: np.ndarray, models: np.ndarray) -> np.ndarray:
    """[S] Inverse temperatures. Sharpness is the median log odds of the top class to the next."""
    if probabilities.shape[2] < 2:
        return np.ones(len(models), np.float32)
    sample = probabilities[:: 1 + len(probabilities) // _SAMPLED_ITEMS, models].astype(np.float32)
    top_two = np.log(np.sort(sample, axis=2)[:, :, -2:].clip(min=_TINY))
    sharpness = np.median(top_two[:, :, 1] - top_two[:, :, 0], axis=0).clip(min=1e-3)
    return (np.median(sharpness) / sharpness).clip(max=_MOST_SHARPENING)


def _tempered(probabilities: np.ndarray, powers: np.ndarray) -> np.ndarray:
    """[N, C, S] The probabilities [N, S, C], each model's raised to its power and normalised."""
    logs = np.log(probabilities.swapaxes(1, 2).astype(np.float32, order="C").clip(min=_TINY))
    raised = np.exp((powers * logs).clip(min=-80))  # denormal numbers would be slow
    return raised / np.einsum("ncs->ns", raised)[:, None]
