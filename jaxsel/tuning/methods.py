"""The thesis's ways to choose ε, and what each costs in labels."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from jaxsel.data.collection import Collection
from jaxsel.data.pool import MISSING
from jaxsel.data.statistics import fleiss_kappa
from jaxsel.engine.pools import Oracle, Realisations, true_oracle
from jaxsel.engine.protocol import Protocol
from jaxsel.engine.results.result import Result
from jaxsel.engine.runtime.chunks import Execution
from jaxsel.engine.simulation import compare
from jaxsel.errors import InputError, require_count, unknown_name
from jaxsel.strategies.contract import Strategy
from jaxsel.strategies.model_picker import DEFAULT_GRID, model_picker
from jaxsel.tuning.oracles import ORACLES, TRUE_LABELS, NoisyOracle

FIXED = 0.43
SUBSET_SIZE = 300
_FEWEST_LABELS = 20


@dataclasses.dataclass(frozen=True, kw_only=True)
class Tuning:
    """An ε, and how it was found.

    Attributes:
        epsilon: The chosen value.
        labels: How many distinct items' true labels were read to choose it.
        thesis_labels: What the thesis counts for this experiment, where that is less. It counts
            one pool's true labels, although every pool reads new ones.
        searches: The grid searches behind it, by name.
        check: The chosen ε and the fixed 0.43 on fresh pools, if every item has a label. The pools
            that chose it would flatter it.
    """

    epsilon: float
    labels: int = 0
    thesis_labels: int | None = None
    searches: dict[str, Result] = dataclasses.field(default_factory=dict)
    check: Result | None = None

    @property
    def total_labels(self) -> int | None:
        """The labels for tuning, plus those until the check first reaches 90% success (eq. 4.4)."""
        return self._plus("labels_to_90")

    @property
    def total_labels_to_stay(self) -> int | None:
        """The labels for tuning, plus those until the check stays at 90% success."""
        return self._plus("labels_to_stay_90")

    def _plus(self, measure: str) -> int | None:
        needed = self.check.summary()[0][measure] if self.check else None
        return None if needed is None else self.labels + needed


@dataclasses.dataclass(frozen=True)
class Searcher:
    """Runs Model Picker's grids on one collection."""

    collection: Collection
    protocol: Protocol
    execution: Execution
    grid: float | Sequence[float] | None = None
    subset_size: int = SUBSET_SIZE

    def search(self, usual_grid: Sequence[float], oracle: Oracle = true_oracle) -> Result:
        strategy = model_picker(usual_grid if self.grid is None else self.grid)
        return compare(self.collection, [strategy], self.protocol, self.execution, oracle)

    def labels_read(self, oracle_with: Callable[[Oracle], Oracle]) -> int:
        """How many items' true labels a search reads, if its oracle is built on the true one."""
        is_read = np.zeros(self.collection.num_items, bool)

        def recording(collection: Collection, items: np.ndarray, rng: Any) -> np.ndarray:
            is_read[items] = True
            return true_oracle(collection, items, rng)

        pools = Realisations(self.collection, self.protocol, oracle_with(recording))
        for number in range(self.protocol.realisations):
            pools.draw(number)
        return int(is_read.sum())

    def with_protocol(self, **changes: Any) -> Self:
        return dataclasses.replace(self, protocol=dataclasses.replace(self.protocol, **changes))

    def tune(self, method: str) -> Tuning:
        if method not in METHODS:
            raise unknown_name("tuning", method, METHODS)
        self.collection.require_classes("Model Picker")
        tuning = METHODS[method](self)
        if len(_labelled_items(self.collection)) < self.collection.num_items:
            return tuning
        fresh = dataclasses.replace(self.with_protocol(seed=self.protocol.seed + 1), grid=None)
        check = fresh.search([tuning.epsilon, FIXED]).as_tuned("model_picker")
        return dataclasses.replace(tuning, check=check)


def tune(
    collection: Collection,
    method: str = "majority",
    *,
    epsilon: Sequence[float] | None = None,
    subset_size: int = SUBSET_SIZE,
    devices: int | None = None,
    **protocol: Any,
) -> Tuning:
    """Chooses Model Picker's ε for a collection.

    Args:
        collection: It needs no labels for "fixed", "kappa", "majority" and "distribution".
        method: One of those; "labelled", which uses only the labels that you have; or one of the
            thesis's experiments with true labels: "true_oracle", "subset", or "majority" or
            "distribution" followed by "_random", "_weighted" or "_ordered".
        epsilon: The grid to search, in place of the thesis's.
        subset_size: The size of the pools of "subset", and how many labels "labelled" takes from a
            collection that has them all.
        devices: As for `simulate`.
        **protocol: As for `simulate`.
    """
    fitted = Protocol.of(collection, **protocol)
    execution = Execution(devices=devices)
    return Searcher(collection, fitted, execution, epsilon, subset_size).tune(method)


