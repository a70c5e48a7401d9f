"""Optuna's studies over a few model families, each with hyperparameters of its own."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import optuna

optuna.logging.set_verbosity(optuna.logging.WARNING)

Objective = Callable[[optuna.Trial], float]
FAMILIES = ("a", "b", "c", "d")
KERNELS = ("rbf", "poly", "linear")


def bowls(peaks: Sequence[float], depth: float, noise: float, seed: int) -> Objective:
    """A simulated score that falls with the squared distance from each family's optimum."""
    rng = np.random.default_rng(seed)
    peak_of = dict(zip(FAMILIES, rng.permutation(peaks), strict=False))
    optimum_of = {family: rng.uniform(0.1, 0.9, 2) for family in peak_of}

    def objective(trial: optuna.Trial) -> float:
        family = trial.suggest_categorical("family", list(peak_of))
        point = [trial.suggest_float(f"{family}_{axis}", 0, 1) for axis in "xy"]
        distance = np.square(point - optimum_of[family]).sum()
        return peak_of[family] - depth * distance + rng.normal(0, noise)

    return objective


def mixed(seed: int) -> Objective:
    """A simulated score over whole numbers, categories and log scales, with ties and divergence."""
    rng = np.random.default_rng(seed)

    def objective(trial: optuna.Trial) -> float:
        family = trial.suggest_categorical("family", ["linear", "forest", "neighbours", "network"])
        if family == "linear":
            strength = trial.suggest_float("strength", 1e-4, 1e2, log=True)
            score = 0.84 - 0.004 * np.log10(strength) ** 2
        elif family == "forest":
            trees, depth = trial.suggest_int("trees", 10, 300), trial.suggest_int("depth", 2, 16)
            trial.suggest_categorical("criterion", ["gini", "entropy"])
            score = 0.88 - 0.5 / trees - 0.2 / depth
        elif family == "neighbours":
            is_weighted = trial.suggest_categorical("weighted", [False, True])
            score = 0.85 - 0.002 * abs(trial.suggest_int("k", 1, 40) - 9) + 0.005 * is_weighted
        else:
            rate = trial.suggest_float("rate", 1e-5, 1, log=True)
            width = trial.suggest_categorical("width", [32, 64, 128, 256])
            dropout = trial.suggest_float("dropout", 0, 0.6)
            score = 0.89 - 0.02 * (np.log10(rate) + 2.5) ** 2 - 1 / width - 0.03 * dropout
            score = 0.1 if rate > 0.2 else score
        return round(score + rng.normal(0, 0.005), 3)

    return objective


def svc_kernels(seed: int) -> Objective:
    """The real accuracy of scikit-learn's SVC on 150 digits, after training on 150 others."""
    from sklearn.datasets import load_digits
    from sklearn.svm import SVC

    images, labels = load_digits(return_X_y=True)
    training, testing = np.random.default_rng(seed).permutation(len(labels))[:300].reshape(2, -1)

    def objective(trial: optuna.Trial) -> float:
        kernel = trial.suggest_categorical("family", KERNELS)
        model = SVC(kernel=kernel, C=trial.suggest_float("C", 1e-3, 1e3, log=True))
        if kernel != "linear":
            model.gamma = trial.suggest_float("gamma", 1e-4, 1, log=True)
        if kernel == "poly":
            model.degree = trial.suggest_int("degree", 2, 5)
        model.fit(images[training] / 16, labels[training])
        return model.score(images[testing] / 16, labels[testing])

    return objective


OBJECTIVES: dict[str, Callable[[int], Objective]] = {
    "4 families far apart (simulated)": functools.partial(bowls, [0.9, 0.8, 0.7, 0.6], 0.1, 0.01),
    "4 families close (simulated)": functools.partial(bowls, [0.83, 0.82, 0.81, 0.8], 0.2, 0.01),
    "3 equal families (simulated)": functools.partial(bowls, [0.8, 0.8, 0.8], 0.2, 0.01),
    "4 equal, noisy families (simulated)": functools.partial(bowls, [0.8] * 4, 0.05, 0.03),
    "4 families of mixed settings (simulated)": mixed,
    "3 SVC kernels on the digits": svc_kernels,
}


class UnequalOdds(optuna.samplers.RandomSampler):
    """Draws at random, but each family is three times as likely as the next."""

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self._family_rng = np.random.default_rng([seed, 1])

    def sample_independent(
        self, study: optuna.Study, trial: Any, param_name: str, param_distribution: Any
    ) -> Any:
        if param_name != "family":
            return super().sample_independent(study, trial, param_name, param_distribution)
        odds = 3.0 ** -np.arange(len(param_distribution.choices))
        return param_distribution.choices[self._family_rng.choice(len(odds), p=odds / odds.sum())]


SAMPLERS: dict[str, Callable[[int], optuna.samplers.BaseSampler]] = {
    "TPE": lambda seed: optuna.samplers.TPESampler(seed=seed),
    "random": optuna.samplers.RandomSampler,
    "random, unequal odds": UnequalOdds,
}


def run(objective: str, sampler: str, seed: int, trials: int = 50) -> optuna.Study:
    study = optuna.create_study(direction="maximize", sampler=SAMPLERS[sampler](seed))
    study.optimize(OBJECTIVES[objective](seed), trials)
    return study


def run_pruned(objective: str, seed: int, finished: int = 50) -> optuna.Study:
    """Random trials, of which those in the worst quarter of the finished ones so far are pruned."""
    pruner, score = optuna.pruners.PercentilePruner(75), OBJECTIVES[objective](seed)
    study = optuna.create_study(
        direction="maximize", sampler=SAMPLERS["random"](seed), pruner=pruner
    )
    while finished:
        trial = study.ask()
        trial.report(value := score(trial), step=0)
        if trial.should_prune():
            study.tell(trial, state=optuna.trial.TrialState.PRUNED)
        else:
            study.tell(trial, value)
            finished -= 1
    return study


SETUPS: dict[str, Callable[[str, int], optuna.Study]] = {
    "TPE": lambda objective, seed: run(objective, "TPE", seed),
    "random": lambda objective, seed: run(objective, "random", seed),
    "random, pruned": run_pruned,
}
