"""Labels as people give them, drawn from the answers that real people gave on each item."""

from typing import NamedTuple

import numpy as np

from jaxsel.data.collection import Collection
from jaxsel.errors import InputError

_TRUSTED = 0.5  # a first answer that this share of the models agrees with gets no review


class Answered(NamedTuple):
    labels: np.ndarray  # [N]
    answers: np.ndarray  # [N] how many people each took


def answered(
    collection: Collection, items: np.ndarray, people: int, rng: np.random.Generator
) -> Answered:
    """An answer that most models doubt goes to more people, until two agree or `people` are asked.

    If no two agree, the first answer stands.
    """
    if collection.label_counts is None:
        raise InputError(f"people needs label_counts, and {collection.title} has none.")
    totals = collection.label_counts[items].cumsum(axis=1, dtype=float)
    lots = rng.random((people, len(items), 1)) * totals[:, -1:]
    said = (lots >= totals).sum(axis=2)  # [people, N]
    labels, answers = said[0].copy(), np.ones(len(items), int)
    is_open = (collection.predictions[items] == labels[:, None]).mean(axis=1) < _TRUSTED
    for turn in range(1, people):
        answers += is_open
        agrees = is_open & (said[:turn] == said[turn]).any(axis=0)
        labels[agrees], is_open = said[turn][agrees], is_open & ~agrees
    return Answered(labels, answers)
