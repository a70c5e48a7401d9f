"""Live races: after an edit, and with repeats of simulated noisy grades."""

import functools
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

import jaxsel
from experiments.output import Cell, cell, write_table
from experiments.study import Study, real_collections
from jaxsel.data.collection import Collection

_PROMPTS, _ITEMS = 12, 300


def edited_races(study: Study) -> None:
    """Twelve real models play the prompts. An edit turns the winner into a thirteenth."""
    cells = []
    for data in real_collections("graded", ["gsm8k", "helm_math"]):
        runs = np.array([_edited_race(data, seed) for seed in range(study.realisations // 4)])
        names = "calls made twice", "right after the edit", "right afresh", "calls", "calls afresh"
        cells += [cell(data, *pair) for pair in zip(names, runs.mean(axis=0), strict=True)]
    write_table(
        study.folder / "edited_races", "Means over races in which one model is edited", cells
    )


def _edited_race(data: Collection, seed: int) -> tuple[float, ...]:
    assert data.scores is not None and data.scale
    rng, calls = np.random.default_rng(seed), Counter[tuple[int, int]]()
    scores = data.scores[rng.permutation(data.num_items)[:_ITEMS]]
    *columns, spare = rng.choice(data.num_models, _PROMPTS + 1, replace=False).tolist()
    models = {f"prompt {number}": column for number, column in enumerate(columns)}

    def evaluate(column: int, item: int) -> float:
        calls[column, item] += 1
        return scores[item, column]

    def is_right(status: jaxsel.Status) -> bool:
        means = scores.mean(axis=0) / np.ptp(data.scale or ())
        return means[list(models.values())].max() - means[models[status.best]] <= 0.01 + 1e-9

    race = functools.partial(jaxsel.race, evaluate, scale=data.scale, progress=False, seed=seed)
    with tempfile.TemporaryDirectory() as folder:
        first = race(models, range(_ITEMS), Path(folder, "edited"))
        models[first.best] = spare
        edited = race(models, range(_ITEMS), Path(folder, "edited"))
        twice, new = calls.total() - len(calls), calls.total() - first.labels
        fresh = race(models, range(_ITEMS), Path(folder, "fresh"))
    return twice, is_right(edited), is_right(fresh), new, fresh.labels


def repeated_grades(study: Study) -> None:
    """Six simulated models pass each item with a chance of their own."""
    cells = []
    for items, repeats in [(20, 20), (100, 4)]:
        runs = [_repeated_race(items, repeats, seed) for seed in range(2 * study.realisations)]
        stops, right, calls = np.transpose(runs)
        figures = {"stop": stops.mean(), "right at a stop": right[stops > 0].mean()}
        figures["median calls"] = np.median(calls)
        row = f"{items} items, {repeats} repeats"
        cells += [Cell(row, key, value, source="simulated") for key, value in figures.items()]
    write_table(study.folder / "repeated_grades", "95% stops within a point, simulated", cells)


def _repeated_race(items: int, repeats: int, seed: int) -> tuple[bool, bool, int]:
    rng = np.random.default_rng(seed)
    logits = rng.normal(0, 0.5, 6) + rng.normal(0, 1, (items, 1)) + rng.normal(0, 0.7, (items, 6))
    chances = 1 / (1 + np.exp(-logits))
    with tempfile.TemporaryDirectory() as folder:
        status = jaxsel.race(
            lambda model, item: rng.random() < chances[item, model],
            range(6),
            range(items),
            Path(folder, "race"),
            repeats=repeats,
            progress=False,
            seed=seed,
        )
    means = chances.mean(axis=0)
    return status.can_stop, means.max() - means[int(status.best)] <= 0.01, status.labels
