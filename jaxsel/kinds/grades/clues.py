"""What is known of an output before it is graded, and may foretell its grade."""

from typing import NamedTuple, Self

import numpy as np

from jaxsel.core.metric import Array
from jaxsel.core.queries import output_queries
from jaxsel.data.pool import Pool

# The mean and the standard deviation of each clue's weight before any grade, in logits.
_AGREEMENT = 0.0, 4.0
_JUDGE_ON_OUTPUT, _JUDGE_ON_ITEM, _JUDGE_ON_MODEL = (1.0, 1.5), (0.0, 1.5), (1.5, 1.5)
_SIGNIFICANT = 2  # times the variance that noise alone would give


class Clues(NamedTuple):
    """F clues, which may be none. The grades decide how much each of them weighs."""

    values: Array  # [F, N, K] equal for equal outputs
    prior_weights: Array  # [F]
    prior_variances: Array  # [F] of the weights

    @classmethod
    def of(cls, pool: Pool) -> Self:
        shape, clues = pool.predictions.shape, []
        if pool.shares_outputs:
            clues.append(((pool.sharers - 1) / shape[1], *_AGREEMENT))
        if (judge := usable_judge(pool)) is not None:
            on_output, on_item, on_model = (_by_output(pool, each) for each in _judged(judge))
            priors, trust = (_JUDGE_ON_OUTPUT, _JUDGE_ON_ITEM, _JUDGE_ON_MODEL), _reliability(judge)
            for values, (mean, spread) in zip((on_output, on_item, on_model), priors, strict=True):
                clues.append((values, trust * mean, spread))
        return cls(
            values=np.array([values for values, _, _ in clues], np.float32).reshape(-1, *shape),
            prior_weights=np.array([mean for _, mean, _ in clues], np.float32),
            prior_variances=np.array([deviation**2 for _, _, deviation in clues], np.float32),
        )


def usable_judge(pool: Pool) -> np.ndarray | None:
    """A judge that has seen nothing of one model would make it look surely average."""
    if pool.judge is None or np.isnan(pool.judge).all(axis=0).any():
        return None
    return pool.judge


def _reliability(judge: np.ndarray) -> float:
    """The share of the variance among the judge's means of the models that is no mere noise."""
    scores = np.ma.masked_invalid(judge)
    noise = (scores.anom(axis=0).anom(axis=1).var(axis=0) / scores.count(axis=0)).mean()
    return float(max(1 - _SIGNIFICANT * noise / max(scores.mean(axis=0).var(), 1e-12), 0))


def _judged(judge: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each [N, K], around zero: the judge's scores, their item's mean and their model's mean."""
    on_model = np.nanmean(judge, axis=0)
    deviations = np.ma.masked_invalid(judge - on_model)
    on_item = deviations.mean(axis=1, keepdims=True).filled(0)
    on_model -= on_model.mean()
    return np.broadcast_arrays(deviations.filled(on_item) + on_model, on_item, on_model)


def _by_output(pool: Pool, values: np.ndarray) -> np.ndarray:
    """[N, K] The mean over all cells that hold the same output."""
    outputs = output_queries(pool.predictions)
    return np.bincount(outputs.ravel(), values.ravel())[outputs] / pool.sharers
