"""The contract that every strategy must keep, as checks for yours as well as ours."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxsel.console import printable, stderr
from jaxsel.core.queries import Queries
from jaxsel.data.collection import Collection
from jaxsel.data.pool import MISSING
from jaxsel.data.simulated import Recipe, generate
from jaxsel.engine.pools import Oracle, Realisations, true_oracle
from jaxsel.engine.protocol import Protocol
from jaxsel.engine.results.runs import Runs
from jaxsel.engine.runtime.chunks import Execution
from jaxsel.engine.simulation import compare
from jaxsel.errors import InputError
from jaxsel.formats.build.graded import from_graded_arrays
from jaxsel.formats.build.vote_counts import from_vote_counts
from jaxsel.strategies.choice import Priority
from jaxsel.strategies.contract import Strategy
from jaxsel.strategies.driver import ItemDriver, OutputDriver, expanded

_RECIPE = Recipe(40, 6, 4, (), (0.85, 0.8, 0.7, 0.7, 0.6, 0.5), ease=0.2, lure=0.5, kinship=0.0)
_PROTOCOL = Protocol(realisations=1, pool_size=40, budget=40, trace=True)
_STEPS = 20
_PADDING = 5


def check_strategy(strategy: Strategy) -> None:
    """Runs a strategy on a small simulated collection, and lists on stderr what it passes.

    Raises:
        AssertionError: At the first breach of the contract.
    """
    if not isinstance(strategy, Strategy):
        raise InputError(f"a {type(strategy).__name__} is no Strategy. Call its factory first.")
    stderr.print(f"Checking {printable(strategy.name)} on {_RECIPE.num_items} simulated items:")
    for check, promise in (CHECKS, GRADED_CHECKS, VOTE_CHECKS)[strategy.outputs_shown].items():
        check(strategy)
        stderr.print(f"  passed: it {promise}", soft_wrap=True)


def asks_for_each_item_once(strategy: Strategy) -> None:
    collection = _collection()
    runs = _run(strategy, collection)
    offered = np.flatnonzero(collection.pool().disagreeing | strategy.takes_unanimous)
    assert runs.picks is not None
    for picks in runs.picks[0]:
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
    """It must also be the same under vmap, and when its arrays are padded."""
    collection = _collection()
    problem = Realisations(collection, _PROTOCOL).problem(0, strategy)
    count = len(problem.queries)

    def scores(data: Any, params: Any, size: int = count) -> jax.Array:
        driver = ItemDriver(
            strategy, expanded(strategy, data), params, Priority.by(np.arange(size))
        )
        if strategy.order:  # `start` would sort the scores, whose shape is yet to be checked
            return strategy.order(driver.data, params, jax.random.key(0))
        run = driver.refit(driver.start(jax.random.key(0), jnp.arange(size) < count))
        for item, label in jax.device_put(list(enumerate(problem.labels[:2]))):
            run = driver.refit(driver.learn(run, item, label))
        return driver.scores(run)

    def pad(leaf: np.ndarray) -> np.ndarray:
        return (
            np.pad(leaf, [(0, _PADDING * (size == count)) for size in leaf.shape])
            if leaf.ndim
            else leaf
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
        "padding": jax.jit(scores, static_argnums=2)(padded, params, count + _PADDING)[:count],
    }.items():
        rounding = 1e-3 * np.abs(eager[np.isfinite(eager)]).max(initial=0)
        _require(np.allclose(other, eager, atol=rounding), strategy, f"changes under {how}")


def scores_every_cell(strategy: Strategy) -> None:
    """It must give the same scores eagerly and compiled, also after a skip."""
    collection = graded_collection()
    problem = Realisations(collection, Protocol.of(collection)).problem(0, strategy)

    def scores(data: Any, params: Any) -> jax.Array:
        driver = OutputDriver(strategy, expanded(strategy, data), params, problem.priority)
        run = driver.start(jax.random.key(0), jnp.asarray(problem.askable))
        cells = jnp.append(np.flatnonzero(problem.askable)[:_STEPS], MISSING)
        grades = jnp.ravel(problem.labels)[cells].at[0].set(jnp.nan)
        return driver.scores(driver.refit(driver.learn(driver.refit(run), cells, grades)))

    given = jax.device_put((problem.data, {key: v[0] for key, v in strategy.params.items()}))
    eager = np.asarray(scores(*given))
    _require(eager.shape == problem.labels.shape, strategy, "does not give one score per cell")
    _require(not np.isnan(eager).any(), strategy, "gives NaN scores")
    _require(np.allclose(jax.jit(scores)(*given), eager, rtol=1e-2), strategy, "changes under jit")


def ignores_unasked_grades(strategy: Strategy) -> None:
    collection: Any = graded_collection()
    before: Any = _run(strategy, collection)
    shape = collection.scores.shape
    is_asked = np.isin(np.arange(collection.scores.size), before.picks[0, 0, :_STEPS])
    is_asked = np.take_along_axis(is_asked.reshape(shape), collection.predictions, axis=1)
    altered = np.where(is_asked, collection.scores, 1 - collection.scores)
    after = _run(strategy, dataclasses.replace(collection, scores=altered))
    _require(_agree(before, after), strategy, "depends on grades that it has not asked for")


def ignores_unasked_votes(strategy: Strategy) -> None:
    """It must also ask about each pair on each item once."""
    collection = vote_collection()
    protocol = Protocol.of(collection, realisations=1, pool_size=5, budget=30, trace=True)

    def run(oracle: Oracle) -> Any:
        result = compare(collection, [strategy], protocol, Execution(devices=1), oracle)
        return result.runs[strategy.name]

    before = run(true_oracle)
    rows, left, right = np.unravel_index(before.picks[0, 0], (collection.num_items, 4, 4))
    pairs = set(zip(rows, np.minimum(left, right), np.maximum(left, right), strict=True))
    _require(len(pairs) == protocol.budget, strategy, "repeats or omits a vote")

    def altered(collection: Collection, items: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        votes, queries = true_oracle(collection, items, rng), Queries(collection.num_items, 4, 2)
        return np.where(
            np.isin(queries.of_items(items), before.picks[0, 0, :_STEPS]), votes, 1 - votes
        )

    _require(_agree(before, run(altered)), strategy, "depends on votes that it has not asked for")


Checks = dict[Callable[[Strategy], None], str]
VOTE_CHECKS: Checks = {ignores_unasked_votes: "depends on no vote that it has not asked for"}
GRADED_CHECKS: Checks = {
    scores_every_cell: "scores every output, the same eagerly and under jit, also after a skip",
    ignores_unasked_grades: "depends on no grade that it has not asked for",
}
CHECKS: Checks = {
    is_the_same_eagerly_and_compiled: "scores every item, the same under jit, vmap and padding",
    asks_for_each_item_once: "asks for each item once",
    ignores_unasked_labels: "depends on no label that it has not asked for",
    ignores_class_names: "picks and recommends the same when the classes are renamed",
}


def _collection() -> Collection:
    collection = generate("contract", _RECIPE)
    votes = collection.predictions[:, :, None] == np.arange(collection.num_classes)
    weights = 2 * votes + np.random.default_rng(0).random(votes.shape)
    return dataclasses.replace(collection, probabilities=weights / weights.sum(2, keepdims=True))


def graded_collection() -> Collection:
    """The predicted classes as outputs, with the grade 1 for a right one."""
    classes: Any = generate("contract", _RECIPE)
    scores = classes.predictions == classes.labels[:, None]
    arrays = {"outputs": classes.predictions, "scores": scores, "source": "simulated"}
    return from_graded_arrays("contract", arrays, scale=(0, 1))


def vote_collection() -> Collection:
    wins = np.arange(1, 17).reshape(4, 4) * (1 - np.eye(4))
    return from_vote_counts("contract", {"wins": wins, "source": "simulated"})


def _run(strategy: Strategy, collection: Collection) -> Runs:
    protocol = Protocol.of(collection, realisations=1, trace=True)
    return compare(collection, [strategy], protocol, Execution(devices=1)).runs[strategy.name]


def _agree(first: Any, second: Any) -> bool:
    """Whether two runs begin with the same picks and recommendations."""
    return all(
        np.array_equal(getattr(first, key)[0, 0, :_STEPS], getattr(second, key)[0, 0, :_STEPS])
        for key in ("picks", "recommended")
    )


def _require(holds: bool, strategy: Strategy, breach: str) -> None:
    if not holds:
        raise AssertionError(f"{strategy.name} {breach}.")
