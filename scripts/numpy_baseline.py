"""Model Picker as §4.2.1 of the thesis runs it: NumPy over items and models, a loop over classes.

A whole grid would take days, so its time is estimated from a sample of steps.
"""

import multiprocessing
import time

import numpy as np
from scipy import stats

from jaxsel.data.collection import Collection

_SAMPLED_STEPS = 6
_LEAST_SECONDS = 4


def expected_entropies(
    predictions: np.ndarray, posterior: np.ndarray, gamma: float, num_classes: int
) -> np.ndarray:
    beliefs = np.tile(posterior, (len(predictions), 1))
    total = np.zeros(len(predictions))
    for label in range(num_classes):
        rewarded = (predictions == label).astype(int)
        updated = beliefs * np.power(gamma, rewarded)
        normalised = updated / np.tile(updated.sum(axis=1, keepdims=True), (1, len(posterior)))
        total += stats.entropy(normalised.T, base=2) / num_classes
    return total


def seconds_per_run(predictions: np.ndarray, num_classes: int) -> float:
    """To label all of these disagreeing items, from steps spread evenly over the run."""
    posterior = np.random.default_rng(0).dirichlet(np.ones(predictions.shape[1]))
    sizes = (np.arange(_SAMPLED_STEPS) + 0.5) / _SAMPLED_STEPS * len(predictions)
    started, steps = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - started) < _LEAST_SECONDS:
        for size in sizes:
            unlabelled = list(range(round(size)))
            expected_entropies(
                predictions[unlabelled], posterior, 0.57 / 0.43, num_classes
            ).argmin()
            steps += 1
    return elapsed / steps * len(predictions)


def seconds_per_grid(collection: Collection, num_runs: int, pool_size: int, cores: int) -> float:
    """With a realisation on every core at once, as the thesis has it."""
    jobs = []
    for core in range(cores):
        items = np.random.default_rng(core).choice(collection.num_items, pool_size, replace=False)
        pool = collection.pool(items)
        jobs.append((pool.predictions[pool.disagreeing].astype(int), collection.num_classes))
    with multiprocessing.get_context("spawn").Pool(cores) as workers:
        return float(np.mean(workers.starmap(seconds_per_run, jobs))) * num_runs / cores
