"""Measures how often the audit flags a study, and how often the intervals on trials cover."""

import multiprocessing
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from experiments.budgets import benchmark
from experiments.output import Cell, write_table
from experiments.study import Study
from jaxsel.trials import measures
from jaxsel.trials.audit import audit, compare, describe_groups
from jaxsel.trials.benchmarks import Benchmark
from jaxsel.zoo import selection_bias

Scores = Callable[[np.random.Generator, int], np.ndarray]


def _failing(share: float) -> Scores:
    """Makes scores near 0.9, of which a share fail and score 0.1. Their mean is subtracted."""
    mean = 0.9 - 0.8 * share
    return lambda rng, n: np.where(rng.random(n) < share, 0.1, rng.normal(0.9, 0.02, n)) - mean


# Each has a true mean of 0.
SCORES: dict[str, Scores] = {
    "normal": lambda rng, n: rng.normal(size=n),
    "exponential": lambda rng, n: rng.exponential(size=n) - 1,
    "log-normal": lambda rng, n: rng.lognormal(size=n) - np.exp(0.5),
    "20% fail": _failing(0.2),
    "5% fail": _failing(0.05),
}
_GROUP_SIZES = ((5, 5), (3, 17), (10, 10), (25, 25), (100, 100), (5,) * 8)


def audit_rates(study: Study) -> None:
    """Counts how many of Optuna's studies the audit flags."""
    from experiments.family_studies import OBJECTIVES, SAMPLERS

    seeds, cells = range(study.realisations), []
    with multiprocessing.get_context("spawn").Pool() as workers:
        for objective in OBJECTIVES:
            for sampler in SAMPLERS:
                flags = workers.starmap(flags_families, [(objective, sampler, s) for s in seeds])
                cells.append(Cell(objective, sampler, 100 * np.mean(flags)))
        for sampler, times in {"TPE": 1, "univariate TPE": 1, "random": 4}.items():
            jobs = [(sampler, seed) for seed in range(times * study.realisations)]
            flags = workers.starmap(flags_benchmark, jobs)
            cells.append(Cell(benchmark().title, sampler, 100 * np.mean(flags)))
    write_table(study.folder / "audit", "Studies that the audit flags, in percent", cells)


def flags_families(objective: str, sampler: str, seed: int) -> bool:
    from experiments.family_studies import run

    return audit(run(objective, sampler, seed).trials_dataframe(), by="family").adaptive


def audit_rates_without_variants(study: Study) -> None:
    """Counts how many of Optuna's studies the audit flags when it is told of no variants."""
    from experiments.family_studies import OBJECTIVES, SETUPS

    cells = []
    for objective in OBJECTIVES:
        for setup in SETUPS:
            flags = [flags_study(objective, setup, seed) for seed in range(study.realisations)]
            cells.append(Cell(objective, setup, 100 * np.mean(flags)))
    title = "Studies that the audit flags without --by, in percent"
    write_table(study.folder / "audit_without_variants", title, cells)


def flags_study(objective: str, setup: str, seed: int) -> bool:
    from experiments.family_studies import SETUPS

    return audit(SETUPS[setup](objective, seed)).adaptive


def flags_benchmark(sampler: str, seed: int) -> bool:
    from optuna.samplers import RandomSampler, TPESampler

    from experiments.optuna_baseline import optimise

    samplers = {
        "TPE": TPESampler(seed=seed),
        "univariate TPE": TPESampler(seed=seed, multivariate=False),
        "random": RandomSampler(seed),
    }
    trials = optimise(benchmark(), samplers[sampler], 64).trials_dataframe()
    return audit(trials, by="family").adaptive


def interval_coverage(study: Study) -> None:
    """Counts how often each 95% interval holds the true value."""
    runs = 10 * study.realisations
    tables = {
        "audit_coverage": ("The audit's mean and lead", _audit_cells(runs)),
        "samplers_coverage": (f"Random trials on {benchmark().title}", _samplers_cells(runs)),
        "bias_coverage": ("The ± of the selection bias study", _bias_cells(runs)),
    }
    for file, (title, cells) in tables.items():
        write_table(study.folder / file, f"{title}: coverage in percent", cells)


def audit_coverage(
    scores: Scores, sizes: Sequence[int], runs: int, confidence: float = 0.95
) -> dict[str, float]:
    """Returns the coverage of the first variant's mean and of the lead, among equal variants."""
    rng, covered = np.random.default_rng(0), []
    for _ in range(runs):
        scores_of = {f"variant {n}": scores(rng, size) for n, size in enumerate(sizes)}
        mean = describe_groups(scores_of, False, confidence)[0].mean_interval
        ranked = dict(sorted(scores_of.items(), key=lambda group: -group[1].mean()))
        lead = compare(ranked, False, confidence)
        assert mean and lead
        covered.append([low <= 0 <= high for low, high in (mean, lead.interval)])
    return dict(zip(("mean", "lead"), np.mean(covered, axis=0).tolist(), strict=True))


def samplers_coverage(
    table: Benchmark, trials: int, repetitions: int, runs: int
) -> dict[str, float]:
    """Returns each measure's coverage for random trials. A far larger study gives the truth."""
    rng = np.random.default_rng(0)

    def measured(repetitions: int) -> dict[str, float]:
        return measures.measure(table, rng.integers(len(table.scores), size=(repetitions, trials)))

    truth, found = measured(50_000), [measured(repetitions) for _ in range(runs)]
    # A study that met a group less than twice states no interval, and so cannot miss.
    return {
        key: 1 - sum(f[f"{key}_low"] > value or f[f"{key}_high"] < value for f in found) / runs
        for key, value in truth.items()
        if f"{key}_low" in truth
    }


def bias_coverage(scores: Scores, seeds: int, runs: int) -> float:
    rng = np.random.default_rng(0)
    samples = [scores(rng, seeds) for _ in range(runs)]
    return float(np.mean([abs(own.mean()) <= selection_bias.margin(own) for own in samples]))


def _audit_cells(runs: int) -> Iterator[Cell]:
    for name, scores in SCORES.items():
        for sizes in _GROUP_SIZES:
            for key, share in audit_coverage(scores, sizes, runs).items():
                yield Cell(f"{name} (simulated), {key}", "+".join(map(str, sizes)), 100 * share)


def _samplers_cells(runs: int) -> Iterator[Cell]:
    for repetitions in (20, 100):
        for trials in (4, 32, 128):
            for key, share in samplers_coverage(benchmark(), trials, repetitions, runs).items():
                yield Cell(key, f"{repetitions} × {trials} trials", 100 * share)


def _bias_cells(runs: int) -> Iterator[Cell]:
    for name, scores in SCORES.items():
        for seeds in (5, 20):
            share = bias_coverage(scores, seeds, runs)
            yield Cell(f"{name} (simulated)", f"{seeds} seeds", 100 * share)
