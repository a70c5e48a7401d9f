"""The thesis's measures of a strategy, with the intervals that it lacks.

They all start from `gaps` [R, B]: the points by which the recommended model trails the pool's
best, in each realisation, after 1, 2, … labels.
"""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from jaxsel.engine.protocol import Protocol

TARGET = Protocol.success_level
HORIZON = Protocol.regret_horizon
_NEAR_TIE = 1.02
_Z = NormalDist().inv_cdf(0.975)


def summarise(
    gaps: np.ndarray, level: float = TARGET, horizon: int = HORIZON
) -> dict[str, float | int | None]:
    """Label counts are None where the budget was not enough.

    The interval of `labels_to_90` runs from where the band of the success curve first touches 90%
    to where it first lies wholly above. That needs at least 45 realisations.
    """
    (size, budget), (reach, stay) = gaps.shape, count_names(level)
    successes = (gaps == 0).sum(axis=0)
    success_low, success_high = _success_band(successes, size)
    counts = {
        reach: labels_to_reach(successes / size, level),
        f"{reach}_low": labels_to_reach(success_high, level),
        f"{reach}_high": labels_to_reach(success_low, level),
        stay: labels_to_stay(successes / size, level),
    }
    regret = _mean_of_worst(np.sort(gaps[:, :horizon].sum(axis=1))[:, None], dropped=0)
    ends = zip(("", "_low", "_high"), regret, strict=True)
    within_budget = {key: int(n) if n <= budget else None for key, n in counts.items()}
    return {**within_budget, **{f"regret_{horizon}{end}": value.item() for end, value in ends}}


def count_names(level: float) -> tuple[str, str]:
    """The names of the labels to reach this level of success, and to stay at it."""
    return f"labels_to_{100 * level:g}", f"labels_to_stay_{100 * level:g}"


def labels_to_reach(success: np.ndarray, level: float = TARGET) -> np.ndarray:
    """The labels at which success [..., B] first reaches the level, or B + 1 if it never does."""
    reached = success >= level - 1e-9
    return np.where(reached.any(axis=-1), reached.argmax(axis=-1), success.shape[-1]) + 1


def labels_to_stay(success: np.ndarray, level: float = TARGET) -> np.ndarray:
    """The labels from which success [..., B] stays at the level, or B + 1 if it does not."""
    return labels_to_reach(np.minimum.accumulate(success[..., ::-1], axis=-1)[..., ::-1], level)


def best_of_grid(
    stays_from: Sequence[float | None], epsilons: Sequence[float], final_success: Sequence[float]
) -> int:
    """The variant that stays at 90% soonest, and of those within 2% the highest ε (§5.2).

    None means that a variant never stays there. If none does, the one that ends highest is best.
    """
    staying = {variant: labels for variant, labels in enumerate(stays_from) if labels is not None}
    if not staying:
        return max(range(len(epsilons)), key=lambda v: (final_success[v], epsilons[v]))
    close = [v for v, labels in staying.items() if labels <= min(staying.values()) * _NEAR_TIE]
    return max(close, key=lambda v: (epsilons[v], -staying[v]))


def curves(gaps: np.ndarray) -> dict[str, np.ndarray]:
    """[B] Each measure after each number of labels, with 95% bands."""
    size, budget = gaps.shape
    successes = (gaps == 0).sum(axis=0)
    success_low, success_high = _success_band(successes, size)
    ranked = np.sort(gaps, axis=0)
    gap_90, gap_90_low, gap_90_high = _mean_of_worst(ranked, dropped=size // 10)
    return {
        "labels": np.arange(1, budget + 1),
        "success": successes / size,
        "success_low": success_low,
        "success_high": success_high,
        "regret": gaps.mean(axis=0),
        "gap_90": gap_90,
        "gap_90_low": gap_90_low,
        "gap_90_high": gap_90_high,
        "gap_percentile_90": np.quantile(ranked, 0.9, axis=0),
    }


def _success_band(successes: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """[B] Wilson's interval for the share of successes, with the continuity correction."""

    def lower_end(count: np.ndarray) -> np.ndarray:
        count = np.maximum(count - 0.5, 0)
        reach = _Z * np.sqrt(count * (size - count) / size + _Z**2 / 4)
        return ((count + _Z**2 / 2 - reach) / (size + _Z**2)).clip(min=0)

    return lower_end(successes), 1 - lower_end(size - successes)


def _mean_of_worst(ranked: np.ndarray, dropped: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """[B] The mean of the sorted gaps without the least ones, and the ends of its interval.

    Late in a run only a few gaps are above zero, and a normal interval is then far too short.
    This is Fay and Feuer's gamma interval, with one unseen gap at each end: zero, or the largest.
    """
    size, kept = len(ranked), len(ranked) - dropped
    mean = ranked[dropped:].mean(axis=0)
    variance = ranked.var(axis=0) * size / kept**2  # trimming can only lower it
    # A gap that was seen at half as many labels, or before all became zero, could still occur.
    places = np.arange(mean.size)
    largest = ranked[-1, np.maximum.accumulate(np.where(ranked[-1] > 0, places, 0))]
    unseen = np.maximum(largest, largest[places // 2]) / kept
    low = _gamma_quantile(mean - mean / kept, variance + (mean / kept) ** 2, -_Z)
    return mean, low, _gamma_quantile(mean + unseen, variance + unseen**2, _Z)


def _gamma_quantile(mean: np.ndarray, variance: np.ndarray, z: float) -> np.ndarray:
    """Wilson and Hilferty's formula, which spares every run the import of SciPy."""
    ninth = variance / (9 * np.square(mean).clip(min=1e-30))
    return mean * (1 - ninth + z * np.sqrt(ninth)).clip(min=0) ** 3


def right_at(gaps: np.ndarray, columns: np.ndarray, protocol: Protocol) -> np.ndarray:
    """[R] Whether each run is within the tolerance, in its own column of the gaps."""
    return gaps[np.arange(len(gaps)), columns] <= protocol.tolerance + 1e-9


def stopping(
    gaps: np.ndarray, confidence: np.ndarray, protocol: Protocol
) -> dict[str, float | None]:
    """Stops each run when it is first sure enough. Both arrays are [R, B + 1], from no labels."""
    when = first_stops(confidence, protocol)
    stops = (confidence >= np.float32(protocol.confidence)).any(axis=1)
    right = right_at(gaps, when, protocol)
    return {
        "stop_share": float(stops.mean()),
        "stop_labels": float(when.mean()),
        "stop_correct": float(right[stops].mean()) if stops.any() else None,
    }


def first_stops(confidence: np.ndarray, protocol: Protocol) -> np.ndarray:
    """The labels at which confidence [..., B + 1] is first high enough, or else the budget."""
    sure = confidence >= np.float32(protocol.confidence)
    return np.where(sure.any(axis=-1), sure.argmax(axis=-1), protocol.budget)
