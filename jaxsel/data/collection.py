"""Many models' predictions on the same items."""

import dataclasses
import functools
import hashlib
import json
from collections.abc import Callable, Container, Mapping, Sequence
from typing import Any, Literal, Self

import numpy as np

from jaxsel.data.pool import LazyArray, Pool, has_label, take_rows, vote_groups
from jaxsel.data.reading import Reading
from jaxsel.errors import InputError

Source = Literal["real", "simulated"]
TABLES = ("predictions", "probabilities", "outputs", "costs", "scores", "judge")
"""The fields with a row for each item and a column for each model."""


def titled(name: str, source: str) -> str:
    """The name to show to people, which says so if the data is simulated."""
    return f"{name} (simulated)" if source == "simulated" else name


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Collection:
    """Predictions, with names and perhaps labels. `jaxsel.load` builds and checks one."""

    name: str
    source: Source
    # In regression both of these hold numbers instead, with NaN for no label, and no classes exist.
    # Graded outputs have neither classes nor labels. A prediction is then the number of the first
    # model that gave the same output on that item.
    predictions: np.ndarray  # [N, K] indices into class_names, or -1 for no prediction
    labels: np.ndarray | None  # [N] indices into class_names, or -1 for no label
    model_names: tuple[str, ...]
    class_names: tuple[str, ...]
    item_ids: np.ndarray | None = None  # [N] text
    probabilities: LazyArray | None = None  # [N, K, C]
    raw_scores: np.ndarray | None = None  # [N, K, C] for ROC AUC: those before they were scaled
    embeddings: np.ndarray | None = None  # [N, any]
    label_counts: np.ndarray | None = None  # [N, C] how many people gave each answer
    scale: tuple[float, float] | None = None  # of graded outputs: the lowest and highest grade
    scores: np.ndarray | None = None  # [N, K] their grades, or NaN where unknown
    judge: np.ndarray | None = None  # [N, K] a judge's scores on that scale, which are no grades
    costs: np.ndarray | None = None  # [N, K] of each grade
    outputs: np.ndarray | None = None  # [N, K] their texts, to show to graders
    holds: str = ""  # its `contents`, if the arrays do not show that
    # Texts are known by their first model too, and their labels are texts, with "" for none.
    likeness: np.ndarray | None = None  # as in a `Pool`
    score: Callable[[str, str], Any] | None = None  # a user's own, of an output and a reference
    # Votes between two models, each [K, K]. A simulation draws from them, for items that are blank.
    wins: np.ndarray | None = None
    ties: np.ndarray | None = None
    tally: np.ndarray | None = None  # as in a `Pool`
    default_pool_size: int = 1000
    # From a table: [N] texts to show labellers, each column's role, and what to tell the user.
    details: Mapping[str, np.ndarray] = dataclasses.field(default_factory=dict)
    roles: Mapping[str, str] = dataclasses.field(default_factory=dict)
    notes: tuple[str, ...] = ()
    # A program gave the labels, so one that no model predicts is no typo.
    has_checked_labels: bool = False
    reading: Reading = dataclasses.field(default_factory=Reading)

    def __repr__(self) -> str:
        if self.wins is not None and self.ties is not None:
            votes = self.wins.sum() + self.ties.sum() / 2
            return f"{self.title}: {votes:,.0f} votes among {self.num_models:,} models"
        sizes = (
            f"{size:,} {one if size == 1 else several}"
            for size, one, several in (
                (self.num_items // self.repeats, "item", "items"),
                (self.repeats if self.repeats > 1 else 0, "repeat", "repeats"),
                (self.num_models, "model", "models"),
                (0 if self.names_firsts else self.num_classes, "class", "classes"),
            )
            if size
        )
        return f"{self.title}: {', '.join(sizes)}"

    @property
    def title(self) -> str:
        return titled(self.name, self.source)

    @property
    def num_items(self) -> int:
        return self.predictions.shape[0]

    @property
    def num_models(self) -> int:
        return self.predictions.shape[1]

    @property
    def num_classes(self) -> int:
        return len(self.class_names)

    @property
    def is_numeric(self) -> bool:
        """Whether the predictions and labels are numbers, as in regression, and not classes."""
        return self.predictions.dtype.kind == "f"

    @property
    def is_graded(self) -> bool:
        """Whether each output gets a grade of its own, and items have no true label."""
        return self.scale is not None

    @property
    def contents(self) -> str:
        """What it holds, for a message."""
        usual = "graded outputs" if self.is_graded else "numbers" if self.is_numeric else "classes"
        return self.holds or usual

    @property
    def names_firsts(self) -> bool:
        """Whether a prediction is the number of the first model that gave the same output."""
        return self.contents not in ("classes", "numbers")

    @functools.cached_property
    def shares_outputs(self) -> bool:
        """Whether some graded output is that of several models."""
        return self.names_firsts and bool((self.predictions != np.arange(self.num_models)).any())

    @property
    def ids(self) -> np.ndarray:
        """[N] The item ids, or else the row numbers from 0."""
        return np.arange(self.num_items).astype(str) if self.item_ids is None else self.item_ids

    @property
    def repeated_ids(self) -> np.ndarray:
        """[N] The ids without the numbers of any repeats."""
        if not self.reading.has_repeats:
            return self.ids
        return np.array(list(map(self.reading.item_of, self.ids.tolist())))

    @property
    def repeats(self) -> int:
        """How many rows each item has."""
        return self.num_items // len(set(self.repeated_ids)) if self.reading.has_repeats else 1

    @functools.cached_property
    def sha256(self) -> str:
        """Identifies the predictions and labels, whichever form they were stored in."""
        digest = hashlib.sha256(repr(self.predictions.shape).encode())
        for array in (self.predictions, self.labels, self.outputs if self.holds else None):
            if array is not None and array.dtype.kind in "OU":
                digest.update(json.dumps(array.tolist()).encode())
            elif array is not None:
                digest.update(np.ascontiguousarray(array, "<f8" if self.is_numeric else "<i4").data)
        for grading in (self.scale, self.scores, self.costs, self.judge, self.wins, self.ties):
            if grading is not None:
                digest.update(np.ascontiguousarray(grading, "<f8").data)
        return digest.hexdigest()

    @functools.cached_property
    def _groups(self) -> np.ndarray:
        return vote_groups(self.predictions)

    def pool(self, items: np.ndarray | None = None, extras: Container[str] = ()) -> Pool:
        """These items (default: all) without their labels.

        "probabilities" and "embeddings" are large, and come along only if named in `extras`.
        """
        rows = np.arange(self.num_items) if items is None else items
        probabilities = self.probabilities if "probabilities" in extras else None
        embeddings = self.embeddings if "embeddings" in extras else None
        low, high = self.scale or (0, 1)
        return Pool(
            predictions=take_rows(self.predictions, rows),
            groups=take_rows(self._groups, rows),
            num_classes=self.num_classes,
            probabilities=None if probabilities is None else probabilities[rows],
            embeddings=None if embeddings is None else embeddings[rows],
            costs=None if self.costs is None else self.costs.mean(axis=0),
            judge=None if self.judge is None else (self.judge[rows] - low) / (high - low),
            likeness=None if self.likeness is None else self.likeness[rows],
            tally=self.tally,
            shares_outputs=self.shares_outputs,
        )

    def with_models(self, order: Sequence[int]) -> Self:
        """The collection of these models, in this order."""
        every = np.arange(self.num_items)
        present = (key for key in TABLES if getattr(self, key) is not None)
        tables = {key: getattr(self, key)[every][:, order] for key in present}
        for key in ("wins", "ties") if self.wins is not None else ():
            tables[key] = getattr(self, key)[np.ix_(order, order)]
        if self.likeness is not None:
            tables["likeness"] = self.likeness[:, order][:, :, [*order, -1]]
        if self.names_firsts:
            outputs = tables["predictions"]
            rows, models = np.indices(outputs.shape)
            firsts = np.full(self.predictions.shape, len(order), outputs.dtype)
            np.minimum.at(firsts, (rows, outputs), models)
            tables["predictions"] = firsts[rows, outputs]
        names = tuple(self.model_names[model] for model in order)
        return dataclasses.replace(self, model_names=names, **tables)

    def require_classes(self, what: str) -> None:
        if self.contents != "classes":
            advice = " Numbers need --metric mae or --metric rmse." if self.is_numeric else ""
            raise InputError(
                f"{self.title} holds {self.contents}, and {what} takes classes.{advice}"
            )

    def take(self, items: np.ndarray) -> Self:
        """The collection of these items, in this order."""
        per_item = ("labels", "item_ids", "raw_scores", "embeddings", "label_counts", "likeness")
        arrays = {key: getattr(self, key) for key in (*TABLES, *per_item)}
        return dataclasses.replace(
            self,
            details={name: texts[items] for name, texts in self.details.items()},
            **{key: array[items] for key, array in arrays.items() if array is not None},
        )


def require_labels(collection: Collection) -> np.ndarray:
    """[N] The labels, if every item has one."""
    if collection.labels is None:
        raise InputError(f"{collection.title} has no labels, and a simulation needs them all.")
    if unlabelled := int((~has_label(collection.labels)).sum()):
        raise InputError(
            f"{collection.title} lacks labels for {unlabelled:,} of its {collection.num_items:,} "
            "items, and a simulation needs them all. (To choose ε from some, use tuning=labelled.)"
        )
    return collection.labels
