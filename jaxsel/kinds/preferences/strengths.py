"""Bradley–Terry strengths: a model beats another with the chance sigmoid(its strength − theirs)."""

import numpy as np

_RIDGE = 0.01  # times the squared strengths; it keeps one that never lost finite
_MOST_STEPS = 100


def bradley_terry(wins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[K] The strengths around zero and their standard errors, from the row's wins [K, K]."""
    size, votes = len(wins), wins + wins.T
    strengths, centring = np.zeros(size), np.eye(size) - 1 / size
    for _ in range(_MOST_STEPS):
        chances = (1 + np.tanh((strengths[:, None] - strengths) / 2)) / 2
        weights = votes * chances * (1 - chances)
        information = np.diag(weights.sum(axis=1) + 2 * _RIDGE) - weights
        gradient = (wins - votes * chances).sum(axis=1) - 2 * _RIDGE * strengths
        step = np.linalg.solve(information, gradient)
        strengths += step / max(abs(step).max(), 1)
        if abs(step).max() < 1e-7:
            break
    covariance = centring @ np.linalg.inv(information) @ centring
    return strengths - strengths.mean(), np.sqrt(covariance.diagonal().clip(min=0))
