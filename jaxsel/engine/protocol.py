"""The settings of a simulation that all strategies share (§4.2 of the thesis)."""

import dataclasses
import functools
from collections.abc import Callable
from numbers import Real
from typing import Any, Self

from jaxsel.core.claim import Claim, Scope, scope_for
from jaxsel.core.metric import Costs
from jaxsel.data.collection import Collection
from jaxsel.errors import InputError, require_count, unknown_name
from jaxsel.formats.exchange.costs import read_costs
from jaxsel.formats.exchange.prices import read_prices
from jaxsel.formats.tables.table import as_text
from jaxsel.kinds.kind import Kind
from jaxsel.kinds.registry import KINDS, METRICS, kind_of, metric_name, metric_named

_MOST_PEOPLE = 20


@dataclasses.dataclass(frozen=True, kw_only=True)
class Protocol:
    """How pools are drawn, labelled and scored.

    Attributes:
        realisations: How many pools to draw.
        pool_size: Items in a pool.
        budget: Labels or grades to spend on a pool.
        seed: The seed of the pools, and of every tie between items or models.
        metric: The name of the metric by which a model is best.
        positive: The positive class, for f1 and roc_auc. Of the classes 0 and 1, it is 1.
        costs: For the metric cost, a path or `{true class: {predicted class: cost}}`.
        prices: A path or `{model: price}`. Bayes Picker then seeks the cheapest model that is
            within the tolerance.
        batch: Labels asked for at a time. Grades come in growing rounds, unless it is above 1.
        people: With 1, a label is one person's answer, drawn from the collection's `label_counts`.
            With more, up to so many review a doubtful answer. With 0, it is the true label.
        confidence: How sure a strategy that has a belief must be before it would stop.
        tolerance: Points, or percent of a loss, by which a model may trail the best at such a stop.
        scope: With "population", gaps and stops are judged on the whole collection, and the
            built-in beliefs are about new items.
        confirm: Also simulate the confirmation and the certificate, at that confidence.
        own_stop: Find where Model Picker would stop by itself (§5.1). It rules out `early_stop`.
        trace: Keep every pick, its score and the strategy's own record.
        early_stop: Leave a pool once no label can change its curves.
        success_level: The share of pools with a best model that a strategy has to reach.
        regret_horizon: The labels over which regret is summed.
        reference: The strategy that the others are compared with. By default, the first.
    """

    realisations: int = 100
    pool_size: int
    budget: int
    seed: int = 0
    metric: str = "accuracy"
    positive: str | None = None
    costs: Costs | None = None
    prices: tuple[float, ...] | None = None
    batch: int = 1
    people: int = 0
    confidence: float = 0.95
    tolerance: float = 0.0
    scope: Scope = "pool"
    confirm: bool = False
    own_stop: bool = False
    trace: bool = False
    early_stop: bool = True
    success_level: float = 0.9
    regret_horizon: int = 100
    reference: str | None = None

    def __post_init__(self) -> None:
        for key in ("realisations", "pool_size", "budget", "batch", "regret_horizon"):
            require_count(key, getattr(self, key))
        require_count("seed", self.seed, least=0)
        require_count("people", self.people, least=0)
        if self.people > _MOST_PEOPLE:
            raise InputError(f"people must be at most {_MOST_PEOPLE}, not {self.people}.")
        level: Any = self.success_level
        if not isinstance(level, Real) or not 0.01 <= float(level) <= 0.9999:
            raise InputError(f"success_level must be a share from 0.01 to 0.9999, not {level!r}.")
        metric_named(self.metric)
        Claim.of(self.tolerance, self.confidence, self.pool_size, 0, scope_for(self.scope))

    @classmethod
    def of(
        cls,
        collection: Collection,
        pool_size: int | None = None,
        budget: int | None = None,
        **others: Any,
    ) -> Self:
        """By default the collection's usual pool size, and a budget that labels all of a pool."""
        if not isinstance(collection, Collection):
            raise InputError(f"a {type(collection).__name__} is no collection. Use jaxsel.load.")
        known = [field.name for field in dataclasses.fields(cls)]
        if strays := [key for key in others if key not in known]:
            raise unknown_name("argument", strays[0], known)
        prices = functools.partial(read_prices, model_names=collection.model_names)
        readers: dict[str, Callable] = {"positive": as_text, "costs": read_costs, "prices": prices}
        for key, read in readers.items():
            if others.get(key) is not None:
                others[key] = read(others[key])
        if pool_size is None:
            pool_size = min(collection.default_pool_size, collection.num_items)
        others["metric"] = metric_name(collection, others.get("metric", cls.metric))
        kind = kind_of(collection)
        require_count("pool_size", pool_size)
        most = usual = kind.queries(pool_size, collection.num_models).size
        if kind.pool_rules.true_totals:  # answers are drawn anew, so there is no pool to exhaust
            others["scope"], usual = "population", pool_size
        protocol = cls(pool_size=pool_size, budget=usual if budget is None else budget, **others)
        if protocol.budget > most:
            raise InputError(
                f"budget is {budget:,}, but a pool has only {most:,} {kind.words.query}s. "
                "Lower it, or raise pool_size."
            )
        if pool_size > collection.num_items:
            raise InputError(
                f"pool_size is {pool_size:,}, but {collection.title} has "
                f"{collection.num_items:,} items."
            )
        return protocol

    @property
    def kind(self) -> Kind:
        return KINDS[self.metric]

    @property
    def claim(self) -> Claim:
        resolution = METRICS[self.metric].resolution
        claim = Claim.of(self.tolerance, self.confidence, self.pool_size, resolution, self.scope)
        return dataclasses.replace(claim, prices=self.prices or ())

    @property
    def is_in_rounds(self) -> bool:
        """Whether an item has many queries. Runs are then long, and are measured round by round."""
        return self.kind.outputs_shown > 0

    def round_ends(self, num_models: int) -> tuple[int, ...]:
        """The labels or grades spent after 0, 1, … rounds."""
        ends, grows = [0], self.is_in_rounds and self.batch == 1
        while ends[-1] < self.budget:
            size = round_size(ends[-1], num_models) if grows else self.batch
            ends.append(min(ends[-1] + size, self.budget))
        return tuple(ends)


def round_size(so_far: int, num_models: int) -> int:
    """How many answers to ask for at once: a twentieth more, and at least one for each model."""
    return max(so_far // 20, num_models)
