"""Measures how far each sampler's trials mislead, with 95% intervals over the repetitions."""

import math
from typing import Any

import numpy as np

from jaxsel.core import intervals
from jaxsel.core.intervals import Estimate
from jaxsel.trials import welch
from jaxsel.trials.benchmarks import Benchmark
from jaxsel.trials.study import Study

_CONFIDENCE = 0.95


def summary(study: Study) -> list[dict[str, Any]]:
    """Returns a row for each sampler and budget, as in summary.csv."""
    about = {"dataset": study.benchmark.name, "source": study.benchmark.source}
    return [
        about | {"sampler": name, "trials": trials} | measure(study.benchmark, rows)
        for (name, trials), rows in study.tried.items()
    ]


def measure(benchmark: Benchmark, rows: np.ndarray) -> dict[str, float]:
    """Measures the rows [R, T] that were tried. An error is the estimate less the truth."""
    scores = benchmark.scores[rows]
    members = [benchmark.groups[rows] == group for group in range(len(benchmark.group_names))]
    samples = [welch.Sample.of(scores, mask) for mask in members]
    bests = [scores.max(axis=1, where=mask, initial=-np.inf) for mask in members]
    errors = {
        "mean_error": np.column_stack([sample.mean for sample in samples]) - benchmark.means,
        "best_error": np.column_stack(bests) - benchmark.bests,
    }
    # However alike the repetitions are, one extreme trial could move an estimate this far.
    score_range = float(np.ptp(benchmark.scores))
    least_reach = dict.fromkeys(errors, score_range / rows.shape[1])
    if any((sample.size == 1).any() for sample in samples):
        least_reach["best_error"] = score_range  # a lone trial is the best, however bad it is

    found, by_group = {}, {}
    for name, values in errors.items():
        found[name] = _mean_over_groups(values, least_reach[name])
        found[f"{name}_absolute"] = _absolute_mean_over_groups(values, least_reach[name])
        by_group[name] = [_mean(own, least_reach[name]) for own in values.T]
    shares = benchmark.sizes / benchmark.sizes.sum()
    by_group["sampling_bias"] = list(map(_sampling_bias, members, shares))
    found["sampling_bias"] = by_group["sampling_bias"][0]

    low, high = welch.difference(samples[0], samples[1])
    truth = benchmark.means[0] - benchmark.means[1]
    found["wrong_conclusion"] = intervals.of_share(~(low > 0), _CONFIDENCE)
    found["reversed_conclusion"] = intervals.of_share(high < 0, _CONFIDENCE)
    found["interval_misses"] = intervals.of_share((low > truth) | (high < truth), _CONFIDENCE)
    for name, estimates in by_group.items():
        for group, estimate in zip(benchmark.group_names, estimates, strict=True):
            found[f"{name}:{group}"] = estimate

    row: dict[str, float] = {}
    for name, estimate in found.items():
        row |= {name: estimate.value, f"{name}_low": estimate.low, f"{name}_high": estimate.high}
    return row


def _mean(values: np.ndarray, least_reach: float, confidence: float = _CONFIDENCE) -> Estimate:
    """Averages over the repetitions [R], leaving out those that never tried the group."""
    values = values[np.isfinite(values)]
    if len(values) < 2:
        return Estimate(float(values[0]) if len(values) else math.nan, math.nan, math.nan)
    below, above = intervals.likely_reach(values - values.mean())
    return intervals.of_mean(values, (max(below, least_reach), max(above, least_reach)), confidence)


def _mean_over_groups(errors: np.ndarray, least_reach: float) -> Estimate:
    """Averages errors [R, G] over the repetitions, and then over the groups."""
    is_known = np.isfinite(errors)
    means = np.array([_mean(own, least_reach).value for own in errors.T])
    if is_known.sum(axis=0).min() < 2:
        return Estimate(float(means.mean()), math.nan, math.nan)
    # A repetition weighs more in the mean of a group that few others tried (the delta method).
    influence = np.where(is_known, errors - means, 0) / is_known.mean(axis=0)
    return _mean(means.mean() + influence.mean(axis=1), least_reach)


def _absolute_mean_over_groups(errors: np.ndarray, least_reach: float) -> Estimate:
    """Drops each group's sign before averaging, from intervals that hold for all groups at once."""
    level = 1 - (1 - _CONFIDENCE) / errors.shape[1]
    means, lows, highs = np.array([_mean(own, least_reach, level) for own in errors.T]).T
    nearest, furthest = abs(np.clip(0, lows, highs)), np.maximum(-lows, highs)
    return Estimate(float(abs(means).mean()), float(nearest.mean()), float(furthest.mean()))


def _sampling_bias(is_member: np.ndarray, true_share: float) -> Estimate:
    """Says by how many percent a group's odds among the trials [R, T] exceed its true odds."""
    shares = np.clip(_mean(is_member.mean(axis=1), least_reach=1 / is_member.shape[1]), 0, 1)
    with np.errstate(divide="ignore"):
        value, low, high = 100 * (_odds(shares) / _odds(np.array(true_share)) - 1)
    return Estimate(float(value), float(low), float(high))


def _odds(share: np.ndarray) -> np.ndarray:
    return share / (1 - share)
