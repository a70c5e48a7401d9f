"""Intervals for a mean that keep their coverage on small and skewed samples.

Student's interval is too short on the side of a long tail, because a small sample seldom holds a
value from there. Gaffke's bound allows for that: it adds one unseen value at the extreme, and
weights all values by a flat Dirichlet distribution. Each end here is the wider of the two.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, stdtrit

# A sample of this size is taken to show half of how far its values can stray.
_HALF_SEEN_AT = 20


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def of_mean(values: np.ndarray, reach: tuple[float, float], confidence: float) -> Estimate:
    """Estimates the mean from two or more values.

    `reach` says how far below and how far above their mean an unseen value may lie.
    """
    mean, tail = float(values.mean()), (1 - confidence) / 2
    residuals, size = values - mean, len(values)
    student = float(stdtrit(size - 1, 1 - tail) * residuals.std(ddof=1) / np.sqrt(size))
    below = max(student, _gaffke_margin(-residuals, reach[0], tail))
    above = max(student, _gaffke_margin(residuals, reach[1], tail))
    return Estimate(mean, mean - below, mean + above)


def likely_reach(residuals: np.ndarray) -> tuple[float, float]:
    """Guesses how far below and above the mean values can lie: further than those seen."""
    stretch = 1 + _HALF_SEEN_AT / len(residuals)
    return stretch * float(-residuals.min()), stretch * float(residuals.max())


def of_share(happened: np.ndarray, confidence: float) -> Estimate:
    """Estimates how often something happens, with Clopper and Pearson's exact interval."""
    hits, misses = int(happened.sum()), int((~happened).sum())
    low, high = clopper_pearson(hits, misses, (1 - confidence) / 2)
    return Estimate(float(happened.mean()), low, high)


def clopper_pearson(hits: int, misses: int, tail: float, unknown: int = 0) -> tuple[float, float]:
    """Bounds on a share, each wrong with probability `tail`, whatever the unknown cases are."""
    low = float(betaincinv(hits, misses + unknown + 1, tail)) if hits else 0.0
    high = 1 - float(betaincinv(misses, hits + unknown + 1, tail)) if misses else 1.0
    return low, high


def of_difference(first: Estimate, second: Estimate) -> Estimate:
    """Subtracts independent estimates. Their margins add in squares (Zou and Donner's MOVER)."""
    difference = first.value - second.value
    below = float(np.hypot(first.value - first.low, second.high - second.value))
    above = float(np.hypot(first.high - first.value, second.value - second.low))
    return Estimate(difference, difference - below, difference + above)


def _gaffke_margin(residuals: np.ndarray, reach: float, tail: float) -> float:
    """Returns how far above the sample's mean the true mean may lie.

    A beta distribution with the same range, mean and variance stands in for the weighted mean.
    """
    points = np.append(residuals, reach)
    lowest, width = points.min(), np.ptp(points)
    if width == 0:
        return 0.0
    scaled = (points - lowest) / width
    mean, variance = scaled.mean(), scaled.var() / (len(points) + 1)
    concentration = mean * (1 - mean) / variance - 1
    quantile = betaincinv(mean * concentration, (1 - mean) * concentration, 1 - tail)
    return float(lowest + width * quantile)
