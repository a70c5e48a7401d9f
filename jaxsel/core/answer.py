"""An answer to one query, as the history of a selection keeps it."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from jaxsel.data.pool import MISSING

Event = dict[str, Any]
"""Its "kind", its "time" once stored, and whatever else that kind has."""


class Answer(NamedTuple):
    """What one person said, or what stands because of everything that was said."""

    labels: tuple[str, ...] = ()  # classes or numbers, as text: none in a skip, more in a dispute
    origin: str = ""  # the file that it came from, the page or a race
    time: float = 0
    failure: str = ""  # why a function gave no answer
    is_correction: bool = False  # of the same person's earlier answer
    output: str | None = None  # that a function graded
    cost: float | None = None  # of that call
    is_drafted: bool = False  # its text began as a model's output

    @classmethod
    def of(cls, event: Event) -> Self:
        labels = event.get("labels", [] if event.get("label") is None else [event["label"]])
        return cls(
            tuple(labels),
            origin=event.get("from", ""),
            time=event.get("time", 0),
            failure=event.get("reason", ""),
            is_correction=event.get("corrects", False),
            output=event.get("output"),
            cost=event.get("cost"),
            is_drafted=event.get("drafted", False),
        )

    @property
    def label(self) -> str | None:
        return self.labels[0] if len(self.labels) == 1 else None

    @property
    def is_disputed(self) -> bool:
        return len(self.labels) > 1


def label_array(labels: Mapping[int, str], size: int, classes: Sequence[str]) -> np.ndarray:
    """[size] Indices of classes with MISSING for a gap or, without classes, numbers with NaN."""
    index = {name: number for number, name in enumerate(classes)}
    array = np.full(size, np.int32(MISSING) if index else np.nan)
    array[list(labels)] = [index[text] if index else float(text) for text in labels.values()]
    return array


def spelt(number: float) -> str:
    """A number as the history keeps it, in one spelling."""
    return repr(number + 0.0).removesuffix(".0")
