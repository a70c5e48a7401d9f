"""Outputs to vote on as a pool, and simulated votes from the counts of real ones."""

import dataclasses
from typing import Any

import numpy as np

from jaxsel.core.metric import Totals
from jaxsel.data.collection import Collection
from jaxsel.errors import InputError
from jaxsel.formats.build.graded import first_alike
from jaxsel.kinds.kind import Addition


def settings(collection: Collection) -> dict[str, Any]:
    if collection.wins is not None:
        raise InputError(
            "counts of votes are for simulations. A selection starts from the models' outputs."
        )
    distinct, costs = collection.pool().is_first.sum(axis=1), collection.pool().costs
    return {
        "num_outputs": int((distinct * (distinct - 1) // 2).sum()),
        "has_texts": collection.outputs is not None,
        "grade_costs": None if costs is None else costs.tolist(),
        "repeats": collection.repeats,
    }


def merged(new: Collection, addition: Addition, votes: np.ndarray) -> Collection:
    if addition.old.outputs is None:
        raise InputError("this selection has no texts. Give the new models or items to its duel.")
    return dataclasses.replace(new, predictions=first_alike(new.outputs, new.predictions.shape))


def truth(collection: Collection, items: np.ndarray) -> np.ndarray:
    """[n, K, K] Each vote is drawn from those that were cast on its pair."""
    wins, ties = _counts(collection)
    votes = (wins + wins.T + ties).clip(min=1)
    lots = np.random.default_rng(items[:8].tolist()).random((len(items), *wins.shape), np.float32)
    return ((lots < wins / votes) + (lots < (wins + ties) / votes).astype(np.float16)) / 2


def true_totals(collection: Collection) -> Totals:
    wins, ties = _counts(collection)
    return {"wins": wins + ties / 2, "votes": wins + wins.T + ties}


def _counts(collection: Collection) -> tuple[np.ndarray, np.ndarray]:
    if collection.wins is None or collection.ties is None:
        raise InputError(f"{collection.title} has no counts of votes, and a simulation needs them.")
    return collection.wins, collection.ties
