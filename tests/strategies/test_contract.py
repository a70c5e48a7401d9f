import dataclasses
import itertools

import jax.numpy as jnp
import numpy as np
import pytest

import jaxsel
from jaxsel.engine import checks, pools
from jaxsel.strategies import driver
from jaxsel.strategies.registry import STRATEGIES
from tests.helpers import simulated, simulated_arrays, trace

LONG_TO_RUN_EAGERLY = (
    "bayes_picker",
    "coda",
    "galaxy",
    "bayes_race",
    "successive_rejects",
    "ucb_e",
    "bayes_duel",
    "rmed",
)


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=pytest.mark.slow) if name in LONG_TO_RUN_EAGERLY else name
        for name in STRATEGIES
    ],
)
def test_every_strategy_keeps_the_contract(name, capsys):
    assert jaxsel.check_strategy(STRATEGIES[name]()) is None
    assert "that it has not asked for" in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize("name", [n for n in STRATEGIES if not STRATEGIES[n]().outputs_shown])
def test_every_strategy_takes_batches_and_missing_predictions(name):
    arrays = simulated_arrays(items=25, models=3, missing=0.3)
    arrays["predictions"][0] = -1
    collection = jaxsel.load(arrays | {"embeddings": np.eye(25)})
    runs = trace(collection, name, batch=4, epsilon=0.4)
    asked = runs.picks[0, 0] >= 0
    assert len(set(runs.picks[0, 0, asked])) == asked.sum() >= 20
    assert not np.isnan(runs.scores[0, 0, asked]).any()


def ordered_by(prepare, order=lambda data, params, key: data):
    return jaxsel.Strategy(name="broken", prepare=prepare, order=order)


@pytest.mark.parametrize(
    ("strategy", "breach"),
    [
        (ordered_by(lambda pool: 1.0 * pool.predictions[:, 0]), "renamed"),
        (ordered_by(lambda pool: np.nan * pool.groups[:, 0]), "NaN"),
        (ordered_by(lambda pool: 1.0 * pool.groups), "one score per item"),
        (ordered_by(lambda pool: pool.vote_shares[:, 0], lambda x, *_: x - x.mean()), "padding"),
    ],
)
def test_the_checks_catch_a_broken_strategy(strategy, breach):
    with pytest.raises(AssertionError, match=breach):
        jaxsel.check_strategy(strategy)


def test_the_checks_catch_python_state():
    calls = itertools.count()
    strategy = ordered_by(lambda pool: pool.groups[:, 0], lambda x, *_: x + next(calls))
    with pytest.raises(AssertionError, match="under jit"):
        jaxsel.check_strategy(strategy)


def test_the_checks_catch_a_driver_that_leaks_labels(monkeypatch):
    honest = pools.Realisations.problem

    def leaking(*args):
        problem = honest(*args)
        return problem._replace(data=1.0 * problem.labels)

    monkeypatch.setattr(pools.Realisations, "problem", leaking)
    with pytest.raises(AssertionError, match="has not asked for"):
        checks.ignores_unasked_labels(STRATEGIES["random"]())


def test_the_checks_catch_a_driver_that_repeats_items(monkeypatch):
    monkeypatch.setattr(driver, "choose", lambda scores, *_: jnp.argmax(scores))
    uncompiled = dataclasses.replace(STRATEGIES["model_picker"](0.4), name="uncompiled")
    with pytest.raises(AssertionError, match="repeats"):
        checks.asks_for_each_item_once(uncompiled)


def test_what_a_strategy_needs_is_said_plainly():
    with pytest.raises(jaxsel.InputError, match=r"qdd needs embeddings, and .* has none"):
        jaxsel.simulate(simulated(), ["random", "qdd"])
    with pytest.raises(jaxsel.InputError, match="coda takes at most 200 classes"):
        jaxsel.simulate(simulated(classes=201), "coda")
    with pytest.raises(jaxsel.InputError, match="either order, or init"):
        jaxsel.Strategy(name="empty", prepare=len)
