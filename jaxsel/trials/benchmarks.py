"""Tables that hold the score of every configuration, so that a trial is a look-up."""

import dataclasses
import hashlib
import itertools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np

from jaxsel.data.catalogue import find
from jaxsel.data.collection import Source, titled
from jaxsel.errors import InputError, first_few, naming
from jaxsel.formats.tables.files import read_table
from jaxsel.formats.tables.numbers import numbers
from jaxsel.formats.tables.table import INDEX, Column, Table

NATS_BENCH = "nats_bench"
MAX_ROWS, MAX_LEVELS, MAX_GROUPS = 200_000, 100, 20
MAX_SCORE = 1e15  # the samplers square scores in float32
_OPERATIONS = ("nor_conv_1x1", "nor_conv_3x3", "skip_connect", "avg_pool_3x3", "none")


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Benchmark:
    name: str
    source: Source
    levels: np.ndarray  # [M, F] each factor's level, numbered from 0
    scores: np.ndarray  # [M] higher is better
    groups: np.ndarray  # [M] numbered from the highest mean score down
    group_names: tuple[str, ...]
    weights: np.ndarray  # [M] of each row in the true means and shares

    @classmethod
    def of(
        cls,
        name: str,
        source: Source,
        factors: Sequence[np.ndarray],
        groups: np.ndarray,
        scores: np.ndarray,
        weights: np.ndarray | None = None,
    ) -> Self:
        weights = np.ones(len(scores)) if weights is None else weights
        names, numbered = np.unique(groups, return_inverse=True)
        order = np.argsort(
            -np.bincount(numbered, weights * scores) / np.bincount(numbered, weights)
        )
        return cls(
            name=name,
            source=source,
            levels=np.column_stack([np.unique(f, return_inverse=True)[1] for f in factors]),
            scores=scores,
            groups=np.argsort(order)[numbered],
            group_names=tuple(names[order].tolist()),
            weights=weights,
        )

    @property
    def title(self) -> str:
        return titled(self.name, self.source)

    @property
    def sha256(self) -> str:
        arrays = np.column_stack([self.levels, self.scores, self.groups, self.weights])
        return hashlib.sha256(arrays.astype("<f8").tobytes()).hexdigest()

    @property
    def sizes(self) -> np.ndarray:
        """[G] Returns each group's total weight."""
        return np.bincount(self.groups, self.weights)

    @property
    def means(self) -> np.ndarray:
        return np.bincount(self.groups, self.weights * self.scores) / self.sizes

    @property
    def bests(self) -> np.ndarray:
        return np.array([self.scores[self.groups == g].max() for g in range(len(self.sizes))])


def nats_bench() -> Benchmark:
    """Returns NATS-Bench's CIFAR-10 accuracies if they were fetched, and else simulated ones."""
    if not (path := find(NATS_BENCH)):
        return _simulated()
    with naming(path):
        table = read_table(path)
        cells = table.columns[table.require("ArchitectureString")].cells()
        operations = np.array([re.findall(r"\|(\w+)~", cell) for cell in cells])
        scores = numbers(table, table.require("CIFAR10TestAccuracy200Epochs"))
    return Benchmark.of(NATS_BENCH, "real", list(operations.T), families(operations), scores)


def families(operations: np.ndarray) -> np.ndarray:
    """[M] A cell is a ResNet if its fourth edge, from input to output, is a skip or convolution."""
    return np.where(np.isin(operations[:, 3], _OPERATIONS[:3]), "ResNet", "Inception")


def read_benchmark(
    path: Path, group: str, score: str, factors: Sequence[str] = (), weight: str | None = None
) -> Benchmark:
    """Reads a user's table. By default every other column is a factor, except an id."""
    with naming(path):
        table = read_table(path)
        group, score = table.require(group), table.require(score)
        weight = weight and table.require(weight)
        others = (group, score, weight, INDEX, table.find("id"))
        names = [*map(table.require, factors)] or [n for n in table.columns if n not in others]
        _require_within_limits(table, names, group)
        scores, weights = numbers(table, score), numbers(table, weight) if weight else None
        is_whole = np.isfinite(scores) & (table.columns[group].cells() != "")
        for row in table.row_numbers[~is_whole | (weights is not None and ~(weights > 0))]:
            raise InputError(f"row {row} lacks its {group}, its {score} or a weight above 0.")
        for row in table.row_numbers[abs(scores) > MAX_SCORE]:
            raise InputError(f"row {row} has a {score} beyond ±{MAX_SCORE:g}, which is the limit.")
    columns = [table.columns[name].spelt_alike().cells() for name in names]
    groups = table.columns[group].spelt_alike().cells()
    # If the factors do not determine the group, the sampler must choose the group as well.
    if len({*zip(*columns, groups, strict=True)}) > len({*zip(*columns, strict=True)}):
        columns.append(groups)
    return Benchmark.of(path.stem, "real", columns, groups, scores, weights)


def _require_within_limits(table: Table, factors: Sequence[str], group: str) -> None:
    def levels(column: Column) -> int:
        return len(column.counts())

    if not 0 < len(table) <= MAX_ROWS or not factors:
        raise InputError(f"it needs a factor, and 1 to {MAX_ROWS:,} rows.")
    if many := [name for name in factors if levels(table.columns[name]) > MAX_LEVELS]:
        raise InputError(
            f"{first_few(many)} has over {MAX_LEVELS} values, too many for a factor. "
            "Name the factors with table.factors."
        )
    if not 2 <= (count := levels(table.columns[group])) <= MAX_GROUPS:
        raise InputError(f"{group!r} must hold 2 to {MAX_GROUPS} groups, and holds {count:,}.")


def _simulated() -> Benchmark:
    """Convolutions lower the error, and a cell with no path from input to output only guesses."""
    codes = np.array([*itertools.product(range(5), repeat=6)])
    e1, e2, e3, e4, e5, e6 = (codes != _OPERATIONS.index("none")).T
    is_connected = e4 | (e1 & e5) | ((e2 | (e1 & e3)) & e6)
    effects = np.array([-0.12, -0.22, 0.02, 0.16, 0.08])[codes] @ [1, 1, 0.6, 0.5, 1, 1]
    noise = np.random.default_rng(0).normal(0, 0.12, len(codes))
    errors = 5 + 6 * np.exp(1.6 * effects + noise - 0.5 * (codes[:, 3] < 3))
    scores = np.where(is_connected, (100 - errors).clip(min=10), 10)
    groups = families(np.array(_OPERATIONS)[codes])
    return Benchmark.of(NATS_BENCH, "simulated", list(codes.T), groups, scores)
