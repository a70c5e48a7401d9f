"""Votes between two models that are about no item of the pool, such as an arena's."""

import dataclasses
import itertools
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from jaxsel.core.answer import Event


@dataclasses.dataclass(frozen=True)
class Tallies:
    # Each row has two models' names, a vote, and how often it was given.
    by_file: Mapping[str, list[list]] = dataclasses.field(default_factory=dict)

    @property
    def rows(self) -> list[list]:
        return list(itertools.chain(*self.by_file.values()))

    @property
    def total(self) -> int:
        return sum(times for *_, times in self.rows)

    def after(self, event: Event) -> "Tallies":
        return Tallies({**self.by_file, event["from"]: event["counts"]})

    def among(self, models: Collection[str]) -> "Tallies":
        return Tallies(
            {
                origin: [row for row in rows if row[0] in models and row[1] in models]
                for origin, rows in self.by_file.items()
            }
        )

    def array(self, models: Sequence[str], votes: Sequence[str]) -> np.ndarray | None:
        """[2, K, K] The row's wins over the column, and their ties. `votes` is won, tied, lost."""
        if not self.by_file:
            return None
        numbers = {name: number for number, name in enumerate(models)}
        counts = np.zeros((3, len(models), len(models)))
        for left, right, vote, times in self.rows:
            counts[votes.index(vote), numbers[left], numbers[right]] += times
        won, tied, lost = counts
        return np.array([won + lost.T, tied + tied.T])
