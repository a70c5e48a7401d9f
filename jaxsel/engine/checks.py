"""The contract that every strategy must keep, as checks for yours as well as ours."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxsel.data.collection import Collection
from jaxsel.data.simulated import Recipe, generate
from jaxsel.engine.devices import mesh
from jaxsel.engine.dispatch import Execution
from jaxsel.engine.pools import Realisations
from jaxsel.engine.protocol import Protocol
from jaxsel.engine.results import Runs
from jaxsel.engine.simulation import compare
from jaxsel.strategies.contract import Strategy

_RECIPE = Recipe(40, 6, 4, (), (0.85, 0.8, 0.7, 0.7, 0.6, 0.5), ease=0.2, lure=0.5, kinship=0.0)
_PROTOCOL = Protocol(realisations=1, pool_size=40, budget=40, trace=True)
_STEPS = 20


def check_strategy(strategy: Strategy) -> None:
    """Runs a strategy on a small simulated collection, and raises AssertionError at a breach."""
    for check in CHECKS:
        check(strategy)


def asks_for_each_item_once(strategy: Strategy) -> None:
    collection = _collection()
    runs = _run(strategy, collection)
    offered = np.flatnonzero(collection.pool().disagreeing | strategy.takes_unanimous)
    for picks in runs.picks[0]:  # type: ignore[index]
        _require(sorted(picks[picks >= 0]) == list(offered), strategy, "repeats or omits an item")


def ignores_unasked_labels(strategy: Strategy) -> None:
    collection = _collection()
    before: Any = _run(strategy, collection)
    asked = np.isin(np.arange(collection.num_items), before.picks[0, 0, :_STEPS])
    labels: Any = collection.labels
    altered = np.where(asked, labels, (labels + 1) % collection.num_classes)
    after = _run(strategy, dataclasses.replace(collection, labels=altered))
    _require(_agree(before, after), strategy, "depends on labels that it has not asked for")


def ignores_class_names(strategy: Strategy) -> None:
    collection: Any = _collection()
    new_name = np.array([2, 0, 3, 1], np.int16)
    renamed = dataclasses.replace(
        collection,
        predictions=new_name[collection.predictions],
        labels=new_name[collection.labels],
        probabilities=collection.probabilities[:, :, np.argsort(new_name)],
    )
    same = _agree(_run(strategy, collection), _run(strategy, renamed))
    _require(same, strategy, "changes when the classes are renamed")


def is_the_same_eagerly_and_compiled(strategy: Strategy) -> None:
    """Also under vmap, and with padding."""
    mesh()
    collection = _collection()
    problem = Realisations(collection, _PROTOCOL).problem(0, strategy)
    count = len(problem.items)

    def scores(data: Any, params: Any) -> jax.Array:
        data = strategy.expand(data) if strategy.expand else data
        key, refit = jax.random.key(0), strategy.refit or (lambda data, params, state: state)
        if strategy.order:
            return strategy.order(data, params, key)
        assert strategy.init and strategy.update and strategy.score
        state = refit(data, params, strategy.init(data, params, key))
        for item, label in jax.device_put(list(enumerate(problem.labels[:2]))):
            state = refit(data, params, strategy.update(data, params, state, item, label))
        return strategy.score(data, params, state)

    def pad(leaf: np.ndarray) -> np.ndarray:
        return (
            np.pad(leaf, [(0, 5 * (size == count)) for size in leaf.shape]) if leaf.ndim else leaf
        )

    data, padded = jax.device_put((problem.data, jax.tree.map(pad, problem.data)))
    params = jax.device_put({key: values[0] for key, values in strategy.params.items()})
    eager = np.asarray(scores(data, params))
    _require(eager.shape == (count,), strategy, "does not give one score per item")
    _require(not np.isnan(eager).any(), strategy, "gives NaN scores")
    twice = jax.tree.map(lambda leaf: np.stack([leaf, leaf]), (data, params))
    for how, other in {
        "jit": jax.jit(scores)(data, params),
        "vmap": jax.jit(jax.vmap(scores, axis_size=2))(*twice)[1],
        "padding": jax.jit(scores)(padded, params)[:count],
    }.items():
        rounding = 1e-3 * np.abs(eager[np.isfinite(eager)]).max(initial=0)
        _require(np.allclose(other, eager, atol=rounding), strategy, f"changes under {how}")


CHECKS: tuple[Callable[[Strategy], None], ...] = (
    is_the_same_eagerly_and_compiled,
    asks_for_each_item_once,
    ignores_unasked_labels,
    ignores_class_names,
)


def _collection() -> Collection:
    collection = generate("contract", _RECIPE)
    votes = collection.predictions[:, :, None] == np.arange(collection.num_classes)
    weights = 2 * votes + np.random.default_rng(0).random(votes.shape)
    return dataclasses.replace(collection, probabilities=weights / weights.sum(2, keepdims=True))


def _run(strategy: Strategy, collection: Collection) -> Runs:
    return compare(collection, [strategy], _PROTOCOL, Execution(devices=1)).runs[strategy.name]


def _agree(first: Any, second: Any) -> bool:
    """On the first variant's first picks and verdicts."""
    return all(
        np.array_equal(getattr(first, key)[0, 0, :_STEPS], getattr(second, key)[0, 0, :_STEPS])
        for key in ("picks", "recommended")
    )


def _require(holds: bool, strategy: Strategy, breach: str) -> None:
    if not holds:
        raise AssertionError(f"{strategy.name} {breach}.")