def variant_by_majority(strategy: Strategy, collection: Collection, seed: int) -> dict[str, float]:
    """The variant that does best when the models' majority vote plays the labels."""
    variants = strategy.variants
    if len(variants) == 1 or collection.num_models == 1:
        return variants[0]
    protocol = Protocol.of(collection, seed=seed)
    search = compare(collection, [strategy], protocol, Execution(), ORACLES["majority"])
    return variants[search.best_variant(strategy.name)]


def best_epsilon(search: Result) -> float:
    return search.runs["model_picker"].variants[search.best_variant("model_picker")]["epsilon"]


def wide_grid(collection: Collection) -> list[float]:
    """The thesis's wide grid. It starts higher with many classes, where a low ε fails."""
    thousandths = range(300, 500, 20) if collection.num_classes > 100 else range(200, 500, 25)
    return [value / 1000 for value in thousandths]


def _by_true_oracle(searcher: Searcher) -> Tuning:
    """A wide grid, and then a fine one that reaches below the wide one's best."""
    searches = {}
    lowest = min(DEFAULT_GRID)
    if searcher.grid is None:
        searches["wide"] = searcher.search(wide_grid(searcher.collection))
        lowest = min(lowest, best_epsilon(searches["wide"]) - 0.02)
    searches["fine"] = searcher.search([value / 100 for value in range(round(100 * lowest), 50)])
    labels = searcher.collection.num_items
    return Tuning(epsilon=best_epsilon(searches["fine"]), labels=labels, searches=searches)


def _by_subset(searcher: Searcher) -> Tuning:
    """The thesis's experiment, on small pools from all items. With fewer labels, it uses those."""
    if len(_labelled_items(searcher.collection)) < searcher.collection.num_items:
        return _by_labelled(searcher)
    size = _subset_size(searcher)
    small = searcher.with_protocol(pool_size=size, budget=size)
    search, labels = small.search(DEFAULT_GRID), small.labels_read(lambda truth: truth)
    return _experiment("subset", search, labels, per_pool=size)


def _by_labelled(searcher: Searcher) -> Tuning:
    """Every pool comes from the same few labelled items, so no other label is ever read."""
    collection, items = searcher.collection, _labelled_items(searcher.collection)
    if len(items) == collection.num_items:
        rng = np.random.default_rng(searcher.protocol.seed)
        items = np.sort(rng.choice(items, _subset_size(searcher), replace=False))
    if len(items) < _FEWEST_LABELS:
        raise InputError(
            f"{collection.title} has no labels or too few to tune on: {len(items)}, where it takes "
            f"{_FEWEST_LABELS}. The method 'majority' needs none."
        )
    size = min(3 * len(items) // 4, searcher.protocol.pool_size)  # so that the pools differ
    few = dataclasses.replace(searcher, collection=collection.take(items))
    search = few.with_protocol(pool_size=size, budget=size).search(DEFAULT_GRID)
    return Tuning(epsilon=best_epsilon(search), labels=len(items), searches={"labelled": search})


def _by_noisy_oracle(oracle: NoisyOracle, searcher: Searcher) -> Tuning:
    search = searcher.search(DEFAULT_GRID, oracle)
    if not oracle.priority:
        return Tuning(epsilon=best_epsilon(search), searches={"noisy": search})
    labels = searcher.labels_read(lambda truth: dataclasses.replace(oracle, truth=truth))
    return _experiment("noisy", search, labels, min(TRUE_LABELS, searcher.protocol.pool_size))


def _experiment(name: str, search: Result, labels: int, per_pool: int) -> Tuning:
    return Tuning(
        epsilon=best_epsilon(search),
        labels=labels,
        thesis_labels=per_pool if per_pool < labels else None,
        searches={name: search},
    )


def _labelled_items(collection: Collection) -> np.ndarray:
    return (
        np.arange(0) if collection.labels is None else np.flatnonzero(collection.labels != MISSING)
    )


def _subset_size(searcher: Searcher) -> int:
    size = searcher.subset_size
    require_count("subset_size", size)
    if size > searcher.collection.num_items:
        raise InputError(
            f"subset_size is {size:,}, more than the items of {searcher.collection!r}."
        )
    return size


def _by_kappa(searcher: Searcher) -> Tuning:
    """Eq. 5.1."""
    return Tuning(epsilon=0.45 if fleiss_kappa(searcher.collection.pool()) < 0.6 else FIXED)


METHODS: dict[str, Callable[[Searcher], Tuning]] = {
    "true_oracle": _by_true_oracle,
    "subset": _by_subset,
    "labelled": _by_labelled,
    **{name: functools.partial(_by_noisy_oracle, oracle) for name, oracle in ORACLES.items()},
    "fixed": lambda searcher: Tuning(epsilon=FIXED),
    "kappa": _by_kappa,
}
