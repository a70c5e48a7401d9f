"""The thesis's ways to choose ε, and what each costs in labels."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, Self

from jaxsel.data.collection import Collection
from jaxsel.data.pool import MISSING
from jaxsel.data.statistics import fleiss_kappa
from jaxsel.engine.dispatch import Execution
from jaxsel.engine.pools import Oracle, true_oracle
from jaxsel.engine.protocol import Protocol
from jaxsel.engine.results import Result
from jaxsel.engine.simulation import compare
from jaxsel.errors import InputError, require_count, unknown_name
from jaxsel.strategies.model_picker import DEFAULT_GRID, model_picker
from jaxsel.tuning.oracles import ORACLES, TRUE_LABELS, NoisyOracle

FIXED = 0.43
SUBSET_SIZE = 300


@dataclasses.dataclass(frozen=True, kw_only=True)
class Tuning:
    """An ε, and how it was found.

    Attributes:
        epsilon: The chosen value.
        labels: True labels spent on choosing it.
        searches: The grid searches behind it, by name.
        check: It and the fixed 0.43 on fresh pools, if the collection has labels. The pools that
            chose it would flatter it.
    """

    epsilon: float
    labels: int = 0
    searches: dict[str, Result] = dataclasses.field(default_factory=dict)
    check: Result | None = None

    @property
    def total_labels(self) -> int | None:
        """Labels for tuning, plus labels to 90% success in the check (eq. 4.4)."""
        needed = self.check.summary()[0]["labels_to_90"] if self.check else None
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

    def with_protocol(self, **changes: Any) -> Self:
        return dataclasses.replace(self, protocol=dataclasses.replace(self.protocol, **changes))

    def tune(self, method: str) -> Tuning:
        if method not in METHODS:
            raise unknown_name("tuning", method, METHODS)
        tuning, labels = METHODS[method](self), self.collection.labels
        if labels is None or (labels == MISSING).any():
            return tuning
        fresh = dataclasses.replace(self.with_protocol(seed=self.protocol.seed + 1), grid=None)
        return dataclasses.replace(tuning, check=fresh.search([tuning.epsilon, FIXED]))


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
        method: One of those, "true_oracle", "subset", or a noisy oracle with 50 true labels:
            "majority" or "distribution" followed by "_random", "_weighted" or "_ordered".
        epsilon: The grid to search, in place of the thesis's.
        subset_size: The labels that "subset" spends.
        devices: As for `simulate`.
        **protocol: As for `simulate`.
    """
    fitted = Protocol.of(collection, **protocol)
    execution = Execution(devices=devices)
    return Searcher(collection, fitted, execution, epsilon, subset_size).tune(method)


def best_epsilon(search: Result) -> float:
    return search.runs["model_picker"].variants[search.best_variant("model_picker")]["epsilon"]


def wide_grid(collection: Collection) -> list[float]:
    """With ImageNet's many classes, the lowest values are hopeless."""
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
    size = searcher.subset_size
    require_count("subset_size", size)
    if size > searcher.collection.num_items:
        raise InputError(
            f"subset_size is {size:,}, more than the items of {searcher.collection!r}."
        )
    search = searcher.with_protocol(pool_size=size, budget=size).search(DEFAULT_GRID)
    return Tuning(epsilon=best_epsilon(search), labels=size, searches={"subset": search})


def _by_noisy_oracle(oracle: NoisyOracle, searcher: Searcher) -> Tuning:
    search = searcher.search(DEFAULT_GRID, oracle)
    labels = min(TRUE_LABELS, searcher.protocol.pool_size) if oracle.urgency else 0
    return Tuning(epsilon=best_epsilon(search), labels=labels, searches={"noisy": search})


def _by_kappa(searcher: Searcher) -> Tuning:
    """Eq. 5.1."""
    return Tuning(epsilon=0.45 if fleiss_kappa(searcher.collection.pool()) < 0.6 else FIXED)


METHODS: dict[str, Callable[[Searcher], Tuning]] = {
    "true_oracle": _by_true_oracle,
    "subset": _by_subset,
    **{name: functools.partial(_by_noisy_oracle, oracle) for name, oracle in ORACLES.items()},
    "fixed": lambda searcher: Tuning(epsilon=FIXED),
    "kappa": _by_kappa,
}
