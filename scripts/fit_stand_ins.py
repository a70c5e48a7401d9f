"""Fits each simulated stand-in to the thesis, and prints values for jaxsel/data/stand_ins.py.

scripts/py -m scripts.fit_stand_ins [NAME ...]

Kinship is set by hand: raise it if Model Picker needs more labels than in the thesis. With few
patterns, as in domain_drift, the seed matters more.
"""

import dataclasses
import sys
from collections.abc import Callable

import numpy as np

from experiments.published import THESIS, Published
from jaxsel.data.simulated import Recipe, generate
from jaxsel.data.stand_ins import STAND_INS
from jaxsel.data.statistics import Statistics, describe
from jaxsel.engine.simulation import simulate


def fit_votes(recipe: Recipe, thesis: Published) -> Recipe:
    """Fits ease to the disagreement, and then lure to the majority's accuracy."""

    def solve(key: str, falling: Callable[[Statistics], float], target: float) -> Recipe:
        low, high = 0.0, 0.99
        for _ in range(7):
            middle = round((low + high) / 2, 3)
            trial = dataclasses.replace(recipe, **{key: middle})  # type: ignore[arg-type]
            sample = dataclasses.replace(trial, num_items=size)
            too_high = falling(describe(generate("trial", sample))) > target
            low, high = (middle, high) if too_high else (low, middle)
        return trial

    size = min(recipe.num_items, 10_000)
    # Half a point short of 100% leaves something to solve for.
    recipe = solve(
        "ease", lambda s: 100 * s.disagreeing_items / size, min(thesis.disagreeing, 99.5)
    )
    return solve("lure", lambda s: 100 * (s.majority_accuracy or 0), thesis.oracle_accuracy[0])


def report(name: str, recipe: Recipe, thesis: Published) -> None:
    collection = generate(name, recipe)
    pool, statistics = collection.pool(), describe(collection)
    groups = np.count_nonzero(pool.group_sizes[pool.disagreeing], axis=1).mean()
    (row,) = simulate(
        collection, "model_picker", epsilon=thesis.epsilon, realisations=200
    ).summary()
    print(
        f"{name}: ease={recipe.ease}, lure={recipe.lure}, kinship={recipe.kinship}",
        f"disagreeing {statistics.disagreeing_items / recipe.num_items:.1%} ({thesis.disagreeing})",
        f"majority {statistics.majority_accuracy:.1%} ({thesis.oracle_accuracy[0]})",
        f"groups {groups:.1f}",
        f"labels {row['labels_to_90']} ({thesis.labels_to_90[1]})",
        sep=" | ",
        flush=True,
    )


if __name__ == "__main__":
    for name in sys.argv[1:] or STAND_INS:
        recipe = STAND_INS[name]
        for _ in range(2):  # the lure also moves the disagreement a little
            recipe = fit_votes(recipe, THESIS[name])
        report(name, recipe, THESIS[name])
