"""Fits each simulated stand-in to the thesis, and prints values for jaxsel/data/stand_ins.py.

scripts/py -m scripts.fit_stand_ins [NAME ...]

It starts from the values there. Kinship is set by hand: raise it if Model Picker needs more labels
than in the thesis. With few patterns, as in domain_drift, the seed matters more. Never fit to Bayes
Picker or choose by it: the stand-ins would then flatter it.
"""

import dataclasses
import sys
from collections.abc import Callable

import numpy as np

from experiments.published import THESIS, Published
from jaxsel.data.collection import Collection, require_labels
from jaxsel.data.simulated import Recipe, generate
from jaxsel.data.stand_ins import STAND_INS
from jaxsel.data.statistics import majority_vote
from jaxsel.engine.simulation import simulate


def disagreeing(collection: Collection) -> float:
    """Table 4.1, in percent."""
    return 100 * (collection.predictions != collection.predictions[:, :1]).any(axis=1).mean()


def majority_is_right(collection: Collection) -> float:
    """Table 4.3's N-V, in percent."""
    return 100 * np.mean(majority_vote(collection.pool()) == collection.labels)


def majority_finds_best(collection: Collection) -> float:
    """Table 4.4's N-V, in percent."""
    rng, pools = np.random.default_rng(1), np.zeros((500, collection.num_items), np.float32)
    for pool in pools:
        pool[rng.choice(collection.num_items, 1000, replace=False)] = 1
    truly, by_votes = (
        (pools @ (collection.predictions == labels[:, None])).argmax(axis=1)
        for labels in (require_labels(collection), majority_vote(collection.pool()))
    )
    return 100 * np.mean(truly == by_votes)


def fit(recipe: Recipe, thesis: Published) -> Recipe:
    """Each setting moves the others' figures a little, so they take turns in shrinking steps."""
    # Half a point short of 0% or 100% leaves something to solve for.
    targets = {
        "herding": (majority_finds_best, max(thesis.oracle_finds_best[0], 0.5)),
        "ease": (disagreeing, min(thesis.disagreeing, 99.5)),
        "lure": (majority_is_right, thesis.oracle_accuracy[0]),
    }
    for reach in (0.2, 0.1, 0.04):
        for key, (falling, target) in targets.items():
            recipe = _bisect(recipe, key, falling, target, reach)
    return recipe


def _bisect(
    recipe: Recipe, key: str, falling: Callable[[Collection], float], target: float, reach: float
) -> Recipe:
    """Moves one setting by at most `reach`, to where a figure that falls with it meets a target."""

    def at(value: float) -> Recipe:
        return dataclasses.replace(recipe, **{key: round(value, 3)})  # type: ignore[arg-type]

    # Shares of items can be read off a sample, but which model wins depends on the very items.
    size = recipe.num_items if key == "herding" else min(recipe.num_items, 10_000)
    low, high = max(getattr(recipe, key) - reach, 0), min(getattr(recipe, key) + reach, 0.99)
    for _ in range(4):
        middle = (low + high) / 2
        trial = generate("trial", dataclasses.replace(at(middle), num_items=size))
        low, high = (middle, high) if falling(trial) > target else (low, middle)
    return at((low + high) / 2)


def report(name: str, recipe: Recipe, thesis: Published) -> None:
    collection = generate(name, recipe)
    pool = collection.pool()
    groups = np.count_nonzero(pool.group_sizes[pool.disagreeing], axis=1).mean()
    (row,) = simulate(
        collection, "model_picker", epsilon=thesis.epsilon, realisations=200
    ).summary()
    settings = (f"{key}={getattr(recipe, key)}" for key in ("ease", "lure", "kinship", "herding"))
    print(
        f"{name}: {', '.join(settings)}",
        f"disagreeing {disagreeing(collection):.1f} ({thesis.disagreeing})",
        f"majority {majority_is_right(collection):.1f} ({thesis.oracle_accuracy[0]})",
        f"finds the best {majority_finds_best(collection):.1f} ({thesis.oracle_finds_best[0]})",
        f"groups {groups:.1f}",
        f"labels {row['labels_to_90']} ({thesis.labels_to_90[1]})",
        sep=" | ",
        flush=True,
    )


if __name__ == "__main__":
    for name in sys.argv[1:] or STAND_INS:
        report(name, fit(STAND_INS[name], THESIS[name]), THESIS[name])
