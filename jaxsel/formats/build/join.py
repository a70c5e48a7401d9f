"""The one join: rows of item, model, field and value become tables of items by models."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxsel.errors import InputError, first_few


@dataclasses.dataclass(frozen=True, kw_only=True)
class Rows:
    """What one source says: a row for each cell, or a block of all its models on each item."""

    source: str = ""  # for messages
    items: np.ndarray  # [n] ids
    models: np.ndarray = dataclasses.field(default_factory=lambda: np.array([]))  # [n] or [1, k]
    # [n] or [n, k, …] of each field: predictions, outputs, scores and so on.
    fields: Mapping[str, np.ndarray] = dataclasses.field(default_factory=dict)
    # [n] of each thing that is about the item alone: its texts or its label.
    details: Mapping[str, np.ndarray] = dataclasses.field(default_factory=dict)
    repeats: np.ndarray | None = None  # [n] the number of each, if the source numbers its repeats
    roles: Mapping[str, str] = dataclasses.field(default_factory=dict)  # of the source's columns
    notes: Sequence[str] = ()


class Clash(NamedTuple):
    """Two values for one place."""

    source: str  # of the second
    item: str
    model: str  # empty for a detail
    values: tuple[Any, Any]

    @property
    def shown(self) -> str:
        return first_few([str(value)[:60] for value in self.values])


class Joined(NamedTuple):
    values: np.ndarray  # where sources differ, the first one's
    clash: Clash | None  # the first such place


class Join:
    """Items and models keep the order in which they first occur."""

    def __init__(self, sources: Sequence[Rows]) -> None:
        row_of, column_of = dict[str, int](), dict[str, int]()
        self._sources = [
            (rows, _numbered(rows.items, row_of), _numbered(rows.models, column_of))
            for rows in sources
        ]
        self.items, self.models = list(row_of), list(column_of)
        self.fields = {field for rows in sources for field in rows.fields}

    def table(self, field: str, gap: Any = None, differ: Callable = np.not_equal) -> Joined:
        """[N, K, …] Some source must have the field. A value that equals `gap` is not given."""
        parts = [
            (
                source.source,
                (rows[:, None] if columns.ndim > 1 else rows, columns),
                source.fields[field],
            )
            for source, rows, columns in self._sources
            if field in source.fields
        ]
        return self._placed(parts, (len(self.items), len(self.models)), gap, differ)

    def detail(self, name: str, gap: Any = "", differ: Callable = np.not_equal) -> Joined:
        """[N] The same, for what is about the items alone."""
        parts = [
            (s.source, (rows,), s.details[name])
            for s, rows, _ in self._sources
            if name in s.details
        ]
        return self._placed(parts, (len(self.items),), gap, differ)

    def aligned(self) -> dict[str, np.ndarray]:
        """For each source, its rows in the order of the items. Every one must have them all."""
        for source, rows, _ in reversed(self._sources):
            if len(rows) < len(self.items):
                rows_of(np.array(self.items), source.items, source.source)  # which says what lacks
        return {source.source: np.argsort(rows) for source, rows, _ in self._sources}

    def _placed(
        self, parts: Sequence[tuple], shape: tuple[int, ...], gap: Any, differ: Callable
    ) -> Joined:
        given = [(source, *_without_gaps(places, values, gap)) for source, places, values in parts]
        shape += parts[0][2].shape[2:]  # such as the classes of probabilities
        dtype = np.result_type(*(values for _, _, values in given))
        whole = np.full(shape, 0 if gap is None else gap, dtype)
        for _, places, values in reversed(given):
            whole[tuple(place[::-1] for place in places)] = values[::-1]
        for source, places, values in given:
            for at in map(tuple, np.argwhere(differ(whole[places], values))[:1]):
                row, *column = (place[at[: place.ndim]] for place in np.broadcast_arrays(*places))
                model = self.models[column[0]] if column else ""
                both = whole[places][at], values[at]
                return Joined(whole, Clash(source, self.items[row], model, both))
        return Joined(whole, None)


def _numbered(names: np.ndarray, numbers: dict[str, int]) -> np.ndarray:
    found = [numbers.setdefault(name, len(numbers)) for name in names.ravel().tolist()]
    return np.array(found, int).reshape(names.shape)


def _without_gaps(
    places: tuple[np.ndarray, ...], values: np.ndarray, gap: Any
) -> tuple[tuple[np.ndarray, ...], np.ndarray]:
    if gap is None:
        return places, values
    is_given = (values == values) & (values != gap)  # NaN differs from itself
    return tuple(np.broadcast_to(place, values.shape)[is_given] for place in places), values[
        is_given
    ]


def rows_of(wanted: np.ndarray, ids: np.ndarray, holder: str) -> np.ndarray:
    """Where in `ids` each wanted id is. `holder` names their source, for the message."""
    row_of = {text: row for row, text in enumerate(ids.tolist())}
    rows = np.array([row_of.get(text, -1) for text in wanted.tolist()], int)
    if (rows < 0).any():
        raise InputError(f"{holder} has no row for the ids {first_few(wanted[rows < 0].tolist())}.")
    return rows
