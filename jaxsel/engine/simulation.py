"""From a collection and some strategies to a result."""

import dataclasses
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jaxsel.certainty.evidence import testable
from jaxsel.data.collection import Collection
from jaxsel.engine.guarantees import with_guarantees
from jaxsel.engine.pools import Oracle, Realisations, true_oracle
from jaxsel.engine.protocol import Protocol
from jaxsel.engine.results.result import Result
from jaxsel.engine.runtime import dispatch
from jaxsel.engine.runtime.chunks import Execution
from jaxsel.engine.runtime.devices import require_memory
from jaxsel.errors import InputError, first_few, require_count, unknown_name
from jaxsel.formats.arguments import listed
from jaxsel.kinds.registry import METRICS, kind_for, kind_of
from jaxsel.strategies import registry
from jaxsel.strategies.contract import Strategy
from jaxsel.strategies.driver import adapted

# All seeds of a sweep tune on the same pools, and so report on the same variant.
_SEARCH_SEED = 2**31 - 1

Given = str | Strategy


def simulate(
    collection: Collection,
    strategies: Given | Sequence[Given] | Mapping[str, Given] = ("model_picker", "random"),
    *,
    epsilon: float | Sequence[float] = registry.DEFAULT_EPSILON,
    tuning_pools: int = 0,
    devices: int | None = None,
    chunk_size: int | None = None,
    **protocol: Any,
) -> Result:
    """Measures how many labels each strategy needs to find a collection's best model.

    Args:
        collection: The models' predictions, with a label for every item.
        strategies: Names of built-in strategies, or `Strategy` objects. The keys of a dict rename
            them, so that one strategy can appear twice.
        epsilon: The value or grid for any strategy given by name that has an ε.
        tuning_pools: Searches every grid on so many other pools, and runs only its best variant.
        devices: How many accelerators or CPU cores to use. By default, all.
        chunk_size: Realisations per compiled call. By default, what fits the memory.
        **protocol: realisations, pool_size, budget, seed and the other fields of `Protocol`.
    """
    given = (
        strategies.values() if isinstance(strategies, Mapping) else listed("strategies", strategies)
    )
    built = [
        each if isinstance(each, Strategy) else registry.build(each, "strategies", epsilon=epsilon)
        for each in given
    ]
    if isinstance(strategies, Mapping):
        built = [dataclasses.replace(s, name=n) for s, n in zip(built, strategies, strict=True)]
    execution = Execution(devices=devices, chunk_size=chunk_size)
    fitted = Protocol.of(collection, **protocol)
    search = search_grids(collection, built, fitted, execution, tuning_pools)
    return compare_tuned(collection, built, fitted, execution, search)


def search_grids(
    collection: Collection,
    strategies: Sequence[Strategy],
    protocol: Protocol,
    execution: Execution,
    pools: int,
) -> Result | None:
    """Runs the strategies that have a grid on so many pools, which the protocol does not draw."""
    require_count("tuning_pools", pools, least=0)
    _require_names(strategies, protocol)
    grids = [strategy for strategy in strategies if len(strategy.variants) > 1]
    if not pools or not grids:
        return None
    seed = _SEARCH_SEED - (protocol.seed == _SEARCH_SEED)
    other = dataclasses.replace(
        protocol, realisations=pools, seed=seed, reference=None, confirm=False, trace=False
    )
    return compare(collection, grids, other, execution)


def compare_tuned(
    collection: Collection,
    strategies: Sequence[Strategy],
    protocol: Protocol,
    execution: Execution,
    search: Result | None,
) -> Result:
    """As `compare`, but each grid of the search is narrowed to the variant that did best there."""
    if search is None:
        return compare(collection, strategies, protocol, execution)
    best = {name: runs.variants[search.best_variant(name)] for name, runs in search.runs.items()}
    narrowed = [dataclasses.replace(s, settings=best.get(s.name, s.settings)) for s in strategies]
    result = compare(collection, narrowed, protocol, execution)
    return dataclasses.replace(result.as_tuned(*best), search=search)


def compare(
    collection: Collection,
    strategies: Sequence[Strategy],
    protocol: Protocol,
    execution: Execution,
    oracle: Oracle = true_oracle,
) -> Result:
    """Runs the strategies on the same pools, once it is clear that all of them can run."""
    collection = protocol.kind.pool_rules.converted(collection)
    rules = kind_for(collection, protocol.metric).pool_rules
    collection = rules.prepared(collection, METRICS[protocol.metric])
    realisations = Realisations(collection, protocol, oracle)
    metric = realisations.metric
    for strategy in strategies:
        if not strategy.for_metric:  # or it would first be warned of, and then refused
            require_suited(strategy, collection)
    strategies = [adapted(strategy, metric) for strategy in strategies]
    _require_runnable(collection, strategies, protocol)
    if protocol.confirm:
        testable(realisations.evidence(0)(True))
    model_gaps = np.stack([realisations.gaps(n) for n in range(protocol.realisations)])
    runs = {}
    for done in dispatch.run_each(strategies, realisations, execution):
        runs[done.strategy] = with_guarantees(done, realisations) if protocol.confirm else done
    return Result(
        dataset=collection.name,
        source=collection.source,
        sha256=collection.sha256,
        protocol=protocol,
        model_gaps=model_gaps,
        runs=runs,
        is_noisy=oracle is not true_oracle,
    )


def require_suited(strategy: Strategy, collection: Collection) -> None:
    """Refuses a collection that lacks what the strategy needs."""
    if collection.contents not in strategy.contents:
        raise InputError(
            f"{strategy.name} works on {' and '.join(strategy.contents)}, and {collection.title} "
            f"holds {collection.contents}. Try {kind_of(collection).forecasting.strategy} or "
            "uniform."
        )
    for needed in strategy.needs:
        if getattr(collection, needed) is None:
            raise InputError(f"{strategy.name} needs {needed}, and {collection.title} has none.")
    if strategy.max_classes and collection.num_classes > strategy.max_classes:
        raise InputError(
            f"{strategy.name} takes at most {strategy.max_classes:,} classes, and "
            f"{collection.title} has {collection.num_classes:,}."
        )


def _require_names(strategies: Sequence[Strategy], protocol: Protocol) -> None:
    if not strategies:
        raise InputError("strategies is empty.")
    names = Counter(strategy.name for strategy in strategies)
    if strays := [name for name in names if not name or not isinstance(name, str)]:
        raise InputError(f"a strategy's name must be some text, not {strays[0]!r}.")
    if repeated := [name for name, times in names.items() if times > 1]:
        raise InputError(
            f"strategies repeats {first_few(repeated)}. A dict gives each a name of its own."
        )
    if protocol.reference is not None and protocol.reference not in names:
        raise unknown_name("reference", str(protocol.reference), names)


def _require_runnable(
    collection: Collection, strategies: Sequence[Strategy], protocol: Protocol
) -> None:
    _require_names(strategies, protocol)
    if collection.num_models < 2:
        raise InputError(f"{collection.title} has one model, so there is nothing to choose.")
    for strategy in strategies:
        require_suited(strategy, collection)

    # Two bytes for each verdict, and a few float arrays to take one variant's measures.
    per_label = 2 * sum(len(strategy.variants) for strategy in strategies) + 32
    per_realisation = protocol.budget * per_label + 8 * collection.num_models
    per_realisation += 8 * protocol.kind.queries(protocol.pool_size, collection.num_models).size
    require_memory(
        protocol.realisations * per_realisation,
        f"The results of {protocol.realisations:,} realisations",
        "Lower realisations or budget.",
    )
