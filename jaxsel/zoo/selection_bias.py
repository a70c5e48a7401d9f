"""Tunes real training runs at random and by TPE.

This follows §3.2 of "Trustworthy model evaluation on a budget".
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from scipy import stats

from jaxsel.core import intervals
from jaxsel.engine.runtime.chunks import Execution
from jaxsel.errors import missing_extra, require_count
from jaxsel.zoo.images import Images
from jaxsel.zoo.networks import Network
from jaxsel.zoo.training import PIECE, Course, train_many

SAMPLERS = ("random", "tpe")
_LEAST_RATE, _MOST_RATE = 1e-4, 1e-1
_LEAST_BATCH, _MOST_BATCH = 32, 1024
RANGES = {"learning_rate": (_LEAST_RATE, _MOST_RATE), "batch_size": (_LEAST_BATCH, _MOST_BATCH)}
EARLY = 16

Trial = Mapping[str, Any]


def study_bias(
    images: Images,
    network: Network,
    epochs: int,
    num_trials: int,
    seeds: Sequence[int],
    execution: Execution,
) -> list[Trial]:
    """Runs a study for each sampler and seed. They advance together, to train side by side."""
    require_count("trials", num_trials, least=3)
    try:
        import optuna
    except ImportError as error:
        raise missing_extra("TPE on real training runs", "train") from error
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    samplers = {
        "random": optuna.samplers.RandomSampler,
        "tpe": lambda seed: optuna.samplers.TPESampler(seed=seed, multivariate=False),
    }
    studies = {
        (name, seed): optuna.create_study(direction="maximize", sampler=samplers[name](seed))
        for name in SAMPLERS
        for seed in seeds
    }
    order = np.random.default_rng(0).permutation(len(images.labels))
    testing, training = (
        np.tile(rows, (len(studies), 1)) for rows in np.split(order, [len(order) // 3])
    )

    trials: list[Trial] = []
    execution.progress("trials", 0)
    for number in range(num_trials):
        asked = [study.ask() for study in studies.values()]
        rates = [t.suggest_float("learning_rate", _LEAST_RATE, _MOST_RATE, log=True) for t in asked]
        sizes = [t.suggest_int("batch_size", _LEAST_BATCH, _MOST_BATCH, step=PIECE) for t in asked]
        starts = np.array([seed * num_trials + number for _, seed in studies])
        courses = Course(starts, np.array(rates), np.array(sizes), training, testing)
        trained = train_many(network, epochs, images, courses, execution)
        accuracies = 100 * np.mean(
            trained.probabilities.argmax(axis=2) == images.labels[testing], 1
        )
        for (name, seed), trial, accuracy in zip(studies, asked, accuracies.tolist(), strict=True):
            studies[name, seed].tell(trial, accuracy)
            about = {"sampler": name, "seed": seed, "number": number}
            trials.append(about | trial.params | {"accuracy": accuracy})
        execution.progress("trials", 1)
    return trials


def by_seed(trials: Sequence[Trial], sampler: str, key: str) -> np.ndarray:
    """[seeds, trials] Returns one field of a sampler's trials."""
    own = [trial for trial in trials if trial["sampler"] == sampler]
    return np.reshape([trial[key] for trial in own], (own[-1]["number"] + 1, -1)).T


def summary(trials: Sequence[Trial]) -> Iterator[dict[str, Any]]:
    """Yields the means over the seeds, with 95% intervals. Learning rates are on a log scale."""
    for sampler in SAMPLERS:
        accuracy = by_seed(trials, sampler, "accuracy")
        for parameter, ends in RANGES.items():
            scale = np.log if parameter == "learning_rate" else np.asarray
            values = scale(by_seed(trials, sampler, parameter))
            measures = {
                "correlation": stats.pearsonr(values, accuracy, axis=1).statistic,
                "below_middle": np.mean(values < scale(ends).mean(), axis=1),
                "mean_accuracy": accuracy.mean(axis=1),
                f"best_at_{EARLY}": accuracy[:, :EARLY].max(axis=1),
                "best": accuracy.max(axis=1),
            }
            row: dict[str, Any] = {"sampler": sampler, "parameter": parameter}
            for key, found in measures.items():
                mean, reach = found.mean(), margin(found)
                row |= {key: mean, f"{key}_low": mean - reach, f"{key}_high": mean + reach}
            yield row


def margin(values: np.ndarray) -> float:
    """Returns the longer side of the mean's 95% interval, so that it can be printed as a ±."""
    mean = intervals.of_mean(values, intervals.likely_reach(values - values.mean()), 0.95)
    return max(mean.value - mean.low, mean.high - mean.value)
