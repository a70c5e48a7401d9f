"""The items that a strategy chooses from."""

import dataclasses
import typing
from typing import Any, Self

import numpy as np

MISSING = -1
"""Stands for no prediction, no label or no vote group."""


def has_label(labels: np.ndarray) -> np.ndarray:
    """[N] A gap is MISSING among classes, NaN among numbers and rows, and empty among texts."""
    if labels.dtype.names:
        return ~np.isnan(as_plain(labels)[..., 0])
    if labels.dtype.hasobject:
        return labels.astype(bool)
    return ~np.isnan(labels) if labels.dtype.kind == "f" else labels != MISSING


def only(labels: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """[N] The labels of the kept items, and gaps for all others."""
    if labels.dtype.names:
        return as_rows(np.where(np.reshape(kept, (-1, 1)), as_plain(labels), np.nan))
    return np.where(kept, labels, np.nan if labels.dtype.kind == "f" else MISSING)


def as_rows(table: np.ndarray) -> np.ndarray:
    """[N] Labels that each hold a row of this table [N, any]."""
    rows = np.empty(len(table), [("row", float, table.shape[1:])])
    rows["row"] = table
    return rows


def as_plain(labels: Any) -> Any:
    """Labels as compiled code takes them. Rows become a further axis."""
    return labels["row"] if labels.dtype.names else labels


class LazyArray(typing.Protocol):
    """An array that may lie on disk: only the rows that are asked for are read."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, items: np.ndarray, /) -> np.ndarray: ...


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Pool:
    """What a strategy may know before it asks: never a label.

    A vote group is the set of models that predict one class on one item.
    """

    predictions: np.ndarray  # [N, K] class indices, or MISSING
    groups: np.ndarray  # [N, K] each model's vote group, from `vote_groups`
    num_classes: int
    probabilities: np.ndarray | None = None  # [N, K, C]
    embeddings: np.ndarray | None = None  # [N, any]
    costs: np.ndarray | None = None  # [K] the mean cost of grading each model's output
    judge: np.ndarray | None = None  # [N, K] a judge's score of each output, from 0 to 1, or NaN
    # [N, K, K + 1] Each text's score if another model's were the reference, and then its length.
    likeness: np.ndarray | None = None
    tally: np.ndarray | None = None  # [2, K, K] the wins and ties in votes about no item of these
    budget: int | None = None  # the labels or grades to spend, if that is settled in advance
    shares_outputs: bool = False  # whether one grade may serve several models

    @property
    def is_first(self) -> np.ndarray:
        """[N, K] Among graded outputs, the cells that stand for all those equal to them."""
        return self.predictions == np.arange(self.predictions.shape[1])

    @property
    def disagreeing(self) -> np.ndarray:
        """[N] Whether the models differ on an item. No prediction differs from a prediction."""
        return (self.groups != self.groups[:, :1]).any(axis=1)

    @property
    def group_sizes(self) -> np.ndarray:
        """[N, G] The votes of each group, largest first, padded with zeros."""
        num_items, width = len(self.groups), int(self.groups.max(initial=0)) + 2
        cells = np.arange(num_items)[:, None] * width + self.groups + 1
        return np.bincount(cells.ravel(), minlength=num_items * width).reshape(-1, width)[:, 1:]

    @property
    def sharers(self) -> np.ndarray:
        """[N, K] Among graded outputs, how many models gave each."""
        return np.take_along_axis(self.group_sizes, self.groups, axis=1)

    @property
    def vote_shares(self) -> np.ndarray:
        """[N, G] Each group's share of the votes that were cast."""
        sizes = self.group_sizes
        return sizes / sizes.sum(axis=1, keepdims=True).clip(min=1)

    @property
    def group_classes(self) -> np.ndarray:
        """[N, G] The class that each group predicts, padded with MISSING."""
        width = int(self.groups.max(initial=0)) + 2
        classes = np.full((len(self.groups), width), MISSING, self.predictions.dtype)
        np.put_along_axis(classes, self.groups + 1, self.predictions, axis=1)
        return classes[:, 1:]

    def take(self, items: np.ndarray) -> Self:
        """The pool of these items, in this order."""
        return dataclasses.replace(
            self,
            predictions=take_rows(self.predictions, items),
            groups=take_rows(self.groups, items),
            probabilities=None if self.probabilities is None else self.probabilities[items],
            embeddings=None if self.embeddings is None else self.embeddings[items],
            likeness=None if self.likeness is None else self.likeness[items],
            judge=None if self.judge is None else self.judge[items],
        )


def take_rows(array: np.ndarray, items: np.ndarray) -> np.ndarray:
    """`array[items]`, which NumPy's `take` gives eight times faster if the rows are short."""
    return array[items] if np.asarray(items).dtype.kind != "i" else array.take(items, axis=0)


def vote_groups(predictions: np.ndarray) -> np.ndarray:
    """[N, K] Numbers each item's vote groups from 0, largest first.

    Groups of one size go by their first member, so renaming the classes changes nothing.
    """
    blocks = np.array_split(predictions, 1 + predictions.size // 2**18)  # each fits the cache
    return np.concatenate([_number_groups(block) for block in blocks])


def _has_few_classes(predictions: np.ndarray) -> bool:
    return predictions.dtype.kind == "i" and predictions.max() < 20


def _count_groups(predictions: np.ndarray) -> np.ndarray:
    """`_number_groups` with a pass for each class, which beats sorting if there are few."""
    num_models, classes = predictions.shape[1], np.arange(predictions.max() + 1, dtype=np.int8)
    votes = (predictions.T.astype(np.int8, order="C") == classes[:, None, None]).view(np.uint8)
    earliness = np.arange(num_models, 0, -1, dtype=np.min_scalar_type(num_models))[:, None]
    sizes = votes.sum(axis=1, dtype=earliness.dtype).astype(np.int32)
    standing = sizes * (num_models + 1) + (votes * earliness).max(axis=1)
    places = (standing >= standing[:, None]).sum(axis=1, dtype=np.uint8)  # [C, N], from 1
    return (votes * places[:, None]).sum(axis=0, dtype=np.uint8).T.astype(np.int16, order="C") - 1


def _number_groups(predictions: np.ndarray) -> np.ndarray:
    if predictions.size and _has_few_classes(predictions):
        return _count_groups(predictions)
    num_items, num_models = predictions.shape
    by_class = np.argsort(predictions, axis=1, kind="stable")
    classes = np.take_along_axis(predictions, by_class, axis=1)
    is_first = np.ones(classes.shape, bool)
    is_first[:, 1:] = classes[:, 1:] != classes[:, :-1]

    starts = np.flatnonzero(is_first)
    sizes = np.diff(starts, append=classes.size)
    items, abstains = starts // max(num_models, 1), classes.ravel()[starts] == MISSING
    ranked = np.lexsort((by_class.ravel()[starts], np.where(abstains, 0, -sizes), items))
    numbers = np.empty(len(starts), np.int16)
    numbers[ranked] = np.arange(len(starts)) - np.searchsorted(items, np.arange(num_items))[items]
    numbers[abstains] = MISSING

    groups = np.empty(classes.shape, np.int16)
    np.put_along_axis(groups, by_class, np.repeat(numbers, sizes).reshape(classes.shape), axis=1)
    return groups


def distinct_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first of each set of equal rows, and for every row the number of its set."""
    as_bytes = np.ascontiguousarray(rows).view(f"V{rows.shape[1] * rows.itemsize}").ravel()
    _, first, number = np.unique(as_bytes, return_index=True, return_inverse=True)
    return first, number


def narrowed(predictions: np.ndarray) -> np.ndarray:
    """Class numbers in one byte each, if they fit."""
    fits = predictions.dtype.kind == "i" and predictions.max(initial=0) < 128
    return predictions.astype(np.int8) if fits else predictions
