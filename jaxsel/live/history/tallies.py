"""Votes between two models that are about no item of the pool, such as an arena's."""

import dataclasses
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from jaxsel.core.answer import Event


class Row(NamedTuple):
    left: str
    right: str
    vote: str
    by: str
    times: int


@dataclasses.dataclass(frozen=True)
class Tallies:
    # By the length and the digest of the table that they came from.
    tables: Mapping[tuple[int, str], list[Row]] = dataclasses.field(default_factory=dict)
    set_aside: frozenset[str] = frozenset()

    @property
    def rows(self) -> list[Row]:
        """Those that count."""
        return [r for rows in self.tables.values() for r in rows if r.by not in self.set_aside]

    @property
    def counts(self) -> Counter[tuple[str, str, str]]:
        """Whoever gave them."""
        return Counter(row[:3] for row in self.rows for _ in range(row.times))

    @property
    def total(self) -> int:
        return sum(row.times for row in self.rows)

    def after(self, event: Event) -> "Tallies":
        """A table that has grown takes the place of its beginning."""
        tables = {key: rows for key, rows in self.tables.items() if key[1] not in event["extends"]}
        tables[event["length"], event["digest"]] = [Row(*row) for row in event["counts"]]
        return Tallies(tables, self.set_aside)

    def among(self, models: Collection[str]) -> "Tallies":
        tables = {
            key: [row for row in rows if row.left in models and row.right in models]
            for key, rows in self.tables.items()
        }
        return Tallies(tables, self.set_aside)

    def array(self, models: Sequence[str], votes: Sequence[str]) -> np.ndarray | None:
        """[2, K, K] The row's wins over the column, and their ties. `votes` is won, tied, lost."""
        if not self.tables:
            return None
        numbers = {name: number for number, name in enumerate(models)}
        counts = np.zeros((3, len(models), len(models)))
        for row in self.rows:
            counts[votes.index(row.vote), numbers[row.left], numbers[row.right]] += row.times
        won, tied, lost = counts
        return np.array([won + lost.T, tied + tied.T])
