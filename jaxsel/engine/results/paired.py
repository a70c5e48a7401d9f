"""Tests of the difference between two strategies that ran on the same pools."""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

ALPHA = 0.05


class Contrast(NamedTuple):
    """Ours less theirs. None is a difference that the data leave open, or an end with no bound."""

    difference: float | None
    low: float | None
    high: float | None
    p: float


def of_means(ours: np.ndarray, theirs: np.ndarray, alpha: float = ALPHA) -> Contrast:
    """Student's paired t test, on a value for each pool [R]."""
    from scipy.special import stdtr, stdtrit  # Slow to import, and a lone strategy can do without.

    differences = ours - theirs
    mean, freedom = float(differences.mean()), len(differences) - 1
    if not freedom:
        return Contrast(mean, None, None, 1.0)
    error = float(differences.std(ddof=1)) / math.sqrt(len(differences))
    if not error:  # Every pool gave the same difference, so all that is left is a sign test.
        return Contrast(mean, mean, mean, 0.5**freedom if mean else 1.0)
    reach = float(stdtrit(freedom, 1 - alpha / 2)) * error
    return Contrast(mean, mean - reach, mean + reach, 2 * float(stdtr(freedom, -abs(mean) / error)))


def of_final_gaps(ours: np.ndarray, theirs: np.ndarray, alpha: float = ALPHA) -> Contrast:
    """The t test on the last of the gaps [R, late labels], with one unseen pool against each end.

    By the end, a large gap is so rare that a sample may hold none, and the plain interval is then
    far too short. A gap that was seen late in some run could still occur.
    """
    lowered = of_means(np.append(ours[:, -1], 0), np.append(theirs[:, -1], theirs.max()), alpha)
    raised = of_means(np.append(ours[:, -1], ours.max()), np.append(theirs[:, -1], 0), alpha)
    assert lowered.difference is not None and raised.difference is not None
    has_sign = lowered.difference > 0 or raised.difference < 0
    p = max(lowered.p, raised.p) if has_sign else 1.0
    return Contrast(float(np.mean(ours[:, -1] - theirs[:, -1])), lowered.low, raised.high, p)


def of_crossings(
    ours: np.ndarray, theirs: np.ndarray, level: float, must_stay: bool, alpha: float = ALPHA
) -> Contrast:
    """Compares the labels at which two success curves reach a level, or stay there.

    That count belongs to the curve and not to a pool, so there is nothing to average. Instead, two
    counts are plausible together if both curves lie near the level there, given how the strategies'
    failures go together. The interval holds the differences of all plausible pairs, and `p` is that
    of the most plausible pair of equal counts. "Never" is one more count, which bounds a difference
    on one side only.

    Args:
        ours: [R, B] Whether each pool has a best model after 1, 2, … labels.
        theirs: The same for the other strategy.
        level: The share of pools to reach.
        must_stay: Whether success has to stay at the level, for the rest of the budget.
        alpha: The share of intervals that may miss.
    """
    never, limit = ours.shape[1] + 1, NormalDist().inv_cdf(alpha / 2) ** 2
    (our_count, our_scores), (their_count, their_scores) = (
        _crossing(found, level, must_stay) for found in (ours, theirs)
    )
    correlation = _correlation(
        ours[:, min(our_count, never - 1) - 1], theirs[:, min(their_count, never - 1) - 1]
    )
    p = math.erfc(math.sqrt(_distance(our_scores, their_scores, correlation).min() / 2))

    (our_first, our_last), (their_first, their_last) = map(_stretches, (our_scores, their_scores))
    distances = _distance(
        our_scores[:, our_first - 1, None], their_scores[:, None, their_first - 1], correlation
    )
    mine, other = np.nonzero(distances <= limit)
    low, high = our_first[mine] - their_last[other], our_last[mine] - their_first[other]
    return Contrast(
        difference=None if never in (our_count, their_count) else our_count - their_count,
        low=None if never in their_last[other] else int(low.min()),
        high=None if never in our_last[mine] else int(high.max()),
        p=p,
    )


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's correction: the chance that any true hypothesis gets a value below x is at most x."""
    order = np.argsort(p_values)
    corrected = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    return corrected.clip(max=1)[np.argsort(order)].tolist()


def _crossing(found: np.ndarray, level: float, must_stay: bool) -> tuple[int, np.ndarray]:
    """The count, and [2, B + 1] the z-scores of success just before and at each possible count."""
    size, successes = len(found), found.sum(axis=0)
    if must_stay:
        successes = np.minimum.accumulate(successes[::-1])[::-1]
    successes = np.maximum.accumulate(successes)
    before, at = (_z_scores(successes + half, size, level) for half in (-0.5, 0.5))
    count = 1 + int((successes < size * (level - 1e-9)).sum())
    return count, np.stack([np.append(-np.inf, before), np.append(at, np.inf)])


def _z_scores(successes: np.ndarray, size: int, level: float) -> np.ndarray:
    """The signed root of the binomial likelihood ratio, which suits a level near 1."""
    share = (successes / size).clip(1e-12, 1 - 1e-12)
    divergence = share * np.log(share / level) + (1 - share) * np.log((1 - share) / (1 - level))
    return np.sign(share - level) * np.sqrt(2 * size * divergence.clip(min=0))


def _correlation(ours: np.ndarray, theirs: np.ndarray) -> float:
    """Of two outcomes [R]. Two unseen pools on which they differ keep it below 1."""
    outcomes = np.append(ours, [0, 1]), np.append(theirs, [1, 0])
    return max(float(np.corrcoef(*outcomes)[0, 1]), 0)


def _distance(ours: np.ndarray, theirs: np.ndarray, correlation: float) -> np.ndarray:
    """The least squared Mahalanobis length of two z-scores, each within its range [2, ...]."""

    def starting_from(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        nearest = np.clip(0, *first)
        rest = np.clip(correlation * nearest, *second) - correlation * nearest
        return nearest**2 + rest**2 / (1 - correlation**2)

    return np.minimum(starting_from(ours, theirs), starting_from(theirs, ours))


def _stretches(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first and the last count of each stretch in which the scores do not change."""
    ends = 1 + np.flatnonzero((scores[:, 1:] != scores[:, :-1]).any(axis=0))
    return np.append(1, ends + 1), np.append(ends, scores.shape[1])
