"""How far each sampler's trials mislead, with 95% bootstrap intervals over the repetitions."""

import warnings
from typing import Any

import numpy as np

from jaxsel.engine.metrics import resampled_means
from jaxsel.trials import welch
from jaxsel.trials.benchmarks import Benchmark
from jaxsel.trials.study import Study


def summary(study: Study) -> list[dict[str, Any]]:
    """A row for each sampler and budget, as in summary.csv."""
    about = {"dataset": study.benchmark.name, "source": study.benchmark.source}
    return [
        about | {"sampler": name, "trials": trials} | measure(study.benchmark, rows)
        for (name, trials), rows in study.tried.items()
    ]


def measure(benchmark: Benchmark, rows: np.ndarray) -> dict[str, float]:
    """Of the rows [R, T] that were tried. Errors are the estimate less the truth."""
    scores = benchmark.scores[rows]
    members = [benchmark.groups[rows] == group for group in range(len(benchmark.group_names))]
    samples = [welch.Sample.of(scores, mask) for mask in members]
    bests = [scores.max(axis=1, where=mask, initial=-np.inf) for mask in members]
    errors = {
        "mean_error": np.column_stack([sample.mean for sample in samples]) - benchmark.means,
        "best_error": np.column_stack(bests) - benchmark.bests,
    }

    # From here on the first axis holds the estimate, and then its bootstrap resamples.
    found, by_group = {}, {}
    with np.errstate(invalid="ignore", divide="ignore"):
        for name, values in errors.items():
            is_known = np.isfinite(values)  # a repetition may miss a group altogether
            by_group[name] = _means(np.where(is_known, values, 0)) / _means(is_known)
            found[name] = by_group[name].mean(axis=1)
            found[f"{name}_absolute"] = abs(by_group[name]).mean(axis=1)
        odds = _odds(_means(np.column_stack([sample.size for sample in samples])))
        by_group["sampling_bias"] = 100 * (odds / _odds(benchmark.sizes) - 1)
    found["sampling_bias"] = by_group["sampling_bias"][:, 0]

    low, high = welch.difference(samples[0], samples[1])
    truth = benchmark.means[0] - benchmark.means[1]
    found["wrong_conclusion"] = _means(~(low > 0))
    found["reversed_conclusion"] = _means(high < 0)
    found["interval_misses"] = _means((low > truth) | (high < truth))
    for name, values in by_group.items():
        for group, column in zip(benchmark.group_names, values.T, strict=True):
            found[f"{name}:{group}"] = column

    row: dict[str, float] = {}
    with warnings.catch_warnings(action="ignore"):  # an interval may have no value at all
        for name, values in found.items():
            ends = np.nanquantile(values[1:], [0.025, 0.975], method="inverted_cdf").tolist()
            row |= {name: float(values[0]), f"{name}_low": ends[0], f"{name}_high": ends[1]}
    return row


def _means(values: np.ndarray) -> np.ndarray:
    return np.concatenate([values.mean(axis=0, keepdims=True), resampled_means(values)])


def _odds(sizes: np.ndarray) -> np.ndarray:
    """Each group's size over all the others'."""
    return sizes / (sizes.sum(axis=-1, keepdims=True) - sizes)
