"""Checks the counts of votes between models, and makes a collection for simulations of them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxsel.data.collection import Collection
from jaxsel.errors import InputError, unknown_name
from jaxsel.formats.build.arrays import as_array, names_in, source_in
from jaxsel.formats.exchange.votes import CHOICES

VOTE_KEYS = "wins", "ties", "model_names", "source"
_BLANK_ITEMS, _USUAL_POOL, _MOST_MODELS = 20_000, 2000, 300


def from_vote_counts(name: str, arrays: Mapping[str, Any]) -> Collection:
    if strays := [key for key in arrays if key not in VOTE_KEYS]:
        raise unknown_name("key", str(strays[0]), VOTE_KEYS)
    wins = as_array("wins", arrays["wins"])
    ties = np.zeros(wins.shape) if arrays.get("ties") is None else as_array("ties", arrays["ties"])
    size = len(wins) if wins.ndim else 0
    for key, table in {"wins": wins, "ties": ties}.items():
        if table.shape != (size, size) or not 2 <= size <= _MOST_MODELS:
            raise InputError(
                f"{key} must have a row and a column for each of 2 to {_MOST_MODELS} models, and "
                f"has the shape {table.shape}."
            )
        if table.dtype.kind not in "fiu" or not (np.isfinite(table) & (table >= 0)).all():
            raise InputError(f"{key} must be counts, from 0 up.")
    if (ties != ties.T).any():
        raise InputError("ties must be the same for a pair in either order.")
    models = names_in(arrays, "model_names", size) or tuple(f"model_{k}" for k in range(size))
    for one, other in np.argwhere(wins + wins.T + ties + np.eye(size) == 0)[:1]:
        raise InputError(f"{models[one]!r} and {models[other]!r} have no vote to draw from.")
    return Collection(
        name=name,
        source=source_in(arrays),
        holds="outputs to vote on",
        predictions=np.tile(np.arange(size, dtype=np.int16), (_BLANK_ITEMS, 1)),
        labels=None,
        model_names=models,
        class_names=CHOICES,
        wins=wins * (1 - np.eye(size)),
        ties=ties * (1 - np.eye(size)),
        default_pool_size=_USUAL_POOL,
    )
