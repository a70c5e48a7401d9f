"""The scores of answers that are texts. They are stored, so that a verdict runs no user's code."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np

from jaxsel.core.answer import Event
from jaxsel.data.pool import as_rows


@dataclasses.dataclass
class Scores:
    # By item and answer: each model's amount by name, and the answer's size.
    rows: dict[tuple[int, str], tuple[Mapping[str, float], float]]

    def __copy__(self) -> "Scores":
        return Scores(dict(self.rows))

    def add(self, event: Event) -> None:
        self.rows[event["item"], event["of"]] = event["amounts"], event["size"]

    def follow(self, moved: Mapping[int, int | None], models: Sequence[str]) -> None:
        """What comes back to the pool may have other outputs, so its scores are forgotten."""
        self.rows = {
            (place, text): ({name: amounts[name] for name in models if name in amounts}, size)
            for (item, text), (amounts, size) in self.rows.items()
            if (place := moved.get(item, item)) is not None
        }

    def lacks(self, item: int, text: str, num_models: int) -> bool:
        return len(self.rows.get((item, text), ({}, 0))[0]) < num_models

    def array(self, labels: Mapping[int, str], size: int, models: Sequence[str]) -> np.ndarray:
        table = np.full((size, len(models) + 1), np.nan)
        for item, text in labels.items():
            amounts, own_size = self.rows[item, text]
            table[item] = [*map(amounts.__getitem__, models), own_size]
        return as_rows(table)
